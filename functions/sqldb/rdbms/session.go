package rdbms

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Session is one connection. It does one thing at a time.
type Session struct {
	Conn
	product *Product

	pool        *pool
	environment []string
	// pristine says that it runs nothing that could change the connection's state.
	pristine bool
	closed   bool
}

// Snapshot makes the queries, which the session reads next, see one state of the database,
// and those of whole tables every row. The locks that it takes end with the session.
func (s *Session) Snapshot(ctx context.Context, queries ...*Query) error {
	if s.product.Snapshot != nil {
		return s.product.Snapshot(ctx, s, queries)
	}
	err := s.Begin(ctx)
	// TRUNCATE and ALTER may get past a snapshot, but wait for those who have touched the table.
	for _, q := range queries {
		if q.Table != nil && err == nil {
			_, err = s.Texts(ctx, q.Touch())
		}
	}
	return err
}

// A Query is a statement whose columns are known.
type Query struct {
	Columns []Column
	// Rows is an estimate, or 0.
	Rows int64
	// Table is the name of the table that the query reads whole, if it does.
	Table []string
	// Effects says that the statement changes something.
	Effects bool
	// Plain says that reading the Table runs no code of a user's, as a view or a policy may.
	Plain bool
	// Lookup says that it likely gives few rows, so that round trips matter more than the cost of a row.
	Lookup bool
	// Leniency says what becomes of a value that its column cannot hold. By default it is an error.
	Leniency tablefunc.Leniency

	SQL    string
	Params []any
	// From is the end of the SQL of a table, after its list of columns.
	From string

	selection
	grouping
	product *Product
	// room is the most bytes that a statement may have, or 0.
	room int
	// identity is the same under every name of a table, or "" if it is unknown.
	identity string
	// digest is that of the Table's stamp, if it has held while the table was described.
	digest  string
	planned time.Time
	// selective says, for some sets of a table's columns, whether their values last picked few rows.
	selective *sync.Map
	// counted, if set, is told how many rows the query has given.
	counted func(rows int64)
	// counts says that the statement has no result, and gives the number of rows it changed.
	counts bool
	// onlyReads marks a plain query, which may run more than once.
	onlyReads bool
}

// SameTable reports whether both queries are known to read one table, under whatever names.
func (q *Query) SameTable(other *Query) bool { return q.identity != "" && q.identity == other.identity }

// Touch returns a query that takes a reader's lock on q's table, and no rows.
func (q *Query) Touch() string { return "SELECT 1" + q.From + " WHERE 1 = 0" }

// Subquery puts a query in brackets, where a comment at its end cannot hide the last one.
func Subquery(query string) string { return "(" + query + "\n)" }

// A Number is a parameter that is a decimal number.
type Number string

// Declared returns the columns under names that SQL can tell apart.
func (q *Query) Declared() []tablefunc.Column {
	columns := make([]tablefunc.Column, len(q.Columns))
	for i, name := range tablefunc.UniqueNames(q.Names()) {
		columns[i] = tablefunc.Column{Name: name, Type: q.Columns[i].Type}
	}
	return columns
}

// Names returns the database's names of the columns.
func (q *Query) Names() []string {
	return each.Map(q.Columns, func(c Column) string { return c.Name })
}

// The failures that every product may have.
var (
	ErrLost = errors.New("the connection to the server was lost")
	// ErrUndescribed may come with likely columns, which serve unless the user names others.
	ErrUndescribed = errors.New("the columns of this statement cannot be known without running it: name them all in types, in order")
	ErrChanged     = errors.New("the result does not have the columns that it was planned with: if the table has just changed, run the statement again")
)

// Describe plans a statement without running it. Where only running it would show its
// columns, it is taken to have those of expected.
func (s *Session) Describe(ctx context.Context, text string, params []any, expected []tablefunc.Column) (*Query, error) {
	statement, err := outline.Parse(text, s.Dialect())
	if err != nil {
		return nil, err
	}
	q := &Query{SQL: statement.Text, Params: params, product: s.product, Effects: statement.HasEffects()}
	q.onlyReads = statement.IsQuery() && !q.Effects
	q.Columns, err = s.Conn.Describe(ctx, statement, params)
	switch undescribed := errors.Is(err, ErrUndescribed); {
	case undescribed && q.Columns != nil && Types{Columns: expected}.Check(q) == nil:
	case undescribed && len(expected) > 0:
		q.Columns = each.Map(expected, func(c tablefunc.Column) Column { return Column{Name: c.Name, Type: c.Type} })
	case err != nil:
		return nil, err
	}
	if len(q.Columns) == 0 {
		q.Columns, q.counts = []Column{{Name: "Count", Type: tablefunc.BigInt}}, true
	}
	return q, nil
}

// DescribeResult is Describe for a query whose columns must say whether they can be NULL.
func (s *Session) DescribeResult(ctx context.Context, text string) (*Query, error) {
	statement, err := outline.Parse(text, s.Dialect())
	if err != nil {
		return nil, err
	}
	if statement.Writes() {
		return nil, errors.New("the statement changes rows: give a query that only reads")
	}
	q, err := s.Describe(ctx, text, nil, nil)
	switch {
	case err != nil:
		return nil, err
	case q.counts:
		return nil, errors.New("the statement has no result")
	case s.product.ReportsNulls:
		return q, nil
	}
	notNull := statement.NotNull(q.Names(), func(name outline.Name) (columns []outline.Column) {
		if table, err := s.describeTable(ctx, name); err == nil { // else they may be NULL
			columns = each.Map(table.Columns, func(c Column) outline.Column { return outline.Column{Name: c.Name, NotNull: c.NotNull} })
		}
		return columns
	})
	for i := range q.Columns {
		q.Columns[i].NotNull = notNull[i]
	}
	return q, ctx.Err()
}
