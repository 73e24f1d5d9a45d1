package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// plans has the columns that functions in a duckdbreader's SQL have given. A flow is built
// for those, and a function that infers its columns may give others when it is bound again.
type plans struct {
	seen sync.Map
	// fixed is set once the flows are built.
	fixed bool
	// sampled says that a sample of documents has chosen columns.
	sampled atomic.Bool
}

var errOtherColumns = errors.New("it now gives other columns than when the job was planned: declare their types, " +
	"or begin querySql with CREATE TEMP TABLE ... AS and read that table")

func (s *session) watchPlans(table *tablefunc.Table) {
	bind := table.Bind
	table.Bind = func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		plan, err := bind(ctx, args)
		if err != nil || s.inWriterSQL {
			return plan, err
		}
		if strings.HasPrefix(table.Name, "mongo_") || table.Name == "bson_read" {
			s.plans.sampled.Store(true)
		}
		if columns := fmt.Sprint(table.Name, plan.Columns); !s.plans.fixed {
			s.plans.seen.Store(columns, true)
		} else if _, known := s.plans.seen.Load(columns); !known {
			return nil, errOtherColumns
		}
		return plan, nil
	}
}

// pin returns a query to read, and its columns. It reads the rows at once if told to, or if
// a sample of documents chose the columns, since the other documents may add some.
func (s *session) pin(query string, atOnce bool) (_ string, columns []tablefunc.Column, err error) {
	if s.plans.sampled.Store(false); !atOnce {
		if columns, err = s.describe(query); err != nil || !s.plans.sampled.Load() {
			return query, columns, err
		}
	}
	table, err := s.stage(query)
	if err != nil {
		return "", nil, err
	}
	columns, err = s.describe("FROM " + table)
	return "FROM " + table, columns, err
}
