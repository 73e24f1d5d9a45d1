package txt

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func setBlockSize(t testing.TB, size int) {
	usual := record.BlockSize
	record.BlockSize = size
	t.Cleanup(func() { record.BlockSize = usual })
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// No format, codec, encoding, thread count or block size may change a row or its place.
func TestRoundTrip(t *testing.T) {
	db := open(t)
	codecs := strings.Fields("none gzip bzip2 zstd xz lz4 zip tgz lzop none none")
	for seed := range 3 * len(codecs) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		setBlockSize(t, pick(random, 61, 4096, record.HeadSize-1, record.HeadSize+1, 1<<20))
		format, pieces := "csv", `['', 'a', '中', ' ', '"', '""', ',', ';', '|', '\N', '\', E'\n', E'\r\n', E'\r', E'\t', 'longer than twelve']`
		if seed%4 == 0 {
			format, pieces = "text", `['', 'a', '中', ' ', 'a"', '\', 'longer than twelve']`
		}
		piece := func(n int) string {
			return fmt.Sprintf("%s[(1 + hash(i, %d, %d) %% 17)::INT]", pieces, seed, n) // NULL past the end
		}
		options := fmt.Sprintf("delimiter %s, encoding '%s', null_format '%s', date_format 'yyyy.MM.dd', header %v",
			sqltext.String(pick(random, ",", "\t", ";;", "|,|", "、")), pick(random, "UTF-8", "UTF-8", "GBK", "GB18030", "Big5", "Shift_JIS", "UTF-16"),
			pick(random, `\N`, "nil"), random.IntN(2) == 0)
		rows := pick(random, 0, 1, 2047, 2048, 2049, 4097)
		if seed%11 == 0 {
			rows = 8*tablefunc.ChunkRows + 1
		}
		db.Exec(t, fmt.Sprintf(`SET threads = %d; CREATE OR REPLACE TABLE source AS SELECT concat(%s, %s, %s) AS s, i, (hash(i) / 7)::DOUBLE AS x,
			DATE '1999-12-31' + nullif(i %% 500, 7)::INT AS d, unhex(md5(i::TEXT)[:4]) AS b, %s AS last FROM range(%d) t(i)`,
			pick(random, 1, 2, 7), piece(1), piece(2), piece(3), piece(4), rows))
		if format == "text" {
			db.Exec(t, "ALTER TABLE source DROP b; ALTER TABLE source ADD b BLOB")
		}
		db.Exec(t, copyTo("f", "SELECT s, i, x, d, b, last FROM source", fmt.Sprintf("%s, file_format '%s', compress '%s'", options, format, codecs[seed%len(codecs)])))
		read := from(strings.NewReplacer("delimiter ", "delimiter = ", "encoding ", "encoding = ", "_format ", "_format = ", "header ", "header = ").Replace(options) +
			", columns = {s: 'TEXT', i: 'BIGINT', x: 'DOUBLE', d: 'DATE', b: 'BLOB', last: 'TEXT'}")
		db.Exec(t, "CREATE OR REPLACE TABLE back AS "+read)
		db.Want(t, fmt.Sprintf(`SELECT count(*), count(*) FILTER ((a.s, a.i, a.x, a.d, a.b, a.last) IS DISTINCT FROM (z.s, z.i, z.x, z.d, z.b, z.last))
			FROM source a POSITIONAL JOIN back z -- seed %d: %s`, seed, read), fmt.Sprint(rows, "|0"))
		if warned := db.Warnings(); warned != "" {
			t.Errorf("seed %d: %s", seed, warned)
		}
	}
}

func TestOrderAndLinesAcrossThreadsAndFiles(t *testing.T) {
	db := open(t)
	setBlockSize(t, 50_000)
	db.Exec(t, "SET threads = 4")
	const large = 30_000 // rows that make more than a smallFile
	for i, rows := range [][2]int{{0, 10}, {10, large}, {large, large + 5}, {large + 5, large + 9}} {
		db.Exec(t, copyTo("d", fmt.Sprintf("SELECT range AS i, E'a\\n1,' || repeat('b', 70) AS s FROM range(%d, %d)", rows[0], rows[1]),
			fmt.Sprintf("file_name '%d', file_format 'csv', header", i)))
	}
	db.Exec(t, "CREATE TABLE t AS FROM txt_read('d')")
	db.Want(t, "SELECT count(*), bool_and(i = rowid) FROM t", fmt.Sprint(large+9, "|true"))
	db.Want(t, "SELECT i FROM txt_read('d') LIMIT 2 OFFSET 25000", "25000", "25001")
	put(t, "d/1.csv", content(t, "d/1.csv")+"x,y\n")
	db.WantError(t, "SELECT sum(i) FROM txt_read('d')", fmt.Sprintf("d/1.csv, line %d:", 2*(large-10)+2))

	// However a scan ends, it leaves no file open.
	descriptors := func() int { entries, _ := os.ReadDir("/dev/fd"); return len(entries) }
	before := descriptors()
	ctx, cancel := context.WithCancel(t.Context())
	err := tablefunc.Stream(ctx, db.Conn, "FROM txt_read('d', on_error = 'drop', rejects = 'r')", func(r *tablefunc.Result) error {
		for range r.Batches {
			cancel()
			break
		}
		return ctx.Err()
	})
	if cancel(); err == nil {
		t.Error("a cancelled scan succeeded")
	}
	db.Want(t, "SELECT i FROM txt_read('d') LIMIT 1", "0")
	sqltest.Eventually(t, "the files are closed", func() bool { return descriptors() <= before })
}

var fuzzSeeds = []string{
	"a,b\n1,\"x\"\"\ny\"\r\n", "a;;\"b\";;;\"c\n\"\n", "Title\n\na;b\n1,5;31.12.2024\n;\n", "\"a\"b\"\n\"c\\\"\r\\\r\nd", "1e5,-inf,2024-01-01T10:00Z\n",
	"a, \"b,\"\n\"c\n\", \"d\n", "'a', \"b\n\", 'c'\n1\u00a0000, 1.10, 32E0134\n", "a  \"b\n\" c\n1 2 3\n",
}

// Any text gives rows or an error of ours, and what fits the sample fits its type.
func FuzzRead(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed)
	}
	db, path := sqltest.Open(f, Functions()...), f.TempDir()+"/f"
	f.Fuzz(func(t *testing.T, text string) {
		put(t, path, text)
		_, err := db.Try(t.Context(), "FROM txt_read("+sqltext.String(path)+")")
		if db.Notices(); err != nil && (!strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "cannot hold")) {
			t.Error(err)
		}
	})
}
