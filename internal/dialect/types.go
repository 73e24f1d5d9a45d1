package dialect

// Types name a product's column types for those of DuckDB, each of which they hold whole.
type Types struct {
	// Plain is by DuckDB's name. That for DECIMAL is a format of the width and the scale. A nested
	// type is taken as JSON, and any other that is missing as VARCHAR. LONG DECIMAL and LONG JSON, if
	// they are there, serve for numbers of more than [ShortDigits].
	Plain map[string]string
	// Keyed has those that differ in a primary key, which must tell all values apart.
	Keyed map[string]string
	// Arrays says that a list of plain values is their type with [] after it.
	Arrays bool
}

// PostgresTypes are PostgreSQL's. JSON is not jsonb, which reorders keys and has no \u0000.
var PostgresTypes = Types{
	Plain: map[string]string{
		"BOOLEAN": "boolean", "TINYINT": "smallint", "SMALLINT": "smallint", "INTEGER": "integer", "BIGINT": "bigint",
		"UTINYINT": "smallint", "USMALLINT": "integer", "UINTEGER": "bigint", "UBIGINT": "numeric(20)",
		"HUGEINT": "numeric(39)", "UHUGEINT": "numeric(39)", "BIGNUM": "numeric", "DECIMAL": "numeric(%d,%d)",
		"FLOAT": "real", "DOUBLE": "double precision",
		"VARCHAR": "text", "JSON": "json", "BLOB": "bytea", "BIT": "varbit", "UUID": "uuid",
		"DATE": "date", "TIME": "time", "TIME_NS": "time", "TIME WITH TIME ZONE": "timetz", "INTERVAL": "interval",
		"TIMESTAMP": "timestamp", "TIMESTAMP_S": "timestamp", "TIMESTAMP_MS": "timestamp", "TIMESTAMP_NS": "timestamp",
		"TIMESTAMP WITH TIME ZONE": "timestamptz", "TIMESTAMPTZ_NS": "timestamptz",
	},
	Keyed:  map[string]string{"JSON": "jsonb"}, // json has no equality
	Arrays: true,
}
