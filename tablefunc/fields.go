package tablefunc

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// DuckDB knows which fields of a STRUCT a query uses, and tells only EXPLAIN. A connection
// cannot be asked while it binds, so the first bind of a Plan that AsksFields fails, and the
// statement is explained and bound again.
var errFieldsUnknown = errors.New("the statement must be explained first")

// A fieldUse is what EXPLAIN has said of one run of a statement.
type fieldUse struct {
	mayAsk, asked bool
	// paths has the columns and fields that the calls of each function give, as a.b.c.
	paths map[string][]string
}

// explain reads the plan of a statement. If there is none, every field counts as used.
func (u *fieldUse) explain(q *Query) {
	u.mayAsk, u.paths = false, map[string][]string{}
	rows, _ := q.Ask("EXPLAIN (FORMAT json) " + q.SQL) // the statement itself will say what is wrong
	for _, row := range rows {
		if row[0] == "physical_plan" {
			u.learn(gjson.Parse(row[1]))
		}
	}
}

func (u *fieldUse) learn(operators gjson.Result) {
	for _, operator := range operators.Array() {
		function := strings.ToLower(operator.Get("extra_info.Function").Str)
		for _, path := range operator.Get("extra_info.Projections").Array() {
			u.paths[function] = append(u.paths[function], path.Str)
		}
		u.learn(operator.Get("children"))
	}
}

// Uses reports whether the query may use a field of a STRUCT column, which path names after
// the column's own name. It is true of all unless the Plan AsksFields.
func (r Request) Uses(path ...string) bool {
	mentions := func(field string) bool {
		return slices.ContainsFunc(r.paths, func(used string) bool {
			return strings.HasPrefix(used+".", field+".") || strings.HasPrefix(field, used+".")
		})
	}
	field := strings.Join(path, ".")
	// EXPLAIN parts names at line breaks, and trims them.
	return mentions(field) || !mentions(path[0]) || strings.Contains(field, "\n") || strings.TrimSpace(field) != field
}
