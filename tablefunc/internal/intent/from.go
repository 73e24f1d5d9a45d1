package intent

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// An Item is a table, a file or a call that stands in a FROM clause, without its alias.
type Item struct {
	tokens sqllex.Tokens
	// SQL is the item as it is written.
	SQL string
	// Name has the parts of the table's or the function's name.
	Name []string
	// Args are those of a call, with their brackets.
	Args sqllex.Tokens
	// NamesColumn says that it lies in a selected expression without an alias, whose text is its column's name.
	NamesColumn bool

	aliased bool
}

var (
	// afterFrom are the words that end a FROM clause.
	afterFrom = strings.Fields("select where group having window qualify order limit offset fetch union except intersect returning values set when")
	// afterItem are the other words that are no alias when they follow an item.
	afterItem = strings.Fields("join inner left right full cross natural positional asof semi anti on using tablesample pivot unpivot")
)

// A scope is what lies within one pair of brackets.
type scope struct {
	inFrom, inSelect bool
	names            bool // see Item.NamesColumn
}

// Items returns what the statement's FROM clauses name, and the table of a COPY ... TO.
func (s Statement) Items() (items []Item) {
	open := []scope{{}}
	for i, expected := 0, false; i < len(s.body); i++ {
		t, before, in := s.body[i], s.body.At(i-1), &open[len(open)-1]
		if expected {
			if item, ok := s.item(i); ok {
				item.NamesColumn = in.names
				items, i, expected = append(items, item), i+len(item.tokens)-1, false
				continue
			}
		}
		switch {
		case t.Is("(", "[", "{"):
			open = append(open, scope{inFrom: expected, names: in.namesAt(s.body[i:])})
			continue
		case t.Is(")", "]", "}"):
			open = open[:max(len(open)-1, 1)]
			expected = false
			continue
		case before.Is(".", "as") && !t.Is("from", "select", "with"): // a keyword is a name there
		case t.Is("from") && !before.Is("distinct", "delete") && (len(open) > 1 || !s.body.At(0).Is("copy")), t.Is("join"),
			t.Is("using") && !s.body.At(i+1).Is("(", "sample", "key"):
			in.inFrom, in.inSelect, expected = true, false, true
			continue
		case t.Is(afterFrom...), t.Is("with"):
			in.inFrom, in.inSelect = false, in.selectsAfter(t)
		}
		expected = in.inFrom && (t.Is(",") || t.Is(":") && s.body.At(i-2).Is("from", "join", ",", "(")) || i == 0 && t.Is("copy") && s.body.Has("to")
	}
	return items
}

// NamesByParameter reports whether the text of a parameter may be part of the name of a column in the result.
func (s Statement) NamesByParameter() bool {
	if s.body.At(0).Is("insert") && !s.Mentions("returning") {
		return false
	}
	open := []scope{{}}
	for i, t := range s.body {
		switch in := &open[len(open)-1]; {
		case isParameter(t) && in.namesAt(s.body[i:]):
			return true
		case t.Is("(", "[", "{"):
			open = append(open, scope{names: in.namesAt(s.body[i:])})
		case t.Is(")", "]", "}"):
			open = open[:max(len(open)-1, 1)]
		case t.Is(afterFrom...), t.Is("from") && !s.body.At(i-1).Is("distinct"):
			in.inSelect = in.selectsAfter(t)
		}
	}
	return false
}

// selectsAfter reports whether a SELECT list begins with a keyword, or goes on as it does in a CASE.
func (in scope) selectsAfter(keyword sqllex.Token) bool {
	return keyword.Is("select", "returning") || in.inSelect && keyword.Is("when", "group", "with")
}

// namesAt reports whether the first of the scope's remaining tokens is part of a column's name.
func (in scope) namesAt(rest sqllex.Tokens) bool { return in.names || in.inSelect && !hasAlias(rest) }

// hasAlias reports whether the rest of an expression in a SELECT list ends in AS and a name.
func hasAlias(rest sqllex.Tokens) bool {
	end := rest.Index("as", ",", "from", ")", "union", "except", "intersect")
	return end >= 0 && rest[end].Is("as")
}

func (s Statement) item(at int) (_ Item, ok bool) {
	tokens := s.body.From(at)
	parts, rest := tokens.Name()
	if tokens.At(0).Kind == sqllex.String {
		parts, rest = tokens[:1], tokens[1:]
	}
	if len(parts) == 0 || parts[0].Is(afterFrom...) || parts[0].Is("from", "with", "lateral") || rest.At(0).Is(":") {
		return Item{}, false
	}
	item := Item{Name: each.Map(parts, sqllex.Token.Value)}
	if call := rest; call.At(0).Is("(") {
		_, rest = call.Group()
		item.Args = call[:len(call)-len(rest)]
	}
	item.tokens = tokens[:len(tokens)-len(rest)]
	item.SQL = item.tokens.In(s.Text)
	next := rest.At(0)
	item.aliased = s.body.At(at-1).Is(":", "copy") || next.IsName() && !next.Is(afterFrom...) && !next.Is(afterItem...)
	// A call's arguments may hold queries, and WITH ORDINALITY numbers the rows as they are read.
	return item, !item.Args.Mentions("from") && (!next.Is("with") || !rest.At(1).Is("ordinality"))
}

var (
	fileReader = regexp.MustCompile(`(?i)^(read_(csv|json|ndjson)(_auto|_objects|_objects_auto)?|read_parquet|parquet_scan)$`)
	csvReader  = regexp.MustCompile(`(?i)^read_csv(_auto)?$|\.[ct]sv(\.gz|\.zst)?$`)
	dataFile   = regexp.MustCompile(`(?i)\.(parquet|(csv|tsv|json|jsonl|ndjson)(\.gz|\.zst)?)$`)
)

// ReadsFiles reports whether the item is DuckDB's reader of CSV, Parquet or JSON, or a path that stands for one.
func (i Item) ReadsFiles() bool {
	if i.Args != nil {
		return len(i.Name) == 1 && fileReader.MatchString(i.Name[0])
	}
	return len(i.Name) == 1 && dataFile.MatchString(i.Name[0])
}

// Becomes returns the edit that puts a call or a subquery in the item's place, under the name that it had.
func (i Item) Becomes(sql string) Edit {
	if i.aliased {
		return Edit{i.tokens, sql}
	}
	name := i.Name[len(i.Name)-1]
	if i.Args == nil && i.ReadsFiles() && !strings.ContainsAny(name, "*?[") {
		base, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "."), ".")
		name = cmp.Or(base, name)
	}
	return Edit{i.tokens, sql + " AS " + sqltext.Name(name)}
}

// Parameters returns those among a call's arguments, as they are written.
func (i Item) Parameters() []string {
	return each.Map(each.Where(i.Args, isParameter), func(t sqllex.Token) string { return t.Text })
}

// HasOption reports whether a call has an argument with a word in its name.
func (i Item) HasOption(word string) bool {
	return slices.ContainsFunc(i.Args, func(t sqllex.Token) bool { return t.IsName() && strings.Contains(strings.ToLower(t.Value()), word) })
}

// IsParquet reports whether the files that the item reads are in that format.
func (i Item) IsParquet() bool {
	name := strings.ToLower(i.Name[0])
	return name == "parquet_scan" || strings.HasSuffix(name, "parquet")
}

// IsCSV reports whether the files that the item reads are in that format.
func (i Item) IsCSV() bool { return csvReader.MatchString(i.Name[0]) }

// Names reports whether the statement has a name, quoted or not, other than as that of an argument.
func (s Statement) Names(name string) bool {
	arguments := 0
	is := func(t sqllex.Token) bool { return t.IsName() && strings.EqualFold(t.Value(), name) }
	for _, item := range s.Items() {
		arguments += len(each.Where(item.Args, is))
	}
	return len(each.Where(s.body, is)) > arguments
}

// PicksColumns reports whether the statement may choose columns by a pattern, a place or the names of others.
func (s Statement) PicksColumns() bool {
	for i, t := range s.body {
		if t.Is("*") && s.body.At(i+1).Is("like", "ilike", "glob", "similar", "not") {
			return true
		}
	}
	return s.Mentions("natural", "columns", "#")
}

// CTEs returns the names that WITH may give in the statement, in lower case.
func (s Statement) CTEs() (names []string) {
	for i, t := range s.body {
		rest := s.body.From(i + 1)
		if !s.body.At(i-1).Is("with", "recursive", ",") {
			continue
		}
		if rest.At(0).Is("(") {
			_, rest = rest.Group()
		}
		if rest.At(0).Is("as") && rest.At(1).Is("(", "materialized", "not") || rest.At(0).Is("using") && rest.At(1).Is("key") {
			names = append(names, strings.ToLower(t.Value()))
		}
	}
	return names
}

// View returns the query of a CREATE VIEW, with the names that it gives the columns.
func (s Statement) View() Statement {
	as := s.body.Index("as")
	query := s.body.From(as + 1).In(s.Text)
	if open := s.body[:max(as, 0)].Index("("); open >= 0 {
		query = "FROM (" + query + ") AS named" + s.body[open:as].In(s.Text)
	}
	return Parse(query)
}
