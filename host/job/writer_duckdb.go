package job

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A writeMode is insert, replace, or update with its keys.
type writeMode struct {
	place   node
	replace bool
	keys    []string
}

var updateMode = regexp.MustCompile(`(?is)^update\s*\((.*\S.*)\)$`)

func parseWriteMode(n node) writeMode {
	mode, text := writeMode{place: n}, strings.TrimSpace(n.text())
	switch m := updateMode.FindStringSubmatch(text); {
	case m != nil:
		mode.keys = each(strings.Split(m[1], ","), strings.TrimSpace)
	case strings.EqualFold(text, "replace"):
		mode.replace = true
	case text != "" && !strings.EqualFold(text, "insert"):
		n.fail("%q is not known; the choices are insert, replace and update(key, ...)", text)
	}
	return mode
}

// A duckdbTarget is what a duckdbwriter writes to.
type duckdbTarget struct {
	database             *database
	tables               []query
	columns              node
	mode                 writeMode
	ddl, preSQL, postSQL []query
	onConnect            []query
}

func duckdbWriter(j *Job, p node) writer {
	p.ignore("username", "password", "batchByteSize", "emptyAsNull")
	p.key("batchSize").atLeast(1, 1)
	connection := p.key("connection").required().only("put each in a job file of its own")
	connection.ignore("driver")
	t := &duckdbTarget{
		database:  j.addDatabase(connection.key("jdbcUrl"), true),
		tables:    parseTables(connection.key("table").required()),
		columns:   p.key("column").required(),
		mode:      parseWriteMode(p.key("writeMode")),
		ddl:       parseQueries(p.key("ddl")),
		preSQL:    parseQueries(p.key("preSql")),
		postSQL:   parseQueries(p.key("postSql")),
		onConnect: parseQueries(p.key("session")),
	}
	t.columns.isStar()
	t.columns.texts()
	t.database.hasDDL = len(t.ddl) > 0
	return t.write
}

// write is one transaction, from session to postSql.
func (t *duckdbTarget) write(s *session, flows []*flow) error {
	if len(t.tables) > 1 && len(t.tables) != len(flows) {
		return t.tables[0].place.errorf("the writer has %d tables, so the reader must have as many tables or queries, and it has %d", len(t.tables), len(flows))
	}
	if err := s.use(t.database); err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return err
	}
	s.inWriterSQL = true
	if _, err := readStatements(s, selection{queries: t.onConnect}, false); err != nil {
		return err
	}
	before, err := t.script(s, t.preSQL, t.tables...)
	if err != nil {
		return err
	}
	after, err := t.script(s, t.postSQL, t.tables...)
	if err != nil {
		return err
	}
	for _, name := range t.tables {
		if err := t.ensure(s, name); err != nil {
			return err
		}
	}
	if err := s.changeAll(before); err != nil {
		return err
	}
	s.inWriterSQL = false
	if err := t.loadAll(s, flows); err != nil {
		return err
	}
	s.inWriterSQL = true
	if err := s.settle(); err != nil {
		return err
	}
	if err := s.changeAll(after); err != nil {
		return err
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	// A commit that is interrupted would leave nobody knowing whether it took place.
	s.ctx = context.WithoutCancel(s.ctx)
	_, err = s.change("COMMIT")
	return err
}

// begin starts the job's transaction, unless the reader has.
func (s *session) begin() error {
	if s.begun {
		return nil
	}
	s.begun = true
	return s.set("BEGIN")
}

// withinTransaction returns the statements without those that would end the job's
// transaction, if that has begun.
func (s *session) withinTransaction(statements []statement) (kept []statement, err error) {
	if !s.begun {
		return statements, nil
	}
	for _, st := range statements {
		switch {
		case st.begins("ROLLBACK", "ABORT"):
			return nil, st.place.errorf("cannot roll back, because the whole job is one transaction")
		case st.begins("BEGIN", "START", "COMMIT", "END", "CHECKPOINT", "FORCE CHECKPOINT"):
			s.warn(st.place.errorf("%s is left out: the whole job is one transaction, and ends with a checkpoint", st.sql).Error())
		default:
			kept = append(kept, st)
		}
	}
	return kept, nil
}

// keepingOrder runs work while DuckDB keeps the order of rows, whatever the job has set.
func (s *session) keepingOrder(work func() error) error {
	was, err := s.lookUp("SELECT current_setting('preserve_insertion_order')")
	if err != nil {
		return err
	}
	if _, err := s.exec("SET preserve_insertion_order = true"); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	_, err = s.exec("SET preserve_insertion_order = " + was[0][0])
	return err
}

// script returns the statements of queries for each table, whose name replaces @table.
func (t *duckdbTarget) script(s *session, queries []query, tables ...query) (script []statement, err error) {
	for _, table := range tables {
		for _, q := range queries {
			statements, err := s.split(q.place, strings.ReplaceAll(q.sql, "@table", table.sql))
			if err != nil {
				return nil, err
			}
			script = append(script, statements...)
		}
	}
	return s.withinTransaction(script)
}

func (s *session) changeAll(statements []statement) error {
	for _, st := range statements {
		if _, err := s.change(st.sql); err != nil {
			return st.place.wrap(err)
		}
	}
	return nil
}

// ensure runs the ddl if a table is missing.
func (t *duckdbTarget) ensure(s *session, name query) error {
	_, missing := s.findTable(name)
	if missing == nil || len(t.ddl) == 0 {
		return missing
	}
	statements, err := t.script(s, t.ddl, name)
	if err != nil {
		return err
	}
	for _, st := range statements {
		// A rehearsal needs the table's columns too, and never commits.
		if st.begins("CREATE", "ALTER", "DROP") && !st.begins("CREATE PERSISTENT", "CREATE OR REPLACE PERSISTENT", "DROP PERSISTENT", "DROP SECRET") {
			err = s.set(st.sql)
		} else {
			_, err = s.change(st.sql)
		}
		if err != nil {
			return st.place.wrap(err)
		}
	}
	_, missing = s.findTable(name)
	return missing
}

// loadAll runs after preSql, which may have changed the tables.
func (t *duckdbTarget) loadAll(s *session, flows []*flow) error {
	loads := make([]*load, len(t.tables))
	for i, name := range t.tables {
		table, err := s.describeTable(name)
		if err != nil {
			return err
		}
		if loads[i], err = newLoad(table, t.columns, t.mode); err != nil {
			return err
		}
	}
	path, err := s.lookUp("SELECT current_setting('search_path')")
	if err != nil {
		return err
	}
	// The reader's queries look for their names in its database, and postSql in this one.
	lookIn := func(schemas string) error {
		if s.searchPath == "" || s.searchPath == path[0][0] {
			return nil
		}
		return s.set("SET search_path = " + sqltext.String(schemas))
	}
	if err := lookIn(s.searchPath); err != nil {
		return err
	}
	for i, some := range slices.Collect(slices.Chunk(flows, len(flows)/len(loads))) {
		if err := loads[i].run(s, some); err != nil {
			return err
		}
	}
	return lookIn(path[0][0])
}
