package tablefunc_test

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltest"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A summingSink adds up its first column.
type summingSink struct {
	sum    int64
	commit func(sum int64)
}

func (s *summingSink) Prepare(_ context.Context, rows iter.Seq[*tablefunc.Batch]) (func() error, error) {
	var sum int64
	for batch := range rows {
		for row := range batch.Len() {
			sum += batch.Column(0).Int(row)
		}
	}
	return func() error { s.sum += sum; return nil }, nil
}

func (s *summingSink) Commit(context.Context) error { s.commit(s.sum); return nil }
func (s *summingSink) Close() error                 { return nil }

func TestEachPartitionGetsItsOwnRows(t *testing.T) {
	var mu sync.Mutex
	sums := map[string]int64{}
	open := func(_ context.Context, path string) (tablefunc.Sink, error) {
		return &summingSink{commit: func(sum int64) {
			mu.Lock()
			defer mu.Unlock()
			sums[filepath.Base(filepath.Dir(path))] += sum
		}}, nil
	}
	db := sqltest.Open(t, &tablefunc.Format{
		Spec: tablefunc.Spec{Name: "summing", Doc: "Adds up."},
		Bind: func(context.Context, tablefunc.Target) (*tablefunc.CopyPlan, error) {
			return &tablefunc.CopyPlan{Open: open}, nil
		},
	})
	db.Exec(t, "COPY (SELECT range % 3 AS n, n AS k FROM range(90000)) TO "+sqltext.String(t.TempDir())+" (FORMAT summing, PARTITION_BY k)")
	if got := fmt.Sprint(sums); got != "map[k=0:0 k=1:30000 k=2:60000]" {
		t.Errorf("the sums are %s", got)
	}
}
