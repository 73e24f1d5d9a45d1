package target

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// NewRemoteLoad is NewLoad for a table that FORMAT sql writes. The job makes Addax's casts, and
// leaves lengths, digits and constraints to that format.
func NewRemoteLoad(name string, remote *rdbms.Target, writer *rdbms.Writer, flows []*flow.Flow, list config.Node, mode Mode) (*Load, error) {
	t := &Table{Name: name, HasPrimary: len(remote.Primary) > 0, AnyKey: writer.AnyKey}
	byName := map[string]*Column{}
	for _, field := range remote.Columns {
		// Only the server knows all that may fill a column, such as a trigger.
		c := &Column{Column: tablefunc.Column{Name: field.Name}, NotNull: field.NotNull, Generated: field.Generated, HasDefault: true}
		t.Columns, byName[field.Name] = append(t.Columns, c), c
	}
	keys := remote.Unique
	if t.HasPrimary {
		keys = append([][]string{remote.Primary}, keys...)
	}
	for _, key := range keys {
		t.Keys = append(t.Keys, Constraint{Columns: each.Map(key, func(name string) *Column { return byName[name] })})
	}
	l := &Load{Table: t, list: list}
	if err := l.chooseColumns(); err != nil {
		return nil, err
	}
	for i, c := range l.Columns {
		field := remote.Columns[slices.Index(t.Columns, c)]
		domain := func(tablefunc.Type) rdbms.Domain { return field.Domain }
		if writer.DomainFor != nil {
			domain = func(from tablefunc.Type) rdbms.Domain { return writer.DomainFor(*field, from) }
		}
		c.cast = caster{domain, flow.Alike(flows, i), field.Declared == "tinyint(1)"}.cast
	}
	if mode.Kind == Insert || mode.Kind == Ignore || len(mode.Keys) > 0 {
		return l, l.chooseKey(mode)
	}
	// A key that is not written comes from defaults, so no row has one to replace.
	if i := slices.IndexFunc(t.Keys, func(k Constraint) bool { return containsAll(l.Columns, k.Columns) }); i >= 0 && !t.AnyKey {
		l.Upsert = &t.Keys[i]
	}
	return l, nil
}

// A caster makes the values for one column.
type caster struct {
	domain func(from tablefunc.Type) rdbms.Domain
	// mayKeepType says that no UNION will look for a type that unlike values share.
	mayKeepType bool
	// isFlag marks what MySQL makes of BOOLEAN, which takes true and false beside its integers.
	isFlag bool
}

func (c caster) cast(f *flow.Flow, v flow.Value, what string) flow.Value {
	if c.isFlag && v.Kind == flow.String && v.Type == tablefunc.Varchar {
		v.Kind = flow.Bool
	}
	switch d := c.domain(tablefunc.Varchar); {
	case c.mayKeepType && c.domain(v.Type).Kind != d.Kind, // the column takes its kind from the values, as many in SQLite do
		c.mayKeepType && d.Kind == rdbms.ListKind && tablefunc.IsNested(v.Type):
		return v
	case d.Kind == rdbms.ListKind && d.Elem.Kind != rdbms.BytesKind: // JSON has no one spelling of bytes
		function := f.Compiler.TextScalar("array literal", tablefunc.Varchar, tablefunc.Varchar, func(out *tablefunc.Vector, row int, text []byte) error {
			if json := gjson.ParseBytes(text); json.IsArray() && gjson.ValidBytes(text) {
				return out.SetString(row, arrayLiteral(json, d.Elem.Kind == rdbms.JSONKind))
			}
			return out.SetText(row, text)
		})
		text := f.Text(v)
		literal := flow.Text(f.Let("%s(%s)", function, text))
		f.DirtyIfLost(text, literal.SQL, what+" cannot hold the value as an array")
		return literal
	case d.Kind == rdbms.DecimalKind && v.Kind == flow.Bool:
		return f.Text(f.Convert(f.Convert(v, tablefunc.Boolean, what), tablefunc.TinyInt, what))
	case d.Kind == rdbms.DateKind && d.Verbatim != nil && d.Verbatim([]byte(time.DateTime)): // Addax gives such a date its time
		return flow.Text(f.Let("%s::VARCHAR", f.Convert(v, tablefunc.Timestamp, what)))
	default:
		return f.Convert(v, typeOf(d), what)
	}
}

var inArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayLiteral respells a JSON array, as which a job carries one, in SQL's braces.
func arrayLiteral(array gjson.Result, ofJSON bool) string {
	return "{" + each.Join(array.Array(), ",", func(item gjson.Result) string {
		switch {
		case item.Type == gjson.Null:
			return "NULL"
		case item.IsArray() && !ofJSON:
			return arrayLiteral(item, false)
		case item.Type == gjson.String && !ofJSON:
			item.Raw = item.Str
		}
		return `"` + inArray.Replace(item.Raw) + `"`
	}) + "}"
}

// typeOf returns the type that holds every value of a column. Text serves for those of any size.
func typeOf(d rdbms.Domain) tablefunc.Type {
	if d.Kind == rdbms.IntegerKind && d.Most > math.MaxInt64 {
		return tablefunc.UBigInt
	} else if t, ok := types[d.Kind]; ok {
		return t
	}
	return tablefunc.Varchar
}

var types = map[rdbms.Kind]tablefunc.Type{
	rdbms.BytesKind: tablefunc.Blob, rdbms.BooleanKind: tablefunc.Boolean, rdbms.IntegerKind: tablefunc.BigInt,
	rdbms.FloatKind: tablefunc.Float, rdbms.DoubleKind: tablefunc.Double,
	rdbms.DateKind: tablefunc.Date, rdbms.TimestampKind: tablefunc.Timestamp, rdbms.InstantKind: tablefunc.TimestampTZ,
	rdbms.TimeKind: tablefunc.Time, rdbms.ZonedTimeKind: tablefunc.TimeTZ, rdbms.IntervalKind: tablefunc.Interval,
}

// Write returns the write_mode and the key with which FORMAT sql carries out a mode.
func (l *Load) Write(mode Mode) (Kind, []string) {
	switch {
	case mode.Kind == Ignore:
		return Ignore, nil
	case l.Upsert != nil:
		return mode.Kind, Names(l.Upsert.Columns)
	case mode.Kind != Insert && l.Table.AnyKey && len(l.Table.Keys) > 0:
		return mode.Kind, []string{"*"}
	}
	return Insert, nil
}

// Names returns those of columns.
func Names(columns []*Column) []string {
	return each.Map(columns, func(c *Column) string { return c.Name })
}
