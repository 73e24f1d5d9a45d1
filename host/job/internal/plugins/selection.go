package plugins

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A selection is what the readers of SQL databases have in common: their queries,
// whether given as querySql or made of table, column and where.
type selection struct {
	queries  []engine.Query
	ownSQL   bool
	excluded []config.Node
	preSQL   []engine.Query
}

func parseSelection(j *Ends, p, connection config.Node, d *dialect.Dialect) selection {
	p.Ignore("splitPk", "autoPk", "eachTableSplitSize", "fetchSize", "mandatoryEncoding", "postSql", "queryTimeout", "splitFactor", "splitMode")
	connection.Ignore("driver")
	table, querySQL, column, where := connection.Key("table"), connection.Key("querySql").Or(p.Key("querySql")), p.Key("column"), p.Key("where")
	sel := selection{ownSQL: len(querySQL.List()) > 0, preSQL: parseQueries(p.Key("preSql"), d.Syntax)}
	j.hasPreSQL, j.Opaque = len(sel.preSQL) > 0, j.Opaque || slices.ContainsFunc(engine.Split(d.Syntax, sel.preSQL...), engine.Statement.MayDefine)
	excluded := p.Key("excludeColumn").List()
	each.Map(excluded, config.Node.Text)
	switch {
	case sel.ownSQL && len(table.List()) > 0:
		connection.Fail("has both table and querySql, and needs just one")
	case sel.ownSQL:
		for _, n := range querySQL.List() {
			sel.queries = append(sel.queries, engine.Query{Place: n, SQL: n.Required().SQLOrFile(d.Syntax)})
		}
		sel.excluded = excluded
		if !where.Blank() {
			where.Warn("is ignored, because there is a querySql")
		}
	case len(table.List()) == 0:
		connection.Fail("needs a table or a querySql")
	default:
		if column.Required().IsStar() {
			sel.excluded = excluded
		} else if len(excluded) > 0 {
			excluded[0].Warn(`is ignored, because column is not ["*"]`)
		}
		columns := each.Map(column.List(), func(n config.Node) string {
			fragment := n.Fragment(d.Syntax)
			if name := strings.TrimSpace(fragment); bareName.MatchString(name) && !valueWord.MatchString(name) {
				return d.Quote(d.Fold(name))
			}
			return fragment
		})
		condition := ""
		if !where.Blank() {
			condition = " WHERE (" + strings.TrimSuffix(strings.TrimSpace(where.SQL(d.Syntax)), ";") + "\n)"
		}
		for _, t := range parseTables(table) {
			sel.queries = append(sel.queries, engine.Query{Place: t.Place, SQL: "SELECT " + gen.Commas(columns) + " FROM " + t.SQL + condition})
		}
	}
	return sel
}

// A bare name is quoted, since it may be a reserved word. The words for values are not.
var (
	bareName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	valueWord = regexp.MustCompile(`(?i)^(null|true|false|localtime(stamp)?|session_user|(current|utc)_(date|time|timestamp|user|role|schema|catalog))$`)
)

func parseQueries(list config.Node, syntax sqllex.Syntax) (queries []engine.Query) {
	for _, n := range list.List() {
		if !n.Blank() {
			queries = append(queries, engine.Query{Place: n, SQL: n.SQL(syntax)})
		}
	}
	return queries
}

func parseTables(list config.Node) (tables []engine.Query) {
	for _, n := range list.List() {
		names := sqllex.Syntax{Backticks: true}.Code(n.Required().Text()).Split(",")
		for _, name := range slices.DeleteFunc(names, func(name sqllex.Tokens) bool { return len(name) == 0 }) {
			for _, table := range expandRange(n, name.In(n.Text())) {
				tables = append(tables, engine.Query{Place: n, SQL: table})
			}
		}
	}
	if len(tables) == 0 || len(tables) > maxTables {
		list.Fail("must name from 1 to %d tables", maxTables)
	}
	return tables
}

const maxTables = 4096

var nameRange = regexp.MustCompile(`^(.*)\[(\d{1,18})-(\d{1,18})\](.*)$`)

// expandRange turns t_[0-3] into t_0 to t_3. A leading zero pads, as in t_[00-15].
func expandRange(place config.Node, name string) (names []string) {
	m := nameRange.FindStringSubmatch(name)
	if m == nil {
		return []string{name}
	}
	first, _ := strconv.Atoi(m[2])
	last, _ := strconv.Atoi(m[3])
	width := len(m[2])
	if first > last {
		first, last, width = last, first, len(m[3])
	}
	if last-first >= maxTables {
		place.Fail("the range has more than %d names", maxTables)
		return nil
	}
	for i := first; i <= last; i++ {
		names = append(names, fmt.Sprintf("%s%0*d%s", m[1], width, i, m[4]))
	}
	return names
}

// exclude takes the excluded columns out of a new flow, and returns where the others were.
func (sel selection) exclude(f *flow.Flow, columns []tablefunc.Column) (kept []int, err error) {
	names, excluded := each.Map(columns, func(c tablefunc.Column) string { return c.Name }), each.Map(sel.excluded, config.Node.Text)
	for _, n := range sel.excluded {
		// It may be a secret that a slip of the hand would let through.
		if present := slices.Contains(names, n.Text()); present && sel.ownSQL {
			return nil, n.Errorf("does not apply to a querySql, which gives the column %q: leave it out of the query", n.Text())
		} else if !present && !sel.ownSQL {
			return nil, n.Errorf("there is no column %q%s", n.Text(), prose.Hint(n.Text(), names))
		}
	}
	for i, name := range names {
		if !slices.Contains(excluded, name) {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 {
		return nil, sel.excluded[0].Errorf("no column is left")
	}
	f.Row = each.Map(kept, func(i int) flow.Value { return f.Row[i] })
	f.Shown = slices.Clone(f.Row)
	return kept, nil
}
