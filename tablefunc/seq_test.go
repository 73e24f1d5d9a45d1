package tablefunc_test

import (
	"context"
	"encoding/json"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

func sequence[T any](name string, rows iter.Seq2[T, error]) tf.Function {
	return tf.FromSeq(tf.Spec{Name: name}, func(context.Context, *tf.Args) iter.Seq2[T, error] { return rows })
}

func TestFromSeq(t *testing.T) {
	type base struct{ UserID int32 }
	type record struct {
		base
		HTTPStatus *uint8
		Price      string `column:"cost,DECIMAL(6,2)"`
		At         time.Time
		Took       time.Duration
		Tags       []string
		Counts     map[string]float64
		Place      struct{ Raw json.RawMessage }
		ID         [16]byte
		Skipped    func() `column:"-"`
	}
	type buffer struct{ Bytes []byte }
	type loop struct{ Next *loop }
	var running atomic.Int64
	functions := func() []tf.Function {
		return []tf.Function{
			sequence("records", func(yield func(record, error) bool) {
				r := record{base: base{7}, Price: "1.5", At: time.Unix(0, 0), Took: time.Second, Tags: []string{}, Counts: map[string]float64{"b": 2, "a": 1}}
				r.Place.Raw = json.RawMessage("[1]")
				yield(r, nil)
			}),
			sequence("endless", func(yield func(buffer, error) bool) {
				running.Add(1)
				defer running.Add(-1)
				for reused := []byte{0}; yield(buffer{reused}, nil); {
					reused[0]++
				}
			}),
			sequence("failing", func(yield func(base, error) bool) { _ = yield(base{}, nil) && yield(base{}, errBroken) }),
			sequence("panicking", func(func(base, error) bool) { panic("boom") }),
			sequence("looping", func(func(loop, error) bool) {}),
		}
	}
	bothRoutes(t, functions, func(t *testing.T, db *sqltest.DB) {
		db.Want(t, "SELECT string_agg(column_name, ' ') FROM (DESCRIBE FROM records())", "user_id http_status cost at took tags counts place id")
		db.Want(t, "FROM records()", "7|NULL|1.50|1970-01-01 00:00:00+00|00:00:01|[]|{a=1.0, b=2.0}|{'raw': '[1]'}|00000000-0000-0000-0000-"+strings.Repeat("0", 12))
		db.Want(t, "SELECT count(*), count(DISTINCT bytes) FROM (FROM endless() LIMIT 5000)", "5000|256")
		if running.Load() != 0 {
			t.Error("the iterator outlived its query")
		}
		db.WantError(t, "FROM failing()", "the source broke")
		db.WantError(t, "FROM panicking()", "seq_test.go", "boom")
		db.WantError(t, "FROM looping()", "contains itself")
	})
}
