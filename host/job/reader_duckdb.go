package job

import (
	"os"
	"regexp"
	"slices"

	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func duckdbReader(j *Job, p node) reader {
	p.ignore("username", "password")
	connection := p.key("connection").required().only("Addax reads the first; a table or querySql can list several")
	source := j.addDatabase(connection.key("jdbcUrl"), false)
	sel := parseSelection(p, connection, sqltext.Name)

	return func(s *session) ([]*flow, error) {
		if source.missing() && s.catalogs[source] == "memory" {
			if !sel.ownSQL {
				return nil, source.place.errorf("%s does not exist", source.path)
			}
			s.warn(source.place.errorf("%s does not exist, so querySql runs in an empty database", source.path).Error())
		}
		if err := s.use(source); err != nil {
			return nil, err
		}
		// In the writer's file, the reader's statements could change the target.
		if slices.ContainsFunc(j.databases, func(d *database) bool { return d.isTarget && d.sameFile(source) }) {
			if err := s.begin(); err != nil {
				return nil, err
			}
		}
		if _, err := readStatements(s, selection{queries: slices.Concat(sel.onConnect, sel.preSQL)}, false); err != nil {
			return nil, err
		}
		flows, err := readStatements(s, sel, true)
		if err != nil {
			return nil, err
		}
		if len(flows) == 0 {
			return nil, connection.errorf("querySql has no query that gives rows")
		}
		path, err := s.lookUp("SELECT current_setting('search_path')")
		if err != nil {
			return nil, err
		}
		s.searchPath, s.plans.fixed = path[0][0], true
		return flows, nil
	}
}

// readStatements runs the statements that are no queries, such as LOAD and SET, and
// returns a flow for each query if rows are wanted.
func readStatements(s *session, sel selection, wantRows bool) (flows []*flow, err error) {
	var statements []statement
	for _, q := range sel.queries {
		some, err := s.split(q.place, q.sql)
		if err != nil {
			return nil, err
		}
		statements = append(statements, some...)
	}
	if statements, err = s.withinTransaction(statements); err != nil {
		return nil, err
	}
	isSetup := func(st statement) bool {
		return !wantRows || !st.begins("SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "SUMMARIZE", "SHOW", "(")
	}
	skipped, piped := false, slices.ContainsFunc(statements, statement.namesPipe)
	for i, st := range statements {
		switch {
		case isSetup(st) && s.harmless(st):
			err = s.set(st.sql)
		case isSetup(st):
			_, err = s.change(st.sql)
			skipped = s.rehearsal
		}
		if err != nil {
			return nil, st.place.wrap(err)
		}
		if isSetup(st) {
			continue
		}
		// A later statement may change what this query sees, so it cannot wait. And a pipe
		// would lose the rows that show its columns.
		query, columns, err := s.pin(st.sql, piped || slices.ContainsFunc(statements[i:], isSetup))
		if err != nil && skipped {
			s.warn("statements of querySql that could change something were not run, and the query may need them")
		}
		if err != nil {
			return nil, st.place.wrap(err)
		}
		f := s.newFlow(query, columns)
		if _, err := sel.exclude(f, columns); err != nil {
			return nil, err
		}
		for i, v := range f.row {
			// Addax reads these as text, to keep their digits.
			if _, isDecimal := v.typ.(tablefunc.Decimal); isDecimal || v.typ == tablefunc.HugeInt || v.typ == tablefunc.UHugeInt {
				f.row[i].kind = kindString
			}
		}
		flows = append(flows, f)
	}
	return flows, nil
}

func (st statement) namesPipe() bool {
	return slices.ContainsFunc(sqllex.DuckDB.Code(st.sql), func(t sqllex.Token) bool {
		if t.Kind != sqllex.String && t.Kind != sqllex.QuotedName {
			return false
		}
		info, err := os.Stat(t.Value())
		return err == nil && !info.Mode().IsRegular() && !info.IsDir()
	})
}

var (
	readOnlyOption = regexp.MustCompile(` READ_ONLY (TRUE )?[,)]`)
	// reachesOut finds what lets a statement of any kind install, or write elsewhere.
	reachesOut = regexp.MustCompile(`(?s)AUTOINSTALL_KNOWN| REJECTS :?=|SQL_QUERY \(.*\b(INSERT|UPDATE|DELETE|MERGE|REPLACE INTO|CALL|TRUNCATE|CREATE|ALTER|DROP)\b`)
)

// harmless reports whether a statement's effect surely ends with the session.
func (s *session) harmless(st statement) bool {
	if st.begins("CREATE PERSISTENT", "CREATE OR REPLACE PERSISTENT") || reachesOut.MatchString(st.words) {
		return false
	}
	// A rehearsal attaches every file read-only, unless it must try a ddl.
	readOnly := !slices.ContainsFunc(s.job.databases, func(d *database) bool { return d.hasDDL })
	return st.begins("LOAD", "SET", "RESET", "USE", "CALL MONGO_ATTACH", "CREATE SECRET", "CREATE OR REPLACE SECRET") ||
		st.begins("CREATE TEMP", "CREATE TEMPORARY", "CREATE OR REPLACE TEMP", "CREATE OR REPLACE TEMPORARY") ||
		st.begins("CREATE") && readOnly ||
		st.begins("ATTACH") && readOnlyOption.MatchString(st.words)
}
