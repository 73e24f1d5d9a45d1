package mongo_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// failNext sets a fail point of the server for this product's commands.
func (f *fixture) failNext(mode, data string) {
	const command = `{"configureFailPoint": "failCommand", "mode": %s, "data": {"appName": "gadwall", %s}}`
	f.t.Cleanup(func() { f.server.Run(f.t, "admin", fmt.Sprintf(command, `"off"`, `"failCommands": []`)) })
	f.server.Run(f.t, "admin", fmt.Sprintf(command, mode, data))
}

// askForEachBatch keeps the server from sending ahead, as it does in a flow, so that a scan
// has not ended there when a test interferes.
func (f *fixture) askForEachBatch() {
	f.Exec(f.t, "SET VARIABLE uri = getvariable('uri') || if('?' IN getvariable('uri'), '&', '?') || 'compressors=snappy'")
}

// midScan streams a query, calls interfere after its first rows, and returns how the
// query ended.
func (f *fixture) midScan(query string, interfere func()) (rows int, err error) {
	err = tablefunc.Stream(f.t.Context(), f.Conn, f.sql(query), func(result *tablefunc.Result) error {
		for batch, err := range result.Batches {
			if err != nil {
				return err
			}
			if rows == 0 {
				interfere()
			}
			rows += batch.Len()
		}
		return nil
	})
	return rows, err
}

func TestNoCursorIsLeftOpen(t *testing.T) {
	f := open(t)
	f.fill("c", 30000)
	for _, query := range []string{"FROM @c LIMIT 1", "FROM @c[[partitions = 4]] LIMIT 1", "FROM @c LIMIT 3000",
		"FROM @c WHERE v % 2 = 0 LIMIT 1", "FROM @c[[partitions = 4]] WHERE v % 2 = 0 LIMIT 1", "SELECT sum(pad::INT) FROM @c", "EXPLAIN FROM @c"} {
		_, _ = f.Try(t.Context(), f.sql(query)) // one of them fails
		sqltest.Eventually(t, query+" has closed its cursors", func() bool { return f.openCursors() == 0 })
	}
}

func TestBrokenScansAreErrors(t *testing.T) {
	f := open(t)
	f.fill("c", 60000)
	const all = "FROM @c[[columns = {v: 'INT', pad: 'TEXT'}]]"

	f.failNext(`{"skip": 3}`, `"failCommands": ["getMore"], "errorCode": 43`) // in the midst of a flow
	f.wantError(all, "closed the cursor before the last document")
	f.failNext(`"off"`, `"failCommands": []`)

	f.askForEachBatch()
	rows, err := f.midScan(all, func() {
		// A cursor is not listed at the instant when a request takes it up.
		sqltest.Eventually(t, "the cursor is killed", func() bool {
			cursors := server.Run(t, "admin", `{"aggregate": 1, "cursor": {}, "pipeline": [{"$currentOp": {"allUsers": true, "idleCursors": true}},
				{"$match": {"ns": "`+f.database+`.c", "cursor.cursorId": {"$exists": true}}}]}`)
			id := cursors.Lookup("cursor", "firstBatch", "0", "cursor", "cursorId").String()
			return !server.Run(t, f.database, `{"killCursors": "c", "cursors": [`+id+`]}`).Lookup("cursorsKilled", "0").IsZero()
		})
	})
	sqltest.Contains(t, fmt.Sprint(rows, err), "closed the cursor before the last document")

	f.failNext(`{"times": 1}`, `"failCommands": ["getMore"], "closeConnection": true`)
	f.wantError(all, "lost the connection")

	// A connection that broke between statements is made anew.
	f.failNext(`{"times": 1}`, `"failCommands": ["listCollections"], "closeConnection": true`)
	f.want("SELECT count(*) "+all, "60000")

	f.failNext(`{"skip": 2}`, `"failCommands": ["insert"], "closeConnection": true`)
	f.wantError(copyTo("FROM range(20000)", "'d'"), "lost the connection", "4096 documents had been written", "perhaps up to 2048 more")
	sqltest.Eventually(t, "the cursors are closed", func() bool { return f.openCursors() == 0 })
}

// By its own default, a server that stands alone loses its last writes in a crash.
func TestWritesWaitUntilTheyAreSaved(t *testing.T) {
	f := open(t)
	p := proxy.New(t, server.Address())
	t.Cleanup(f.Close)
	var waiting atomic.Int64
	p.SetFilter(func(data []byte, _ bool, _ int64) (int, proxy.Fate) {
		waiting.Add(int64(bytes.Count(data, []byte("majority\x00"))))
		return len(data), proxy.GoOn
	})
	for option, each := range map[string]int64{"": 1, "&w=1": 0} {
		f.Exec(t, "SET VARIABLE uri = '"+p.URL(server.URI(f.database))+option+"'")
		for _, c := range []struct {
			mode     string
			requests int64
		}{{"truncate", 2}, {"update", 1}, {"replace", 1}, {"delete", 1}, {"insert", 1}} {
			f.want(copyTo("SELECT 1 AS _id, 2 AS v", "'c', write_mode '"+c.mode+"'"), "1")
			if n := waiting.Swap(0); n != each*c.requests {
				t.Errorf("%s%s: %d requests wait", c.mode, option, n)
			}
		}
	}
}

func TestLongScansFlow(t *testing.T) {
	f := open(t)
	f.want(copyTo("SELECT range _id, repeat('x', 10000) pad FROM range(3000)", "'c'"), "3000")
	p := proxy.New(t, server.Address())
	t.Cleanup(f.Close)
	use := func(options string) { f.Exec(t, "SET VARIABLE uri = '"+p.URL(server.URI(f.database))+options+"'") }
	const all = "FROM @c[[columns = {_id: 'INT', pad: 'TEXT'}]]"
	const totals, sum = "SELECT len(list(_id)), sum(length(pad)) " + all, "3000|30000000"

	// A scan that stops leaves no reply for the next one to find.
	for _, options := range []string{"&compressors=snappy", "&maxPoolSize=2", ""} {
		use(options)
		f.wantError("SELECT max(if(_id = 1000, error('stop'), pad)) "+all, "stop")
		f.want(totals, sum)
	}
	sqltest.Eventually(t, "the cursors are closed", func() bool { return f.openCursors() == 0 })
	var requests atomic.Int64
	p.SetFilter(func(data []byte, _ bool, _ int64) (int, proxy.Fate) {
		requests.Add(int64(bytes.Count(data, []byte("getMore\x00"))))
		return len(data), proxy.GoOn
	})
	if f.want(totals, sum); requests.Load() != 2 {
		t.Errorf("15 batches took %d getMore requests", requests.Load())
	}

	var passed atomic.Int64
	p.SetFilter(func(data []byte, _ bool, _ int64) (int, proxy.Fate) {
		if now := passed.Add(int64(len(data))); now > 10<<20 && now-int64(len(data)) <= 10<<20 {
			return 0, proxy.Cut
		}
		return len(data), proxy.GoOn
	})
	f.wantError(totals, "lost the connection")
	sqltest.Eventually(t, "the cursor is closed", func() bool { return f.openCursors() == 0 })

	use("&maxPoolSize=1") // which the scan must share with the write
	f.want(copyTo(all, "'d'"), "3000")
}

// The break that loses a cursor may also meet the requests that kill it, and the database may
// close before the server is back.
func TestLostCursorIsKilled(t *testing.T) {
	f := open(t)
	f.fill("c", 1000)
	f.failNext(`{"times": 2}`, `"failCommands": ["getMore", "killSessions"], "closeConnection": true`)
	f.wantError("FROM @c[[columns = {v: 'INT'}]]", "lost the connection")
	sqltest.Eventually(t, "the cursor is closed", func() bool { return f.openCursors() == 0 })

	f.failNext(`{"times": 1}`, `"failCommands": ["getMore"], "closeConnection": true`)
	f.wantError("FROM @c[[columns = {v: 'INT'}]]", "lost the connection")
	f.Close()
	sqltest.Eventually(t, "the cursor is closed with the database", func() bool { return f.openCursors() == 0 })
}

// stallingProxy passes traffic to the server, except that it swallows requests for one
// command and tells stalled of each.
func stallingProxy(t *testing.T, command string, stalled chan<- struct{}) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		upstream := must(net.Dial("tcp", server.Address()))
		defer upstream.Close()
		go func() { _, _ = io.Copy(client, upstream) }()
		buffer := make([]byte, 1<<16)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			if bytes.Contains(buffer[:n], []byte(command+"\x00")) {
				stalled <- struct{}{}
				_, _ = io.Copy(io.Discard, client)
			}
			_, _ = upstream.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestCancellingAStalledServer(t *testing.T) {
	f := open(t)
	f.fill("c", 30000)
	f.Exec(t, "SET gadwall_pushdown = false") // so that the LIMIT leaves a cursor to kill
	for _, command := range []string{"saslContinue", "listCollections", "getMore", "killCursors", "insert"} {
		stalled := make(chan struct{}, 10)
		uri := strings.Replace(server.URI(f.database), server.Address(), stallingProxy(t, command, stalled), 1)
		f.Exec(t, "SET VARIABLE uri = '"+uri+"'")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-stalled; cancel() }()
		_, err := f.Try(ctx, f.sql(copyTo("FROM @c[[columns = {v: 'INT'}]] LIMIT 3000", "'d'")))
		if !errors.Is(err, context.Canceled) && command != "killCursors" { // which comes after the last row
			t.Errorf("%s: got %v", command, err)
		}
		sqltest.Eventually(t, "the cursors are closed", func() bool { return f.openCursors() == 0 })
	}
}

func TestManyConnectionsAtOnce(t *testing.T) {
	f := open(t)
	f.fill("c", 8000)
	source := fmt.Sprintf("mongo_scan('%s', '%s', 'c', sample_size = 10, partitions = ?)", server.URI(""), f.database)
	var group sync.WaitGroup
	for worker := range 16 {
		group.Go(func() {
			for round := range 4 {
				ctx, cancel := context.WithCancel(t.Context())
				query, want := "SELECT sum(v)::BIGINT FROM "+source, 31996000
				switch (worker + round) % 4 {
				case 1:
					query, want = "SELECT 1 FROM "+source+" LIMIT 1", 1
				case 2:
					query, want = "SELECT sum(pad::INT) FROM "+source, 0
				case 3:
					go cancel()
				}
				var got int
				err := f.Pool.QueryRowContext(ctx, query, 1+round).Scan(&got)
				if got != want && !errors.Is(err, context.Canceled) || want == 0 && err == nil {
					t.Errorf("%s: got %d, %v", query, got, err)
				}
				cancel()
			}
		})
	}
	group.Wait()
	sqltest.Eventually(t, "every cursor is closed", func() bool { return f.openCursors() == 0 })
}
