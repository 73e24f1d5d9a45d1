package side

// TypesWithin returns PostgreSQL's query for the pg_type rows of a type and of all that it is made of:
// through domains, arrays, composites and ranges. A value's text may change with any of them.
func TypesWithin(oid string) string {
	return `SELECT oid, typname, typnamespace, typtype, typrelid, typsend FROM pg_catalog.pg_type WHERE oid = ANY (ARRAY(
		WITH RECURSIVE used(type) AS (SELECT ` + oid + ` UNION SELECT part FROM used, unnest((
			SELECT ARRAY[typbasetype, typelem] || ARRAY(SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid)
				|| ARRAY(SELECT rngsubtype FROM pg_catalog.pg_range g WHERE typtype IN ('r', 'm') AND type::text IN (rngtypid::text, to_jsonb(g) ->> 'rngmultitypid'))
			FROM pg_catalog.pg_type WHERE oid = type)) part) TABLE used))`
}

// NamesObjects is true of a pg_type row whose values, such as a regclass, read differently once a table or a role is renamed.
const NamesObjects = "(typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^(reg|aclitem)')"
