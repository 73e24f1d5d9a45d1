// Package relay makes the documents of a COPY from its rows, with what SQL cannot say of those
// that were read from MongoDB: key order, missing fields, ObjectIds and binary subtypes.
package relay

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/explain"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A relay takes what columns cannot say from the scans of a COPY to its sink. Where the
// query has a *, each document goes along in a further column, so that DuckDB filters,
// sorts and spills it with its row: see restore.go. ObjectIds and subtypes go by origin.go.
type relay struct {
	sources []*source
	// carrier is the place of that further column among the query's, or -1.
	carrier         int
	texts, binaries *census
	studying        bool
}

// A source is a scan in a relay.
type source struct {
	*schema.Schema
	plan *tablefunc.Plan
}

func (s *source) has(c tablefunc.Column) bool {
	return slices.ContainsFunc(s.plan.Columns, func(own tablefunc.Column) bool { return own.Name == c.Name })
}

type relayKey struct{}

func newRelay() *relay {
	return &relay{carrier: -1, texts: newCensus(tablefunc.Varchar), binaries: newCensus(tablefunc.Blob)}
}

func relayOf(ctx context.Context) *relay {
	r, _ := tablefunc.Shared(ctx).Load(relayKey{})
	found, _ := r.(*relay)
	return found
}

// IsStudying reports whether a scan may leave it to the study whether to inspect every document.
func IsStudying(ctx context.Context) bool {
	r := relayOf(ctx)
	return r != nil && r.studying
}

// Enlist returns the plan of a schema, and makes its scan a source if the statement writes to MongoDB.
func Enlist(ctx context.Context, s *schema.Schema) *tablefunc.Plan {
	r, plan := relayOf(ctx), s.Plan()
	if r == nil {
		return plan
	}
	r.sources = append(r.sources, &source{s, plan})
	for _, c := range s.Columns {
		c.Each(c.Name, func(path string, l *schema.Layout) {
			switch {
			case l.Type == tablefunc.Varchar:
				l.Watcher = r.texts.field(path)
			case l.Type == tablefunc.Blob:
				l.Watcher = r.binaries.field(path)
			case l.Type == tablefunc.JSON && l.Spelling == bsonval.RelaxedJSON:
				l.Spelling = bsonval.SafeJSON
			}
		})
	}
	return plan
}

// An inquiry binds the query of a COPY in several ways, and runs it in none.
type inquiry struct {
	*relay
	query   *tablefunc.Query
	columns []tablefunc.Column
}

// Study looks into the query of a COPY, before DuckDB binds it.
func Study(ctx context.Context, query *tablefunc.Query) {
	q := inquiry{relay: newRelay(), query: query}
	tablefunc.Shared(ctx).Store(relayKey{}, q.relay)
	if q.studying = query.SQL != ""; !q.studying {
		return
	}
	if q.columns = q.describe(); q.columns == nil || len(q.sources) == 0 {
		return
	}
	q.traceOrigins(q.texts)
	q.traceOrigins(q.binaries)
	q.carry()
	for _, s := range q.sources {
		q.settle(s)
	}
	if s := q.sources[0]; len(q.sources) == 1 && s.Carrier != nil && s.Carrier.AsIs && each.Passes(q.columns, s.has) {
		q.texts.full.Store(true) // the documents tell all
		q.binaries.full.Store(true)
	}
	// What is written cannot be taken back, so no value may surprise a scan.
	if slices.ContainsFunc(q.sources, func(s *source) bool { return s.IsAtRisk() && !s.Vets }) {
		schema.InspectAll(ctx)
		for _, s := range q.sources {
			query.Forget(s.plan)
		}
		q.recast(nil)
		Study(ctx, query)
	}
}

// recast gives each source the columns that change makes of its own, or with nil, its own.
func (q inquiry) recast(change func(*source, []tablefunc.Column) []tablefunc.Column) {
	q.query.Recast(func(plan *tablefunc.Plan) *tablefunc.Plan {
		i := slices.IndexFunc(q.sources, func(s *source) bool { return s.plan == plan })
		if i < 0 || change == nil {
			return plan
		}
		changed := *plan
		changed.Columns = change(q.sources[i], slices.Clone(plan.Columns))
		return &changed
	})
}

// describe returns the query's columns, or nil if it cannot be bound.
func (q inquiry) describe() (columns []tablefunc.Column) {
	rows, _ := q.query.Ask("DESCRIBE FROM (" + q.query.SQL + ")")
	for _, row := range rows {
		t, err := tablefunc.ParseType(row[1])
		if err != nil {
			t = tablefunc.Other(row[1])
		}
		columns = append(columns, tablefunc.Column{Name: row[0], Type: t})
	}
	return columns
}

// selecting returns the query with only some of its columns.
func (q inquiry) selecting(wanted func(tablefunc.Column) bool, more ...string) string {
	names := each.Map(each.Where(q.columns, wanted), func(c tablefunc.Column) string { return sqltext.Name(c.Name) })
	return "SELECT " + strings.Join(slices.Concat([]string{"1"}, names, more), ", ") + " FROM (" + q.query.SQL + ")"
}

// ask returns the last value of an answer, or "" if there is none.
func (q inquiry) ask(sql string) string {
	rows, _ := q.query.Ask(sql)
	if all := slices.Concat(rows...); len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

func (q inquiry) explain(sql string) string { return q.ask(explain.Prefix + sql) }

// carry adds the further column if it reaches the sink and changes nothing else, as it
// would under DISTINCT, EXCEPT or COLUMNS(*). The proof is that DuckDB, asked for the other
// columns alone, makes the same plan as without it.
func (q inquiry) carry() {
	others := q.selecting(func(tablefunc.Column) bool { return true })
	q.recast(nil)
	before := q.explain(others)

	further := tablefunc.Column{Name: tablefunc.CarrierColumn, Type: tablefunc.Blob}
	q.recast(func(_ *source, columns []tablefunc.Column) []tablefunc.Column { return append(columns, further) })
	wider := q.describe()
	at := slices.Index(wider, further)
	if at < 0 || !reflect.DeepEqual(slices.Delete(wider, at, at+1), q.columns) || before == "" || q.explain(others) != before {
		q.recast(nil)
		return
	}
	q.carrier = at
	for i, s := range q.sources {
		s.Carrier = &schema.Carrier{Column: len(s.plan.Columns), Number: i}
	}
}

// settle decides what a source does with values that their columns cannot tell in full.
func (q inquiry) settle(s *source) {
	// A column is restored from its document if it comes out under its own name.
	restored := func(c tablefunc.Column) bool { return q.carrier >= 0 && s.has(c) }
	var asIs bool
	inspected := func(string) bool { return true }
	if q.carrier >= 0 && s.Tolerance.Leniency == tablefunc.Fail {
		asIs = q.onlyMoves(q.selecting(restored))
		s.Carrier.AsIs = asIs
		inspected = q.reads(q.selecting(func(c tablefunc.Column) bool { return !restored(c) }, sqltext.Name(tablefunc.CarrierColumn)))
	}

	otherJSON := func(c tablefunc.Column) bool { return holdsJSON(c.Type) && !restored(c) }
	var seenAsJSON func(string) bool
	if slices.ContainsFunc(q.columns, otherJSON) {
		seenAsJSON = q.reads(q.selecting(func(c tablefunc.Column) bool { return !holdsJSON(c.Type) }))
	}
	for _, c := range s.Columns {
		c.Each(c.Name, func(_ string, l *schema.Layout) {
			l.Spared = asIs && !inspected(c.Name) && !l.IsGiven()
			switch {
			case l.Spelling != bsonval.SafeJSON:
			case seenAsJSON == nil:
				l.Spelling, l.Restored = bsonval.RelaxedJSON, slices.ContainsFunc(q.columns, func(c tablefunc.Column) bool { return holdsJSON(c.Type) })
			case !seenAsJSON(c.Name): // so nothing but the sink can tell
				l.Spelling = bsonval.ExactJSON
			}
		})
	}
}

func holdsJSON(t tablefunc.Type) (found bool) {
	eachLeaf("", t, func(_ string, leaf tablefunc.Type) { found = found || leaf == tablefunc.JSON || mentions(leaf, "JSON") })
	return found
}

// mentions looks into a type that could not be parsed, such as an ARRAY.
func mentions(t tablefunc.Type, text string) bool {
	other, _ := t.(tablefunc.Other)
	return strings.Contains(string(other), text)
}

// reads returns a test of whether a query needs a column of some table function.
func (q inquiry) reads(sql string) func(column string) bool {
	plan := gjson.Parse(q.explain(sql))
	read := explain.UseOf(plan, "")
	looksAtRows := func(operator gjson.Result) bool {
		name := operator.Get("name").Str
		return !operator.Get("extra_info.Function").Exists() && name != "PROJECTION" && !strings.HasSuffix(name, "LIMIT")
	}
	// A scan is asked for its first column even if rows are only counted.
	if strings.HasPrefix(sql, "SELECT 1 FROM") && !slices.ContainsFunc(explain.Operators(plan), looksAtRows) {
		read = nil
	}
	return func(column string) bool { return !plan.Exists() || read.Has(column) }
}

// onlyMoves reports whether a query is known to give each value as a scan gave it.
func (q inquiry) onlyMoves(sql string) bool {
	plans := gjson.Get(q.ask(fmt.Sprintf("SELECT json_serialize_plan(%s, optimize := true)::VARCHAR AS plan", sqltext.String(sql))), "plans")
	moves := plans.IsArray()
	for _, operator := range explain.Operators(plans) {
		switch strings.TrimPrefix(operator.Get("type").Str, "LOGICAL_") {
		case "PROJECTION":
			for _, e := range operator.Get("expressions").Array() {
				moves = moves && slices.Contains([]string{"BOUND_REF", "BOUND_CONSTANT"}, e.Get("expression_class").Str)
			}
		case "GET", "CHUNK_GET", "FILTER", "ORDER_BY", "TOP_N", "LIMIT", "UNION", "COMPARISON_JOIN":
		default:
			moves = false
		}
	}
	return moves
}
