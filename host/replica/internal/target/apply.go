package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Changes are queries with the source's names and types. Each may be "", and is read more than once.
type Changes struct {
	// Rows gives whole rows, one for each key. Those that the copy has already are not written or counted.
	Rows string
	// Gone gives the keys to delete, unless Rows has them.
	Gone string
	// Whole says that Rows is the source's whole table, so that all other rows are deleted.
	Whole bool
	// Key may be empty only with Whole. The table is then replaced if it differs.
	Key []string
}

// Apply commits changes together with a state. With Whole it ends a load that has not been published.
// Without, it fails with [way.ErrLost], and writes nothing, if the copy's other rows may differ too.
func (t *Table) Apply(ctx context.Context, c Changes, state string) (Result, error) {
	to := t.target
	if t.Live == nil && !c.Whole {
		return Result{}, way.Lost("the target has no copy yet")
	}
	if c.Rows == "" && c.Gone == "" {
		return Result{}, t.Save(ctx, state)
	}
	if t.Live == nil {
		return t.adopt(ctx, c, state)
	}
	emptied, err := t.wasEmptied(ctx) // since it was claimed, which under --follow is long ago
	if err != nil {
		return Result{}, err
	} else if emptied && !c.Whole {
		return Result{}, way.Lost("the copy was emptied")
	}
	p := &pass{Table: t, Changes: c, drift: &drift{from: *t.Live, to: *t.Live.clone()}}
	if c.Rows != "" {
		if p.given, err = to.Engine.Columns(ctx, c.Rows); err != nil {
			return Result{}, err
		}
		if p.drift, err = to.drift(*t.Live, p.given, c.Key, c.Whole); err != nil {
			return Result{}, err
		}
	}
	if p.doubt != "" && !c.Whole {
		return Result{}, way.Lost("the columns have changed")
	}
	return t.fitting(p.drift, func() (Result, error) { return p.run(ctx, state) })
}

// fitting tries again, with a wider type, for as long as a value does not fit its column.
func (t *Table) fitting(d *drift, try func() (Result, error)) (Result, error) {
	for {
		result, err := try()
		if err == nil {
			result.Drift = d.notes
			return result, nil
		}
		if t.target.Kind == side.MySQL {
			err = explainMySQL(err, d.to)
		}
		if misfit, ok := errors.AsType[*rdbms.Misfit](err); !ok || !t.target.loosen(d, misfit) {
			return Result{}, err
		}
	}
}

// A pass finds how changes differ from the copy, and writes that.
type pass struct {
	*Table
	Changes
	*drift
	// given are the columns of Rows.
	given []tablefunc.Column
}

// rows returns the query of Rows as they are to be stored.
func (p *pass) rows() string {
	if p.Changes.Rows == "" {
		return "SELECT " + selection(p.to.live(), column.null) + " WHERE false"
	}
	return "SELECT " + selection(p.to.live(), func(c column) string { return c.incoming(p.given) }) + " FROM (" + p.Changes.Rows + "\n)"
}

func (p *pass) run(ctx context.Context, state string) (result Result, err error) {
	w := &write{Table: p.Table, name: p.name, drift: p.drift, state: state, endsLoad: p.Whole}
	if err := p.target.checkKey(ctx, p.to, p.rows()); err != nil {
		return result, err
	}
	if len(p.to.Key) == 0 || p.anew {
		result, err = p.replace(ctx, w)
	} else {
		result, err = p.merge(ctx, w)
	}
	if err != nil {
		return result, err
	}
	w.growth = result.Inserted - result.Deleted
	return result, w.run(ctx)
}

func ownName(c column) string { return sqltext.Name(c.Name) }

func (p *pass) carried(c column) string { return c.carried(p.from) }

// held stages the key and a digest of each of the copy's rows that the changes concern.
func (p *pass) held(ctx context.Context) (staged string, err error) {
	to := p.target
	items := selection(p.to.key(), p.carried) + ", " + to.digest(p.to.live(), p.carried) + " AS " + p.to.spare("digest")
	if p.Whole {
		if staged, err = to.Engine.Stage(ctx, "held", "SELECT "+items+" FROM "+to.scan(p.name, p.from)); err == nil {
			p.to.Rows, err = to.Engine.Count(ctx, "FROM "+staged) // users may have changed it
		}
		return staged, err
	}
	keys := "SELECT " + list(p.to.key()) + " FROM (" + p.rows() + ")"
	if p.Gone != "" {
		gone, err := to.sought(ctx, p.to, p.Gone)
		if err != nil {
			return "", err
		}
		keys += " UNION ALL " + gone
	}
	return p.lookup(ctx, p.from, p.to, items, keys)
}

// merge stages the rows to upsert and the keys to delete.
func (p *pass) merge(ctx context.Context, w *write) (result Result, err error) {
	to, key, rows := p.target, list(p.to.key()), "("+p.rows()+")"
	held, err := p.held(ctx)
	if err != nil {
		return result, err
	}
	deletes, err := to.Engine.Stage(ctx, "deletes", fmt.Sprintf("SELECT %s FROM %s ANTI JOIN %s USING (%[1]s)", key, held, rows))
	if err != nil {
		return result, err
	}
	digest, isNew := p.to.spare("digest"), p.to.spare("new")
	upserts, err := to.Engine.Stage(ctx, "upserts", fmt.Sprintf(
		"SELECT fresh.*, %s IS NULL AS %s FROM %s fresh LEFT JOIN %s USING (%s) WHERE %[1]s IS DISTINCT FROM %[6]s",
		digest, isNew, rows, held, key, to.digest(p.to.live(), func(c column) string { return "fresh." + ownName(c) })))
	if err != nil {
		return result, err
	}
	err = to.Engine.Conn.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FILTER (%s), count(*) FILTER (NOT %[1]s), (SELECT count(*) FROM %s) FROM %s",
		isNew, deletes, upserts)).Scan(&result.Inserted, &result.Updated, &result.Deleted)
	if result.Deleted > 0 || to.explains() {
		w.deletes = "FROM " + deletes
	}
	if result.Inserted > 0 || to.explains() {
		w.inserts = "SELECT " + list(p.to.live()) + " FROM " + upserts + " WHERE " + isNew
	}
	if result.Updated > 0 || to.explains() {
		w.updates = "SELECT " + list(p.to.live()) + " FROM " + upserts + " WHERE NOT " + isNew
	}
	return result, err
}

// replace counts the rows that differ, and has all written anew if there are any.
func (p *pass) replace(ctx context.Context, w *write) (result Result, err error) {
	to := p.target
	// A row is known by its key or, where there is none to go by, by all of its values.
	identity := p.to.live()
	if len(p.to.Key) > 0 && rdbms.SameNames(p.from.Key, p.to.Key) {
		identity = p.to.key()
	}
	digests := func(value func(column) string) string {
		return to.digest(identity, value) + " AS identity, " + to.digest(p.to.live(), value) + " AS digest"
	}
	counts, err := to.Engine.Stage(ctx, "counts", fmt.Sprintf(`SELECT coalesce(sum(greatest(fresh - held, 0)), 0)::BIGINT AS inserted,
		count(*) FILTER (differs) AS updated, coalesce(sum(greatest(held - fresh, 0)), 0)::BIGINT AS deleted
		FROM (SELECT count(*) FILTER (is_new) AS fresh, count(*) FILTER (NOT is_new) AS held, fresh > 0 AND min(digest) <> max(digest) AS differs
			FROM (SELECT %s, true AS is_new FROM (%s) UNION ALL SELECT %s, false FROM %s) GROUP BY identity)`,
		digests(ownName), p.rows(), digests(p.carried), to.scan(p.name, p.from)))
	if err != nil {
		return result, err
	}
	if !to.explains() {
		err = to.Engine.Conn.QueryRowContext(ctx, "FROM "+counts).Scan(&result.Inserted, &result.Updated, &result.Deleted)
	}
	if p.anew || to.explains() || result.Inserted+result.Updated+result.Deleted > 0 {
		w.all = p.rows()
	}
	return result, err
}

var errNoKey = errors.New("give --key columns that tell all rows apart and are never NULL")

// checkKey refuses rows that the key of l does not tell apart.
func (t *Target) checkKey(ctx context.Context, l layout, rows string) error {
	if len(l.Key) == 0 || t.explains() {
		return nil
	}
	key := list(l.key())
	isNull := each.Join(l.key(), " OR ", func(c column) string { return ownName(c) + " IS NULL" })
	bad, err := t.Engine.Texts(ctx, fmt.Sprintf("SELECT %s, count(*), %s FROM (%s) GROUP BY %[2]s HAVING count(*) > 1 OR %[1]s LIMIT 1", isNull, key, rows))
	switch {
	case err != nil || len(bad) == 0:
		return err
	case bad[0][0] == "true":
		return fmt.Errorf("the key (%s) is NULL in a row: %w", strings.Join(l.Key, ", "), errNoKey)
	}
	values := each.Join(bad[0][2:], ", ", func(value string) string { return fmt.Sprintf("%q", prose.Shorten(value, 60)) })
	return fmt.Errorf("%s rows have the key (%s) = (%s): %w", bad[0][1], strings.Join(l.Key, ", "), values, errNoKey)
}
