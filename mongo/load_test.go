package mongo_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// A footprint is what a process must give back after each statement.
type footprint struct{ heap, goroutines, descriptors, cursors int64 }

func (f *fixture) footprint() footprint {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/proc/self/fd") // Linux only
	return footprint{int64(stats.HeapAlloc), int64(runtime.NumGoroutine()), int64(len(descriptors)), f.openCursors()}
}

// everyEnding returns statements that finish, stop early, and fail at each stage.
func (f *fixture) everyEnding() []string {
	f.fill("c", 110) // just past a first batch, so that there is a cursor
	return []string{
		f.sql("SELECT count(*) FROM @c[[sample_size = 1]] WHERE v < 3"),
		f.sql("FROM @c[[sample_size = 1]] LIMIT 1"),
		f.sql("FROM @c[[columns = {pad: 'INT'}]]"),
		f.sql(copyTo("SELECT 1 _id, ['a'] l", "'d', write_mode 'replace'")),
		"FROM mongo_query('c', '{bad')",
		"FROM bson_read('missing.bson')",
		"SELECT mongo_close('none')",
		"FROM mongo_query('c', '{}', port = 'x', columns = {a: 'INT[]'})",
	}
}

func TestThousandsOfStatementsLeaveNothing(t *testing.T) {
	f := open(t)
	statements := f.everyEnding()
	run := func(n int) {
		for i := range n {
			query := statements[i%len(statements)]
			_, err := f.Conn.ExecContext(f.Observe(t.Context()), query)
			if fails := strings.Contains(query, "INT") || strings.Contains(query, "bad") || strings.Contains(query, "missing"); fails != (err != nil) {
				t.Fatalf("%s: %v", query, err)
			}
			f.Notices()
		}
	}
	run(400)
	before := f.footprint()
	run(2400)
	after := f.footprint()
	if after.heap > before.heap+300<<10 || after.goroutines > before.goroutines+5 || after.descriptors > before.descriptors+3 || after.cursors > before.cursors {
		t.Errorf("grew from %+v to %+v", before, after)
	}
}

// Memory outside Go's heap is judged in the command, since the race detector's own grows with each goroutine.
func TestThousandsOfStatementsLeaveNoMemoryInC(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc/self/statm")
	}
	f := open(t)
	round := strings.Join(f.everyEnding(), ";\n") + ";\n"
	const resident = "SELECT 'pages ' || split_part(content, ' ', 2) FROM read_text('/proc/self/statm');\n"
	shell := exec.Command(must(tools.Gadwall(t.TempDir())), "-csv")
	shell.Stdin = strings.NewReader(".bail off\nSET VARIABLE uri = " + sqltext.String(server.URI(f.database)) + ";\n" +
		strings.Repeat(round, 100) + resident + strings.Repeat(round, 250) + resident)
	output, _ := shell.Output() // some statements fail
	var pages []int
	for line := range bytes.Lines(output) {
		var n int
		if _, err := fmt.Sscanf(string(line), "pages %d", &n); err == nil {
			pages = append(pages, n)
		}
	}
	if t.Log(pages); len(pages) != 2 || (pages[1]-pages[0])*os.Getpagesize() > 10<<20 {
		t.Errorf("the resident pages were %v", pages)
	}
}
