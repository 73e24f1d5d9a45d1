package tablefunc

import "errors"

// A Top says that the query uses only the first rows, in some order, of those for which all of
// [Request.Where] holds.
//
// DuckDB still filters, sorts and counts. So a source may send more rows, in any order, as long
// as those are among them. To stop after Rows it must apply Where and Order exactly.
type Top struct {
	// Order is empty for a plain LIMIT.
	Order []Sort
	// Rows is the LIMIT plus the OFFSET.
	Rows int64
}

// A Sort is one key of an order, in which values compare as they do in a [Condition].
type Sort struct {
	// Column and Path are as in a Condition.
	Column     int
	Path       []string
	Descending bool
	// NullsFirst holds in either direction.
	NullsFirst bool
}

// A Grouping says that the query uses only totals of the rows for which all of [Request.Where]
// holds. The scan then writes groups in place of rows: a vector for each of By, and then one
// for each of Totals, with the types that [Grouping.Columns] gives.
//
// Values that DuckDB tells apart must not share a group. A group may come in several parts.
// A group of no rows is ignored, if Totals has a [CountRows], and must otherwise not be sent.
type Grouping struct {
	// By are indexes into the Plan's columns.
	By     []int
	Totals []Total
}

// A Total is one aggregate of a [Grouping].
type Total struct {
	Of Aggregate
	// Column is an index into the Plan's columns. CountRows has none.
	Column int
}

// An Aggregate is SQL's function of that name. All but CountRows pass over NULL.
type Aggregate string

// The aggregates. AVG arrives as a Sum and a Count, and DISTINCT as a group.
const (
	CountRows Aggregate = "count(*)"
	Count     Aggregate = "count"
	Min       Aggregate = "min"
	Max       Aggregate = "max"
	Sum       Aggregate = "sum"
)

// Columns returns what a scan writes for each group, given the Plan's columns. A count is a BIGINT.
// A sum is a HUGEINT for integers, a DECIMAL of 38 digits with the column's scale, or a DOUBLE.
func (g *Grouping) Columns(of []Column) []Column {
	var columns []Column
	for _, i := range g.By {
		columns = append(columns, of[i])
	}
	for _, total := range g.Totals {
		columns = append(columns, total.column(of))
	}
	return columns
}

func (t Total) column(of []Column) Column {
	if t.Of == CountRows {
		return Column{Name: string(t.Of), Type: BigInt}
	}
	c := of[t.Column]
	c.Name = string(t.Of) + "(" + c.Name + ")"
	switch decimal, isDecimal := c.Type.(Decimal); {
	case t.Of == Count:
		c.Type = BigInt
	case t.Of != Sum:
	case isDecimal:
		decimal.Width = 38
		c.Type = decimal
	case c.Type == Float || c.Type == Double:
		c.Type = Double
	default:
		c.Type = HugeInt
	}
	return c
}

// ErrNeedsRows is for a scan that finds that it cannot give exact groups after all, as when a sum
// overflows. If Init or a Fill returns it before any group, the scan starts again without the [Grouping].
var ErrNeedsRows = errors.New("the source cannot total these rows exactly")
