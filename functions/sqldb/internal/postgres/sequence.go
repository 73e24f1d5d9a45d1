package postgres

import (
	"context"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A sequence numbers a serial or an identity column, upwards.
type sequence struct {
	Name string
	// Last is the highest number that it has given, as far as the user may see.
	Last int64
	Seen bool
}

// watchSequence warns if a load gives a column numbers that its sequence has yet to give. It
// does not move the sequence: that could not be rolled back, and would race with other writers.
func watchSequence(l *rdbms.Load, f *rdbms.Field, s *sequence) {
	if f.Kind != rdbms.IntegerKind || l.Mode == rdbms.Delete || !s.Seen && l.Mode == rdbms.Upsert {
		return
	}
	var passed atomic.Bool
	encode, publish := f.Encode, l.Publish
	f.Encode = func(dst []byte, v *rdbms.Value) ([]byte, error) {
		if v.Int > s.Last && !passed.Load() {
			passed.Store(true)
		}
		return encode(dst, v)
	}
	l.Publish = func(ctx context.Context) error {
		if passed.Load() {
			tablefunc.Warn(ctx, "the sequence of %q has not moved, and may give these numbers again; to move it, run on the server: SELECT setval(%s, max(%s)) FROM %s",
				f.Name, sqltext.String(s.Name), dialect.Postgres.Quote(f.Name), l.SQL)
		}
		if publish == nil {
			return nil
		}
		return publish(ctx)
	}
}
