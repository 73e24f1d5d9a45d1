package tablefunc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// basics has the engine's id of each basic type, the bytes that a value takes in a
// vector, and its names in SQL.
var basics = [...]struct {
	id    mapping.Type
	size  int
	names []string
}{
	Boolean:     {mapping.TypeBoolean, 1, []string{"BOOLEAN", "BOOL", "LOGICAL"}},
	TinyInt:     {mapping.TypeTinyInt, 1, []string{"TINYINT", "INT1"}},
	SmallInt:    {mapping.TypeSmallInt, 2, []string{"SMALLINT", "INT2", "INT16", "SHORT"}},
	Integer:     {mapping.TypeInteger, 4, []string{"INTEGER", "INT", "INT4", "INT32", "SIGNED", "INTEGRAL"}},
	BigInt:      {mapping.TypeBigInt, 8, []string{"BIGINT", "INT8", "INT64", "LONG", "OID"}},
	HugeInt:     {mapping.TypeHugeInt, 16, []string{"HUGEINT", "INT128"}},
	UTinyInt:    {mapping.TypeUTinyInt, 1, []string{"UTINYINT", "UINT8"}},
	USmallInt:   {mapping.TypeUSmallInt, 2, []string{"USMALLINT", "UINT16"}},
	UInteger:    {mapping.TypeUInteger, 4, []string{"UINTEGER", "UINT32"}},
	UBigInt:     {mapping.TypeUBigInt, 8, []string{"UBIGINT", "UINT64"}},
	UHugeInt:    {mapping.TypeUHugeInt, 16, []string{"UHUGEINT", "UINT128"}},
	BigNum:      {mapping.TypeBigNum, 16, []string{"BIGNUM", "VARINT"}},
	Float:       {mapping.TypeFloat, 4, []string{"FLOAT", "FLOAT4", "REAL"}},
	Double:      {mapping.TypeDouble, 8, []string{"DOUBLE", "FLOAT8", "DOUBLE PRECISION"}},
	Varchar:     {mapping.TypeVarchar, 16, []string{"VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER", "NCHAR", "BPCHAR", "NVARCHAR"}},
	JSON:        {mapping.TypeVarchar, 16, []string{"JSON"}},
	Blob:        {mapping.TypeBlob, 16, []string{"BLOB", "BYTEA", "BINARY", "VARBINARY"}},
	Bit:         {mapping.TypeBit, 16, []string{"BIT", "BITSTRING"}},
	UUID:        {mapping.TypeUUID, 16, []string{"UUID", "GUID"}},
	Date:        {mapping.TypeDate, 4, []string{"DATE"}},
	Time:        {mapping.TypeTime, 8, []string{"TIME", "TIME WITHOUT TIME ZONE"}},
	TimeNS:      {mapping.TypeTimeNS, 8, []string{"TIME_NS"}},
	TimeTZ:      {mapping.TypeTimeTZ, 8, []string{"TIME WITH TIME ZONE", "TIMETZ"}},
	Timestamp:   {mapping.TypeTimestamp, 8, []string{"TIMESTAMP", "DATETIME", "TIMESTAMP_US", "TIMESTAMP WITHOUT TIME ZONE"}},
	TimestampS:  {mapping.TypeTimestampS, 8, []string{"TIMESTAMP_S"}},
	TimestampMS: {mapping.TypeTimestampMS, 8, []string{"TIMESTAMP_MS"}},
	TimestampNS: {mapping.TypeTimestampNS, 8, []string{"TIMESTAMP_NS"}},
	TimestampTZ: {mapping.TypeTimestampTZ, 8, []string{"TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"}},
	Interval:    {mapping.TypeInterval, 16, []string{"INTERVAL"}},
}

// slotSize returns the bytes that one value of t takes in its vector.
func slotSize(t Type) int {
	switch t := t.(type) {
	case Basic:
		return basics[t].size
	case Decimal:
		switch {
		case t.Width <= 4:
			return 2
		case t.Width <= 9:
			return 4
		case t.Width <= 18:
			return 8
		}
		return 16
	case Enum:
		switch {
		case len(t) < 1<<8:
			return 1
		case len(t) < 1<<16:
			return 2
		}
		return 4
	case List, Map:
		return 16
	case Other:
		if t == TimestampTZNS {
			return 8
		}
	}
	return 0
}

// checkType refuses a type that cannot be written.
func checkType(t Type) error {
	switch t := t.(type) {
	case Basic:
		if t.known() {
			return nil
		}
	case Decimal:
		if t.Width < 1 || t.Width > MaxDecimalWidth || t.Scale < 0 || t.Scale > t.Width {
			return fmt.Errorf("%v needs a width of 1 to %d and a scale of 0 to its width", t, MaxDecimalWidth)
		}
		return nil
	case Enum:
		if len(t) == 0 || len(slices.Compact(slices.Sorted(slices.Values(t)))) < len(t) || !validName(strings.Join(t, "")) {
			return errors.New("an ENUM needs distinct members of valid text")
		}
		return nil
	case List:
		return checkType(t.Elem)
	case Struct:
		return checkColumns(t)
	case Map:
		return errors.Join(checkType(t.Key), checkType(t.Value))
	case Other:
		if t == TimestampTZNS {
			return nil
		}
	}
	return fmt.Errorf("the type %v cannot be written", t)
}

func checkColumns(columns []Column) error {
	if len(columns) == 0 {
		return errors.New("a table or STRUCT needs at least one column")
	}
	seen := make(map[string]string, len(columns))
	for _, c := range columns {
		if c.Name == "" || !validName(c.Name) {
			return fmt.Errorf("%q cannot be the name of a column", c.Name)
		}
		if other, ok := seen[foldName(c.Name)]; ok {
			return fmt.Errorf("the columns %q and %q have the same name in SQL", other, c.Name)
		}
		seen[foldName(c.Name)] = c.Name
		if err := checkType(c.Type); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	return nil
}

func validName(name string) bool { return utf8.ValidString(name) && !strings.Contains(name, "\x00") }

// foldName folds case as DuckDB does for names: in ASCII only.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// UniqueNames returns names that SQL can tell apart, in the same order. An empty
// name becomes column0, column1, and so on. Of names that differ only in case the
// first is kept, and the others gain _1, _2, and so on.
func UniqueNames(names []string) []string {
	unique := make([]string, len(names))
	taken := make(map[string]bool, len(names))
	// Names that need no change go first, so that no made-up name displaces one.
	for i, name := range names {
		if name != "" && validName(name) && !taken[foldName(name)] {
			unique[i], taken[foldName(name)] = name, true
		}
	}
	suffixes := map[string]int{}
	for i, name := range names {
		if unique[i] != "" {
			continue
		}
		base := strings.ReplaceAll(strings.ToValidUTF8(name, "\uFFFD"), "\x00", "\uFFFD")
		if base == "" {
			base = fmt.Sprintf("column%d", i)
		}
		for name = base; taken[foldName(name)]; name = fmt.Sprintf("%s_%d", base, suffixes[base]) {
			suffixes[base]++
		}
		unique[i], taken[foldName(name)] = name, true
	}
	return unique
}

// logicalType returns a checked type as the engine's, which the caller must destroy.
func logicalType(t Type) mapping.LogicalType {
	switch t := t.(type) {
	case Decimal:
		return mapping.CreateDecimalType(uint8(t.Width), uint8(t.Scale))
	case Enum:
		return mapping.CreateEnumType(t)
	case Other:
		return mapping.CreateLogicalType(capi.TypeTimestampTZNS)
	case List:
		elem := logicalType(t.Elem)
		defer mapping.DestroyLogicalType(&elem)
		return mapping.CreateListType(elem)
	case Map:
		key, value := logicalType(t.Key), logicalType(t.Value)
		defer mapping.DestroyLogicalType(&key)
		defer mapping.DestroyLogicalType(&value)
		return mapping.CreateMapType(key, value)
	case Struct:
		fields := logicalColumns(t)
		defer fields.Destroy()
		return mapping.CreateStructType(fields.Types, fields.Names)
	}
	logical := mapping.CreateLogicalType(basics[t.(Basic)].id)
	if t == JSON {
		mapping.LogicalTypeSetAlias(logical, "JSON")
	}
	return logical
}

func logicalColumns(columns []Column) capi.Columns {
	logical := capi.Columns{Names: make([]string, len(columns)), Types: make([]mapping.LogicalType, len(columns))}
	for i, c := range columns {
		logical.Names[i], logical.Types[i] = c.Name, logicalType(c.Type)
	}
	return logical
}

// takeType converts the engine's type and destroys it.
func takeType(logical mapping.LogicalType) Type {
	defer mapping.DestroyLogicalType(&logical)
	return typeOf(logical)
}

func typeOf(logical mapping.LogicalType) Type {
	id := mapping.GetTypeId(logical)
	switch id {
	case mapping.TypeVarchar:
		if mapping.LogicalTypeGetAlias(logical) == "JSON" {
			return JSON
		}
	case mapping.TypeDecimal:
		return Decimal{int(mapping.DecimalWidth(logical)), int(mapping.DecimalScale(logical))}
	case mapping.TypeEnum:
		members := make(Enum, mapping.EnumDictionarySize(logical))
		for i := range members {
			members[i] = mapping.EnumDictionaryValue(logical, mapping.IdxT(i))
		}
		return members
	case mapping.TypeList:
		return List{takeType(mapping.ListTypeChildType(logical))}
	case mapping.TypeArray:
		return Array{takeType(mapping.ArrayTypeChildType(logical)), int(mapping.ArrayTypeArraySize(logical))}
	case mapping.TypeMap:
		return Map{takeType(mapping.MapTypeKeyType(logical)), takeType(mapping.MapTypeValueType(logical))}
	case mapping.TypeStruct:
		fields := make(Struct, mapping.StructTypeChildCount(logical))
		for i := range mapping.IdxT(len(fields)) {
			fields[i] = Column{mapping.StructTypeChildName(logical, i), takeType(mapping.StructTypeChildType(logical, i))}
		}
		return fields
	case mapping.TypeUnion:
		members := make(Struct, mapping.UnionTypeMemberCount(logical))
		for i := range mapping.IdxT(len(members)) {
			members[i] = Column{mapping.UnionTypeMemberName(logical, i), takeType(mapping.UnionTypeMemberType(logical, i))}
		}
		return Other("UNION" + strings.TrimPrefix(members.String(), "STRUCT"))
	case mapping.TypeSQLNull:
		return Other("NULL")
	case mapping.TypeVariant:
		return Other("VARIANT")
	case mapping.TypeGeometry:
		return Other("GEOMETRY")
	case capi.TypeTimestampTZNS:
		return TimestampTZNS
	}
	for t := Boolean; t.known(); t++ {
		if basics[t].id == id {
			return t
		}
	}
	return Other("UNKNOWN")
}
