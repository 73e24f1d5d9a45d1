package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
)

type postgres struct{ server }

// lock holds a transaction open, since PgBouncer gives a client no session. That has no snapshot, so VACUUM goes on.
func (p *postgres) lock(ctx context.Context) (err error) {
	if p.holder, err = p.source.Open(ctx); err != nil {
		return p.source.Redact(err)
	}
	for _, statement := range []string{
		"BEGIN ISOLATION LEVEL READ COMMITTED",
		"SELECT pg_catalog.set_config(name, '0', true) FROM pg_catalog.pg_settings WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')",
	} {
		if _, err := p.holder.Exec(ctx, statement); err != nil {
			return err
		}
	}
	err = await(ctx, func() (bool, error) {
		rows, err := p.holder.Texts(ctx, fmt.Sprintf("SELECT 1 WHERE pg_catalog.pg_try_advisory_xact_lock(%d)", p.lockID()))
		return len(rows) > 0, err
	})
	if err == nil { // takes the place of the last query's portal, which has a snapshot
		_, err = p.holder.Exec(ctx, "SET LOCAL application_name = 'gadwall sync lock'")
	}
	return err
}

func (p *postgres) create(ctx context.Context, name side.Name, l layout, hidden bool) (statements []string, err error) {
	if name.Schema != "" { // IF NOT EXISTS would need the right to make it
		found, err := p.ask(ctx, "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1", name.Schema)
		if err != nil {
			return nil, err
		} else if len(found) == 0 {
			statements = append(statements, "CREATE SCHEMA "+p.Dialect.Quote(name.Schema))
		}
	}
	if !hidden {
		return append(statements, p.createTable(name, l, l.Key)), nil
	}
	// An index is built quicker from all rows at once, and NOT NULL spares the server a pass before
	// that. Autovacuum would hold up the renaming for a second.
	clauses := each.Map(l.Key, func(column string) string { return "ALTER " + p.Dialect.Quote(column) + " SET NOT NULL" })
	return append(statements, p.createTable(name, l, nil),
		"ALTER TABLE "+p.SQL(name)+" "+strings.Join(append(clauses, "SET (autovacuum_enabled = false)"), ", ")), nil
}

func (p *postgres) publish(hidden, name side.Name, l layout) []string {
	statements := append([]string{p.rename(hidden, name), "ALTER TABLE " + p.SQL(name) + " RESET (autovacuum_enabled)"}, p.addKey(name, l.Key)...)
	if len(l.Key) > 0 { // else the next run's ranges of keys may be planned as a pass over the table
		statements = append(statements, "SET LOCAL default_statistics_target = 10", "ANALYZE "+p.SQL(name)+" ("+p.Dialect.QuoteList(l.Key...)+")")
	}
	return statements
}

func (p *postgres) inPlace(context.Context, side.Name, alteration) (bool, error) { return true, nil }

func (p *postgres) alter(ctx context.Context, name side.Name, a alteration) (before, after []string, err error) {
	before = p.addColumns(name, a.added)
	if !a.rebuilds() {
		return before, nil, nil
	}
	var clauses []string
	if a.rekeyed {
		keys, err := p.ask(ctx, `SELECT conname, attname FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
			WHERE conrelid = $1::text::regclass AND contype = 'p'`, p.SQL(name))
		if err != nil {
			return nil, nil, err
		}
		for i, key := range keys {
			if i == 0 {
				before = append(before, "ALTER TABLE "+p.SQL(name)+" DROP CONSTRAINT "+p.Dialect.Quote(key[0]))
			}
			clauses = append(clauses, "ALTER "+p.Dialect.Quote(key[1])+" DROP NOT NULL")
		}
		after = p.addKey(name, a.to.Key)
	}
	for _, c := range a.retyped {
		column := p.Dialect.Quote(c.Name)
		using := column + "::" + p.declare(c)
		if a.emptied {
			using = "NULL"
		}
		clauses = append(clauses, fmt.Sprintf("ALTER %s TYPE %s USING %s", column, p.declare(c), using))
	}
	views, err := p.ask(ctx, viewsQuery, p.SQL(name), "{"+each.Join(a.retyped, ",", func(c column) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(c.Name) + `"`
	})+"}")
	if err != nil {
		return nil, nil, err
	}
	for _, step := range views {
		if step[0] == "0" {
			before = slices.Insert(before, 0, step[1])
		} else {
			after = append(after, step[1])
		}
	}
	if len(clauses) > 0 {
		before = append(before, "ALTER TABLE "+p.SQL(name)+" "+strings.Join(clauses, ", "))
	}
	return before, after, nil
}

// viewsQuery gives the statements that drop (step 0) and make again each view that stands in the way of
// a new type for some columns, with all that belongs to it. A view comes after those that it reads.
const viewsQuery = `WITH RECURSIVE
	edges AS (SELECT refobjid, refobjsubid, ev_class FROM pg_catalog.pg_depend JOIN pg_catalog.pg_rewrite r ON classid = r.tableoid AND objid = r.oid
		WHERE refclassid = 'pg_catalog.pg_class'::regclass AND ev_class <> refobjid AND ev_type = '1'),
	reached(id, depth) AS (
		SELECT ev_class, 1 FROM edges JOIN pg_catalog.pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
		WHERE refobjid = $1::text::regclass AND attname = ANY ($2::text::name[])
		UNION SELECT ev_class, depth + 1 FROM reached JOIN edges ON refobjid = id WHERE depth < 100),
	views AS (SELECT c.oid AS id, c.oid::regclass::text AS name, depth, relowner, relacl, relkind, relispopulated, reloptions,
			CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
		FROM (SELECT id, max(depth) AS depth FROM reached GROUP BY id) v JOIN pg_catalog.pg_class c ON c.oid = id)
	SELECT step, statement FROM views, LATERAL (
		SELECT 0, format('DROP %s %s', kind, name)
		UNION ALL SELECT 1, format('CREATE %s %s %s AS %s %s', kind, name, 'WITH (' || array_to_string(reloptions, ', ') || ')',
			rtrim(pg_catalog.pg_get_viewdef(id), ';'), CASE WHEN NOT relispopulated THEN 'WITH NO DATA' END)
		UNION ALL SELECT DISTINCT 2, format('REVOKE ALL ON %s FROM %s', name, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
			FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl) WHERE defaclobjtype = 'r' AND grantee <> defaclrole AND grantee <> relowner
				AND pg_catalog.pg_get_userbyid(defaclrole) = current_user
		UNION ALL SELECT 3, format('GRANT %s %s ON %s TO %s %s', privilege_type, '(' || quote_ident(attname) || ')', name,
				CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
			FROM (SELECT NULL::name, relacl UNION ALL SELECT attname, attacl FROM pg_catalog.pg_attribute WHERE attrelid = id) acls(attname, acl), pg_catalog.aclexplode(acl)
			WHERE grantee <> relowner
		UNION ALL SELECT 4, format('COMMENT ON %s IS %L', coalesce('COLUMN ' || name || '.' || quote_ident(attname), kind || ' ' || name), description)
			FROM pg_catalog.pg_description LEFT JOIN pg_catalog.pg_attribute ON attrelid = objoid AND attnum = objsubid
			WHERE objoid = id AND classoid = 'pg_catalog.pg_class'::regclass
		UNION ALL SELECT 4, format('ALTER VIEW %s ALTER %I SET DEFAULT %s', name, attname, pg_catalog.pg_get_expr(adbin, adrelid))
			FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = id
		UNION ALL SELECT 4, pg_catalog.pg_get_indexdef(indexrelid) FROM pg_catalog.pg_index WHERE indrelid = id
		UNION ALL SELECT 4, pg_catalog.pg_get_triggerdef(oid) FROM pg_catalog.pg_trigger WHERE tgrelid = id
		UNION ALL SELECT 4, pg_catalog.pg_get_ruledef(oid) FROM pg_catalog.pg_rewrite WHERE ev_class = id AND ev_type <> '1'
		UNION ALL SELECT 5, format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole)) steps(step, statement)
	ORDER BY depth, name, step`
