package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
)

// MySQLInstant is the comment that marks a DATETIME as an instant, in UTC. A TIMESTAMP ends in 2038.
const MySQLInstant = "instant in UTC"

const (
	mysqlInstants = "DATETIME(6) COMMENT '" + MySQLInstant + "'"
	mysqlASCII    = " CHARACTER SET ascii COLLATE ascii_bin"
)

// MySQLTypes are those of MySQL and MariaDB.
var MySQLTypes = Types{
	Plain: map[string]string{
		"BOOLEAN": "BOOLEAN", "TINYINT": "TINYINT", "SMALLINT": "SMALLINT", "INTEGER": "INT", "BIGINT": "BIGINT",
		"UTINYINT": "TINYINT UNSIGNED", "USMALLINT": "SMALLINT UNSIGNED", "UINTEGER": "INT UNSIGNED", "UBIGINT": "BIGINT UNSIGNED",
		"HUGEINT": "DECIMAL(39,0)", "UHUGEINT": "DECIMAL(39,0)", "DECIMAL": "DECIMAL(%d,%d)", "FLOAT": "FLOAT", "DOUBLE": "DOUBLE",
		"VARCHAR": "LONGTEXT", "JSON": "JSON", "BLOB": "LONGBLOB", "UUID": "CHAR(36)" + mysqlASCII,
		"LONG JSON": "LONGTEXT", // MySQL's JSON would round the numbers
		"DATE":      "DATE", "TIME": "TIME(6)", "TIME_NS": "TIME(6)",
		"TIME WITH TIME ZONE": "VARCHAR(32)" + mysqlASCII, "INTERVAL": "VARCHAR(100)" + mysqlASCII,
		"TIMESTAMP": "DATETIME(6)", "TIMESTAMP_S": "DATETIME(6)", "TIMESTAMP_MS": "DATETIME(6)", "TIMESTAMP_NS": "DATETIME(6)",
		"TIMESTAMP WITH TIME ZONE": mysqlInstants, "TIMESTAMPTZ_NS": mysqlInstants,
	},
	Keyed: map[string]string{"JSON": "LONGTEXT"}, // no index takes JSON
}

// MySQLTable follows the columns of a new table.
const MySQLTable = " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"

// MySQLKey returns the parts of an index on key, and the columns' types with a collation for its
// texts. An index takes only the beginning of a long value, so each gets an equal share of the room.
func MySQLKey(columns, types, key []string, collation string) (collated []string, parts string) {
	const (
		indexBytes = 3072
		// widestFixed is the room that any other type takes at most: a UUID or an interval as ASCII.
		widestFixed = 100
	)
	collated = slices.Clone(types)
	typeOf := func(column string) *string { return &collated[slices.Index(columns, column)] }
	long := len(each.Where(key, func(column string) bool { return strings.HasPrefix(*typeOf(column), "LONG") }))
	share := (indexBytes - widestFixed*(len(key)-long)) / max(long, 1)
	return collated, each.Join(key, ", ", func(column string) string {
		switch t := typeOf(column); {
		case strings.HasPrefix(*t, "LONGTEXT"):
			*t += " COLLATE " + collation
			return fmt.Sprintf("%s(%d)", backquote(column), share/4)
		case strings.HasPrefix(*t, "LONGBLOB"):
			return fmt.Sprintf("%s(%d)", backquote(column), share)
		}
		return backquote(column)
	})
}
