package dialect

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
