package intent

import (
	"iter"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// An Attach is an ATTACH statement.
type Attach struct {
	Replaces, IfAbsent bool
	Path               Operand
	// Name is "" without AS.
	Name    string
	Options []Option
}

// An Option has its name in lower case.
type Option struct {
	Name  string
	Value Operand
}

// An Operand is the expression of a path or an option.
type Operand sqllex.Tokens

// Text returns the value, unless DuckDB must work it out. A word stands for itself, and an
// option without a value is true.
func (o Operand) Text() (text string, known bool) {
	if len(o) == 0 {
		return "true", true
	}
	escaped := o[0].Kind == sqllex.String && strings.EqualFold(o[0].Text[:1], "e")
	return o[0].Value(), len(o) == 1 && !escaped && o[0].Kind != sqllex.Symbol && !o[0].Is("null")
}

// Attach returns nil for any other statement.
func (s Statement) Attach() *Attach {
	if !s.body.At(0).Is("attach") {
		return nil
	}
	a := &Attach{Replaces: s.body.At(1).Is("or")}
	rest := s.body.From(1).Skip("or", "replace")
	if a.IfAbsent = rest.At(0).Is("if") && rest.At(1).Is("not"); a.IfAbsent {
		rest = rest.From(3)
	}
	rest = rest.Skip("database")
	end := rest.Index("as")
	if end >= 0 {
		a.Path, a.Name, rest = Operand(rest[:end]), rest.At(end+1).Value(), rest.From(end+2)
	} else {
		end = pathEnd(rest)
		a.Path, rest = Operand(rest[:end]), rest[end:]
	}
	if options, _ := rest.Group(); len(options) > 0 {
		for _, option := range options.Split(",") {
			if len(option) > 0 {
				a.Options = append(a.Options, Option{strings.ToLower(option[0].Value()), Operand(option[1:].Skip("="))})
			}
		}
	}
	return a
}

// pathEnd returns where the options start: at a bracket that follows a whole value.
func pathEnd(tokens sqllex.Tokens) int {
	for rest := tokens; len(rest) > 0; {
		at := len(tokens) - len(rest)
		switch before := tokens.At(at - 1); {
		case !rest[0].Is("("):
			rest = rest[1:]
		case before.Kind == sqllex.String || before.Is(")", "?") || strings.HasPrefix(before.Text, "$"):
			return at
		default:
			_, rest = rest.Group()
		}
	}
	return len(tokens)
}

// ChangesCatalogs reports whether the statement is an ATTACH or a DETACH.
func (s Statement) ChangesCatalogs() bool { return s.body.At(0).Is("attach", "detach") }

// ExportsDatabase returns the catalog of EXPORT DATABASE, which is "" for the current one.
func (s Statement) ExportsDatabase() (name string, ok bool) {
	if s.body.At(3).Is("to") {
		name = s.body.At(2).Value()
	}
	return name, s.body.At(0).Is("export")
}

// AltersDatabase returns the catalog of ALTER DATABASE.
func (s Statement) AltersDatabase() (name string, ok bool) {
	return s.body.From(2).Skip("if", "exists").At(0).Value(), s.body.At(0).Is("alter") && s.body.At(1).Is("database")
}

// Browses reports whether the statement may name a catalog that is yet to be attached.
func (s Statement) Browses() bool {
	shown, _ := s.ShowsTablesFrom()
	return s.Begins("attach", "use") || shown != nil
}

// Uses returns the name after USE, or nil.
func (s Statement) Uses() []string {
	if !s.Begins("use") {
		return nil
	}
	if parts, rest := s.Code.From(1).Name(); len(rest) == 0 && len(parts) > 0 {
		return each.Map(parts, sqllex.Token.Value)
	}
	return nil
}

// ShowsTablesFrom returns the name after SHOW TABLES FROM, or nil, and the tokens of all that.
func (s Statement) ShowsTablesFrom() (name []string, clause sqllex.Tokens) {
	for i, t := range s.body {
		if t.Is("show") && s.body.At(i+1).Is("tables") && s.body.At(i+2).Is("from") {
			if parts, rest := s.body.From(i + 3).Name(); len(parts) > 0 {
				return each.Map(parts, sqllex.Token.Value), s.body[i : len(s.body)-len(rest)]
			}
		}
	}
	return nil, nil
}

// A Listing is how much a statement reads of DuckDB's catalogs.
type Listing int

// Each takes in those before it.
const (
	Nothing Listing = iota
	// CurrentTables are those on the search path.
	CurrentTables
	AllTables
	AllColumns
)

var listings = map[string]Listing{
	"show_tables":        CurrentTables,
	"information_schema": AllTables, "duckdb_views": AllTables, "duckdb_schemas": AllTables, "sqlite_master": AllTables,
	"sqlite_schema": AllTables, "pg_class": AllTables, "pg_views": AllTables, "pg_namespace": AllTables,
	"duckdb_columns": AllColumns, "pg_attribute": AllColumns, "show_tables_expanded": AllColumns,
}

// Lists leaves out system.main.duckdb_views() and the like, by which a program can list what
// DuckDB has and ask no server.
func (s Statement) Lists() (most Listing) {
	for i, t := range s.body {
		listing, next := Nothing, s.body.At(i+1)
		switch {
		case t.Is("show", "describe") && (next.Is("all") || len(s.body) == 1):
			listing = AllColumns
		case t.Is("show", "describe") && next.Is("tables") && !s.body.At(i+2).Is("from"):
			listing = CurrentTables
		case t.Is("show") && next.Is("schemas"):
			listing = AllTables
		case t.IsName() && !s.body.At(i-4).Is("system"):
			listing = listings[strings.ToLower(t.Value())]
		}
		if listing == AllTables && next.Is(".") && strings.EqualFold(s.body.At(i+2).Value(), "columns") {
			listing = AllColumns
		}
		most = max(most, listing)
	}
	return most
}

// Describes reports whether the statement may show the columns of a table without reading it.
func (s Statement) Describes() bool {
	return s.Mentions("describe", "show", "table_info", "pragma_table_info") || s.body.At(0).Is("desc") || s.Lists() == AllColumns
}

// TableNames yields each name that stands where a table's may. Some are those of columns.
func (s Statement) TableNames() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for i, t := range s.body {
			if !t.Is("from", "join", ",", "(", "using", "table", "copy", "describe", "desc", "show", "summarize", "pivot", "unpivot") {
				continue
			}
			parts, rest := s.body.From(i + 1).Name()
			if len(parts) > 0 && (t.Is("copy") || !rest.At(0).Is("(")) && !yield(each.Map(parts, sqllex.Token.Value)) {
				return
			}
		}
	}
}
