package rdbms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A conn is a connection, either in PostgreSQL's protocol or through database/sql.
type conn interface {
	// describe returns the columns of a statement without running it: none, if it has no result.
	describe(ctx context.Context, s *outline.Statement, params []any) ([]Column, error)
	open(ctx context.Context, q *Query) (cursor, error)
	// texts returns a small result. NULL is "".
	texts(ctx context.Context, query string, params ...any) ([][]string, error)
	exec(ctx context.Context, statement string, params ...any) (changed int64, err error)
	// configure runs a statement whose effect on the session ends when the conn is closed.
	configure(ctx context.Context, statement string) error
	// snapshot makes all further reads see the database as of one moment: that of the first
	// query after it. Called again, it gives up its transaction and begins another.
	snapshot(ctx context.Context) error
	close() error
}

// A Session is one connection. It does one thing at a time.
type Session struct {
	conn    conn
	dialect *dialect
}

// Open connects, and runs the statements of setup.
func (s *Source) Open(ctx context.Context, setup ...string) (*Session, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, s.Redact(err)
	}
	for i, statement := range setup {
		if err := c.configure(ctx, statement); err != nil {
			return nil, errors.Join(fmt.Errorf("session statement %d: %w", i+1, err), c.close())
		}
	}
	return &Session{c, s.dialect}, nil
}

// Close stops whatever the session is running, and ends it.
func (s *Session) Close() error { return s.conn.close() }

// A Query is a statement whose columns are known.
type Query struct {
	Columns []Column
	// Rows is an estimate, or 0.
	Rows int64
	// Table is the name of the table that the query reads whole, if it does.
	Table []string
	// Effects says that the statement changes something.
	Effects bool

	// identity is the same under every name of a table, or "" if it is unknown.
	identity string
	sql      string
	// from is the end of the sql of a table, after its list of columns.
	from    string
	params  []any
	dialect *dialect
	// counts says that the statement has no result, and gives the number of rows it changed.
	counts bool
	// onlyReads marks a plain query, which may run more than once.
	onlyReads bool
}

// SameTable reports whether both queries are known to read one table, under whatever names.
func (q *Query) SameTable(other *Query) bool { return q.identity != "" && q.identity == other.identity }

// A Number is a parameter that is a decimal number.
type Number string

// Declared returns the columns under names that SQL can tell apart.
func (q *Query) Declared() []tablefunc.Column {
	columns := make([]tablefunc.Column, len(q.Columns))
	for i, name := range tablefunc.UniqueNames(q.names()) {
		columns[i] = tablefunc.Column{Name: name, Type: q.Columns[i].Type}
	}
	return columns
}

func (q *Query) names() []string {
	names := make([]string, len(q.Columns))
	for i, c := range q.Columns {
		names[i] = c.Name
	}
	return names
}

var (
	errUndescribed = errors.New("the columns of this statement cannot be known without running it: name them all in types, in order")
	errChanged     = errors.New("the result does not have the columns that it was planned with: if the table has just changed, run the statement again")
)

// Describe plans a statement without running it. Where only running it would show its
// columns, it is taken to have those of expected.
func (s *Session) Describe(ctx context.Context, text string, params []any, expected []tablefunc.Column) (*Query, error) {
	statement, err := s.parse(text)
	if err != nil {
		return nil, err
	}
	q := &Query{sql: statement.Text, params: params, dialect: s.dialect, Effects: statement.HasEffects()}
	q.onlyReads = statement.IsQuery() && !q.Effects
	q.Columns, err = s.conn.describe(ctx, statement, params)
	if errors.Is(err, errUndescribed) && len(expected) > 0 {
		for _, c := range expected {
			q.Columns = append(q.Columns, Column{Name: c.Name, Type: c.Type})
		}
	} else if err != nil {
		return nil, err
	}
	if len(q.Columns) == 0 {
		q.Columns, q.counts = []Column{{Name: "Count", Type: tablefunc.BigInt}}, true
	}
	return q, nil
}

// DescribeResult is Describe for a query whose columns must say whether they can be NULL.
func (s *Session) DescribeResult(ctx context.Context, text string) (*Query, error) {
	statement, err := s.parseQuery(text)
	if err != nil {
		return nil, err
	}
	q, err := s.Describe(ctx, text, nil, nil)
	switch {
	case err != nil:
		return nil, err
	case q.counts:
		return nil, errors.New("the statement has no result")
	case s.dialect.reportsNulls:
		return q, nil
	}
	notNull := statement.NotNull(q.names(), func(name outline.Name) (columns []outline.Column) {
		if table, err := s.describeTable(ctx, name.Texts()); err == nil { // else they may be NULL
			for _, c := range table.Columns {
				columns = append(columns, outline.Column{Name: c.Name, NotNull: c.NotNull})
			}
		}
		return columns
	})
	for i := range q.Columns {
		q.Columns[i].NotNull = notNull[i]
	}
	return q, ctx.Err()
}

func (s *Session) parse(text string) (*outline.Statement, error) {
	if c, ok := s.conn.(*mysqlConn); ok && c.verbatim {
		return outline.Parse(text, outline.MySQLVerbatim)
	}
	return outline.Parse(text, s.dialect.flavor)
}

func (s *Session) parseQuery(text string) (*outline.Statement, error) {
	statement, err := s.parse(text)
	if err == nil && statement.Writes() {
		return nil, errors.New("the statement changes rows: give a query that only reads")
	}
	return statement, err
}

// DescribeTablesOf plans to read each table that a query reads.
func (s *Session) DescribeTablesOf(ctx context.Context, text string) (tables []*Query, err error) {
	statement, err := s.parse(text)
	if err != nil {
		return nil, err
	}
	if !statement.IsQuery() && (!statement.Mentions("select") || statement.Mentions("update", "delete", "merge")) {
		return nil, errors.New("the statement is no query: give a SELECT")
	}
	for _, name := range statement.Tables() {
		table, err := s.findTable(ctx, name.Texts())
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	if len(tables) == 0 {
		return nil, errors.New("the query reads no table")
	}
	return tables, nil
}

// DescribeTable plans to read a table or view, named as a user would.
func (s *Session) DescribeTable(ctx context.Context, name string) (*Query, error) {
	return s.findTable(ctx, outline.ParseName(name).Texts())
}

// findTable takes a name in another letter case too, if that leaves no doubt.
func (s *Session) findTable(ctx context.Context, name []string) (*Query, error) {
	q, failure := s.describeTable(ctx, name)
	if failure == nil {
		return q, nil
	}
	tables, err := s.Tables(ctx)
	if err != nil {
		return nil, failure
	}
	written := strings.Join(name, ".")
	reason, _, _ := strings.Cut(failure.Error(), "\n")
	refusal := fmt.Sprintf("cannot read the table %q (%s)", written, reason)
	var matches [][]string
	var matchNames, known []string
	for _, t := range tables {
		full := t.Schema + "." + t.Name
		if strings.EqualFold(t.Name, written) || strings.EqualFold(full, written) {
			matches, matchNames = append(matches, []string{t.Schema, t.Name}), append(matchNames, full)
		}
		if known = append(known, t.Name); len(name) > 1 {
			known[len(known)-1] = full
		}
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("%s%s", refusal, near.Hint(written, known))
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s; name one of %s", refusal, strings.Join(matchNames, ", "))
	}
	if len(name) > 1 && !strings.EqualFold(matches[0][1], written) {
		return s.describeTable(ctx, matches[0])
	}
	if q, err = s.describeTable(ctx, matches[0][1:]); err != nil {
		return nil, fmt.Errorf("%s; there is %s", refusal, matchNames[0])
	}
	return q, nil
}

func (s *Session) describeTable(ctx context.Context, name []string) (*Query, error) {
	from := " FROM " + s.dialect.quoteName(name)
	q, err := s.Describe(ctx, "SELECT *"+from, nil, nil)
	if err != nil {
		return nil, err
	}
	if q.counts {
		return nil, errors.New("it has no columns")
	}
	facts, err := s.facts(ctx, name)
	if err != nil {
		return nil, err
	}
	if s.dialect.hidesColumns && len(facts) > len(q.Columns) {
		all := make([]string, len(facts))
		for i, fact := range facts {
			all[i] = s.dialect.quote(fact[0])
		}
		if q, err = s.Describe(ctx, "SELECT "+strings.Join(all, ", ")+from, nil, nil); err != nil {
			return nil, err
		}
	}
	q.Table, q.from = name, from
	for i, c := range q.Columns {
		if c.narrowed { // in a table, those digits are meant
			q.Columns[i].Type, q.Columns[i].comparison = tablefunc.Varchar, notCompared
		}
	}
	for i, c := range q.Columns {
		if s.dialect.foreignCollations && c.comparison != notCompared {
			trial := "SELECT 1 FROM " + s.dialect.quoteName(name) + " WHERE " + s.dialect.quote(c.Name) + " < '' LIMIT 0"
			if _, err := s.conn.texts(ctx, trial); err != nil {
				q.Columns[i].comparison = notCompared
			}
		}
	}
	for _, fact := range facts {
		if i := slices.IndexFunc(q.Columns, func(c Column) bool { return c.Name == fact[0] }); i >= 0 {
			q.Columns[i].NotNull, q.Columns[i].trust, q.Rows = fact[1] == "1", trust(fact[2]), estimate(fact[3])
		}
		if len(name) <= 2 { // else it may be in another catalog than the facts are
			q.identity = fact[4]
		}
	}
	return q, nil
}

func (s *Session) facts(ctx context.Context, name []string) ([][]string, error) {
	if s.dialect.facts == nil {
		return nil, nil
	}
	schema := ""
	if len(name) > 1 {
		schema = name[len(name)-2]
	}
	query, params := s.dialect.facts(schema, name[len(name)-1])
	return s.conn.texts(ctx, query, params...)
}

func estimate(text string) int64 {
	rows, _ := strconv.ParseInt(text, 10, 64) // it may be unknown
	return max(rows, 0)
}

// A Table is an entry of the database's catalog.
type Table struct {
	Schema, Name string
	View         bool
	// Rows is an estimate, or 0.
	Rows int64
}

// Tables lists the tables and views that are not the system's own.
func (s *Session) Tables(ctx context.Context) ([]Table, error) {
	rows, err := s.conn.texts(ctx, s.dialect.tables+" ORDER BY 1, 2")
	tables := make([]Table, len(rows))
	for i, row := range rows {
		tables[i] = Table{row[0], row[1], strings.Contains(strings.ToLower(row[2]), "view"), estimate(row[3])}
	}
	return tables, err
}
