package tablefunc

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A Reliance is how far a statement's result rests on the types of a Plan, beyond what its scan
// can check. It is for a source that infers them from rows, and remembers them.
type Reliance int

// From the least to the most.
const (
	// OnRows is that of a query which compares the columns of one table with constants, or takes
	// its first rows, min or max, and would run again after a [Rebind]. Its scan gets the
	// conditions as they were written.
	OnRows Reliance = iota
	// OnKeys is that of a join whose conditions are as written, and which would run again too.
	// Its scan may get keys, which have been fitted to the types.
	OnKeys
	// OnColumns is that of a statement whose conditions are also as written, but which may not
	// read a table to its end, or at all.
	OnColumns
	// OnTypes is that of a statement which shows types, or may have a condition that DuckDB
	// settles by them. Of an integer, n * 2 = 9 reads no row, and round(n) = 5 asks only for 5.
	OnTypes
)

// RelianceOf judges the statement that reads a table of source by its text. A view or a macro
// hides that, and so relies on types.
func RelianceOf(ctx context.Context, source Resolved, table string) Reliance {
	c := callOf(ctx)
	c.db.remembers.Store(true)
	switch s := c.statement; {
	case s.hidesQuery || s.does.TurnsOnTypes() || !c.isNamed(source, table) || slices.ContainsFunc(s.does.Calls(), c.db.isForeign):
		s.shared.Store(reliesOnTypes{}, true)
		return OnTypes
	case s.givenFraction:
		return OnTypes
	case s.does.LooksUp() && !s.irreversible.Load():
		return OnRows
	case s.does.Joins() && !s.irreversible.Load():
		return OnKeys
	}
	return OnColumns
}

// isNamed reports whether the statement itself names the table, or the call's function.
func (c *call) isNamed(source Resolved, table string) bool {
	attached := source.Options != nil && c.statement.names.viewed.Load()
	for name := range c.statement.does.TableNames() {
		if strings.EqualFold(name[len(name)-1], table) && (attached || len(name) > 1 && strings.EqualFold(name[0], source.Name)) {
			return true
		}
	}
	return c.statement.does.Mentions(c.spec.Name)
}

// hidesQuery reports whether a statement may run more than its text shows, by a view of the user's
// or by query(). That may read a table which the statement names as well.
func (c *conn) hidesQuery(ctx context.Context, s *statement) bool {
	p := &planner{ctx: ctx, conn: c, statement: s}
	return s.does.ComputesQuery() || len(s.does.QueryTexts()) > 0 || slices.ContainsFunc(s.does.Items(), func(item intent.Item) bool {
		if item.Args != nil || item.ReadsFiles() || c.connector.db.showsRemote(item.Name) {
			return false
		}
		views, err := p.textsOf(item.Name[len(item.Name)-1], &c.views, listViews)
		return err != nil || !each.Passes(views, isOfAttachment)
	})
}

func isOfAttachment(view string) bool {
	return slices.ContainsFunc(intent.Parse(view).Code, func(t sqllex.Token) bool {
		return t.Kind == sqllex.String && attachedAddress.MatchString(t.Value())
	})
}

// reliesOnTypes is a key in [Shared]. The plan of such a statement may have no scan left to
// notice a change, so it is not kept for later executions.
type reliesOnTypes struct{}

func (r *request) reliesOnTypes() bool {
	if r.shared == nil {
		return false
	}
	_, relies := r.shared.Load(reliesOnTypes{})
	return relies
}

// givesFraction reports whether an argument of a prepared statement is a fraction, or spells one.
func (r *request) givesFraction() bool {
	return r.Executes != "" && r.QuotesFraction() ||
		slices.ContainsFunc(r.args, func(arg driver.NamedValue) bool { return intent.IsFraction(fmt.Sprint(arg.Value)) })
}
