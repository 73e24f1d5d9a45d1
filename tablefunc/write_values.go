package tablefunc

import (
	"context"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// For a table of its own, DuckDB casts each value of VALUES to the type of its column. For ours
// it would first give the column one type, and so round the '1.5' of VALUES (1), ('1.5').
// Such a column travels as text, which the format reads exactly.

// fitValues keeps each value of a VALUES list as it is, and returns names without those of
// the columns that are left to their DEFAULT. Names may be nil if there is no such column.
func (w *remoteWrite) fitValues(ctx context.Context, rows *intent.Rows, names []string) (kept []string, _ error) {
	values := rows.Values
	if values == nil || slices.ContainsFunc(values, func(row []*intent.Cell) bool { return len(row) != len(values[0]) }) {
		return names, nil // DuckDB refuses the latter
	}
	if names != nil && len(names) != len(values[0]) {
		return nil, w.errorf("%w", wrongCount(len(values[0]), names))
	}
	types, err := w.cellTypes(ctx, rows)
	if err != nil {
		return nil, err
	}
	for i := range values[0] {
		cells := each.Map(values, func(row []*intent.Cell) *intent.Cell { return row[i] })
		switch defaults := len(each.Where(cells, isDefault)); {
		case defaults == len(cells):
			for _, c := range cells {
				c.SQL = ""
			}
			continue
		case defaults > 0:
			return nil, w.errorf("the column %q is DEFAULT in only some rows: insert those by a statement of their own", names[i])
		}
		name := ""
		if names != nil {
			name, kept = names[i], append(kept, names[i])
		}
		if err := w.fitColumn(ctx, cells, types, name, i); err != nil {
			return nil, err
		}
	}
	if names != nil && kept == nil {
		return nil, w.errorf("%w%s", intent.ErrNoColumn, w.instead(ctx))
	}
	return kept, nil
}

func isDefault(c *intent.Cell) bool {
	t, _ := c.Literal()
	return t.Is("default")
}

func hasDefault(values [][]*intent.Cell) bool {
	return slices.ContainsFunc(values, func(row []*intent.Cell) bool { return slices.ContainsFunc(row, isDefault) })
}

// nullType is that of a bare NULL, and longNumber that of a number whose digits DuckDB would not keep.
const nullType, longNumber Other = `"NULL"`, "a long number"

// fitColumn takes the cells of one column, whose name may be "".
func (w *remoteWrite) fitColumn(ctx context.Context, cells []*intent.Cell, types map[*intent.Cell]Type, name string, place int) error {
	common, exact, padded := Type(nullType), true, false
	for _, c := range cells {
		if t := types[c]; t != nil && t != nullType && exact {
			padded = padded || IsNumber(common) && scaleOf(common) != scaleOf(t) // as text, 1 would be 1.0
			if common == Varchar && t == Blob || common == Blob && t == Varchar {
				common = Blob
			} else {
				common, exact = commonType(common, t)
			}
		}
	}
	if common == Blob && exact { // VALUES takes no text for one by itself
		for _, c := range cells {
			c.SQL = "CAST(" + c.SQL + " AS BLOB)"
		}
	}
	if exact = exact && common != longNumber; exact && !padded {
		return nil
	}
	columns, err := w.tableColumns(ctx)
	if err != nil {
		return err
	}
	column, known := w.columnNamed(name)
	if name == "" && place < len(columns) {
		column, known = columns[place], true
	}
	switch {
	case exact && column.Type != Varchar, !known && w.matches(): // the format refuses the latter
		return nil
	case column.Type == nil, !w.matches() && column.Type != Varchar && !takesText(column.Type),
		slices.ContainsFunc(cells, func(c *intent.Cell) bool { return types[c] == Blob || IsNested(types[c]) }):
		return w.errorf("value %d has no one type that holds it exactly in every row: cast it, or insert such rows by statements of their own", place+1)
	}
	for _, c := range cells {
		if t, negative := c.Literal(); types[c] != longNumber {
			c.SQL = "CAST(coalesce(" + c.SQL + ") AS VARCHAR)" // coalesce lets a parameter keep its own type
		} else if c.SQL = strings.ReplaceAll(t.Text, "_", ""); negative {
			c.SQL = sqltext.String("-" + c.SQL)
		} else {
			c.SQL = sqltext.String(c.SQL)
		}
	}
	return nil
}

// cellTypes returns the type of each cell, where it matters. DuckDB is asked only about expressions.
func (w *remoteWrite) cellTypes(ctx context.Context, rows *intent.Rows) (map[*intent.Cell]Type, error) {
	types := map[*intent.Cell]Type{}
	var unknown []*intent.Cell // in their order, as parameters are
	for _, row := range rows.Values {
		for _, c := range row {
			switch t, _ := c.Literal(); {
			case t.Is("null", "default"):
			case t.Is("true", "false"):
				types[c] = Boolean
			case t.Kind == sqllex.String && t.Text[0] == '\'':
				types[c] = Varchar
			case t.Kind == sqllex.Number:
				types[c] = numberType(t.Text)
			default:
				unknown = append(unknown, c)
			}
		}
	}
	if len(unknown) == 0 || len(rows.Values) == 1 {
		return types, nil
	}
	columns, err := w.describe(ctx, rows.Selecting(unknown), w.given.args)
	if err == nil && len(columns) != len(unknown) {
		err = w.errorf("each value of VALUES must be one column")
	}
	for i := 0; i < len(unknown) && err == nil; i++ {
		types[unknown[i]] = columns[i].Type
	}
	return types, err
}

// doubleDigits is how many digits a DOUBLE keeps of any number.
const doubleDigits = 15

// numberType returns a type that is as wide as the one that DuckDB gives a number.
func numberType(text string) Type {
	digits, exponent, isFloat := strings.Cut(strings.ToLower(strings.ReplaceAll(text, "_", "")), "e")
	whole, fraction, isDecimal := strings.Cut(digits, ".")
	switch width := len(whole) + len(fraction); {
	case isFloat && len(strings.Trim(whole+fraction, "0")) <= doubleDigits && len(strings.TrimLeft(exponent, "+-0")) < 3:
		return Double
	case isFloat, width > MaxDecimalWidth:
		return longNumber
	case isDecimal:
		return Decimal{width, len(fraction)}
	case width < 10:
		return Integer
	case width < 19:
		return BigInt
	}
	return HugeInt
}

// describedType reads a type as DESCRIBE gives it.
func describedType(text string) Type {
	if t, err := ParseType(strings.ReplaceAll(text, string(nullType), nestedNull)); err == nil && text != string(nullType) {
		return t
	}
	return Other(text)
}

// nestedNull stands for the type of a NULL within another, as in that of [].
const nestedNull = "ENUM('gadwall null')"

// commonType returns the type that DuckDB gives values of two types, if that changes none of them.
func commonType(a, b Type) (_ Type, exact bool) {
	switch {
	case a.String() == b.String(), b == nullType, b.String() == nestedNull:
		return a, true
	case a == nullType, a.String() == nestedNull:
		return b, true
	}
	switch a := a.(type) {
	case List:
		if b, ok := b.(List); ok {
			elem, exact := commonType(a.Elem, b.Elem)
			return List{elem}, exact
		}
	case Struct:
		if b, ok := b.(Struct); ok && slices.Equal(columnNames(a), columnNames(b)) {
			common := slices.Clone(a)
			for i := range a {
				if common[i].Type, exact = commonType(a[i].Type, b[i].Type); !exact {
					return a, false
				}
			}
			return common, true
		}
	}
	x, isExact := digitsOf(a)
	y, isExactToo := digitsOf(b)
	scale := max(x.Scale, y.Scale)
	common := Decimal{max(x.Width-x.Scale, y.Width-y.Scale) + scale, scale}
	if a == Double && isExactToo || b == Double && isExact {
		return Double, common.Width <= doubleDigits
	}
	return common, isExact && isExactToo && common.Width <= MaxDecimalWidth
}

// scaleOf returns the digits that a number has after its point, or -1 if they vary.
func scaleOf(t Type) int {
	if digits, ok := digitsOf(t); ok || IsInteger(t) {
		return digits.Scale
	}
	return -1
}

// digitsOf returns the DECIMAL that holds every value of an integer or a DECIMAL type.
func digitsOf(t Type) (_ Decimal, ok bool) {
	switch t := t.(type) {
	case Decimal:
		return t, true
	case Basic:
		width := map[Basic]int{TinyInt: 3, UTinyInt: 3, SmallInt: 5, USmallInt: 5, Integer: 10, UInteger: 10, BigInt: 19, UBigInt: 20}[t]
		return Decimal{Width: width}, width > 0
	}
	return Decimal{}, false
}
