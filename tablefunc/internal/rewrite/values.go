package rewrite

import (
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
func (t Table) fitValues(rows *intent.Rows, names []string) (kept []string, _ error) {
	values := rows.Values
	if values == nil || slices.ContainsFunc(values, func(row []*intent.Cell) bool { return len(row) != len(values[0]) }) {
		return names, nil // DuckDB refuses the latter
	}
	if names != nil && len(names) != len(values[0]) {
		return nil, wrongCount(len(values[0]), names)
	}
	types, err := t.cellTypes(rows)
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
			return nil, refuse("the column %q is DEFAULT in only some rows: insert those by a statement of their own", names[i])
		}
		name := ""
		if names != nil {
			name, kept = names[i], append(kept, names[i])
		}
		if err := t.fitColumn(cells, types, name, i); err != nil {
			return nil, err
		}
	}
	if names != nil && kept == nil {
		return nil, leaveToServer(intent.ErrNoColumn)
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

// fitColumn takes the cells of one column, whose name may be "".
func (t Table) fitColumn(cells []*intent.Cell, types map[*intent.Cell]valueType, name string, place int) error {
	common, exact, padded := unite(each.Map(cells, func(c *intent.Cell) valueType { return types[c] }))
	if common == blob && exact { // VALUES takes no text for one by itself
		for _, c := range cells {
			c.SQL = "CAST(" + c.SQL + " AS BLOB)"
		}
	}
	if exact && !padded {
		return nil
	}
	columns, err := t.Columns()
	if err != nil {
		return err
	}
	at, use := place, NoText
	if name != "" {
		at = Find(namesOf(columns), name)
	}
	known := at >= 0 && at < len(columns)
	if known {
		use = columns[at].Text
	}
	switch {
	case exact && use != KeepsText, !known && t.Matches: // the format refuses the latter
		return nil
	case use == NoText, slices.ContainsFunc(cells, func(c *intent.Cell) bool { return types[c] == blob || types[c].isNested() }):
		return refuse("value %d has no one type that holds it exactly in every row: cast it, or insert such rows by statements of their own", place+1)
	}
	for _, c := range cells {
		if c.SQL = asText(c, types[c]); use == ReadsInteger && types[c].isNumber() && types[c].scale() != 0 {
			c.SQL = "system.main.regexp_replace(" + c.SQL + `, '\.0+$', '')`
		}
	}
	return nil
}

// unite returns the type that DuckDB gives a column, and whether that keeps each value. Padded says
// that it would change the text of one, as from 1 to 1.0.
func unite(types []valueType) (common valueType, exact, padded bool) {
	common, exact = null, true
	for _, t := range types {
		if t == "" || t == null || !exact {
			continue
		}
		padded = padded || common.isNumber() && common.scale() != t.scale()
		if common == varchar && t == blob || common == blob && t == varchar {
			common = blob
		} else {
			common, exact = commonType(common, t)
		}
	}
	return common, exact && common != longNumber, padded
}

func asText(c *intent.Cell, t valueType) string {
	if t != longNumber {
		return "CAST(coalesce(" + c.SQL + ") AS VARCHAR)" // coalesce lets a parameter keep its own type
	}
	number, negative := c.Literal()
	if negative {
		number.Text = "-" + number.Text
	}
	return sqltext.String(strings.ReplaceAll(number.Text, "_", ""))
}

// cellTypes returns the type of each cell, where it matters. DuckDB is asked only about expressions.
func (t Table) cellTypes(rows *intent.Rows) (map[*intent.Cell]valueType, error) {
	types := map[*intent.Cell]valueType{}
	var unknown []*intent.Cell // in their order, as parameters are
	for _, row := range rows.Values {
		for _, c := range row {
			switch token, _ := c.Literal(); {
			case token.Is("null", "default"):
			case token.Is("true", "false"):
				types[c] = boolean
			case token.Kind == sqllex.String && token.Text[0] == '\'':
				types[c] = varchar
			case token.Kind == sqllex.Number:
				types[c] = numberType(token.Text)
			default:
				unknown = append(unknown, c)
			}
		}
	}
	if len(unknown) == 0 || len(rows.Values) == 1 {
		return types, nil
	}
	columns, err := t.TypesOf(rows.Selecting(unknown))
	if err == nil && len(columns) != len(unknown) {
		err = refuse("each value of VALUES must be one column")
	}
	for i := 0; i < len(unknown) && err == nil; i++ {
		types[unknown[i]] = valueType(columns[i])
	}
	return types, err
}
