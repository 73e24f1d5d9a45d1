package intent

import (
	"slices"

	"github.com/gadwall-db/gadwall/internal/sqllex"
)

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
