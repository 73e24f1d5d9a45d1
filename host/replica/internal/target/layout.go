package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A layout says how a table of the target holds the source's columns. It is part of the state.
type layout struct {
	Columns []column `json:"columns"`
	// Key has the target's names.
	Key  []string `json:"key,omitempty"`
	Rows int64    `json:"rows"`
}

type column struct {
	// Name is the target's, and Source the source's.
	Name   string `json:"name"`
	Source string `json:"source"`
	// Type holds the source's values. They are written, read back and compared as Stored.
	Type   spelled `json:"type"`
	Stored spelled `json:"stored"`
	// Loose says that a value did not fit the usual type, so that Stored is text or the like.
	Loose bool `json:"loose,omitempty"`
	// Given says that the user has made the column, whose type stays until a value does not fit.
	Given bool `json:"given,omitempty"`
	// Dropped says that the source no longer has it. It keeps its values.
	Dropped bool `json:"dropped,omitempty"`
	// Unsettled says that MySQL may not have made or altered it yet.
	Unsettled bool `json:"unsettled,omitempty"`
}

// spelled is a type that is stored as its SQL.
type spelled struct{ tablefunc.Type }

func (s spelled) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *spelled) UnmarshalText(text []byte) (err error) {
	s.Type, err = tablefunc.ParseType(string(text))
	return err
}

func same(a, b tablefunc.Type) bool { return a.String() == b.String() }

// live returns the columns that the source has.
func (l layout) live() []column {
	return each.Where(l.Columns, func(c column) bool { return !c.Dropped })
}

func (l layout) isKey(c column) bool { return slices.Contains(l.Key, c.Name) }

// key returns the columns of the key.
func (l layout) key() []column {
	return each.Map(l.Key, func(name string) column { return *l.named(name) })
}

// named returns the column that has a name in the target, or nil.
func (l layout) named(name string) *column {
	if i := slices.IndexFunc(l.Columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return &l.Columns[i]
	}
	return nil
}

// sourced returns the column that has a name in the source, or nil.
func (l layout) sourced(name string) *column {
	if i := slices.IndexFunc(l.Columns, func(c column) bool { return c.Source == name }); i >= 0 {
		return &l.Columns[i]
	}
	return nil
}

// spare returns a name for a column of our own beside those of l. A document may have any field.
func (l layout) spare(purpose string) string {
	name := side.OwnPrefix + purpose
	for slices.ContainsFunc(l.Columns, func(c column) bool { return strings.EqualFold(c.Name, name) }) {
		name += "_"
	}
	return name
}

func (l layout) clone() *layout {
	l.Columns = slices.Clone(l.Columns)
	return &l
}

func names(columns []column) []string {
	return each.Map(columns, func(c column) string { return c.Name })
}

func list(columns []column) string { return each.Join(names(columns), ", ", sqltext.Name) }

// stored returns the type in which the target usually keeps values of a type.
func (t *Target) stored(of tablefunc.Type, keyed bool) tablefunc.Type {
	const mysqlDecimals = 30
	elem := rdbms.ElemOf(of)
	switch decimal, _ := of.(tablefunc.Decimal); {
	case t.Kind == side.MySQL && decimal.Scale > mysqlDecimals:
		return tablefunc.Varchar
	case t.Kind == side.Postgres && t.options.Arrays && elem != nil && !tablefunc.IsNested(elem):
		return of
	case keyed && (tablefunc.IsNested(of) || of == tablefunc.JSON || of == tablefunc.Interval || of == tablefunc.TimeTZ):
		return tablefunc.Varchar // an index lacks these types, or takes two values for one
	case t.Kind == side.DuckDB:
		return of
	case tablefunc.IsNested(of):
		return tablefunc.JSON
	case tablefunc.Is[tablefunc.Enum](of), t.Kind != side.Postgres && (of == tablefunc.Interval || of == tablefunc.TimeTZ):
		return tablefunc.Varchar
	}
	return of
}

// loosened returns a type that holds what the stored type of c does not, or nil if there is none.
func (t *Target) loosened(c column) tablefunc.Type {
	switch stored := c.Stored.Type; {
	case tablefunc.IsNested(stored):
		return tablefunc.JSON
	case stored == tablefunc.Varchar && t.Kind == side.Postgres: // whose text has no NUL
		return tablefunc.Blob
	case stored == tablefunc.Varchar, stored == tablefunc.Blob:
		return nil
	}
	return tablefunc.Varchar
}

// convert returns the SQL of a value as another type. The text of a nested value is its JSON.
func convert(value string, from, to tablefunc.Type) string {
	switch {
	case same(from, to):
		return value
	case from == tablefunc.Blob && to != tablefunc.Blob:
		return convert("decode("+value+")", tablefunc.Varchar, to)
	case to == tablefunc.Blob:
		return "encode(" + convert(value, from, tablefunc.Varchar) + ")"
	case tablefunc.IsNested(from) && !tablefunc.IsNested(to):
		return convert("to_json("+value+")", tablefunc.JSON, to)
	case from == tablefunc.Varchar && tablefunc.IsNested(to):
		value += "::JSON"
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, to)
}

// incoming returns the SQL of c, as it is stored, in a row of the source that has these columns.
func (c column) incoming(given []tablefunc.Column) string {
	i := slices.IndexFunc(given, func(g tablefunc.Column) bool { return g.Name == c.Source })
	if i < 0 {
		return c.null()
	}
	return convert(convert(sqltext.Name(c.Source), given[i].Type, c.Type.Type), c.Type.Type, c.Stored.Type)
}

// outgoing returns the SQL of c, as the source has it, in a row of the target.
func (c column) outgoing() string { return convert(sqltext.Name(c.Name), c.Stored.Type, c.Type.Type) }

func (c column) null() string { return fmt.Sprintf("CAST(NULL AS %s)", c.Stored) }

// carried returns the SQL of c, as it is stored, in a row of the target that has an earlier layout.
// A value that has no meaning in a type of another kind is NULL.
func (c column) carried(earlier layout) string {
	switch was := earlier.named(c.Name); {
	case was == nil:
		return c.null()
	case same(was.Type, c.Type) && same(was.Stored, c.Stored):
		return sqltext.Name(c.Name)
	case holds(c.Type.Type, was.Type.Type):
		return convert(convert(was.outgoing(), was.Type.Type, c.Type.Type), c.Type.Type, c.Stored.Type)
	default:
		return "TRY(" + convert(fmt.Sprintf("TRY_CAST(%s AS %s)", was.outgoing(), c.Type), c.Type.Type, c.Stored.Type) + ")"
	}
}

// selection returns a list for SELECT that gives each column its name in the target.
func selection(columns []column, value func(column) string) string {
	return each.Join(columns, ", ", func(c column) string { return value(c) + " AS " + sqltext.Name(c.Name) })
}

// scan returns what stands after FROM for a table's rows, with the columns of l as they are stored.
func (t *Target) scan(name side.Name, l layout) string {
	if t.Kind == side.DuckDB {
		return t.SQL(name)
	}
	return side.Call("sql_scan", []string{t.Address, name.Quoted()}, l.types())
}

// types is the argument that has a server's columns read as they are stored.
func (l layout) types() string {
	return "types = {" + each.Join(l.Columns, ", ", func(c column) string { return sqltext.String(c.Name) + ": " + sqltext.String(c.Stored.String()) }) + "}"
}

// relation returns rows of the target as the source has them.
func (l layout) relation(rows string) string {
	return "SELECT " + each.Join(l.live(), ", ", func(c column) string { return c.outgoing() + " AS " + sqltext.Name(c.Source) }) + " FROM " + rows
}

// digest returns the SQL of 128 bits that tell a row with the stored values of columns from any other.
func (t *Target) digest(columns []column, value func(column) string) string {
	// The text keeps a short key from being a number.
	return "md5_number(create_sort_key('', 'ASC NULLS LAST', " + each.Join(columns, ", ", func(c column) string {
		v := value(c)
		switch stored := c.Stored.Type; {
		case stored == tablefunc.JSON && (t.Kind == side.MySQL || c.Given):
			// The server respells it. Long numbers are added since json_normalize rounds them.
			v = fmt.Sprintf("(json_normalize(%s), list_sort(regexp_extract_all(%[1]s, '[0-9.]{17,}')))", v)
		case stored == tablefunc.Interval, same(stored, tablefunc.List{Elem: tablefunc.Interval}): // a month sorts as 30 days
			v += "::VARCHAR"
		}
		return v + ", 'ASC NULLS LAST'"
	}) + "))"
}
