package tablefunc

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// A need is what a statement uses of one scan in its plan.
type need struct {
	Request
	path pushdown.Path
	// call was bound for the plan, and has the scan's table, arguments and Plan.
	call *binding
	// place is that of the call among those with the same arguments. It is -1 if the optimizer
	// has dropped, merged or copied some of them, so that they cannot be told apart.
	place int
	// exact says that Where is all that the path's filters say.
	exact bool
	// keyed says that Where has the keys of a join.
	keyed bool
}

// findNeeds makes a need of each scan of a function of ours, whether or not it has a Push.
func (p *planner) findNeeds() {
	db := p.conn.connector.db
	gets := map[pushdown.Signature][]*pushdown.Operator{}
	for o := range p.root.All() {
		if o.Step == pushdown.Get && db.HasTable(o.Scan.Function) {
			signature := o.Signature()
			gets[signature] = append(gets[signature], o)
		}
	}
	for signature, gets := range gets {
		calls := each.Where(p.planned, func(b *binding) bool { return b.signature == signature })
		if len(calls) == 0 { // it could be any call, with any need
			p.needs = nil
			return
		}
		p.needs = append(p.needs, p.needsOf(gets, calls)...)
	}
	slices.SortFunc(p.needs, func(a, b *need) int { return cmp.Compare(a.path.Get.Scan.Order, b.path.Get.Scan.Order) })
}

// needsOf pairs the scans and the calls that have one signature.
func (p *planner) needsOf(gets []*pushdown.Operator, calls []*binding) (needs []*need) {
	paired := len(gets) == len(calls) && !slices.ContainsFunc(calls, isCopy)
	if !paired && !each.Passes(calls, calls[0].isLike) {
		return nil
	}
	slices.SortFunc(gets, func(a, b *pushdown.Operator) int { return cmp.Compare(a.Scan.Order, b.Scan.Order) })
	for i, get := range gets {
		n := &need{path: pushdown.Climb(get, p.conn.connector.db.isVolatile), call: calls[0], place: -1}
		if n.Columns = get.Scan.Columns; paired {
			n.call, n.place = calls[i], len(each.Where(calls[:i], calls[i].isLike))
		}
		if n.call.plan.Push != nil {
			p.findWhere(n)
			p.findTop(n)
			p.findGroups(n)
		} else if paired {
			n.Where = n.call.where
		}
		needs = append(needs, n)
	}
	return needs
}

func isCopy(b *binding) bool { return b.copied }

// isLike reports whether two calls have the same function and arguments.
func (b *binding) isLike(other *binding) bool {
	return b.plan == other.plan || b.table == other.table && b.args.key() == other.args.key()
}

func (p *planner) translatorOf(n *need) *translator {
	t := n.call.translator()
	t.ctx, t.offset = p.ctx, p.offsets(n.call)
	return t
}

func (p *planner) findWhere(n *need) {
	n.exact = true
	t := p.translatorOf(n)
	for _, filter := range n.path.Filters {
		where, exact := t.all([]*pushdown.Expr{filter})
		if n.Where, n.exact = append(n.Where, where...), n.exact && exact; exact || filter == nil {
			continue
		}
		what, why := "a condition", "it is no comparison of a column with constants"
		if names := each.Join(filter.Columns(), ", ", func(i int) string { return t.columns[i].Name }); names != "" {
			what += " on " + names
		}
		if len(where) > 0 {
			why = "only a wider one can be"
		}
		n.kept = append(n.kept, what+": "+why)
	}
}

func (p *planner) findTop(n *need) {
	keys, rows, limited := n.path.Top()
	order, plain := p.translatorOf(n).order(keys)
	var why string
	switch {
	case !n.path.Limited():
		return
	case n.path.Volatile:
		why = "a volatile function comes before it"
	case !limited && n.path.End.Step == pushdown.Limit:
		why = "it is not a constant number of rows"
	case !limited:
		why = "a step that needs all rows comes before it (" + string(n.path.End.Step) + ")"
	case !plain:
		why = "its order is not by plain columns of this source"
	default:
		why = n.obstacle()
	}
	if why != "" {
		n.kept = append(n.kept, "LIMIT: "+why)
		return
	}
	n.Top = &Top{order, rows}
}

// obstacle says why no Top or Grouping may rest on the rows of the scan, or is "".
func (n *need) obstacle() string {
	switch plan := n.call.plan; {
	case !n.exact:
		return "the source is not sent the whole condition"
	case plan.WholeRows:
		return "the scan may drop rows"
	case plan.Effects:
		return "the scan has effects"
	}
	return ""
}

// offsets returns a translator's offset. It asks DuckDB, whose zones may differ from Go's.
func (p *planner) offsets(b *binding) func(time.Time) (time.Duration, bool) {
	const maxQuestions = 16
	const query = `SELECT DISTINCT (system.main.epoch_us(t::TIMESTAMP) - system.main.epoch_us(t))::VARCHAR
		FROM (SELECT system.main.to_timestamp(%d + hours * 3600) AS t FROM system.main.range(-42, 43, 6) AS r(hours))`
	asked := 0
	return func(at time.Time) (time.Duration, bool) {
		if isUTC(b.caller.TimeZone) {
			return 0, true
		}
		if asked++; asked > maxQuestions {
			return 0, false
		}
		offsets, _ := p.ask(fmt.Sprintf(query, at.Unix()))
		if len(offsets) != 1 {
			return 0, false
		}
		micros, err := strconv.ParseInt(offsets[0][0], 10, 64)
		return time.Duration(micros) * time.Microsecond, err == nil
	}
}

// requestOf returns the least that a scan must fetch, now that it starts. The planner may be nil.
func (p *planner) requestOf(b *binding, columns []int) Request {
	req := Request{Columns: columns, Where: b.where}
	if p == nil || b.plan.Push == nil {
		return req
	}
	candidates, why := p.candidatesOf(b, columns)
	return agreed(candidates, req, why)
}

// requestFor returns what requestOf will, for a scan that has not been bound to run.
func (p *planner) requestFor(n *need) Request {
	if calls := each.Where(p.planned, n.call.isLike); slices.ContainsFunc(calls, isCopy) {
		common := each.Where(n.call.where, func(c Condition) bool {
			return each.Passes(calls, func(b *binding) bool { return hasCondition(b.where, c) })
		})
		return agreed(nil, Request{Columns: everyColumn(n.call.plan), Where: common}, "one scan serves several parts of the query")
	}
	if n.place >= 0 {
		return agreed([]*need{n}, Request{Columns: n.Columns, Where: n.call.where}, "")
	}
	twins := each.Where(p.needs, func(other *need) bool { return n.call.isLike(other.call) && slices.Equal(n.Columns, other.Columns) })
	return agreed(twins, Request{Columns: n.Columns, Where: n.Where}, "")
}

// agreed returns the Request of the needs that a scan may have, if they do not differ. Otherwise
// it returns the one that DuckDB has shown, and why if there are none.
func agreed(candidates []*need, shown Request, why string) Request {
	if len(candidates) == 0 || !each.Passes(candidates[1:], func(n *need) bool { return n.equals(candidates[0].Request) }) {
		shown.kept = []string{"more than plain conditions: " + cmp.Or(why, "its scan cannot be told from another of the same source")}
		return shown
	}
	req := candidates[0].Request
	if !candidates[0].exact { // DuckDB may have shown a constant that the plan cannot spell
		req.Where = slices.Concat(req.Where, each.Where(shown.Where, func(c Condition) bool { return !implies(req.Where, c) }))
	}
	return req
}

// implies reports whether c is in where, or is the closed form of an open end that is.
func implies(where []Condition, c Condition) bool {
	open := c
	open.Op = map[Op]Op{GreaterEqual: Greater, LessEqual: Less}[c.Op]
	return hasCondition(where, c) || hasCondition(where, open)
}

// candidatesOf finds the needs that a call may have which has been bound to run, or says why there are none.
//
// DuckDB binds the calls of a statement in the same order each time. Still the columns and the
// conditions that it has shown to the function must be those that it showed for the plan.
func (p *planner) candidatesOf(b *binding, columns []int) (_ []*need, why string) {
	if p.root == nil {
		return nil, "there is no plan of the statement: " + cmp.Or(p.refusal, errPlanFirst).Error()
	}
	p.mu.Lock()
	calls, planned := each.Where(p.calls, b.isLike), each.Where(p.planned, b.isLike)
	// A source whose argument is random() is another one now than that which has given its keys.
	foreseen := each.Passes(p.calls, func(call *binding) bool { return slices.ContainsFunc(p.planned, call.isLike) })
	p.mu.Unlock()
	place := slices.Index(calls, b)
	alike := func(call *binding) bool { return reflect.DeepEqual(call.where, b.where) }
	if place < 0 || !foreseen || !slices.ContainsFunc(planned, alike) {
		return nil, "DuckDB runs another plan than it has shown"
	}
	inOrder := len(calls)%len(planned) == 0 && !slices.ContainsFunc(calls, isCopy)
	return each.Where(p.needs, func(n *need) bool {
		return b.isLike(n.call) && slices.Equal(n.Columns, columns) && (n.place < 0 || alike(n.call) && (!inOrder || n.place == place%len(planned)))
	}), ""
}

func (r Request) equals(other Request) bool {
	r.kept, r.later, r.use, other.kept, other.later, other.use = nil, nil, nil, nil, nil, nil
	return reflect.DeepEqual(r, other)
}
