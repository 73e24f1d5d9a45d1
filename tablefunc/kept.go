package tablefunc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// keptFunction gives a statement the rows that its planner has read, by their number. Its second
// argument only keeps the parameters of the call that it replaces in the statement.
const keptFunction = "gadwall_rows"

// A kept is the small side of a join. It is read once, so that the keys which a source is sent are
// those of the rows which the statement joins.
type kept struct {
	number  int
	columns []Column

	spool *capi.Spool // nil until it has been read
	held  []int       // the columns that the spool has
}

func (p *planner) keep(k kept) *kept {
	k.number, p.kept = len(p.kept), append(p.kept, &k)
	return &k
}

func (k *kept) call(parameters ...string) string {
	if len(parameters) > 0 {
		return fmt.Sprintf("%s(%d, row(%s))", keptFunction, k.number, strings.Join(parameters, ", "))
	}
	return fmt.Sprintf("%s(%d)", keptFunction, k.number)
}

var errNotKept = errors.New(keptFunction + " is only for Gadwall's own use")

func (db *database) declareKept() *capi.Table {
	bind := func(caller capi.Caller, given capi.Args) (capi.Binding, error) {
		p := db.statement(caller).planner
		number, ok := valueOf(given["number"]).Int()
		if p == nil || !ok || number < 0 || number >= int64(len(p.kept)) {
			return nil, errNotKept
		}
		return keptCall{p.kept[number]}, nil
	}
	return &capi.Table{Name: keptFunction, Positional: []string{"number", "parameters"}, Required: 1, Bind: bind, Release: func() {}}
}

type keptCall struct{ *kept }

func (k keptCall) Columns() capi.Columns { return logicalColumns(k.columns) }
func (keptCall) Unordered() bool         { return false }
func (keptCall) Filter([]capi.Expr)      {}

func (k keptCall) Rows() int64 {
	if k.spool == nil {
		return 0
	}
	return k.spool.Rows()
}

func (k keptCall) Init(_ capi.Caller, columns []int) capi.Execution {
	places := each.Map(columns, func(c int) int { return slices.Index(k.held, c) })
	if k.spool == nil || slices.Contains(places, -1) {
		return failedExecution{fmt.Errorf("DuckDB runs another plan than it has shown: SET %s = false", capi.PushdownSetting)}
	}
	return k.spool.Replay(places)
}
