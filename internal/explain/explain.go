// Package explain reads DuckDB's plan of a statement, for what it knows of a scan and tells no
// function: which columns and fields the query uses.
package explain

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Prefix goes before a statement, to give the plan that this package reads.
const Prefix = "EXPLAIN (FORMAT json) "

// Operators returns all operators of a plan, at any depth.
func Operators(plan gjson.Result) (all []gjson.Result) {
	for _, operator := range plan.Array() {
		all = append(append(all, operator), Operators(operator.Get("children"))...)
	}
	return all
}

// A Use is the columns and fields, as a.b.c, that a query takes from its calls of table functions.
type Use []string

// UseOf returns the Use of one function, or with "" that of all.
func UseOf(plan gjson.Result, function string) (use Use) {
	for _, operator := range Operators(plan) {
		if name := operator.Get("extra_info.Function"); name.Exists() && (function == "" || strings.EqualFold(name.Str, function)) {
			for _, path := range operator.Get("extra_info.Projections").Array() {
				use = append(use, path.Str)
			}
		}
	}
	return use
}

func (u Use) mentions(path string) bool {
	return slices.ContainsFunc(u, func(used string) bool {
		return strings.HasPrefix(used+".", path+".") || strings.HasPrefix(path, used+".")
	})
}

// Has reports whether the query may use any part of a column or field.
func (u Use) Has(path string) bool {
	// EXPLAIN parts names at line breaks, and trims them.
	return u.mentions(path) || strings.Contains(path, "\n") || strings.TrimSpace(path) != path
}

// Field is Has for a column that a scan is asked for, even if the plan is silent on it.
func (u Use) Field(path []string) bool { return u.Has(strings.Join(path, ".")) || !u.mentions(path[0]) }
