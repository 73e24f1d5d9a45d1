package tablefunc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// A counter is the source count_up(rows, estimate, mode). It gives all its rows whatever it is
// sent, and logs each scan.
type counter struct {
	mu    sync.Mutex
	scans []string
	last  tf.Request
}

func openCounter(t *testing.T) (*sqltest.DB, *counter) {
	t.Helper()
	c := new(counter)
	params := []tf.Param{{Name: "rows", Type: tf.BigInt}, {Name: "estimate", Type: tf.BigInt}, {Name: "mode", Type: tf.Varchar, Optional: true}}
	return sqltest.Open(t, &tf.Table{Spec: tf.Spec{Name: "count_up", Params: params}, Bind: c.bind}), c
}

func (c *counter) bind(_ context.Context, args *tf.Args) (*tf.Plan, error) {
	rows, mode := args.Int("rows"), args.String("mode")
	plan := &tf.Plan{Rows: args.Int("estimate"), Columns: []tf.Column{
		{Name: "n", Type: tf.BigInt}, {Name: "u", Type: tf.UUID}, {Name: "bytes", Type: tf.Blob}, {Name: "mood", Type: tf.Enum{"up", "down"}},
	}}
	if mode != "pipe" {
		plan.Push = func(context.Context, tf.Request) (string, error) { return "", errors.New("it cannot") }
	}
	plan.Init = func(ctx context.Context, req tf.Request) (*tf.Scan, error) {
		tally, err := tf.Tolerance{}.Start(ctx)
		if _, again := tf.Shared(ctx).LoadOrStore(mode, true); mode == "rebinds" && !again {
			err = tf.Rebind(errBroken)
		} else if mode == "breaks" {
			err = errBroken
		}
		var n int64
		scan := tf.Serial(tf.FillFunc(func(_ context.Context, out *tf.Chunk) (row int, err error) {
			if mode == "nulls" && n == 0 {
				tally.Null(tf.Reject{Source: "row 0", Reason: "it is bad"})
			}
			for ; row < tf.ChunkRows && n < rows && err == nil; row, n = row+1, n+1 {
				if at := slices.Index(req.Columns, 0); at >= 0 {
					err = out.Vector(at).SetInt(row, n)
				}
			}
			return row, err
		}))
		scan.Close = func() error {
			c.log(req, n, rows)
			return nil
		}
		return scan, err
	}
	return plan, nil
}

func (c *counter) log(req tf.Request, read, rows int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	line := fmt.Sprint(rows)
	if read < rows {
		line += " in part"
	}
	for _, test := range req.Where {
		line += fmt.Sprintf(" %s(%d)", test.Op, len(test.Values))
	}
	c.scans, c.last = append(c.scans, line), req
}

func (c *counter) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	scans := c.scans
	c.scans = nil
	return strings.Join(slices.Sorted(slices.Values(scans)), ", ")
}

func TestOnlyASmallSourceIsReadAhead(t *testing.T) {
	t.Parallel()
	db, c := openCounter(t)
	for _, test := range []struct{ other, sum, scans string }{
		{"count_up(5, 5)", "10", "20000 IN(5), 5"},
		{"count_up(5, 5, 'pipe')", "10", "20000 IN(5), 5"},
		{"count_up(5, 5, 'rebinds')", "10", "20000 IN(5), 5"},
		{"count_up(0, 0)", "NULL", "0"},
		{"count_up(15000, 50000)", "112492500", "15000, 20000"},
		{"count_up(15000, 0)", "112492500", "15000, 20000 IN(15000)"},
		// With a wrong estimate, it is given up if it can be read again.
		{"count_up(110000, 5, 'nulls')", "199990000", "110000, 110000 in part, 20000"},
		{"count_up(110000, 5, 'pipe')", "199990000", "110000, 20000 >=(1) <=(1)"},
	} {
		db.Want(t, "SELECT sum(n) FROM count_up(20000, 100000) a JOIN "+test.other+" USING (n)", test.sum)
		if got := c.take(); got != test.scans {
			t.Errorf("with %s the scans were %s", test.other, got)
		}
	}
	if warnings := db.Warnings(); strings.Count(warnings, "gave NULL for 1 bad value") != 1 {
		t.Errorf("it warned: %s", warnings)
	}

	// With an argument that changes at each bind, the rows that are read ahead are not the statement's.
	db.Want(t, "SELECT count(*) FROM count_up(900, 100000) WHERE n = (SELECT max(n) FROM count_up(3 + (random() * 800)::INT, 5))", "1")

	db.Exec(t, "BEGIN")
	if _, err := db.Try(t.Context(), "FROM count_up(9, 100000) a JOIN count_up(5, 5, 'breaks') USING (n)"); !errors.Is(err, errBroken) {
		t.Errorf("it failed with %v", err)
	}
	db.WantError(t, "SELECT 1", "aborted")
}

func TestTooManyKeysBecomeARange(t *testing.T) {
	t.Parallel()
	db, c := openCounter(t)
	for _, test := range []struct {
		keys, estimate int
		scans          string
	}{
		{100_000, 0, "3 IN(100000)"},
		{100_001, 0, "3 >=(1) <=(1)"},
		{10_001, 3, "3 IN(10001)"},
	} {
		db.Want(t, fmt.Sprintf("SELECT sum(n) FROM count_up(3, %d) WHERE n IN (FROM range(%d))", test.estimate, test.keys), "3")
		if got := c.take(); got != test.scans {
			t.Errorf("with %d keys the scans were %s", test.keys, got)
		}
	}
}

func TestKeysStayValues(t *testing.T) {
	t.Parallel()
	db, c := openCounter(t)
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	db.Exec(t, `CREATE TABLE "k'" AS SELECT upper('`+id+`') AS "u""", '\x00\xFF\x5C\x27'::BLOB AS bytes, unnest(['down', 'sideways']) AS mood`)
	for on, want := range map[string]string{`u = "u"""`: id, "a.bytes = k.bytes": "\x00\xFF\\'", "a.mood = k.mood": "down"} {
		db.Exec(t, `FROM count_up(1, 0) a JOIN "k'" k ON `+on)
		if where := c.last.Where; len(where) != 1 || where[0].Op != tf.Equal || where[0].Values[0].String() != want {
			t.Errorf("for %s it was sent %q", on, where)
		}
	}
}
