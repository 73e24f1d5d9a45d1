// Package plan reads DuckDB's plan of a statement, for what it knows of a scan and tells no
// function: so far, which fields of a STRUCT the query uses.
package plan

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Explain goes before a statement, to give the rows that Read takes.
const Explain = "EXPLAIN (FORMAT json) "

// A Use is what a query takes from all its calls of one function. The zero Use takes everything.
type Use struct {
	paths []string // of columns and fields, as a.b.c
}

// Uses has the Use of each function, by its name.
type Uses map[string]Use

// Read returns what the rows of an Explain say. There may be none.
func Read(rows [][]string) Uses {
	uses := Uses{}
	for _, row := range rows {
		if row[0] == "physical_plan" {
			uses.learn(gjson.Parse(row[1]))
		}
	}
	return uses
}

func (u Uses) learn(operators gjson.Result) {
	for _, operator := range operators.Array() {
		function := strings.ToLower(operator.Get("extra_info.Function").Str)
		for _, path := range operator.Get("extra_info.Projections").Array() {
			u[function] = Use{append(u[function].paths, path.Str)}
		}
		u.learn(operator.Get("children"))
	}
}

// Field reports whether the query may use the field that path names, after its column.
func (u Use) Field(path []string) bool {
	mentions := func(field string) bool {
		return slices.ContainsFunc(u.paths, func(used string) bool {
			return strings.HasPrefix(used+".", field+".") || strings.HasPrefix(field, used+".")
		})
	}
	field := strings.Join(path, ".")
	// EXPLAIN parts names at line breaks, and trims them.
	return mentions(field) || !mentions(path[0]) || strings.Contains(field, "\n") || strings.TrimSpace(field) != field
}
