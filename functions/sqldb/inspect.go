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
				none := tablefunc.FillFunc(func(context.Context, *tablefunc.Chunk) (int, error) { return 0, nil })
				return tablefunc.Serial(none), d.inspect(ctx, args.Bool("autocommit"), look)
			}}, err
		},
	}
}

func (d database) inspect(ctx context.Context, autocommit bool, look func(context.Context, *rdbms.Session) error) error {
	if !tablefunc.StatementOf(ctx).InTransaction {
		session, err := d.open(ctx)
		if err != nil {
			return err
		}
		return errors.Join(look(ctx, session), session.Close())
	}
	t, err := d.join(ctx)
	if err != nil {
		return err
	}
	lent, err := t.lend(ctx, autocommit)
	if err != nil {
		return err
	}
	return errors.Join(look(ctx, t.session), lent.Close()) // a product's writer needs the connection itself
}
