package mysql

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func (c *conn) Describe(ctx context.Context, s *outline.Statement, params []any) ([]rdbms.Column, error) {
	if s.Begins("call") {
		return c.describeCall(ctx, s, params)
	}
	columns, err := c.Conn.Describe(ctx, s, params)
	for i, column := range columns {
		if nativeOf(column).name == "TIMESTAMP" && !s.IsQuery() { // SHOW gives nothing but the clock time
			columns[i].Type = tablefunc.Timestamp
		}
	}
	return columns, err
}

// Open asks for other forms of the values that the server would send in doubt: a TIMESTAMP as
// a clock time, which may occur twice, and a BIT as either its bits or its digits.
func (c *conn) Open(ctx context.Context, q *rdbms.Query) (_ rdbms.Cursor, err error) {
	columns, forms := slices.Clone(q.Columns), map[int]string{}
	var instants, floats []int
	// A lookup goes as text, with the question for its warnings, which is one round trip and not three.
	// Many rows would take longer as text.
	quick := q.Lookup && c.batches()
	for i, column := range columns {
		switch {
		case column.Computed:
		case nativeOf(column).name == "BIT" && column.Type != tablefunc.Blob:
			forms[i] = "CAST(%s AS UNSIGNED)"
		case nativeOf(column).name == "TIMESTAMP" && column.Type == tablefunc.TimestampTZ:
			instants = append(instants, i)
		case nativeOf(column).name == "FLOAT" && quick && !nativeOf(column).fixed: // as text it has only six digits
			forms[i], floats = "%s * 1e0", append(floats, i)
		}
	}
	offset := ""
	if (!quick || !q.Plain) && slices.ContainsFunc(columns, func(c rdbms.Column) bool { return c.Type == tablefunc.TimestampTZ }) {
		if offset, err = c.offset(ctx); err != nil {
			return nil, err
		}
	}
	if instants != nil && (offset == "" || !c.OwnsDB) { // another's driver may shift what it parses
		for _, i := range instants {
			forms[i], columns[i].Native = unixTime, rdbms.Decoder(setUnixTime)
		}
		if offset == "" && !q.Plain {
			if err := c.keepInstants(ctx, q, forms); err != nil {
				return nil, err
			}
		}
	}
	query, added := q.SQL, []int(nil)
	if len(forms) > 0 {
		query, added = selectForms(q, forms, c.dialect.Syntax)
	}
	columns = append(columns, make([]rdbms.Column, len(added))...)
	isCall := c.dialect.Syntax.Code(q.SQL).At(0).Is("call", "execute")
	c.Spent = c.Spent || isCall
	var result *generic.Cursor
	params := q.Params
	if quick || q.From != "" && len(params) > mostParams {
		query, params = c.withLiterals(query, params), nil
	}
	if q.From != "" {
		query = c.withRoomForKeys(query)
	}
	if quick {
		result, err = c.Script(ctx, query+"; SHOW COUNT(*) WARNINGS; SHOW WARNINGS", columns, true)
	} else {
		result, err = c.Query(ctx, query, params, columns)
	}
	if q.From == "" && len(forms) > 0 && isMisread(err) {
		return nil, fmt.Errorf("%w; the statement was rewritten to read its TIMESTAMP and BIT columns exactly: "+
			"order it by columns of its result, or CAST those columns to other types", err)
	} else if err != nil {
		return nil, err
	}
	m := &cursor{Cursor: result, columns: columns, planned: result.Converters, offset: offset, added: added, floats: floats, quick: quick}
	m.check = func() error {
		if quick {
			return judgeWarnings(ctx, m.counted[0][0], m.warnings, false)
		}
		return c.checkWarnings(ctx, q.Effects && (!isCall || len(columns) == 0))
	}
	if m.names, err = m.Rows.Columns(); err != nil {
		return nil, err
	}
	switch {
	case q.Plain && wasRetyped(m.Rows, q, forms):
	case len(m.names) == len(columns), isCall && len(m.names) == 0:
		return m, m.adapt()
	case isCall:
		return nil, fmt.Errorf("the statement has run, but its result has the columns %s: name them all in types, in order", strings.Join(m.names, ", "))
	}
	return nil, rdbms.ErrChanged
}

// wasRetyped reports whether a table's column has another type than it was planned with. The
// server may then have answered a condition otherwise than DuckDB would.
func wasRetyped(rows *sql.Rows, q *rdbms.Query, forms map[int]string) bool {
	types, _ := rows.ColumnTypes() // reading them will fail too
	for i, t := range types[:min(len(types), len(q.Columns))] {
		planned, now := nativeOf(q.Columns[i]).name, t.DatabaseTypeName()
		if q.IsUnion() { // which may widen a type
			planned, now = family(planned), family(now)
		}
		if forms[i] == "" && !q.Columns[i].Computed && now != planned {
			return true
		}
	}
	return false
}

// family returns one name for all the types that a UNION may make of one another.
func family(name string) string {
	for _, parts := range [][]string{{"CHAR", "TEXT", "ENUM", "SET", "JSON", "BINARY", "BLOB", "BIT", "NULL"}, {"INT", "YEAR"}} {
		if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) }) {
			return parts[0]
		}
	}
	return name
}

// A cursor reads all the results of a statement.
type cursor struct {
	*generic.Cursor
	columns []rdbms.Column
	planned []generic.Converter
	names   []string // of the first result's columns
	offset  string
	// added lists the columns whose values are those of the further fields at a row's end.
	added []int
	// decimals has, for each field that is a float with fixed decimals, how many it has.
	decimals []fixedField
	// floats lists the fields that are a FLOAT and come as a DOUBLE.
	floats []int
	// quick says that the results after the first are those of counted and warnings.
	quick             bool
	counted, warnings [][]string
	check             func() error
}

type fixedField struct{ field, decimals int }

// adapt suits the cursor to the types that the current result has.
func (c *cursor) adapt() error {
	types, err := c.Rows.ColumnTypes()
	c.Converters, c.decimals = slices.Clone(c.planned), nil // rows that are held keep the old ones
	for i, t := range types {
		if slices.Contains(c.added, i) {
			continue
		}
		switch column, native := c.columns[i], t.DatabaseTypeName(); {
		case hasFixedDecimals(t) && column.Type != tablefunc.Float:
			_, scale, _ := t.DecimalSize()
			c.decimals = append(c.decimals, fixedField{i, int(scale)})
		case native == "GEOMETRY" && column.Type == tablefunc.Varchar:
			c.Converters[i].Bytes = setWKT
		case native == "BIT" && column.Type != tablefunc.Blob:
			c.Converters[i].Bytes = setBits
		case native != "TIMESTAMP" || column.Type != tablefunc.TimestampTZ || c.offset == "+00:00":
		case c.offset == "":
			return fmt.Errorf("the statement gives %q as a clock time, in a zone whose clocks change: "+
				"read it as TIMESTAMP, or add the session statement SET time_zone = '+00:00'", column.Name)
		default:
			var text []byte
			c.Converters[i].Bytes = func(v *tablefunc.Vector, row int, clock []byte) error {
				text = append(append(text[:0], clock...), c.offset...)
				return rdbms.SetText(v, row, text)
			}
		}
	}
	return err
}

func (c *cursor) Next() (size int, ok bool) {
	for size, ok = c.Cursor.Next(); !ok; size, ok = c.Cursor.Next() {
		if c.quick || c.Err != nil || !c.Rows.NextResultSet() {
			return 0, false
		}
		if c.Err = c.nextResult(); c.Err != nil {
			return 0, false
		}
	}
	for j, i := range c.added {
		form := len(c.Fields) - len(c.added) + j
		c.Fields[i], c.Fields[form] = c.Fields[form], c.Fields[i]
	}
	for _, f := range c.decimals {
		c.Fields[f.field].Value = rounded(c.Fields[f.field].Value, f.decimals)
	}
	for _, i := range c.floats {
		if x, ok := c.Fields[i].Value.(float64); ok {
			c.Fields[i].Value = float32(x)
		}
	}
	return size, true
}

func (c *cursor) nextResult() error {
	names, err := c.Rows.Columns()
	if err != nil {
		return err
	}
	if !slices.EqualFunc(names, c.names, strings.EqualFold) {
		return fmt.Errorf("the statement gives results with different columns, (%s) and then (%s): read each with a statement of its own",
			strings.Join(c.names, ", "), strings.Join(names, ", "))
	}
	return c.adapt()
}

func (c *cursor) Finish() error {
	if c.quick && c.Err == nil {
		if c.counted, c.Err = nextTexts(c.Rows); c.Err == nil {
			c.warnings, c.Err = nextTexts(c.Rows)
		}
	}
	if err := c.Cursor.Finish(); err != nil {
		return err
	}
	return c.check()
}

// rounded returns a float as the server shows it: 0.1 in a FLOAT(5,2) is stored as 0.100000001.
func rounded(value any, decimals int) any {
	x, ok := value.(float64)
	if narrow, isNarrow := value.(float32); isNarrow {
		x = float64(narrow)
	} else if !ok {
		return value
	}
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', decimals, 64), 64)
	return x
}

// setBits stores a BIT from a statement that could not be made to send it as a number.
func setBits(v *tablefunc.Vector, row int, b []byte) error {
	if len(bytes.Trim(b, "0123456789")) == 0 || len(b) > 8 {
		return rdbms.Unfit("the server may have sent this BIT as its bits or as its digits: let the statement CAST it AS UNSIGNED")
	}
	return rdbms.SetText(v, row, new(big.Int).SetBytes(b).Append(nil, 10))
}
