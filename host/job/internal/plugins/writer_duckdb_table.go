package plugins

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/host/job/internal/target"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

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
	hint := near.Hint(from.Get("table_name").Str, gen.Each(tables, func(t []string) string { return t[0] }))
	return "", "", name.Place.Errorf("the table %s does not exist, and must be created before the job or by the writer's ddl%s", name.SQL, hint)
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
		c := target.Constraint{Text: row[1], Expression: row[2], Columns: gen.Each(gjson.Parse(row[3]).Array(), func(name gjson.Result) *target.Column { return t.Column(name.Str) })}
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
