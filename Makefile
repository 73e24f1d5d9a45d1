# Programs that a target needs, as program:conda-forge-package. See internal/tools/need.sh.
NEED := internal/tools/need.sh
TEST_TOOLS := mongod:mongodb mongodump:mongo-tools initdb:postgresql mysqld:mysql-server lzop:lzop \
	duckdb:duckdb-cli python:python-duckdb
BENCH_TOOLS = $(TEST_TOOLS)

.PHONY: build test lint bench demo docs clean

build:
	go build -o bin/gadwall ./shell/cmd/gadwall

test: build
	@$(NEED) $(TEST_TOOLS)
	GADWALL_BINARY=$(CURDIR)/bin/gadwall go test -race ./...

lint:
	@$(NEED) golangci-lint:golangci-lint
	go vet ./...
	PATH="$(CURDIR)/.tools/golangci-lint/bin:$$PATH" golangci-lint run ./...

# BENCH takes flags and suites, such as BENCH="-scale 10 mongo".
bench: build
	@$(NEED) $(BENCH_TOOLS)
	go run ./internal/bench $(BENCH)

demo: build
	@$(NEED) mongod:mongodb || true # the demo has a way without a server
	go run ./internal/demo

docs: build
	bin/gadwall functions --markdown > docs/functions.md

clean:
	rm -rf bin dist
