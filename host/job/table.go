package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A table is a DuckDB table as its catalog describes it.
type table struct {
	name    string // in full, and quoted
	oid     string
	columns []*column
	checks  []constraint
	// keys has the primary key first, then the UNIQUE constraints and indexes.
	keys       []constraint
	hasPrimary bool
}

type column struct {
	tablefunc.Column
	notNull, generated bool
	// fallback is the column's default, or what generates it.
	fallback string
}

func (c *column) String() string { return sqltext.Name(c.Name) }

type constraint struct {
	text, expression string
	columns          []*column
}

// findTable resolves a name without binding it, since a failed statement would end the
// transaction.
func (s *session) findTable(name query) (*table, error) {
	parsed, err := s.lookUp("SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", "FROM "+name.sql)
	if err != nil {
		return nil, name.place.wrap(err)
	}
	from := gjson.Get(parsed[0][0], "statements.0.node.from_table")
	if from.Get("type").Str != "BASE_TABLE" {
		return nil, name.place.errorf("%s is not the name of a table; a reserved word or an unusual name needs double quotes", name.sql)
	}
	catalog, schema := from.Get("catalog_name").Str, from.Get("schema_name").Str
	tables, err := s.lookUp(`SELECT table_name, table_oid, database_name, schema_name FROM duckdb_tables()
		WHERE database_name = current_database() AND lower($1) IN ('', lower(database_name))
		AND (lower(schema_name) = lower($2) OR schema_name = current_schema() AND $1 = '' AND lower($2) IN ('', lower(database_name)))
		ORDER BY lower(schema_name) = lower($2) DESC, table_name`, catalog, schema)
	if err != nil {
		return nil, name.place.wrap(err)
	}
	for _, t := range tables {
		if strings.EqualFold(t[0], from.Get("table_name").Str) {
			return &table{name: sqltext.Name(t[2]) + "." + sqltext.Name(t[3]) + "." + sqltext.Name(t[0]), oid: t[1]}, nil
		}
	}
	hint := near.Hint(from.Get("table_name").Str, each(tables, func(t []string) string { return t[0] }))
	return nil, name.place.errorf("the table %s does not exist, and must be created before the job or by the writer's ddl%s", name.sql, hint)
}

func (s *session) describeTable(name query) (*table, error) {
	t, err := s.findTable(name)
	if err != nil {
		return nil, err
	}
	typed, err := s.describe("FROM " + t.name)
	if err != nil {
		return nil, err
	}
	mine := " WHERE database_name = current_database() AND table_oid = " + t.oid
	columns, err := s.lookUp("SELECT is_nullable, is_generated, column_default FROM duckdb_columns()" + mine + " ORDER BY column_index")
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		t.columns = append(t.columns, &column{typed[i], c[0] == "false", c[1] == "true", c[2]})
	}
	constraints, err := s.lookUp(`SELECT constraint_type AS kind, constraint_text, expression, to_json(constraint_column_names)::VARCHAR, constraint_index AS place
		FROM duckdb_constraints()` + mine + ` UNION ALL
		SELECT 'UNIQUE', 'the unique index ' || index_name, '', to_json(TRY_CAST(expressions AS VARCHAR[]))::VARCHAR, index_oid
		FROM duckdb_indexes()` + mine + " AND is_unique ORDER BY kind, place")
	for _, row := range constraints {
		c := constraint{row[1], row[2], each(gjson.Parse(row[3]).Array(), func(name gjson.Result) *column { return t.column(name.Str) })}
		switch {
		case slices.Contains(c.columns, nil): // an index on an expression
		case row[0] == "CHECK":
			t.checks = append(t.checks, c)
		case row[0] == "PRIMARY KEY", row[0] == "UNIQUE" && len(c.columns) > 0:
			t.keys, t.hasPrimary = append(t.keys, c), t.hasPrimary || row[0] == "PRIMARY KEY"
		}
	}
	return t, err
}

// column finds a column by its name, which may be quoted. It returns nil if there is none.
func (t *table) column(name string) *column {
	for _, c := range t.columns {
		if strings.EqualFold(name, c.Name) || strings.EqualFold(name, c.String()) || strings.EqualFold(name, backticks(c.Name)) {
			return c
		}
	}
	return nil
}

func (t *table) noColumn(place node, name string) error {
	return place.errorf("the table %s has no column %s%s", t.name, name, near.Hint(name, each(t.columns, func(c *column) string { return c.Name })))
}

var constantSQL = regexp.MustCompile(`^(CAST\()?(NULL|true|false|-?[\d.]+|'([^']|'')*')( AS [\w" ]+(\([\d, ]+\))?\))?$`)

// whenOmitted returns the value of a column that a job does not write, if it can be known.
func (c *column) whenOmitted() (sql string, known bool) {
	if c.fallback == "" {
		return "NULL::" + c.Type.String(), true
	}
	return "CAST(" + c.fallback + " AS " + c.Type.String() + ")", !c.generated && constantSQL.MatchString(c.fallback)
}
