package ranges

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
)

var mysql = &product{
	facts: func(t *table) (string, []string) {
		schema := t.Side.SchemaOf(t.Name)
		return mysqlFacts, []string{schema, t.Table.Table, fmt.Sprint(t.Derived), schema, t.Table.Table, schema, t.Table.Table}
	},
	text: func(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) },
	rowHash: func(columns []column) string {
		return mysqlHash(each.Map(columns, func(c column) string { return "IFNULL(" + mysqlValue(c) + ", 'null')" }))
	},
	keyText: func(c column) string {
		text := c.sql
		switch spellingOf(c) {
		case asSeconds:
			text = mysqlSeconds(c)
		case asHex:
			text = "HEX(" + c.sql + ")"
		case asWholeNumber:
			text = "FLOOR(" + c.sql + " + 0)" // which drops the zeros of ZEROFILL
		}
		return "CAST(CONVERT(" + text + " USING utf8mb4) AS BINARY)"
	},
	textHash: mysqlHash,
	seconds:  mysqlSeconds,
	locate: func(p placing, bounds []int64) string {
		return "INTERVAL(" + p.source + ", " + each.Join(bounds, ",", decimal) + ")"
	},
}

func mysqlSeconds(c column) string {
	if c.native == "timestamp" {
		return "FLOOR(UNIX_TIMESTAMP(" + c.sql + "))"
	}
	return "TO_SECONDS(" + c.sql + ") - 62167219200"
}

func mysqlHash(texts []string) string {
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(',', " + strings.Join(texts, ", ") + "), 256), 15), 16, 10) AS SIGNED)"
}

var (
	mysqlLarge = regexp.MustCompile(`text|blob|json|vector|geom|point|line|polygon`)
	mysqlPlain = regexp.MustCompile(`int$|decimal|^date|^time$|year`)
)

// mysqlValue is a short text without commas that differs wherever the column's value does.
func mysqlValue(c column) string {
	switch {
	case mysqlLarge.MatchString(c.native): // the server joins no more than max_allowed_packet
		return "SHA2(" + c.sql + ", 256)"
	case mysqlPlain.MatchString(c.native):
		return "CAST(" + c.sql + " AS BINARY)"
	case c.native == "float", c.native == "double": // the text of a FLOAT has six digits
		return "CAST(" + c.sql + " * 1e0 AS BINARY)"
	case c.veiled: // a copy of it keeps the instant, as long as dates go unchecked
		return "(SELECT CAST(UNIX_TIMESTAMP(_gadwall) AS BINARY) FROM (SELECT " + c.sql + " AS _gadwall) _gadwall)"
	case c.native == "timestamp": // a clock shows one hour twice
		return "CAST(UNIX_TIMESTAMP(" + c.sql + ") AS BINARY)"
	}
	return "HEX(CAST(" + c.sql + " AS BINARY))"
}

// uncheckedDates is the session of a query that hashes a veiled column. One that reads such a column has it anyway.
const uncheckedDates = `session = ['SET sql_mode = REPLACE(REPLACE(REPLACE(REPLACE(@@sql_mode,
	''NO_ZERO_DATE'', SPACE(0)), ''NO_ZERO_IN_DATE'', SPACE(0)), ''ALLOW_INVALID_DATES'', SPACE(0)), ''TRADITIONAL'', SPACE(0))']`

const mysqlFacts = `SELECT f.fact, CONVERT(column_name USING utf8mb4) AS name, CONVERT(CASE f.n
		WHEN 1 THEN CAST(data_type AS BINARY) WHEN 2 THEN CAST(CONCAT_WS(' ', column_type, character_set_name) AS BINARY) END USING utf8mb4) AS value,
	ordinal_position AS place
FROM information_schema.columns, (SELECT 1 AS n, 'column' AS fact UNION ALL SELECT 2, 'layout' UNION ALL SELECT 3, 'required' UNION ALL SELECT 4, 'veiled') f
WHERE table_schema = ? AND table_name = ? AND (f.n < 3 OR f.n = 3 AND is_nullable = 'NO'
	OR f.n = 4 AND data_type = 'timestamp' AND ? = 'true' AND VERSION() NOT LIKE '%MariaDB%' AND VERSION() NOT LIKE '5.%')
UNION ALL SELECT 'indexed', CONVERT(column_name USING utf8mb4), NULL, 0 FROM information_schema.statistics
WHERE table_schema = ? AND table_name = ? AND seq_in_index = 1 AND index_type = 'BTREE' AND sub_part IS NULL
UNION ALL SELECT f.fact, NULL, CONVERT(IF(f.n = 1, avg_row_length, UNIX_TIMESTAMP(create_time)) USING utf8mb4), 0
FROM information_schema.tables, (SELECT 1 AS n, 'row bytes' AS fact UNION ALL SELECT 2, 'storage') f WHERE table_schema = ? AND table_name = ?
ORDER BY place`
