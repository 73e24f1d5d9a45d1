package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A call with another URL, login or session cannot share the transaction's connection, yet may
// reach the same database. It would then miss the transaction's writes, or wait for its locks.

// beside makes plan refuse such a call if it writes, or reads what the transaction may have changed.
func beside(plan planner, uses func(*tablefunc.Args, *dialect.Dialect) (reads []outline.Name, writes bool)) planner {
	return func(ctx context.Context, d database, args *tablefunc.Args, types rdbms.Types) (_ *rdbms.Query, err error) {
		if t, ok := tablefunc.Enlisted[*transaction](ctx); ok && d.joined == nil && t.db.Dialect() == d.Dialect() {
			if reads, writes := uses(args, d.Dialect()); writes {
				err = t.admits(d)
			} else if len(reads) > 0 {
				err = t.checkReads(ctx, d, reads)
			}
		}
		if err != nil {
			return nil, err
		}
		return plan(ctx, d, args, types)
	}
}

func tableArgument(args *tablefunc.Args, _ *dialect.Dialect) (reads []outline.Name, writes bool) {
	return []outline.Name{outline.ParseName(args.String("table"))}, false
}

func queryArgument(args *tablefunc.Args, in *dialect.Dialect) (reads []outline.Name, writes bool) {
	statement, err := outline.Parse(args.String("query"), in)
	if err != nil { // planning it will say so
		return nil, false
	}
	return statement.Tables(), statement.HasEffects()
}

func (t *transaction) checkReads(ctx context.Context, d database, reads []outline.Name) error {
	theirs, err := d.place(ctx)
	if err != nil {
		return fmt.Errorf("%w; if it waits for this transaction, %s", err, sameWay)
	}
	session, err := t.lend(ctx, false)
	if err != nil {
		return err
	}
	defer session.Close() // it only gives the session back
	ours, err := session.Place(ctx)
	if err != nil || ours.Database == "" || ours.Database != theirs.Database {
		return err
	}
	changed, err := session.Changed(ctx)
	for _, name := range reads {
		if slices.ContainsFunc(slices.Concat(changed, t.named), func(other outline.Name) bool { return maySame(name, theirs.Schema, other, ours.Schema) }) {
			return fmt.Errorf("this transaction may have changed %s, which another connection would not see: %s", strings.Join(name, "."), sameWay)
		}
	}
	return err
}

const sameWay = "read with the URL, login and session that it wrote with, or COMMIT first"

func (d database) place(ctx context.Context) (rdbms.Place, error) {
	session, err := d.open(ctx)
	if err != nil {
		return rdbms.Place{}, err
	}
	defer session.Close() // it has only been asked
	return session.Place(ctx)
}

// maySame reports whether two names may mean one table. Each comes with its default schema, or "".
func maySame(a outline.Name, inA string, b outline.Name, inB string) bool {
	if len(a) > 1 {
		inA = a[len(a)-2]
	}
	if len(b) > 1 {
		inB = b[len(b)-2]
	}
	return strings.EqualFold(a[len(a)-1], b[len(b)-1]) && (inA == "" || inB == "" || strings.EqualFold(inA, inB))
}
