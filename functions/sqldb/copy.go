package sqldb

import (
	"context"
	"errors"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/write"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func format() *tablefunc.Format {
	return &tablefunc.Format{
		Spec: tablefunc.Spec{
			Name: "sql",
			Doc: "Writes rows to a table of PostgreSQL, MySQL, MariaDB or SQLite, in one transaction. " +
				"The target is a URL or an @name. A value arrives exactly, or is an error.",
			Named: slices.Concat(write.Params, connectionParams),
			Examples: []string{
				"COPY (SELECT 7 AS customer_id, 120.50 AS ltv) TO 'postgres://ann@localhost/shop' (FORMAT sql, table_name 'ltv', write_mode 'update', key 'customer_id')",
			},
			External: true,
		},
		Target:        tablefunc.Server,
		Transactional: true,
		Bind:          bindCopy,
	}
}

// readsDatabase marks a statement that has a scan of some SQL database.
type readsDatabase struct{}

func bindCopy(_ context.Context, target tablefunc.Target) (*tablefunc.CopyPlan, error) {
	plan, err := write.NewPlan(target)
	if err != nil {
		return nil, err
	}
	options := target.Options
	return &tablefunc.CopyPlan{Open: func(ctx context.Context, _ string) (tablefunc.Sink, error) {
		db, err := databaseAt(ctx, target.Path, rdbms.Login{User: options.String("username"), Password: options.String("password")}, options.Strings("session"))
		if err != nil {
			return nil, err
		}
		w, err := db.write(ctx, outline.ParseName(options.String("table_name")))
		if err != nil {
			return nil, err
		}
		_, reads := tablefunc.Shared(ctx).Load(readsDatabase{})
		sink, err := plan.Open(ctx, write.Transaction{Session: w.Session, Shared: w.Shared, MayBeRead: reads, Commit: w.Commit, Close: w.Close})
		if err != nil {
			return nil, errors.Join(err, w.Close())
		}
		return sink, nil
	}}, nil
}
