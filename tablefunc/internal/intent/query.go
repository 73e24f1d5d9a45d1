package intent

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Copied returns the query whose rows a COPY ... TO writes.
func (s Statement) Copied() string {
	source := s.body[1:s.body.Index("to")]
	if source.At(0).Is("(") {
		query, _ := source.Group()
		return query.In(s.Text)
	}
	table, rest := source.Name()
	if columns, _ := rest.Group(); len(columns) > 0 {
		return "SELECT " + columns.In(s.Text) + " FROM " + table.In(s.Text)
	}
	return "FROM " + source.In(s.Text)
}

// ExecutedBy returns what a PREPARE has prepared, with the arguments of an EXECUTE written into it.
func (s Statement) ExecutedBy(execute Statement) Statement {
	list, _ := execute.body.From(2).Group()
	args := map[string]string{}
	for i, arg := range list.Split(",") {
		name, value := named(arg)
		args[cmp.Or(name, strconv.Itoa(i+1))] = "(" + value.In(execute.Text) + ")"
	}
	return Parse(s.body.In(s.Text)).Given(args)
}

// Given returns the statement with SQL in the place of its parameters, by their numbers or
// their names in lower case.
func (s Statement) Given(args map[string]string) Statement {
	var edits []Edit
	for i, t := range s.body {
		name, isParameter := strings.CutPrefix(strings.ToLower(t.Text), "$")
		if t.Is("?") {
			name, isParameter = strconv.Itoa(len(edits)+1), true
		}
		if value, ok := args[name]; ok && isParameter {
			edits = append(edits, Edit{s.body[i : i+1], value})
		}
	}
	return Parse(s.With(edits...).Text)
}

// WithVariables returns the statement with getvariable for each $name, which is what one means
// that is given no argument.
func (s Statement) WithVariables() Statement {
	variables := map[string]string{}
	for _, t := range each.Where(s.body, isParameter) {
		name := strings.ToLower(t.Text[1:])
		variables[name] = "system.main.getvariable(" + sqltext.String(name) + ")"
	}
	return s.Given(variables)
}

// Planned returns the part of the statement whose plan shows how it uses its sources, or "" if it
// runs no query or may run several.
func (s Statement) Planned() string {
	kind, _, _ := s.Creates()
	switch first := s.body.At(0); {
	case s.Prepares != "" || s.Pivots() || s.Mentions("describe", "summarize", "show"):
	case first.Is("copy") && s.body.Has("to") && !s.body.Has("from"):
		return s.Copied()
	case first.Is("set") && s.body.At(1).Is("variable") && s.body.At(4).Is("("):
		return "SELECT " + s.body.From(4).In(s.Text)
	case kind == "table", first.Is("select", "from", "with", "(", "values", "table", "unpivot", "pivot_longer", "insert", "update", "delete", "merge"):
		return s.body.In(s.Text)
	}
	return ""
}

// ExplainFormat returns the FORMAT of an EXPLAIN in lower case, or "".
func (s Statement) ExplainFormat() string {
	options := s.Code[:len(s.Code)-len(s.body)]
	if i := slices.IndexFunc(options, func(t sqllex.Token) bool { return t.Is("format") }); i >= 0 {
		return strings.ToLower(options.At(i + 1).Value())
	}
	return ""
}

// Analyzes reports whether the statement is an EXPLAIN that runs its query.
func (s Statement) Analyzes() bool {
	return s.Begins("explain") && s.Code[:len(s.Code)-len(s.body)].Mentions("analyze", "analyse")
}

// named cuts name := or name => from the start of an argument.
func named(arg sqllex.Tokens) (name string, value sqllex.Tokens) {
	if arg.At(1).Is(":") && arg.At(2).Is("=") || arg.At(1).Is("=") && arg.At(2).Is(">") {
		return strings.ToLower(arg[0].Value()), arg[3:]
	}
	return "", arg
}

// Star reports whether the statement selects columns that it does not name.
func (s Statement) Star() bool {
	if s.body.At(0).Is("copy") && !s.body.At(1).Is("(") || lacksSelect(s.body) {
		return true
	}
	for i, t := range s.body {
		switch before, after := s.body.At(i-1), s.body.At(i+1); {
		case t.Is("*") && (before.Is("select", "distinct", "all", ",", ".") || after.Is("from", "exclude", "replace", "rename", ",")):
			return true
		case t.Is("columns") && after.Is("("):
			return true
		case t.Is("(") && after.Is("from", "with", "pivot", "unpivot"):
			if query, _ := s.body.From(i).Group(); !after.Is("from", "with") || lacksSelect(query) {
				return true
			}
		}
	}
	return false
}

func lacksSelect(query sqllex.Tokens) bool {
	return slices.ContainsFunc(query.Split("union", "except", "intersect"), func(part sqllex.Tokens) bool {
		return part.Has("from") && !part.Has("select")
	})
}
