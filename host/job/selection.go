package job

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A query is SQL in the source's own dialect, and where the job has it.
type query struct {
	place node
	sql   string
}

// A selection is what the readers of SQL databases have in common: their queries,
// whether given as querySql or made of table, column and where.
type selection struct {
	queries   []query
	ownSQL    bool
	excluded  []node
	preSQL    []query
	onConnect []query
}

// parseSelection takes the function that quotes a bare name in the source's dialect.
func parseSelection(p, connection node, quote func(string) string) selection {
	p.ignore("splitPk", "autoPk", "eachTableSplitSize", "fetchSize", "mandatoryEncoding", "postSql", "queryTimeout")
	connection.ignore("driver")
	table, querySQL, column, where := connection.key("table"), connection.key("querySql").or(p.key("querySql")), p.key("column"), p.key("where")
	sel := selection{ownSQL: len(querySQL.list()) > 0, preSQL: parseQueries(p.key("preSql")), onConnect: parseQueries(p.key("session"))}
	excluded := p.key("excludeColumn").list()
	each(excluded, node.text)
	switch {
	case sel.ownSQL && len(table.list()) > 0:
		connection.fail("has both table and querySql, and needs just one")
	case sel.ownSQL:
		for _, n := range querySQL.list() {
			sel.queries = append(sel.queries, query{n, n.required().resolved().sqlOrFile()})
		}
		sel.excluded = excluded
		if !where.blank() {
			where.warn("is ignored, because there is a querySql")
		}
	case len(table.list()) == 0:
		connection.fail("needs a table or a querySql")
	default:
		if column.required().isStar() {
			sel.excluded = excluded
		} else if len(excluded) > 0 {
			excluded[0].warn(`is ignored, because column is not ["*"]`)
		}
		columns := each(column.texts(), func(fragment string) string {
			if name := strings.TrimSpace(fragment); bareName.MatchString(name) && !valueWord.MatchString(name) {
				return quote(name)
			}
			return fragment
		})
		condition := ""
		if !where.blank() {
			condition = " WHERE (" + strings.TrimSuffix(strings.TrimSpace(where.resolved().text()), ";") + "\n)"
		}
		for _, t := range parseTables(table) {
			sel.queries = append(sel.queries, query{t.place, "SELECT " + commas(columns) + " FROM " + t.sql + condition})
		}
	}
	return sel
}

// A bare name is quoted, since it may be a reserved word. The words for values are not.
var (
	bareName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	valueWord = regexp.MustCompile(`(?i)^(null|true|false|localtime(stamp)?|session_user|(current|utc)_(date|time|timestamp|user|role|schema|catalog))$`)
)

func parseQueries(list node) (queries []query) {
	for _, n := range list.list() {
		if !n.blank() {
			queries = append(queries, query{n, n.resolved().text()})
		}
	}
	return queries
}

// sqlOrFile returns SQL, which @path takes from a file.
func (n node) sqlOrFile() string {
	path, inFile := strings.CutPrefix(strings.TrimSpace(n.text()), "@")
	if !inFile {
		return n.text()
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = toUTF8(data)
	}
	if err != nil {
		n.fail("%w", err)
	}
	return string(data)
}

// tableName matches up to a comma that is outside quotes and parentheses.
var tableName = regexp.MustCompile("(?:\"[^\"]*\"|`[^`]*`|'[^']*'|\\((?:[^()]|\\([^()]*\\))*\\)|[^,])+")

func parseTables(list node) (tables []query) {
	for _, n := range list.list() {
		for _, name := range tableName.FindAllString(n.required().text(), -1) {
			for _, table := range expandRange(n, strings.TrimSpace(name)) {
				tables = append(tables, query{n, table})
			}
		}
	}
	if len(tables) == 0 || len(tables) > maxTables {
		list.fail("must name from 1 to %d tables", maxTables)
	}
	return tables
}

const maxTables = 4096

var nameRange = regexp.MustCompile(`^(.*)\[(\d{1,18})-(\d{1,18})\](.*)$`)

// expandRange turns t_[0-3] into t_0 to t_3. A leading zero pads, as in t_[00-15].
func expandRange(place node, name string) (names []string) {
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
		place.fail("the range has more than %d names", maxTables)
		return nil
	}
	for i := first; i <= last; i++ {
		names = append(names, fmt.Sprintf("%s%0*d%s", m[1], width, i, m[4]))
	}
	return names
}

// exclude takes the excluded columns out of a new flow, and returns where the others were.
func (sel selection) exclude(f *flow, columns []tablefunc.Column) (kept []int, err error) {
	names, excluded := each(columns, func(c tablefunc.Column) string { return c.Name }), each(sel.excluded, node.text)
	for _, n := range sel.excluded {
		// It may be a secret that a slip of the hand would let through.
		if present := slices.Contains(names, n.text()); present && sel.ownSQL {
			return nil, n.errorf("does not apply to a querySql, which gives the column %q: leave it out of the query", n.text())
		} else if !present && !sel.ownSQL {
			return nil, n.errorf("there is no column %q%s", n.text(), near.Hint(n.text(), names))
		}
	}
	for i, name := range names {
		if !slices.Contains(excluded, name) {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 {
		return nil, sel.excluded[0].errorf("no column is left")
	}
	f.row = each(kept, func(i int) value { return f.row[i] })
	f.shown = slices.Clone(f.row)
	return kept, nil
}
