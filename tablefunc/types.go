package tablefunc

import (
	"fmt"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A Type is a DuckDB type: a [Basic], [Decimal], [Enum], [List], [Struct] or [Map],
// or, only among values that are read, an [Array] or [Other].
//
// A Type may be compared with a Basic or a Decimal by ==. Compare two unknown
// types by their strings.
type Type interface {
	// String returns the type as SQL.
	String() string
	isType()
}

// A Column is a column of a table, or a field of a [Struct].
type Column struct {
	Name string
	Type Type
}

// A Basic is a type without parameters.
type Basic uint8

// The basic types.
const (
	Boolean Basic = iota + 1
	TinyInt
	SmallInt
	Integer
	BigInt
	HugeInt
	UTinyInt
	USmallInt
	UInteger
	UBigInt
	UHugeInt
	BigNum
	Float
	Double
	Varchar
	JSON
	Blob
	Bit
	UUID
	Date
	Time
	TimeNS
	TimeTZ
	Timestamp
	TimestampS
	TimestampMS
	TimestampNS
	TimestampTZ
	Interval
)

// A Decimal has Width digits, at most 38, of which Scale follow the point.
type Decimal struct{ Width, Scale int }

// MaxDecimalWidth is the most digits that a Decimal can have.
const MaxDecimalWidth = 38

// An Enum is one of a fixed set of strings.
type Enum []string

// A List holds any number of elements.
type List struct{ Elem Type }

// A Struct holds one value for each of its fields, of which it has at least one.
type Struct []Column

// A Map holds entries whose keys are distinct and never NULL.
type Map struct{ Key, Value Type }

// An Array holds Size elements. It can be read but not written.
type Array struct {
	Elem Type
	Size int
}

// Other names a type, such as UNION, that can be read only through [Values.Cast].
type Other string

// TimestampTZNS is an instant with nanoseconds, and the one Other that can be written,
// or read by [Values.Time].
const TimestampTZNS Other = "TIMESTAMPTZ_NS"

func (Basic) isType()   {}
func (Decimal) isType() {}
func (Enum) isType()    {}
func (List) isType()    {}
func (Struct) isType()  {}
func (Map) isType()     {}
func (Array) isType()   {}
func (Other) isType()   {}

func (t Basic) String() string {
	if !t.known() {
		return fmt.Sprintf("Basic(%d)", uint8(t))
	}
	return basics[t].names[0]
}

func (t Basic) known() bool { return t >= Boolean && t <= Interval }

func (t Decimal) String() string { return fmt.Sprintf("DECIMAL(%d,%d)", t.Width, t.Scale) }
func (t List) String() string    { return fmt.Sprintf("%v[]", t.Elem) }
func (t Map) String() string     { return fmt.Sprintf("MAP(%v, %v)", t.Key, t.Value) }
func (t Array) String() string   { return fmt.Sprintf("%v[%d]", t.Elem, t.Size) }
func (t Other) String() string   { return string(t) }

func (t Enum) String() string { return "ENUM(" + each.Join(t, ", ", sqltext.String) + ")" }

func (t Struct) String() string {
	return "STRUCT(" + each.Join(t, ", ", func(f Column) string { return fmt.Sprintf("%s %v", sqltext.Name(f.Name), f.Type) }) + ")"
}
