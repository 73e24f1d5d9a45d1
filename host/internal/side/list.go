package side

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// OwnPrefix begins the names of the tables that sync keeps for itself.
const OwnPrefix = "_gadwall_"

// listings give a row for each column of each table's primary key, in order, or one without a
// column: the schema, the table, 1 if it is derived, its estimated rows, and the column.
// PostgreSQL adds 1 if it is filtered.
var listings = map[Kind]string{
	Postgres: `SELECT nspname::text, relname::text, (relkind NOT IN ('r', 'p') OR relispartition OR EXISTS (
				SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'e'))::int,
			reltuples::bigint, attname::text, row_security_active(c.oid)::int
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		LEFT JOIN (pg_catalog.pg_constraint CROSS JOIN unnest(conkey) WITH ORDINALITY k(number, place)
			JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = number) ON conrelid = c.oid AND contype = 'p'
			AND NOT (relkind = 'r' AND relhassubclass) -- its heirs' rows are read too, and may repeat a key
		WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname <> 'information_schema' AND nspname !~ '^pg_'
		ORDER BY 1, 2, place`,
	// A join of the two would be slow, and blind to letter case.
	MySQL: `SELECT table_schema AS s, table_name AS t, table_type NOT IN ('BASE TABLE', 'SYSTEM VERSIONED') AS d, table_rows AS r, NULL AS c, 0 AS place
		FROM information_schema.tables WHERE ` + mysqlListed + `
		UNION ALL SELECT table_schema, table_name, 0, 0, column_name, seq_in_index
		FROM information_schema.statistics WHERE index_name = 'PRIMARY' AND ` + mysqlListed + ` ORDER BY place, s, t`,
	// Of the tables behind a full-text index only one has the texts. Those of FTS5, which we lack, are not marked.
	SQLite: `SELECT 'main', t.name, t.type IN ('view', 'virtual') OR t.type = 'shadow' AND t.name NOT GLOB '*_content' OR EXISTS (
				SELECT 1 FROM sqlite_master v WHERE v.sql LIKE 'CREATE VIRTUAL TABLE%fts5%'
				AND t.name IN (v.name || '_config', v.name || '_data', v.name || '_docsize', v.name || '_idx')), 0, c.name
		FROM pragma_table_list t LEFT JOIN pragma_table_info(iif(t.type IN ('table', 'shadow'), t.name, NULL)) c ON c.pk > 0
		WHERE t.schema = 'main' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY t.name, c.pk`,
}

const mysqlListed = "(table_schema = DATABASE() OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema'))"

func (s *Side) duckListing() string {
	here := "database_name = " + sqltext.String(s.Catalog)
	return `SELECT schema_name, table_name, 0, estimated_size, unnest(coalesce(constraint_column_names, [NULL]))
		FROM duckdb_tables() t LEFT JOIN (FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY') USING (database_name, schema_name, table_name)
		WHERE ` + here + ` UNION ALL SELECT schema_name, view_name, 1, 0, NULL FROM duckdb_views() WHERE NOT internal AND ` + here
}

// Named returns the Name of a table in a schema, which may be the default one.
func (s *Side) Named(schema, table string) Name {
	if schema == s.Default {
		schema = ""
	}
	return Name{schema, table}
}

// List returns the tables and views that the side has now, in the order of their names, with sync's own.
func (s *Side) List(ctx context.Context) (entries []Entry, err error) {
	var rows [][]string
	switch {
	case s.Kind == Files:
		return s.fileEntries(ctx)
	case s.Kind == Mongo:
		entries, err = s.collections(ctx)
	case s.Kind == DuckDB:
		rows, err = s.Engine.Texts(ctx, s.duckListing())
	case !s.Missing():
		rows, err = s.Ask(ctx, listings[s.Kind])
	}
	places := map[Name]int{}
	for _, row := range rows {
		name := s.Named(row[0], row[1])
		if _, seen := places[name]; !seen {
			estimate, _ := strconv.ParseInt(row[3], 10, 64) // it may be unknown
			places[name] = len(entries)
			entries = append(entries, Entry{Name: name, Derived: row[2] == "1", Filtered: len(row) > 5 && row[5] == "1", Rows: max(estimate, 0)})
		}
		if entry := &entries[places[name]]; row[4] != "" {
			entry.Key = append(entry.Key, row[4])
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return slices.Compare([]string{a.Schema, a.Table}, []string{b.Schema, b.Table}) })
	return entries, err
}

// CheckMissing returns an error unless a table that List leaves out is gone, and not only hidden from this user.
func (s *Side) CheckMissing(ctx context.Context, n Name) (err error) {
	switch s.Kind {
	case MySQL:
		if _, err = s.Ask(ctx, "SELECT 1 FROM "+s.SQL(n)+" LIMIT 0"); err != nil && strings.Contains(err.Error(), "Error 1146") { // whatever the server's language
			return nil
		}
	case Mongo:
		if _, err = s.Engine.Texts(ctx, "FROM "+Call("mongo_scan", []string{s.Address, s.SchemaOf(n), n.Table})+" LIMIT 1"); errors.Is(err, tablefunc.ErrNoTable) {
			return nil
		}
	}
	return err
}

// IsOwn reports whether the table is one that sync keeps for itself.
func (n Name) IsOwn() bool { return strings.HasPrefix(strings.ToLower(n.Table), OwnPrefix) }
