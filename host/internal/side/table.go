package side

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Name is a table's, spelt as its side has it. The Schema of one in the side's Default is "".
type Name struct{ Schema, Table string }

// String returns the name as --table takes it.
func (n Name) String() string {
	return each.Join(n.Parts(), ".", func(part string) string {
		if strings.ContainsAny(part, `."*?=`) || part != strings.TrimSpace(part) {
			return sqltext.Name(part)
		}
		return part
	})
}

// Parts returns the schema, if there is one, and the table.
func (n Name) Parts() []string {
	if n.Schema == "" {
		return []string{n.Table}
	}
	return []string{n.Schema, n.Table}
}

// Quoted returns the name as sql_scan and FORMAT sql take it.
func (n Name) Quoted() string { return dialect.DuckDB.QuotePath(n.Parts()...) }

// SchemaOf returns the schema that a table is in, also if that is the default one.
func (s *Side) SchemaOf(n Name) string { return cmp.Or(n.Schema, s.Default) }

// SQL returns a table's name in the server's own statements or, for a DuckDB file, in the engine's.
func (s *Side) SQL(n Name) string {
	if s.Kind == DuckDB {
		return s.Dialect.QuotePath(s.Catalog, s.SchemaOf(n), n.Table)
	}
	return s.Dialect.QuotePath(n.Parts()...)
}

// An Entry is a table or a view in a side's list.
type Entry struct {
	Name
	// Derived marks a view, a partition or the like, which has no rows of its own to add. No pattern chooses it.
	Derived bool
	// Filtered says that row-level security may hide rows from this login.
	Filtered bool
	// Key is the primary key, in order, or _id.
	Key []string
	// Rows is an estimate, or 0.
	Rows int64
}

// A Table is an Entry with the means to read it.
type Table struct {
	Side *Side
	Entry
	// Columns are nil for a collection, whose documents decide them. [Engine.Columns] has those of a query.
	Columns []tablefunc.Column
	Learnt

	respellings int
	marksNulls  bool // its text has \N for NULL, so that an empty field is empty text
}

// Describe returns a table of the side's list. A key, if one is given, takes the place of its own.
func (s *Side) Describe(ctx context.Context, entry Entry, key []string, earlier Learnt) (t *Table, err error) {
	t = &Table{Side: s, Entry: entry, Learnt: Learnt{Types: map[string]string{}, Shape: earlier.Shape}}
	if s.Kind != Mongo {
		if t.Columns, err = s.Engine.Columns(ctx, "FROM "+t.Relation()); err != nil {
			return nil, err
		}
	} else if t.Shape == "" {
		if err := t.sample(ctx, firstSample); err != nil {
			return nil, err
		}
	}
	for i, c := range t.Columns {
		if name, ok := earlier.Types[c.Name]; ok {
			t.Types[c.Name] = name
			if t.Columns[i].Type, err = tablefunc.ParseType(name); err != nil {
				return nil, err
			}
		}
	}
	if len(key) > 0 {
		t.Key, err = each.Try(key, t.Column)
	}
	return t, err
}

// Column returns the table's spelling of a column that a user has named.
func (t *Table) Column(name string) (string, error) {
	names := each.Map(t.Columns, func(c tablefunc.Column) string { return c.Name })
	if t.Side.Kind == Mongo || slices.Contains(names, name) {
		return name, nil
	}
	if alike := each.Where(names, func(own string) bool { return strings.EqualFold(own, name) }); len(alike) == 1 {
		return alike[0], nil
	}
	return "", fmt.Errorf("there is no column %q%s", name, prose.Hint(name, names))
}

// Relation returns what stands after FROM for all of the table's rows.
func (t *Table) Relation() string {
	switch s := t.Side; s.Kind {
	case DuckDB:
		return s.SQL(t.Name)
	case Mongo:
		return t.Documents()
	case Files:
		return t.fileReader()
	default:
		return Call("sql_scan", []string{s.Address, t.Quoted()}, t.Options()...)
	}
}

// Session returns the named argument, if any, that the Types need. MySQL's text of an instant has no zone,
// so it is taken in UTC. A view is left in its own, which its expressions may depend on.
func (t *Table) Session() []string {
	if t.Side.Kind != MySQL || len(t.Types) == 0 || t.Derived {
		return nil
	}
	return []string{"session = [" + sqltext.String("SET time_zone = '+00:00'") + "]"}
}

// Options returns the named arguments with which sql_scan or sql_query reads the table's columns as Relation does.
func (t *Table) Options() (options []string) {
	if t.Side.Kind == SQLite { // a column without a type must have the same one in each statement
		options = append(options, "sample_size = -1")
	}
	if len(t.Types) == 0 {
		return options
	}
	return append(append(options, t.Session()...), "types = {"+each.Join(slices.Sorted(maps.Keys(t.Types)), ", ", func(name string) string {
		return sqltext.String(name) + ": " + sqltext.String(t.Types[name])
	})+"}")
}
