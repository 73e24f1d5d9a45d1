package postgres

import (
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var conditions = rdbms.Conditions{
	Bytewise: `%s::text COLLATE "C"`, UTCSuffix: "+00", // the cast takes the padding off a char(n)
	Constant: func(v tablefunc.Value) any {
		switch text := v.String(); {
		case v.Type() == tablefunc.Blob:
			return []byte(text)
		case strings.HasSuffix(text, "nan"):
			return "NaN"
		case text == "inf", text == "-inf", text == "infinity", text == "-infinity":
			return strings.TrimSuffix(text, "inity") + "inity"
		}
		return nil
	},
	Pack: func(op tablefunc.Op, constants []any) (string, any) {
		array := parameterText(each.Map(constants, func(constant any) any {
			if literal, ok := constant.(rdbms.Literal); ok {
				return strings.Trim(string(literal), "'")
			}
			return constant
		}))
		if op == tablefunc.NotIn {
			return "%s <> ALL (%s)", array
		}
		return "%s = ANY (%s)", array
	},
}

// collationFact is the [rdbms.Collation] of a row of pg_attribute, beside that of its table. It goes
// through JSON for what older servers lack. A foreign table's server may have other collations.
const collationFact = `(SELECT CASE
		WHEN typtype = 'e' THEN 'equals'
		WHEN atttypid NOT IN (25, 1042, 1043) OR relkind = 'f' OR own->>'collisdeterministic' = 'false' THEN NULL
		WHEN attcollation <> 100 AND (own->>'collprovider' = 'b' OR own->>'collprovider' = 'c' AND own->>'collcollate' IN ('C', 'POSIX')) THEN 'sorts'
		WHEN attcollation = 100 AND (db->>'datlocprovider' = 'b' OR coalesce(db->>'datlocprovider', 'c') = 'c' AND db->>'datcollate' IN ('C', 'POSIX')) THEN 'sorts'
		ELSE 'equals' END
	FROM pg_catalog.pg_type t, LATERAL (SELECT (SELECT to_jsonb(o) FROM pg_catalog.pg_collation o WHERE o.oid = attcollation) AS own,
		(SELECT to_jsonb(d) FROM pg_catalog.pg_database d WHERE datname = current_database()) AS db) facts WHERE t.oid = atttypid)`

var pushdown = rdbms.Pushdown{
	Nulls: rdbms.NullsGreatest, Treat: treat,
	GivesUp: func(err error) bool {
		const outOfRange = "22003"
		return rdbms.SQLState(err) == outOfRange
	},
}

func treat(name string, c rdbms.Column, t *rdbms.Treatment) {
	// Not every type that sorts has a MIN and a MAX.
	through := func(format string) {
		t.Min.SQL, t.Max.SQL, t.Seeks = fmt.Sprintf(format, "MIN", name), fmt.Sprintf(format, "MAX", name), true
	}
	if t.Value == "" {
		return
	}
	switch c.Type {
	case tablefunc.Boolean:
		t.Min.SQL, t.Max.SQL, t.Sum.SQL = "bool_and("+name+")", "bool_or("+name+")", "SUM("+name+"::int)"
	case tablefunc.UUID:
		through(`%s(%s::text COLLATE "C")::uuid`)
	case tablefunc.Blob:
		through(`decode(%s(encode(%s, 'hex') COLLATE "C"), 'hex')`)
	case tablefunc.UInteger: // an oid
		t.Sum.SQL = "SUM(" + name + "::bigint)"
	case tablefunc.Float, tablefunc.Double:
		const float8 = 701
		t.Sum = rdbms.Form{SQL: "SUM(" + name + "::float8)", Native: wireType{oid: float8, binary: decodeFloat}, MayFail: c.Type == tablefunc.Double}
	}
}
