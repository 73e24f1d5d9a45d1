package mongo_test

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

// A footprint is what a process must give back after each statement.
type footprint struct{ heap, resident, goroutines, descriptors, cursors int64 }

func (f *fixture) footprint() (now footprint) {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/proc/self/fd") // Linux only, like the next
	pages, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(pages), new(int64), &now.resident)
	return footprint{int64(stats.HeapAlloc), now.resident * int64(os.Getpagesize()), int64(runtime.NumGoroutine()), int64(len(descriptors)), f.openCursors()}
}

func TestThousandsOfStatementsLeaveNothing(t *testing.T) {
	f := open(t)
	f.fill("c", 110) // just past a first batch, so that there is a cursor
	statements := []string{
		f.sql("SELECT count(*) FROM @c[[sample_size = 1]] WHERE v < 3"),
		f.sql("FROM @c[[sample_size = 1]] LIMIT 1"),
		f.sql("FROM @c[[columns = {pad: 'INT'}]]"),
		f.sql(copyTo("SELECT 1 _id, ['a'] l", "'d', write_mode 'replace'")),
		"FROM mongo_query('c', '{bad')",
		"FROM bson_read('missing.bson')",
		"SELECT mongo_close('none')",
		"FROM mongo_query('c', '{}', port = 'x', columns = {a: 'INT[]'})",
	}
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
	run(800)
	before := f.footprint()
	// A leak shows in every round. The allocators and the race detector grow in steps.
	after, leastGrowth := before, int64(math.MaxInt64)
	for range 4 {
		run(800)
		now := f.footprint()
		after, leastGrowth = now, min(leastGrowth, now.resident-after.resident)
	}
	t.Logf("%+v\n%+v\nleast growth of a round: %d", before, after, leastGrowth)
	if after.heap > before.heap+512<<10 || leastGrowth > 4<<20 || after.goroutines > before.goroutines+5 ||
		after.descriptors > before.descriptors+3 || after.cursors > before.cursors {
		t.Errorf("grew from %+v to %+v", before, after)
	}
}
