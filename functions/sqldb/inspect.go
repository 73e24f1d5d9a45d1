package sqldb

import (
	"context"
	"errors"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Inspector returns a function of a URL that lends look the session which a write would have: inside
// BEGIN, that of the transaction. It gives no rows. Like rdbms, it serves this module's own packages.
func Inspector(name string, look func(context.Context, *rdbms.Session) error) tablefunc.Function {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: name, Doc: "Looks at an SQL database.", Params: []tablefunc.Param{urlParam},
			Named: append([]tablefunc.Param{autocommitParam}, connectionParams...), External: true,
		},
		Bind: func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			d, err := databaseOf(ctx, args)
			return &tablefunc.Plan{Columns: tableColumns, Effects: true, Init: func(ctx context.Context, _ tablefunc.Request) (*tablefunc.Scan, error) {
				session, err := d.inspect(ctx, args.Bool("autocommit"))
				if err != nil {
					return nil, err
				}
				none := tablefunc.FillFunc(func(context.Context, *tablefunc.Chunk) (int, error) { return 0, nil })
				return tablefunc.Serial(none), errors.Join(look(ctx, session), session.Close())
			}}, err
		},
	}
}

func (d database) inspect(ctx context.Context, autocommit bool) (*rdbms.Session, error) {
	if !tablefunc.StatementOf(ctx).InTransaction {
		return d.open(ctx)
	}
	t, err := d.join(ctx)
	if err != nil {
		return nil, err
	}
	return t.lend(ctx, autocommit)
}
