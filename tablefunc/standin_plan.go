package tablefunc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// DuckDB cannot be handed groups: it runs its whole plan. So a scan that fetches groups gives it
// stand-ins, rows that pass its filter and have the same totals:
//
//	count(*) 5, count(x) 4, min(x) 1, max(x) 9, sum(x) 20  ->  x = 1, 9, 5, 5, NULL
type standIns struct {
	Grouping
	rows    int // the place of count(*) in a group, or absent
	columns map[int]*recipe
}

// absent stands for the place of a value that groups do not have.
const absent = -1

// A recipe is how one column is made, from values at these places in a group.
type recipe struct {
	key, count, least, most, sum int
	// witnesses pass the filter on the column, or on fields of it.
	witnesses []witness
}

// A witness is a constant of a condition, or the value next to it.
type witness struct {
	path  []string
	value Value
	step  int64
}

func (p *planner) findGroups(n *need) {
	totals, err := n.path.Totals(p.conn.connector.db.isVolatile)
	switch why := n.obstacle(); {
	case n.Top != nil || totals == nil && err == nil:
		return
	case err == nil && why != "":
		err = errors.New(why)
	case err == nil:
		of := each.Map(totals.Of, func(t pushdown.Total) Total { return Total{Aggregate(t.Function), t.Column} })
		n.standIns, err = planStandIns(n.call.plan.Columns, n.Where, totals.Keys, of)
	}
	if err != nil {
		n.kept = append(n.kept, "the aggregates: "+err.Error())
		return
	}
	n.Grouping = &n.standIns.Grouping
}

// planStandIns returns the groups from which DuckDB can work out totals, by keys, of the rows
// that pass where. Its error says why there are none.
func planStandIns(columns []Column, where []Condition, keys []int, totals []Total) (*standIns, error) {
	keys = slices.Clone(keys)
	summed := func(column int) bool { return slices.Contains(totals, Total{Sum, column}) }
	tests := make(map[int][]Condition)
	for _, c := range where {
		// Only a real value is sure to pass a test of several columns, and a mean may fall into a gap.
		if tested := c.columns(); len(tested) > 1 || summed(tested[0]) && !c.isInterval() {
			keys = append(keys, tested...)
		} else {
			tests[tested[0]] = append(tests[tested[0]], c)
		}
	}
	p := &standIns{rows: absent, columns: make(map[int]*recipe)}
	p.By = slices.Compact(slices.Sorted(slices.Values(keys)))
	for place, key := range p.By {
		if !isCopied(columns[key].Type) {
			return nil, fmt.Errorf("groups would be made by %q, which is %v", columns[key].Name, columns[key].Type)
		}
		p.column(key).key = place
	}
	for _, total := range totals {
		if err := p.ask(total, columns); err != nil {
			return nil, err
		}
	}
	for i, column := range columns {
		if err := p.pass(i, column, tests[i]); err != nil {
			return nil, err
		}
	}
	if len(p.By)+len(p.Totals) == 0 {
		p.rows = p.place(Total{Of: CountRows})
	}
	return p, nil
}

func (p *standIns) column(i int) *recipe {
	if p.columns[i] == nil {
		p.columns[i] = &recipe{key: absent, count: absent, least: absent, most: absent, sum: absent}
	}
	return p.columns[i]
}

// place adds a total to the groups, unless they have it.
func (p *standIns) place(total Total) int {
	if !slices.Contains(p.Totals, total) {
		p.Totals = append(p.Totals, total)
	}
	return len(p.By) + slices.Index(p.Totals, total)
}

// ask adds to the groups what one of the query's totals needs.
func (p *standIns) ask(total Total, columns []Column) error {
	if total.Of != Min && total.Of != Max {
		p.rows = p.place(Total{Of: CountRows})
	}
	if total.Of == CountRows || slices.Contains(p.By, total.Column) {
		return nil
	}
	s, column := p.column(total.Column), columns[total.Column]
	switch t := column.Type; {
	case total.Of == Min && isCopied(t):
		s.least = p.place(total)
	case total.Of == Max && isCopied(t):
		s.most = p.place(total)
	case total.Of == Count && (isCopied(t) || Is[List](t) || Is[Struct](t) || Is[Map](t)):
		s.count = p.place(total)
	case total.Of == Sum && (t == Double || Is[Decimal](t) || IsInteger(t) && t != UHugeInt):
		s.count, s.sum = p.place(Total{Count, total.Column}), p.place(total)
	default:
		return fmt.Errorf("%s is not worked out by a source for %q, which is %v", total.Of, column.Name, t)
	}
	return nil
}

// pass makes the stand-ins of a column pass the tests that concern it alone.
func (p *standIns) pass(i int, column Column, tests []Condition) error {
	s := p.column(i)
	bounded := s.least != absent || s.most != absent
	if s.sum != absent && column.Type == Double && (bounded || !each.Passes(tests, Condition.testsNull)) {
		return fmt.Errorf("%q is a DOUBLE with a sum and also a bound, so the sum could be rounded otherwise", column.Name)
	}
	if len(tests) == 0 || s.key != absent || s.sum != absent || bounded {
		return nil
	}
	for len(tests) > 0 {
		path := tests[0].Path
		here := func(c Condition) bool { return slices.Equal(c.Path, path) }
		w, found := witnessOf(each.Where(tests, here))
		switch {
		case found:
			s.witnesses, tests = append(s.witnesses, w), slices.DeleteFunc(tests, here)
		case isCopied(column.Type):
			s.least, tests = p.place(Total{Min, i}), nil
		default:
			return fmt.Errorf("the condition on %q is not one that totals can rest on", column.Name)
		}
	}
	return nil
}

// witnessOf returns a value that passes all tests of one place, provided that any value does.
func witnessOf(tests []Condition) (_ witness, found bool) {
	w := witness{path: tests[0].Path}
	has := func(ops ...Op) []Condition {
		return each.Where(tests, func(c Condition) bool { return slices.Contains(ops, c.Op) })
	}
	lower, upper, others := has(Greater, GreaterEqual), has(Less, LessEqual), len(tests)-len(has(IsNotNull))
	switch {
	case len(has(IsNull)) > 0:
		return w, true
	case others == 0:
		w.step = 1 // from no value to any
		return w, true
	case len(has(Equal)) > 0:
		w.value = has(Equal)[0].Values[0]
	case others == 1 && len(has(In, Prefix)) == 1:
		w.value = has(In, Prefix)[0].Values[0]
	case len(lower) > 1 || len(upper) > 1 || len(lower)+len(upper) < others:
		return w, false
	case len(has(GreaterEqual, LessEqual)) > 0:
		w.value = has(GreaterEqual, LessEqual)[0].Values[0]
	case len(lower) == 1:
		w.value, w.step = lower[0].Values[0], 1
	default:
		w.value, w.step = upper[0].Values[0], -1
	}
	t := w.value.typ
	if t == Date || within(t, Timestamp, TimestampTZ) {
		_, finite := w.value.Time()
		return w, finite
	}
	return w, Is[Decimal](t) || IsInteger(t) || isCopied(t) && w.step == 0
}

// isCopied reports whether a value of t is no more than its slot, or its bytes, and has a text.
func isCopied(t Type) bool {
	return Is[Decimal](t) || Is[Enum](t) || within(t, Boolean, TimestampTZ) && t != BigNum && t != Bit
}

// columns returns those that c tests, each once.
func (c Condition) columns() []int {
	if len(c.Terms) == 0 {
		return []int{c.Column}
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(each.Map(c.Terms, Condition.columns)...))))
}

func (c Condition) testsNull() bool { return c.Op == IsNull || c.Op == IsNotNull }

// isInterval reports whether c holds for all values between any two for which it holds.
func (c Condition) isInterval() bool {
	if c.Op == And {
		return each.Passes(c.Terms, Condition.isInterval)
	}
	return c.testsNull() || slices.Contains([]Op{Equal, Less, LessEqual, Greater, GreaterEqual}, c.Op)
}
