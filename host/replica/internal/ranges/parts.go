package ranges

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Parts cuts the first load of an SQL table along its key, in the server's own order. A table
// whose key has no index, such as a view, is one part.
type Parts struct{}

// Cuts reports whether Parts can cut the tables of a source.
func Cuts(source *side.Side) bool { return products[source.Kind] != nil }

// Cut implements [way.Cutter].
func (Parts) Cut(ctx context.Context, source *side.Table, from way.Place) (way.Part, error) {
	t, err := inspect(ctx, source)
	if err != nil {
		return way.Part{}, err
	}
	part, _, err := t.cut(ctx, from)
	return part, err
}

// partSize is less than usual if the rows are wide, and more if the parts would be too many.
func (t *table) partSize() int64 {
	// PostgreSQL may read the whole table for each part, if its rows lie in no order.
	const partBytes, mostParts = 128 << 20, 100
	return max(1, min(way.PartRows(), partBytes/max(t.rowBytes, 1)), t.Rows/mostParts)
}

// cut returns the next part, and the server's condition for its rows. The end of a part is the
// server's constants for the first columns of a key, so the parts cannot overlap or leave a gap.
func (t *table) cut(ctx context.Context, from way.Place) (part way.Part, condition string, err error) {
	var after, end []string
	if from.After != "" {
		if err := json.Unmarshal([]byte(from.After), &after); err != nil || len(after) > len(t.key) || t.unfiltered {
			return part, "", fmt.Errorf("the first load cannot go on from %s: begin it again with --full", from.After)
		}
	}
	rest := t.beyond(after, ">")
	if columns := t.cuttable(); len(columns) > 0 {
		if end, err = t.partEnd(ctx, columns, after); err != nil {
			return part, "", err
		}
	}
	upTo := t.beyond(end, "<=")
	if upTo != "" && after == nil && !t.key[0].required {
		upTo += " OR " + t.key[0].sql + " IS NULL"
	}
	condition = both(rest, upTo)
	text, _ := json.Marshal(end) // texts can be
	return way.Part{Rows: t.rowsWhere(condition), Next: way.Place{Position: from.Position, After: string(text)}, Last: end == nil}, condition, nil
}

// cuttable returns the first columns of the key, as far as their values can be written as constants.
func (t *table) cuttable() []column {
	if !t.indexed || t.unfiltered {
		return nil
	}
	for i, c := range t.key {
		if t.constant(c, "") == "" || i > 0 && (!c.required || !t.key[0].required) {
			return t.key[:i]
		}
	}
	return t.key
}

var (
	// MySQL sorts or compares these by something else than their text.
	uneven = []string{"enum", "set", "year", "bit"}
	// Other types are read as text too, but may not take a text to be compared with. SQLite has no names for its own.
	plainTexts = []string{"text", "varchar", "bpchar", "char", "name", "citext", ""}
)

// constant writes DuckDB's text of a value, or the hex of a blob, for the server. It is "" for a type that has none.
func (t *table) constant(c column, value string) string {
	_, retyped := t.Types[c.Name]
	switch kind := t.Side.Kind; {
	case retyped, kind == side.MySQL && slices.Contains(uneven, c.native):
	case tablefunc.IsInteger(c.Type), c.native == "numeric", c.native == "decimal":
		return "(" + value + ")"
	case c.Type == tablefunc.Varchar && slices.Contains(plainTexts, c.native), c.Type == tablefunc.UUID:
		return t.text(value)
	case c.Type == tablefunc.Blob && kind == side.Postgres:
		return "decode('" + value + "', 'hex')"
	case c.Type == tablefunc.Blob:
		return "X'" + value + "'"
	case kind == side.SQLite: // which compares a date's text, however it is spelt
	case c.Type == tablefunc.Date, c.Type == tablefunc.Timestamp, c.Type == tablefunc.TimestampTZ && kind == side.Postgres:
		return "'" + strings.Replace(value, " (BC)", " BC", 1) + "'"
	}
	return ""
}

// beyond compares the key's first columns with constants, by > or <=. It is "" without any.
func (t *table) beyond(constants []string, op string) string {
	names := each.Map(t.key[:len(constants)], func(c column) string { return c.sql })
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return names[0] + " " + op + " " + constants[0]
	case t.Side.Kind != side.MySQL:
		return "(" + strings.Join(names, ", ") + ") " + op + " (" + strings.Join(constants, ", ") + ")"
	}
	// MySQL uses no index for a comparison of rows.
	condition := names[len(names)-1] + " " + op + " " + constants[len(names)-1]
	for i := len(names) - 2; i >= 0; i-- {
		condition = fmt.Sprintf("%s %s %s OR %[1]s = %[3]s AND (%s)", names[i], op[:1], constants[i], condition)
	}
	return condition
}

// partEnd returns nil if the rest of the table is no more than a part.
func (t *table) partEnd(ctx context.Context, columns []column, after []string) ([]string, error) {
	lead, rest := columns[0], t.beyond(after, ">")
	if len(t.key) == 1 && tablefunc.IsInteger(lead.Type) && t.Rows > t.partSize() {
		if end, dense, err := t.reckonEnd(ctx, lead, rest); dense || err != nil {
			return end, err
		}
	}
	order := fmt.Sprintf(" ORDER BY %s LIMIT 1 OFFSET %d", each.Join(columns, ", ", func(c column) string { return c.sql }), t.partSize())
	rows, err := t.engine.Texts(ctx, "SELECT "+each.Join(columns, ", ", func(c column) string {
		if c.Type == tablefunc.Blob {
			return "hex(" + c.local() + ")"
		}
		return c.local()
	})+" FROM ("+t.selection(columns, "", both(rest, lead.sql+" IS NOT NULL")+order)+")")
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	end := make([]string, len(columns))
	for i, c := range columns {
		end[i] = t.constant(c, rows[0][i])
	}
	// SQLite may hold a value of another kind than the column's, whose constant would then lie elsewhere.
	if t.Side.Kind == side.SQLite && after != nil {
		if ahead, err := t.Side.Ask(ctx, "SELECT 1"+t.from(both(rest, t.beyond(end, "<=")))+" LIMIT 1"); len(ahead) == 0 {
			return nil, err
		}
	}
	return end, nil
}

// reckonEnd spares a walk along the index where the keys are integers with few gaps.
func (t *table) reckonEnd(ctx context.Context, lead column, rest string) (end []string, dense bool, err error) {
	edge := func(function, condition string) string {
		return fmt.Sprintf("(SELECT %s(%s)%s)", function, lead.sql, t.from(condition))
	}
	rows, err := t.Side.Ask(ctx, fmt.Sprintf("SELECT %s AS a, %s AS b, %s AS c", edge("MIN", ""), edge("MIN", rest), edge("MAX", "")))
	if err != nil {
		return nil, false, err
	}
	edges, err := each.Try(rows[0], func(text string) (int64, error) { return strconv.ParseInt(text, 10, 62) })
	if err != nil || edges[2]-edges[0] > 2*t.Rows {
		return nil, false, nil
	}
	if next, last := edges[1], edges[2]; last-next > t.partSize() {
		end = []string{t.constant(lead, decimal(next+t.partSize()-1))}
	}
	return end, true, nil
}
