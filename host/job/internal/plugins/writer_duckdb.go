package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/host/job/internal/target"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A duckdbTarget is what a duckdbwriter writes to.
type duckdbTarget struct {
	destination
	database  *engine.Database
	tables    []engine.Query
	onConnect []engine.Query
}

func duckdbWriter(j *Ends, p config.Node) Writer {
	p.Ignore("username", "password")
	connection := p.Key("connection").Required().Only("put each in a job file of its own")
	t := &duckdbTarget{
		database:    engine.ParseDatabase(connection.Key("jdbcUrl"), true),
		tables:      parseTargets(connection),
		destination: parseDestination(p, sqllex.DuckDB),
		onConnect:   parseQueries(p.Key("session"), sqllex.DuckDB),
	}
	if t.mode.Kind == target.Ignore {
		t.mode.Place.Fail("must be insert, replace or update; with an errorLimit, insert leaves out the rows whose key is taken")
	}
	t.database.HasDDL = len(t.ddl) > 0
	j.Databases = append(j.Databases, t.database)
	return t.describe
}

// describe begins one transaction, which lasts from session to postSql.
func (t *duckdbTarget) describe(e *Env, flows []*flow.Flow) (w Steps, err error) {
	db := e.DB
	shares, err := deal(flows, t.tables)
	if err != nil {
		return w, err
	}
	if err := errors.Join(db.Use(t.database), db.Begin()); err != nil {
		return w, err
	}
	if err := db.SetUp(t.onConnect...); err != nil {
		return w, err
	}
	before, wrongBefore := db.Statements(forTables(t.preSQL, t.tables...)...)
	after, wrongAfter := db.Statements(forTables(t.postSQL, t.tables...)...)
	if err := cmp.Or(wrongBefore, wrongAfter); err != nil {
		return w, err
	}
	for _, name := range t.tables {
		if err := t.ensure(db, name); err != nil {
			return w, err
		}
	}
	plan := sync.OnceValues(func() ([]insertion, error) { return t.plan(db, shares) })
	if !slices.ContainsFunc(before, engine.Statement.MayDefine) { // else the tables may yet change
		_, err = plan()
	}
	return Steps{
		Read:    func() error { return t.readFirst(e, before) },
		Prepare: func() error { return db.Run(nil, before...) },
		Load: func() error {
			insertions, err := plan()
			for _, in := range insertions {
				if err := in.run(e); err != nil {
					return err
				}
			}
			return err
		},
		Commit: func() error {
			if err := db.Run(nil, after...); err != nil {
				return err
			}
			return db.Commit()
		},
	}, err
}

const (
	duckdbViews  = "SELECT view_name FROM system.main.duckdb_views() WHERE NOT internal"
	duckdbMacros = `SELECT function_name FROM system.main.duckdb_functions()
		WHERE NOT internal AND macro_definition IS NOT NULL OR function_name IN ('query', 'query_table')`
)

// readFirst copies the rows that preSql would take from a reader of the same file.
func (t *duckdbTarget) readFirst(e *Env, preSQL []engine.Statement) error {
	if len(preSQL) == 0 || len(e.unread) == 0 {
		return nil
	}
	find := func(name engine.Query) string {
		full, _, _ := findTable(e.DB, name) // a view or a table that preSql makes is not found
		return cmp.Or(full, strings.ToLower(name.SQL))
	}
	fullName := func(name outline.Name) string {
		return find(engine.Query{Place: t.database.Place, SQL: dialect.DuckDB.QuotePath(name...)})
	}
	after := aftermathOf(dialect.DuckDB, preSQL, each.Map(t.tables, find), fullName)
	return e.DB.With("search_path", e.searchPath, func() error {
		for _, f := range e.unread {
			first, err := after.goesFirst(f.query, fullName)
			if first {
				err = e.stageFlow(f.Flow)
			} else if err == nil {
				err = after.watch(e, f.query, fullName, probe{views: duckdbViews, functions: duckdbMacros, query: f.Query, readOnly: f.Query})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// ensure runs the ddl if a table is missing.
func (t *duckdbTarget) ensure(db *engine.Conn, name engine.Query) error {
	_, _, missing := findTable(db, name)
	if missing == nil || len(t.ddl) == 0 {
		return missing
	}
	statements, err := db.Statements(forTables(t.ddl, name)...)
	if err != nil {
		return err
	}
	// A rehearsal needs the table's columns too, and never commits.
	if err := db.Run(engine.Statement.IsDDL, statements...); err != nil {
		return err
	}
	_, _, missing = findTable(db, name)
	return missing
}

// An insertion is a load, and the query of its rows.
type insertion struct {
	*target.Load
	rows func() string
}

func (t *duckdbTarget) plan(db *engine.Conn, shares [][]*flow.Flow) ([]insertion, error) {
	all := make([]insertion, len(t.tables))
	for i, name := range t.tables {
		table, err := describeTable(db, name)
		if err != nil {
			return nil, err
		}
		if all[i].Load, err = target.NewLoad(table, t.columns, t.mode); err != nil {
			return nil, err
		}
		if all[i].rows, err = flow.LateUnion(shares[i], all[i].Fit); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (in insertion) run(e *Env) error {
	if e.searchPath == "" {
		return in.insert(e)
	}
	// The reader's queries look for their names in its database, and postSql in this one.
	return e.DB.With("search_path", e.searchPath, func() error { return in.insert(e) })
}

func (in insertion) insert(e *Env) (err error) {
	columns, upserts, inserts := each.Map(in.Columns, (*target.Column).String), "", in.rows()
	// Where the first conflict fails the job anyway, DuckDB's own error will do.
	staged := in.Upsert != nil || len(in.Table.Keys) > 0 && !e.Strict
	if staged {
		upserts, inserts, err = in.Stage(e.DB, e.Compiler, inserts)
	}
	if err == nil && upserts != "" {
		err = e.DB.Change(dialect.DuckDB.Upsert(in.Table.Name, columns, each.Map(in.Upsert.Columns, (*target.Column).String), upserts))
	}
	if err == nil && inserts != "" {
		err = e.DB.Change(fmt.Sprintf("INSERT INTO %s (%s)\n%s", in.Table.Name, gen.Commas(columns), inserts))
	}
	if err != nil && !staged && strings.Contains(strings.ToLower(err.Error()), "duplicate key") {
		return fmt.Errorf("%w\nOverwrite such rows with the writeMode update(key), %s", err, AllowDirty)
	}
	return err
}

// findTable resolves a name without binding it, since a failed statement would end the
// transaction.
func findTable(db *engine.Conn, name engine.Query) (full, oid string, err error) {
	parsed, err := db.LookUp("SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", "FROM "+name.SQL)
	if err != nil {
		return "", "", name.Place.Wrap(err)
	}
	from := gjson.Get(parsed[0][0], "statements.0.node.from_table")
	if from.Get("type").Str != "BASE_TABLE" {
		return "", "", name.Place.Errorf("%s is not the name of a table; a reserved word or an unusual name needs double quotes", name.SQL)
	}
	catalog, schema := from.Get("catalog_name").Str, from.Get("schema_name").Str
	tables, err := db.LookUp(`SELECT table_name, table_oid, database_name, schema_name FROM duckdb_tables()
		WHERE database_name = current_database() AND lower($1) IN ('', lower(database_name))
		AND (lower(schema_name) = lower($2) OR schema_name = current_schema() AND $1 = '' AND lower($2) IN ('', lower(database_name)))
		ORDER BY lower(schema_name) = lower($2) DESC, table_name`, catalog, schema)
	if err != nil {
		return "", "", name.Place.Wrap(err)
	}
	for _, t := range tables {
		if strings.EqualFold(t[0], from.Get("table_name").Str) {
			return dialect.DuckDB.QuotePath(t[2], t[3], t[0]), t[1], nil
		}
	}
	hint := prose.Hint(from.Get("table_name").Str, each.Map(tables, func(t []string) string { return t[0] }))
	return "", "", errNoTable(name, hint)
}

func describeTable(db *engine.Conn, name engine.Query) (*target.Table, error) {
	full, oid, err := findTable(db, name)
	if err != nil {
		return nil, err
	}
	t := &target.Table{Name: full, Rows: full}
	typed, err := db.Describe("FROM " + t.Name)
	if err != nil {
		return nil, err
	}
	mine := " WHERE database_name = current_database() AND table_oid = " + oid
	columns, err := db.LookUp("SELECT is_nullable, is_generated, column_default FROM duckdb_columns()" + mine + " ORDER BY column_index")
	if err != nil {
		return nil, err
	}
	for i, row := range columns {
		c := &target.Column{Column: typed[i], NotNull: row[0] == "false", Generated: row[1] == "true", HasDefault: row[2] != ""}
		if fallback := cmp.Or(row[2], "NULL"); !c.Generated && isConstant(sqllex.DuckDB.Code(fallback)) {
			c.Omitted = fmt.Sprintf("CAST(%s AS %v)", fallback, c.Type)
		}
		t.Columns = append(t.Columns, c)
	}
	constraints, err := db.LookUp(`SELECT constraint_type AS kind, constraint_text, expression, to_json(constraint_column_names)::VARCHAR, constraint_index AS place
		FROM duckdb_constraints()` + mine + ` UNION ALL
		SELECT 'UNIQUE', 'the unique index ' || index_name, '', to_json(TRY_CAST(expressions AS VARCHAR[]))::VARCHAR, index_oid
		FROM duckdb_indexes()` + mine + " AND is_unique ORDER BY kind, place")
	for _, row := range constraints {
		c := target.Constraint{Text: row[1], Expression: row[2], Columns: each.Map(gjson.Parse(row[3]).Array(), func(name gjson.Result) *target.Column { return t.Column(name.Str) })}
		switch {
		case slices.Contains(c.Columns, nil): // an index on an expression
		case row[0] == "CHECK":
			t.Checks = append(t.Checks, c)
		case row[0] == "PRIMARY KEY", row[0] == "UNIQUE" && len(c.Columns) > 0:
			t.Keys, t.HasPrimary = append(t.Keys, c), t.HasPrimary || row[0] == "PRIMARY KEY"
		}
	}
	return t, err
}

// isConstant reports whether an expression is a literal, perhaps in a CAST.
func isConstant(ts sqllex.Tokens) bool {
	if inside, rest := ts.From(1).Group(); ts.At(0).Is("cast") && len(rest) == 0 {
		ts = inside.Split("as")[0]
	}
	ts = ts.Skip("-")
	return len(ts) == 1 && (ts[0].Kind == sqllex.Number || ts[0].Kind == sqllex.String || ts[0].Is("null", "true", "false"))
}
