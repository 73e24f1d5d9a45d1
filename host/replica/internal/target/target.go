// Package target is the end of a sync that is written: a DuckDB file, PostgreSQL, MySQL or SQLite.
// It makes tables, lets their columns follow the source, and commits rows together with the state.
// Rows move only by the engine's own statements.
package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// ErrBusy says that another sync writes to the target.
var ErrBusy = errors.New("another sync is writing to this target: wait until it has ended, or stop it")

// Options say what is written to a target.
type Options struct {
	// Source tells the source from any other, and holds no password.
	Source string
	// Same, if set, reports whether a Source that has been stored is this one.
	Same func(stored string) bool
	// Lock is the same for the syncs of a server that must take turns. By default it is the Source.
	Lock string
	// Full lets the rows of a table that is not this source's copy be replaced.
	Full bool
	// Documents says that the types are inferred from all values so far. So old values are cast to
	// a new type, and are NULL in a new column. A column that is not given is NULL, and not dropped.
	Documents bool
	// Arrays keeps lists as arrays where the target has those, and not as JSON.
	Arrays bool
}

// A Target is a database that one source's syncs take turns to write.
type Target struct {
	*side.Side
	options Options
	product product
	// hasState says that the table of the state is known to exist.
	hasState bool
	// origins has the source's table for each that has been asked for.
	origins map[string]string
	// unopened has the records that Tables has read under the lock, until each is asked for.
	unopened map[string]record
}

// A product is what differs between the kinds of target. Its statements are in its own dialect.
type product interface {
	// lock keeps out other syncs of the source until close, or the end of the process.
	lock(ctx context.Context) error
	close() error
	// describe returns nil if there is no table of exactly that name.
	describe(ctx context.Context, name side.Name) (*rdbms.Target, error)
	// declare returns the type of a column that stores c.
	declare(c column) string
	// create returns the statements that make a table. A hidden one may get its key from publish.
	create(ctx context.Context, name side.Name, l layout, hidden bool) ([]string, error)
	// publish returns those that give a hidden table a name that is free.
	publish(hidden, name side.Name, l layout) []string
	// inPlace reports whether alter can convert the rows that the table has. If not, it is emptied first.
	inPlace(ctx context.Context, name side.Name, a alteration) (bool, error)
	// alter returns the statements that run before and after the rows are written.
	alter(ctx context.Context, name side.Name, a alteration) (before, after []string, err error)
}

// Open takes the lock of a side that is open for writing. While the engine explains, it takes none.
func Open(ctx context.Context, to *side.Side, options Options) (_ *Target, err error) {
	t := &Target{Side: to, options: options, origins: map[string]string{}, unopened: map[string]record{}}
	switch to.Kind {
	case side.DuckDB:
		t.product = &duckDB{Target: t}
		// A join with up to so many keys then goes by the table's index.
		if _, err := to.Engine.Exec(ctx, "SET dynamic_or_filter_threshold = 2048"); err != nil {
			return nil, err
		}
	case side.Postgres, side.MySQL, side.SQLite:
		if t.product, err = connect(t); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("%s cannot be the target of a sync: give a DuckDB file, PostgreSQL, MySQL or SQLite", to.Kind)
	}
	if to.Default == "" {
		return nil, errors.Join(errors.New("the target has no place for tables: name a database in its URL, or in PostgreSQL a schema that exists in its search_path"), t.Close())
	}
	if !t.explains() {
		if err := t.product.lock(ctx); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	return t, nil
}

// Close gives up the lock.
func (t *Target) Close() error { return t.product.close() }

func (t *Target) explains() bool { return t.Engine.Explain != nil }

func (t *Target) isOurs(source string) bool {
	return source == t.options.Source || t.options.Same != nil && t.options.Same(source)
}

// identity is the same for all names that the target takes for one table.
func (t *Target) identity(name side.Name) string {
	if t.Kind == side.DuckDB || t.Kind == side.SQLite {
		return dialect.Postgres.Fold(name.String()) // they too ignore the case of ASCII alone
	}
	return name.String()
}

// own returns the engine's statement for one in the target's dialect, with the parameters that bind has gathered.
func (t *Target) own(statement string, params ...string) string {
	switch {
	case t.Kind == side.DuckDB:
		return statement
	case params == nil:
		return "FROM " + t.Query(statement)
	}
	return "FROM " + t.Query(statement, "params = ["+each.Join(params, ", ", sqltext.String)+"]")
}

// bind returns what stands for a text in a statement of the target's.
func (t *Target) bind(params *[]string, text string) string {
	switch *params = append(*params, text); t.Kind {
	case side.DuckDB:
		return sqltext.String(text)
	case side.Postgres:
		return fmt.Sprint("$", len(*params))
	}
	return "?"
}

// run runs statements of the target's own.
func (t *Target) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.Engine.Change(ctx, t.own(statement)); err != nil {
			return err
		}
	}
	return nil
}

// define is run for statements that make or alter tables. In MySQL each commits by itself.
func (t *Target) define(ctx context.Context, statements ...string) error {
	if m, ok := t.product.(*mysql); ok && !t.explains() {
		return m.define(ctx, statements)
	}
	return t.run(ctx, statements...)
}

// atomically runs write in one transaction.
func (t *Target) atomically(ctx context.Context, write func() error) error {
	if _, err := t.Engine.Change(ctx, "BEGIN"); err != nil {
		return err
	}
	err := write()
	if err == nil {
		_, err = t.Engine.Change(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = t.Engine.Change(context.WithoutCancel(ctx), "ROLLBACK") // there may be nothing left to roll back
	}
	return err
}
