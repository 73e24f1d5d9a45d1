package job

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A flow builds the SELECT that carries rows from a source to a writer.
//
// Its expressions never fail: one that cannot give a value gives NULL. Rules beside
// them say which rows are dirty or filtered, and the first rule that holds decides.
// So the source is read once, and a job needs no table to sort its rows out.
type flow struct {
	s      *session
	source string
	// row is the row as it now is, and asRead as the reader gave it.
	row, asRead []value
	// shown is what a report of a dirty row holds.
	shown []value
	// ragged is set if rows may end early. Its columns are NULL just where a row has ended.
	ragged []value
	stage  stage

	// Each layer is a SELECT over the one before, and adds named expressions.
	layers [][]string
	names  map[string]string // of each expression
	depths map[string]int    // of each name
	rules  []string
}

// newFlow returns a flow of the rows of query, which has the given columns.
func (s *session) newFlow(query string, columns []tablefunc.Column) *flow {
	f := &flow{s: s, stage: stageReader, names: map[string]string{}, depths: map[string]int{}}
	for i, c := range columns {
		f.row = append(f.row, value{inputName(i), c.Type, kindOf(c.Type)})
	}
	f.source = "(" + query + ") AS " + call("source", each(f.row, value.String)...)
	f.shown = slices.Clone(f.row)
	return f
}

// inputName names a column by its place. It meets the names of a target's columns, so it
// is not _c0, as Spark and Hive call theirs.
func inputName(i int) string { return fmt.Sprint("_in", i) }

// read is newFlow for a query whose columns are not yet known.
func (s *session) read(query string) (*flow, error) {
	columns, err := s.describe(query)
	return s.newFlow(query, columns), err
}

var givenName = regexp.MustCompile(`\b_v\d+\b`)

// let names an expression, so that it is computed once however often it is used.
func (f *flow) let(format string, args ...any) string {
	expression := fmt.Sprintf(format, args...)
	if f.names[expression] == "" {
		depth := 0
		for _, name := range givenName.FindAllString(expression, -1) {
			depth = max(depth, f.depths[name])
		}
		if depth == len(f.layers) {
			f.layers = append(f.layers, nil)
		}
		name := fmt.Sprint("_v", len(f.names))
		f.layers[depth] = append(f.layers[depth], expression+" AS "+name)
		f.names[expression], f.depths[name] = name, depth+1
	}
	return f.names[expression]
}

func (f *flow) constant(text string, k kind) value {
	return value{f.let("%s", sqltext.String(text)), tablefunc.Varchar, k}
}

// addLayer adds columns that may use all that came before. No let may follow.
func (f *flow) addLayer(columns []string) {
	if len(columns) > 0 {
		f.layers = append(f.layers, columns)
	}
}

// addRule takes the reason as SQL. An empty one filters the row out.
func (f *flow) addRule(condition, reason string) {
	f.rules = append(f.rules, "WHEN "+condition+" THEN "+reason)
}

// reason returns SQL for text, followed by the value if one is given.
func (f *flow) reason(text string, culprit ...value) string {
	text = sqltext.String(string(f.stage) + ": " + text)
	for _, v := range culprit {
		text = call("concat", text, "': '", call("to_json", v.display()))
	}
	return text
}

func (f *flow) dirtyIf(condition, reason string, culprit ...value) {
	f.addRule(condition, f.reason(reason, culprit...))
}

// isLost is true where a value became NULL on its way from one to the other.
func isLost(from value, to string) string {
	return fmt.Sprintf("%s IS NULL AND %s IS NOT NULL", to, from)
}

func (f *flow) dirtyIfLost(from value, to, reason string) { f.dirtyIf(isLost(from, to), reason, from) }

func (f *flow) dropIf(condition string) { f.addRule(condition, "''") }

// selecting returns the finished query, which gives columns for each clean row.
func (f *flow) selecting(columns []string) string {
	layers := slices.Clone(f.layers)
	keep := call("job_count", f.size())
	if len(f.rules) > 0 {
		layers = append(layers, []string{"CASE\n      " + strings.Join(f.rules, "\n      ") + "\n    END AS _reason"})
		keep = fmt.Sprintf("CASE WHEN _reason IS NULL THEN %s\n      WHEN _reason = '' THEN job_reject('', '')\n      ELSE job_reject(_reason, %s) END", keep, asJSONArray(f.shown))
	}
	// As a column, not a condition, this stays where it is. DuckDB could move a condition
	// into the reader's own query, where it would count other rows.
	layers = append(layers, []string{keep + " AS _keep"})
	query := "FROM " + f.source
	for _, layer := range layers {
		query = "FROM (\n  SELECT *,\n    " + strings.Join(layer, ",\n    ") + "\n  " + query + ")"
	}
	return "SELECT " + commas(columns) + " " + query + "\nWHERE _keep"
}

func asJSONArray(row []value) string { return call("json_array", each(row, value.display)...) }

// size returns the bytes of a row by Addax's measure.
func (f *flow) size() string {
	var terms []string
	fixed := 0
	for _, v := range f.asRead {
		switch {
		case v.typ == tablefunc.Varchar || v.typ == tablefunc.JSON:
			terms = append(terms, fmt.Sprintf("coalesce(strlen(%s), 0)", v))
		case v.typ == tablefunc.Blob:
			terms = append(terms, fmt.Sprintf("coalesce(octet_length(%s), 0)", v))
		case v.kind == kindBool:
			fixed++
		case v.kind == kindTimestamp:
			fixed += 12
		default:
			fixed += 8
		}
	}
	// DuckDB limits the depth of an expression, which a long sum would pass.
	sums := []string{strconv.Itoa(fixed)}
	for some := range slices.Chunk(terms, 64) {
		sums = append(sums, "("+strings.Join(some, " + ")+")")
	}
	return strings.Join(sums, " + ")
}

// union returns one query for all the flows, each with the columns that its writer asks.
func union(flows []*flow, columns func(*flow) ([]string, error)) (string, error) {
	queries := make([]string, len(flows))
	for i, f := range flows {
		selected, err := columns(f)
		if err != nil {
			return "", err
		}
		queries[i] = f.selecting(selected)
	}
	return strings.Join(queries, "\nUNION ALL\n"), nil
}

// checkWidth compares the writer's list of columns with the reader's rows.
func (f *flow) checkWidth(list node, width int) error {
	if len(f.row) != width {
		return list.errorf("the writer has %s and the reader has %d", plural(width, "column", "columns"), len(f.row))
	}
	if f.ragged != nil {
		f.dirtyIf(f.ragged[width-1].sql+" IS NULL", "the row has fewer than "+plural(width, "field", "fields"))
	}
	return nil
}
