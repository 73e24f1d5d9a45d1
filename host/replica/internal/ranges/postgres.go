package ranges

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
)

var postgres = &product{
	facts: func(t *table) (string, []string) { return postgresFacts, []string{t.Side.SQL(t.Name)} },
	text:  textOf(dialect.Postgres),
	countEach: func(t *table, p placing, l ledger, from, to int, digest string) string {
		// The subquery hides how many bounds there are. The server would else compile the statement, which takes as long as running it.
		bounds := each.Map(l[from:to+1], func(r keyRange) int64 { return r.first })
		return fmt.Sprintf(`SELECT _gadwall_n + %d, (SELECT %s%s) FROM (
	SELECT n AS _gadwall_n, bound AS _gadwall_first, lead(bound) OVER (ORDER BY n) AS _gadwall_next FROM unnest((SELECT %s)) WITH ORDINALITY u(bound, n)
) _gadwall WHERE _gadwall_next IS NOT NULL`,
			from-1, digest, t.from(p.lead.sql+" >= _gadwall_first AND "+p.lead.sql+" < _gadwall_next"), postgresArray(p, bounds))
	},
	// The binary form has every digit of a float, whatever the session's styles, and tells NULL from all else.
	rowHash: func(columns []column) string {
		return postgresHash("record_send(ROW(" + each.Join(columns, ", ", func(c column) string {
			if c.textual {
				return c.sql + "::text"
			}
			return c.sql
		}) + "))")
	},
	keyText: func(c column) string {
		switch spelt := spellingOf(c); {
		case spelt == asSeconds:
			return postgresSeconds(c)
		case spelt == asHex:
			return "upper(encode(" + c.sql + ", 'hex'))"
		case spelt == asWholeNumber && c.native == "numeric":
			return "floor(" + c.sql + ")"
		case c.native == "bpchar":
			return c.sql + "::text" // which drops the padding
		}
		return c.sql
	},
	textHash: func(texts []string) string {
		return postgresHash("convert_to(concat_ws(',', " + strings.Join(texts, ", ") + "), 'UTF8')")
	},
	seconds: postgresSeconds,
	locate: func(p placing, bounds []int64) string {
		if p.isNumber() {
			return "width_bucket((" + p.source + ")::int8, " + postgresArray(p, bounds) + ")"
		}
		return "width_bucket(" + p.lead.sql + "::" + p.lead.native + ", " + postgresArray(p, bounds) + ")"
	},
}

func textOf(d *dialect.Dialect) func(string) string {
	return func(text string) string {
		constant, _ := d.Text(nil, []byte(text)) // the server has held this text
		return string(constant)
	}
}

func postgresSeconds(c column) string { return "floor(extract(epoch FROM " + c.sql + "))" }

func postgresHash(bytes string) string {
	return "('x' || encode(substr(sha256(" + bytes + "), 1, 8), 'hex'))::bit(60)::int8"
}

func postgresArray(p placing, bounds []int64) string {
	element := "int8"
	if !p.isNumber() {
		element = p.lead.native
	}
	return "'{" + each.Join(bounds, ",", p.constant) + "}'::" + element + "[]"
}

// postgresFacts gives a horizon only where a row that reads differently has always been written
// again: in ordinary tables without row security, whose columns' text depends on nothing but what
// the layout lists. Citus and TimescaleDB keep rows elsewhere. A standby gives none, since several
// often share an address, and the rows might come from one that lags behind the horizon.
//
// The horizon is the oldest transaction that may yet commit a row here.
var postgresFacts = `WITH RECURSIVE family(member) AS (
	SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = member
), members AS (
	SELECT c.oid, reltype, relkind, relam, relrowsecurity, relfilenode, reltuples FROM family JOIN pg_catalog.pg_class c ON c.oid = member
), columns AS (
	SELECT a.attnum, attname::text, atttypid, atttypmod, attnotnull, b.typname::text AS base, textual, labels, priced, ranged,
		composite OR e.typtype = 'd' OR to_jsonb(a) ->> 'attgenerated' = 'v' AS computed
	FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = atttypid
	JOIN pg_catalog.pg_type b ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
	JOIN pg_catalog.pg_type e ON e.oid = CASE WHEN b.typcategory = 'A' AND b.typelem <> 0 THEN b.typelem ELSE b.oid END,
	LATERAL (SELECT bool_or(typsend = 0 OR ` + side.NamesObjects + `) AS textual, bool_or(typtype = 'c') AS composite,
			bool_or(typtype IN ('r', 'm')) AS ranged, bool_or(typname = 'money') AS priced,
			string_agg((SELECT string_agg(oid || quote_literal(enumlabel), '' ORDER BY oid) FROM pg_catalog.pg_enum WHERE enumtypid = part.oid), '' ORDER BY oid) AS labels
		FROM (` + side.TypesWithin("a.atttypid") + `) part) parts
	WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
)
SELECT fact, name, value FROM (
	SELECT 'column' AS fact, attname AS name, base AS value, attnum AS place FROM columns
	UNION ALL SELECT 'required', attname, '', 0 FROM columns WHERE attnotnull
	UNION ALL SELECT 'textual', attname, '', 0 FROM columns WHERE textual
	UNION ALL SELECT 'layout', attname, concat_ws(' ', attnum, atttypid, atttypmod, labels,
		CASE WHEN priced THEN current_setting('lc_monetary') END, CASE WHEN ranged OR computed THEN current_setting('TimeZone') END), 0 FROM columns
	UNION ALL SELECT 'indexed', attname, '', 0 FROM columns JOIN pg_catalog.pg_index ON indrelid = $1::text::regclass AND indkey[0] = attnum
		JOIN pg_catalog.pg_class i ON i.oid = indexrelid JOIN pg_catalog.pg_am m ON m.oid = relam WHERE amname = 'btree' AND indisvalid AND indpred IS NULL
	UNION ALL SELECT 'row bytes', '', (sum(pg_table_size(oid)) / nullif(sum(greatest(reltuples, 0)), 0))::int8::text, 0
		FROM (SELECT * FROM members WHERE relkind IN ('r', 'm') LIMIT 10) some_members
	UNION ALL SELECT 'member', '', concat_ws(' ', oid, (SELECT xmin FROM pg_catalog.pg_type t WHERE t.oid = reltype),
		(SELECT xmin FROM pg_catalog.pg_inherits WHERE inhrelid = members.oid LIMIT 1)), 0 FROM members
	UNION ALL SELECT 'storage', '', concat_ws(' ', oid, relfilenode), 0 FROM members
	UNION ALL SELECT 'server', '', concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())), 0
	UNION ALL SELECT 'horizon', '', least(txid_snapshot_xmax(s), (
			SELECT min(x) FROM txid_snapshot_xip(s) x WHERE NOT EXISTS (
				SELECT FROM pg_catalog.pg_stat_activity WHERE backend_xid::text = (x % 4294967296)::text AND datname <> current_database())))::text, 0
		FROM txid_current_snapshot() s
		WHERE NOT pg_is_in_recovery() AND NOT EXISTS (SELECT FROM members WHERE relkind NOT IN ('r', 'p', 'm') OR relam NOT IN (0, 2) OR relrowsecurity)
		AND NOT EXISTS (SELECT FROM columns WHERE textual OR computed)
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname IN ('citus', 'timescaledb'))
) facts ORDER BY place`

// versions tell the rows of a PostgreSQL table that have been written since a moment. Each row has
// the number of the transaction that wrote it, xmin, which neither VACUUM nor CLUSTER changes.
type versions struct {
	// Server changes when it starts again or recovers from a crash, after which numbers may be given out twice.
	Server string `json:"server"`
	// Horizon is the first transaction whose rows the copy may lack.
	Horizon int64 `json:"horizon"`
	// Members are the table and its partitions: each an OID, and the transactions that have last named
	// and attached it. One that joins brings old rows, also if it has been away only during a run.
	Members []string `json:"members"`
}

// since returns the condition for the rows that may be newer than an earlier moment, or why there is none.
func (v *versions) since(earlier *versions) (condition, lost string) {
	const mostAge = 1 << 30 // xmin has 32 bits, which are compared by their difference
	switch {
	case v == nil || earlier == nil:
		return "", "the table is now of another kind"
	case v.Server != earlier.Server:
		return "", "the server has been restarted or replaced"
	case v.Horizon-earlier.Horizon > mostAge:
		return "", "the last run is too many transactions ago"
	}
	// The numbers below 3 are special, and are older than all.
	condition = fmt.Sprintf("age(xmin) BETWEEN 0 AND (SELECT age('%d'::xid))", max(uint32(earlier.Horizon), 3))
	if joined := each.Where(v.Members, func(m string) bool { return !slices.Contains(earlier.Members, m) }); len(joined) > 0 {
		condition += " OR tableoid = ANY ('{" + each.Join(joined, ",", func(m string) string { return strings.Fields(m)[0] }) + "}')"
	}
	return condition, ""
}
