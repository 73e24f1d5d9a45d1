package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Any column may hold any class of value. They sort as NULL, numbers, texts, blobs, so an index
// finds those of another class than the column's.

var conditions = rdbms.Conditions{
	Bytewise: "CAST(%s AS TEXT) COLLATE BINARY", BlobsAsText: true, Compare: compare,
	Pack: func(op tablefunc.Op, constants []any) (string, any) {
		if _, ok := constants[0].(string); !ok {
			return "", nil
		}
		texts, _ := json.Marshal(constants) // they are all strings
		return "%s " + string(op) + " (SELECT CASE column1 WHEN 0 THEN value ELSE CAST(value AS BLOB) END FROM json_each(%s), (VALUES (0), (1)))", string(texts)
	},
}

var pushdown = rdbms.Pushdown{
	Nulls: rdbms.NullsLeast, Branch: "SELECT * FROM (%s)", Treat: treat,
	GivesUp: func(err error) bool { return strings.Contains(err.Error(), "integer overflow") },
}

// floatOf gives the texts -inf, inf and NaN, which a float column may hold, their places.
const floatOf = "CASE WHEN %[1]s < '' THEN %[1]s WHEN %[1]s LIKE '%%nan' THEN 'NaN' WHEN %[1]s LIKE '-%%' THEN -9e999 WHEN %[1]s NOT NULL THEN 9e999 END"

// exactDigits is how many digits of a decimal survive in a float.
const exactDigits = 15

func treat(name string, c rdbms.Column, t *rdbms.Treatment) {
	bytewise := name + " COLLATE BINARY"
	if c.Comparison == rdbms.NotCompared {
		if _, typed := c.Native.(converted); typed { // each spelling of a value is a part of its group
			t.Group, t.Why = rdbms.Form{SQL: bytewise, Native: c.Native}, "has its values in spellings that do not compare"
		}
		return
	}
	t.Usual, t.Unusual = name+" < ''", name+" >= ''"
	switch decimal, isDecimal := c.Type.(tablefunc.Decimal); {
	case c.Type == tablefunc.Varchar:
		t.Indexed, t.Group.SQL, t.Usual, t.Unusual = bytewise, bytewise, bytewise+" < X''", bytewise+" >= X''"
	case c.Type == tablefunc.Double:
		t.Value, t.Sum, t.Why = fmt.Sprintf(floatOf, name), rdbms.Form{}, "adds floats in a way of its own"
	case c.Type == tablefunc.Boolean:
		t.Value, t.Group.SQL = truthOf(name), bytewise
	case isDecimal && decimal.Scale < exactDigits:
		units := fmt.Sprintf("round(%s * 1e%d)", name, decimal.Scale)
		t.Sum = rdbms.Form{SQL: fmt.Sprintf("SUM(CAST(%s AS INTEGER)) || 'e-%d'", units, decimal.Scale), MayFail: true,
			Doubt: fmt.Sprintf("%s / 1e%d <> %s OR abs(%[3]s + 0.0) >= 1e%d", units, decimal.Scale, name, min(exactDigits, decimal.Width)-decimal.Scale)}
	case isDecimal:
		t.Sum, t.Why = rdbms.Form{}, "has no decimals to add"
	case tablefunc.IsInteger(c.Type):
		t.Sum.Doubt, t.Sum.MayFail = "typeof("+name+") NOT IN ('integer', 'null')", true
	default:
		shape := c.Native.(converted)
		if t.By(bytewise, shape); shape.longYears != "" {
			t.Beyond = func(usual string) string { return shape.beyond(name, c.Type, usual) }
		}
		t.Value, t.Usual, t.Strays = "", shape.holds(name), true
		t.Unusual = "NOT (" + t.Usual + ")"
	}
	t.Seeks, t.Count.Doubt, t.Min.Doubt, t.Max.Doubt = true, t.Unusual, t.Unusual, t.Unusual
	if t.Sum.Doubt == "" {
		t.Sum.Doubt = t.Unusual
	}
}

func truthOf(name string) string { return "(lower(" + name + ") IN ('1', 't', 'true'))" }

func compare(c rdbms.Comparer) string {
	switch t := c.Subject.Type; {
	case t == tablefunc.Double:
		return floatTest(c)
	case t == tablefunc.Boolean:
		return c.Usual(truthOf(c.Name))
	case tablefunc.Is[tablefunc.Decimal](t):
		constants := make([]any, len(c.Values))
		for i, v := range c.Values {
			x, _ := v.Float()
			if constants[i] = x; len(strings.Trim(strings.Replace(v.String(), ".", "", 1), "-0")) > exactDigits || max(x, -x) >= 1e15 {
				return ""
			}
		}
		return c.Test(c.Name, c.Op, constants...)
	case tablefunc.IsInteger(t):
		return c.Usual(c.Name)
	}
	shape := c.Subject.Native.(converted)
	test := c.TickTest(c.Name+" COLLATE BINARY", shape.tick(), shape.spell)
	if test == "" {
		return ""
	}
	test = fmt.Sprintf("(%s OR NOT (%s))", test, shape.holds(c.Name))
	if shape.longYears != "" && slices.Contains([]tablefunc.Op{tablefunc.Equal, tablefunc.In, tablefunc.Greater, tablefunc.GreaterEqual}, c.Op) {
		test += " AND " + shape.beyond(c.Name, c.Subject.Type, slices.MinFunc(c.Times(), time.Time.Compare).Format("'"+time.DateTime+"'"))
	}
	return test
}

func floatTest(c rdbms.Comparer) string {
	test := c.Usual(c.Name)
	if test == "" {
		return ""
	}
	if c.Op == tablefunc.Less || c.Op == tablefunc.LessEqual {
		test = fmt.Sprintf("(%s OR %s > '-' AND %[2]s < '.')", test, c.Name) // as a range, so that an index still serves
	}
	if c.Exact {
		test += " AND " + c.Usual(fmt.Sprintf(floatOf, c.Name))
	}
	return test
}

// refine finds out whether SQLite can compare a column's values.
func refine(ctx context.Context, c rdbms.Conn, table string, column *rdbms.Column) {
	name := quote(column.Name)
	if _, typed := column.Native.(converted); typed && column.Trust == rdbms.TrustAll {
		switch t := column.Type; {
		case t == tablefunc.Boolean, tablefunc.Is[tablefunc.Decimal](t):
			column.Comparison = rdbms.AsValue
		case t == tablefunc.Date, t == tablefunc.Timestamp, t == tablefunc.TimestampTZ:
			if shape, ok := learnShape(ctx, c, table, *column); ok {
				column.Comparison, column.Native = rdbms.AsValue, shape
			}
		}
	}
	if column.Comparison == rdbms.NotCompared {
		return
	}
	// Its collation may exist only in the application that made the table, so that every condition on it fails.
	if _, err := c.Texts(ctx, c.Dialect().Limit("SELECT 1 FROM "+table+" WHERE "+name+" < ''", 0)); err != nil {
		column.Comparison = rdbms.NotCompared
	}
}
