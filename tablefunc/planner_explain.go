package tablefunc

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A sending is what EXPLAIN says of one scan.
type sending struct {
	Function string   `json:"function"`
	Sent     string   `json:"sent"`
	Later    []string `json:"sent_when_run,omitempty"`
	NotSent  []string `json:"not_sent"`
}

// offer shows a Request to the source, and returns as much of it as that agrees to.
func (c *call) offer(plan *Plan, req Request) Request {
	if c.caller.NoPushdown {
		req = Request{Columns: req.Columns, use: req.use, kept: []string{"anything: " + capi.PushdownSetting + " is false"}}
	}
	if plan.Push == nil {
		return req
	}
	sent, refusal := "nothing, since the other side of a join has no keys", error(nil)
	if !req.needless {
		sent, refusal = plan.Push(c.ctx, req)
	}
	if refusal != nil && (req.Top != nil || req.Grouping != nil) {
		what := "LIMIT: "
		if req.Grouping != nil {
			what = "the aggregates: "
		}
		req.Top, req.Grouping, req.kept = nil, nil, append(slices.Clip(req.kept), what+refusal.Error())
		sent, _ = plan.Push(c.ctx, req)
	}
	if p := c.statement.planner; p.explains() {
		hide := func(text string) string { return c.db.finder().Text(c.redact(text)) }
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sent = append(p.sent, sending{c.name(), hide(sent), req.later, append([]string{}, each.Map(req.kept, hide)...)})
	}
	return req
}

// explainWithSources runs an EXPLAIN, and adds to its last plan what the sources are sent.
func explainWithSources[T any](p *planner, text string, call driverCall[T]) (result T, err error) {
	rows, err := p.ask(text, p.args...)
	if err == nil && !p.runs.Analyzes() {
		err = p.rehearse()
	}
	if err == nil {
		err = p.commit()
	}
	if err != nil {
		return result, err
	}
	if format := p.runs.ExplainFormat(); len(p.sent) > 0 && len(rows) > 0 {
		plan := &rows[len(rows)-1][1]
		*plan = withSendings(*plan, format, p.sent)
	}
	values := each.Join(rows, ", ", func(row []string) string { return "(" + each.Join(row, ", ", sqltext.String) + ")" })
	return call(p.ctx, "FROM (VALUES "+values+") AS t(explain_key, explain_value)", nil)
}

// rehearse offers each source what it would be asked for, if the statement ran.
func (p *planner) rehearse() error {
	for _, n := range p.scans() {
		b, req := n.call, n.Request
		if b.plan.WholeRows {
			req.Columns = everyColumn(b.plan)
		}
		c := b.beginIn(p.statement)
		err := c.protect(func() error {
			c.offer(b.plan, req)
			return nil
		})
		if c.end(); err != nil {
			return err
		}
	}
	return nil
}

// scans returns the needs, or without a plan, what the calls have been shown.
func (p *planner) scans() (scans []*need) {
	if p.root != nil {
		for _, n := range p.needs {
			scans = append(scans, &need{call: n.call, Request: p.requestFor(n)})
		}
		return scans
	}
	for _, b := range p.calls {
		req := p.requestOf(b, everyColumn(b.plan))
		if !slices.ContainsFunc(scans, func(n *need) bool { return b.isLike(n.call) && n.equals(req) }) {
			scans = append(scans, &need{call: b, Request: req})
		}
	}
	return scans
}

// withSendings adds to a plan as text, or to the root of one in JSON. Other formats are drawings.
func withSendings(plan, format string, all []sending) string {
	var text strings.Builder
	switch before, members, _ := strings.Cut(plan, "{"); format {
	case "json":
		text.WriteString(before + `{"` + capi.PushdownSetting + `": `)
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(all) // of strings, into memory
		return strings.TrimSpace(text.String()) + "," + members
	case "text", "":
		for _, s := range all {
			fmt.Fprintf(&text, "\n%s\n  Sent: %s\n", s.Function, strings.ReplaceAll(s.Sent, "\n", "\n        "))
			for _, what := range s.Later {
				fmt.Fprintf(&text, "  Sent when it runs: %s\n", what)
			}
			for _, why := range s.NotSent {
				fmt.Fprintf(&text, "  Not sent: %s\n", why)
			}
		}
	}
	return plan + text.String()
}
