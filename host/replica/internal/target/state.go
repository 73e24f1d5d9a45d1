package target

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// format is the version of a record. A later release reads every earlier one.
const format = 1

var (
	stateTable = side.Name{Table: "_gadwall_sync"}
	// stateLayout has a row for each table. The revision counts its commits.
	stateLayout = layout{Key: []string{"table_name"}, Columns: []column{
		plain("table_name", tablefunc.Varchar), plain("format", tablefunc.Integer), plain("revision", tablefunc.BigInt),
		plain("source", tablefunc.Varchar), plain("changed_at", tablefunc.Varchar), plain("state", tablefunc.Varchar),
	}}
)

func plain(name string, of tablefunc.Type) column {
	return column{Name: name, Source: name, Type: spelled{of}, Stored: spelled{of}}
}

// A Copy is a table of the target, with its name in the source.
type Copy struct {
	Name   side.Name `json:"name"`
	Origin string    `json:"origin"`
}

// A record is the state of one table.
type record struct {
	revision int64
	source   string
	Copy
	// Progress is the caller's own text.
	Progress string `json:"progress"`
	// Live is the table that readers see, and Hidden that of a load which has not ended. Either may be nil.
	Live   *layout `json:"live,omitempty"`
	Hidden *layout `json:"hidden,omitempty"`
	// Swap is a table that MySQL may yet have to put in the place of the live one, or of the hidden one.
	Swap        string `json:"swap,omitempty"`
	SwapsHidden bool   `json:"swapsHidden,omitempty"`
	// Spent says that MySQL may yet have to drop the table of a load.
	Spent bool `json:"spent,omitempty"`
}

// Tables returns the copies that the source has here, with those that are being loaded.
func (t *Target) Tables(ctx context.Context) ([]Copy, error) {
	records, err := t.records(ctx, "")
	records = each.Where(records, func(r record) bool { return t.isOurs(r.source) && (r.Live != nil || r.Hidden != nil) })
	for _, r := range records {
		t.unopened[t.identity(r.Name)] = r
	}
	return each.Map(records, func(r record) Copy { return r.Copy }), err
}

// Progresses returns the callers' texts for the copies in a side that has the table of the state. It takes no lock.
func Progresses(ctx context.Context, s *side.Side) (map[side.Name]string, error) {
	records, err := (&Target{Side: s, hasState: true}).records(ctx, "")
	texts := map[side.Name]string{}
	for _, r := range records {
		texts[r.Name] = r.Progress
	}
	return texts, err
}

// recordOf returns that of a table, which is empty if it has none.
func (t *Target) recordOf(ctx context.Context, name side.Name) (record, error) {
	id := t.identity(name)
	if r, ok := t.unopened[id]; ok {
		delete(t.unopened, id)
		return r, nil
	}
	records, err := t.records(ctx, id)
	if len(records) == 0 || err != nil {
		return record{}, err
	}
	return records[0], nil
}

// records returns that of the table with an identity, or with "" all.
func (t *Target) records(ctx context.Context, id string) ([]record, error) {
	if !t.hasState {
		found, err := t.product.describe(ctx, stateTable)
		if t.hasState = found != nil; !t.hasState {
			return nil, err
		}
	}
	query, params := "SELECT table_name, format, revision, source, state FROM "+t.SQL(stateTable), []string(nil)
	if id != "" {
		query += " WHERE table_name = " + t.bind(&params, id)
	}
	rows, err := t.Engine.Texts(ctx, t.own(query, params...))
	if err != nil {
		return nil, err
	}
	return each.Try(rows, func(row []string) (r record, err error) {
		if version, _ := strconv.Atoi(row[1]); version > format {
			return r, fmt.Errorf("a later release of Gadwall has written the state of %s, in format %d: upgrade this one", row[0], version)
		}
		if r.revision, err = strconv.ParseInt(row[2], 10, 64); err == nil {
			r.source, err = row[3], json.Unmarshal([]byte(row[4]), &r)
		}
		if err != nil {
			return r, fmt.Errorf("the row of %s in %s is damaged: delete that row, and give --full: %w", row[0], stateTable, err)
		}
		return r, nil
	})
}

// makeState makes the table of the state, if it is missing. A sync of another source may be doing the same.
func (t *Target) makeState(ctx context.Context) error {
	if t.hasState {
		return nil
	}
	statements, err := t.product.create(ctx, stateTable, stateLayout, false)
	if err == nil {
		err = t.define(ctx, statements...)
	}
	if err != nil {
		if found, _ := t.product.describe(ctx, stateTable); found == nil {
			return fmt.Errorf("making %s: %w", stateTable, err)
		}
	}
	t.hasState = !t.explains()
	return nil
}

// commit runs write, which may change next, and stores next in the same transaction. It fails if
// anyone else has stored a record since this one was read, so a lock that is lost does no harm.
func (t *Table) commit(ctx context.Context, next *record, write func() error) error {
	if t.revision == 0 {
		if err := t.target.makeState(ctx); err != nil {
			return err
		}
	}
	next.revision = t.revision + 1
	err := t.target.atomically(ctx, func() error {
		if write != nil {
			if err := write(); err != nil {
				return err
			}
		}
		return t.store(ctx, next)
	})
	if err == nil {
		t.record = *next
	} else if t.revision == 0 { // the server's own refusal would speak of a duplicate key
		if r, _ := t.target.recordOf(ctx, t.name); r.revision > 0 && !t.target.isOurs(r.source) {
			return ErrBusy
		}
	}
	return err
}

func (t *Table) store(ctx context.Context, next *record) error {
	state, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if t.target.explains() {
		state = []byte("...")
	}
	to := t.target
	statement := "UPDATE %s SET format = %d, revision = %d, source = %s, changed_at = %s, state = %s WHERE table_name = %s AND revision = %[3]d - 1"
	if t.revision == 0 {
		statement = "INSERT INTO %s (format, revision, source, changed_at, state, table_name) VALUES (%d, %d, %s, %s, %s, %s)"
	}
	var params []string
	statement = fmt.Sprintf(statement, to.SQL(stateTable), format, next.revision, to.bind(&params, next.source),
		to.bind(&params, time.Now().UTC().Format(time.RFC3339)), to.bind(&params, string(state)), to.bind(&params, to.identity(t.name)))
	statement = to.own(statement, params...)
	var changed int64
	if to.Kind == side.DuckDB || to.explains() {
		changed, err = to.Engine.Change(ctx, statement)
	} else {
		err = to.Engine.Conn.QueryRowContext(ctx, statement).Scan(&changed)
	}
	if err == nil && changed != 1 && !to.explains() {
		return ErrBusy
	}
	return err
}
