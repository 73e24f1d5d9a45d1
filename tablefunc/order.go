package tablefunc

import (
	"errors"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// DuckDB runs a prepared query as an EXECUTE, and does not see a sort behind that. With this
// setting false, its threads would hand over the sorted rows in any order.
const orderSetting = "preserve_insertion_order"

var errOrderLocked = errors.New("DuckDB would not keep the ORDER BY while " + orderSetting + " is false: set that to true before lock_configuration")

// holdOrder makes the setting true until releaseOrder, if a statement may give sorted rows.
func (c *conn) holdOrder(r request) error {
	c.releaseOrder() // which an aborted transaction has put off
	if r.onlyBinds || c.keepsOrder() {
		return nil
	}
	s := c.executed(r.Statement)
	if !c.maySort(s) {
		return nil
	}
	_, err := c.Ask("SET SESSION " + orderSetting + " = true")
	if c.holdsOrder = err == nil; err != nil && s.Mentions("order") && c.aborted() == nil {
		return errOrderLocked
	}
	return nil
}

func (c *conn) releaseOrder() {
	if !c.holdsOrder {
		return
	}
	_, err := c.Ask("RESET SESSION " + orderSetting)
	if err == nil && c.keepsOrder() { // so it was the session's own
		_, err = c.Ask("SET SESSION " + orderSetting + " = false")
	}
	c.holdsOrder = err != nil
}

func (c *conn) keepsOrder() bool { return capi.Setting(c.inside.Handle, orderSetting) != "false" }

// maySort reports whether a statement has an ORDER BY for its rows, or a name that may hide one.
func (c *conn) maySort(s intent.Statement) bool {
	hides := func(item intent.Item) bool {
		return !item.ReadsFiles() && (item.Args == nil || !c.connector.db.HasTable(item.Name[0]))
	}
	switch {
	case s.Mentions("duckdb_settings"): // which must show the user's own value
		return false
	case s.Begins("table", "call"):
		return true
	}
	return s.Begins("select", "from", "with", "(", "values", "pivot", "pivot_wider", "unpivot", "pivot_longer") && !s.Stores() &&
		(s.Mentions("order") || slices.ContainsFunc(s.Items(), hides))
}
