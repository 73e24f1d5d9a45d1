package dialect

// SQLite converts values by letters that it finds in the name of a type. These names have those
// which stop it: DECIMAL alone would keep 15 digits, and JSON would turn 1.10 into 1.1.
const (
	SQLiteLongDecimal = "DECIMAL_BLOB"
	SQLiteJSON        = "JSON_TEXT"
)

// SQLiteTypes are SQLite's.
var SQLiteTypes = Types{
	Plain: map[string]string{
		"BOOLEAN": "BOOLEAN", "TINYINT": "INTEGER", "SMALLINT": "INTEGER", "INTEGER": "INTEGER", "BIGINT": "INTEGER",
		"UTINYINT": "INTEGER", "USMALLINT": "INTEGER", "UINTEGER": "INTEGER", "UBIGINT": SQLiteLongDecimal + "(20,0)",
		"HUGEINT": SQLiteLongDecimal + "(39,0)", "UHUGEINT": SQLiteLongDecimal + "(39,0)",
		"DECIMAL": "DECIMAL(%d,%d)", "LONG DECIMAL": SQLiteLongDecimal + "(%d,%d)", "FLOAT": "REAL", "DOUBLE": "REAL",
		"VARCHAR": "TEXT", "JSON": SQLiteJSON, "BLOB": "BLOB", "UUID": "UUID",
		"DATE": "DATE", "TIME": "TIME", "TIME_NS": "TIME_NS", "TIME WITH TIME ZONE": "TIMETZ",
		"TIMESTAMP": "TIMESTAMP", "TIMESTAMP_S": "TIMESTAMP", "TIMESTAMP_MS": "TIMESTAMP", "TIMESTAMP_NS": "TIMESTAMP_NS",
		"TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ", "TIMESTAMPTZ_NS": "TIMESTAMPTZ_NS",
	},
}
