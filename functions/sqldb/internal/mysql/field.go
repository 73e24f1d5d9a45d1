package mysql

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
)

// A columnType is the Native of a field.
type columnType struct {
	name string
	// size and scale are the numbers in its brackets. The scale is -1 if there is none.
	size, scale int
	// collation is "" for a type other than text.
	collation string
}

// isEmpty reports whether t is CHAR(0) or VARCHAR(0), which a Domain cannot say.
func (t columnType) isEmpty() bool {
	return t.size == 0 && strings.HasSuffix(t.name, "char")
}

var (
	typeSyntax  = regexp.MustCompile(`^(\w+)(?:\((\d+)(?:,(\d+))?\))?`)
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	largeBytes  = map[string]int{
		"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1, "longtext": 0,
		"tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1, "longblob": 0,
	}
	geometries = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection"}

	firstDay = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	lastDay  = time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)
)

// fieldOf takes a row of SHOW FULL COLUMNS.
func (c *conn) fieldOf(row []string) *rdbms.Field {
	name, declared, collation, nullable, extra, comment := row[0], row[1], row[2], row[3], row[6], row[8]
	parts := typeSyntax.FindStringSubmatch(declared)
	t := columnType{name: parts[1], scale: -1, collation: collation}
	t.size, _ = strconv.Atoi(parts[2]) // or 0
	if parts[3] != "" {
		t.scale, _ = strconv.Atoi(parts[3])
	}
	f := &rdbms.Field{
		Name: name, Declared: declared, Native: t, Domain: c.domainOf(t, strings.Contains(declared, " unsigned")),
		Identity:  strings.Contains(extra, "auto_increment"),
		Generated: strings.Contains(extra, " GENERATED"), // and not DEFAULT_GENERATED
	}
	// The server would take NULL to mean the next number or, in a TIMESTAMP, the present.
	f.NotNull = nullable == "NO" || f.Identity
	if t.name == "datetime" && comment == dialect.MySQLInstant {
		f.Kind = rdbms.InstantKind
	}
	return f
}

func (c *conn) domainOf(t columnType, unsigned bool) rdbms.Domain {
	if bits, ok := integerBits[t.name]; ok {
		return rdbms.Integers(bits, !unsigned)
	}
	switch most, isLarge := largeBytes[t.name]; {
	case isLarge && t.collation == "":
		return rdbms.Domain{Kind: rdbms.BytesKind, Bytes: most}
	case isLarge && strings.HasPrefix(t.collation, "utf8"):
		return rdbms.Domain{Bytes: most}
	case isLarge:
		return rdbms.Domain{Characters: most}
	case slices.Contains(geometries, t.name):
		return rdbms.Domain{Kind: rdbms.BytesKind}
	case t.scale >= 0: // DECIMAL, and the floats that round to their decimals
		return rdbms.Domain{Kind: rdbms.DecimalKind, Whole: t.size - t.scale, Scale: t.scale, Unsigned: unsigned}
	}
	switch t.name {
	case "bit":
		return rdbms.Integers(t.size, false)
	case "year":
		return rdbms.Domain{Kind: rdbms.IntegerKind, Most: 2155}
	case "float":
		return rdbms.Domain{Kind: rdbms.FloatKind, Unsigned: unsigned}
	case "double":
		return rdbms.Domain{Kind: rdbms.DoubleKind, Unsigned: unsigned}
	case "date":
		return rdbms.Domain{Kind: rdbms.DateKind, Earliest: firstDay, Latest: lastDay, Verbatim: isZeroDate}
	case "datetime":
		return rdbms.Domain{Kind: rdbms.TimestampKind, Scale: t.size, Earliest: firstDay, Latest: lastDay, Verbatim: isZeroDate}
	case "timestamp":
		latest := time.Unix(math.MaxInt32, 999999999)
		if c.mariadb { // whose older releases refuse the second half themselves
			latest = time.Unix(math.MaxUint32, 999999999)
		}
		return rdbms.Domain{Kind: rdbms.InstantKind, Scale: t.size, Earliest: time.Unix(1, 0).UTC(), Latest: latest.UTC(), Verbatim: isZeroDate}
	case "time":
		return rdbms.Domain{Kind: rdbms.TimeKind, Scale: t.size, Verbatim: duration.Match}
	case "char", "varchar":
		return rdbms.Domain{Characters: t.size, Padded: t.name == "char"}
	case "binary", "varbinary":
		return rdbms.Domain{Kind: rdbms.BytesKind, Bytes: t.size}
	case "vector":
		return rdbms.Domain{Kind: rdbms.BytesKind}
	case "json":
		return rdbms.Domain{Kind: rdbms.JSONKind, DistinctKeys: true}
	case "uuid":
		return rdbms.Domain{Kind: rdbms.UUIDKind}
	}
	return rdbms.Domain{}
}

// These match the values of MySQL that only text holds elsewhere.
var (
	zeroDate = regexp.MustCompile(`^\d{4}-(?:00-\d\d|\d\d-00)(?: \d\d:\d\d:\d\d(?:\.\d+)?)?$`)
	duration = regexp.MustCompile(`^(?:-\d{2,3}|\d{3}|2[4-9]|[3-9]\d):\d\d:\d\d(?:\.\d+)?$`)
)

func isZeroDate(text []byte) bool {
	return bytes.Contains(text, []byte("-00")) && zeroDate.Match(text)
}
