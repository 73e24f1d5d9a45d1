package rdbms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// TablesIn returns the tables that a statement names, as far as that can be told.
func (s *Session) TablesIn(sql string) [][]string {
	if statement, err := outline.Parse(sql, s.Dialect()); err == nil {
		return statement.Tables()
	}
	return nil
}

// DescribeTablesOf plans to read each table that a query reads.
func (s *Session) DescribeTablesOf(ctx context.Context, text string) ([]*Query, error) {
	statement, err := outline.Parse(text, s.Dialect())
	if err != nil {
		return nil, err
	}
	if !statement.IsQuery() && (!statement.Mentions("select") || statement.Mentions("update", "delete", "merge")) {
		return nil, errors.New("the statement is no query: give a SELECT")
	}
	names := statement.Tables()
	if len(names) == 0 {
		return nil, errors.New("the query reads no table")
	}
	return each.Try(names, func(name outline.Name) (*Query, error) { return s.findTable(ctx, name) })
}

// DescribeTable plans to read a table or view, named as a user would.
func (s *Session) DescribeTable(ctx context.Context, name string) (*Query, error) {
	return s.findTable(ctx, outline.ParseName(name))
}

// A TableName is a name as a user gave it.
type TableName struct {
	Parts []string
	// Exact says that it must be spelt as on the server.
	Exact bool
}

// Find is DescribeTable for a name in parts.
func (s *Session) Find(ctx context.Context, table TableName) (*Query, error) {
	if table.Exact {
		return s.describeTable(ctx, table.Parts)
	}
	return s.findTable(ctx, table.Parts)
}

// A missingTable is a server's word that it has no such table.
type missingTable struct{ error }

func (e missingTable) Unwrap() []error { return []error{e.error, tablefunc.ErrNoTable} }

func (s *Session) describeTable(ctx context.Context, name []string) (*Query, error) {
	from := " FROM " + s.product.QuotePath(name...)
	questions := []Question{{Table: s.product.QuotePath(name...)}}
	if s.product.Facts != nil {
		questions = append(questions, about(name, s.product.Facts))
	}
	if s.product.Stamp != nil { // before and after, since the table may change in between
		stamp := about(name, s.product.Stamp)
		questions = slices.Concat([]Question{stamp}, questions, []Question{stamp})
	}
	answers, err := s.ask(ctx, questions...)
	if err != nil && s.product.IsMissing != nil && s.product.IsMissing(err) {
		return nil, missingTable{err}
	} else if err != nil {
		return nil, err
	}
	q := &Query{SQL: "SELECT *" + from, Table: name, From: from, product: s.product, onlyReads: true, selective: new(sync.Map)}
	if s.product.Stamp != nil {
		if stamp := stampOf(answers[0]); stamp.digest == stampOf(answers[len(answers)-1]).digest {
			q.digest, q.Plain = stamp.digest, stamp.plain
		}
		answers = answers[1:]
	}
	if q.Columns = answers[0].Columns; len(q.Columns) == 0 {
		return nil, fmt.Errorf("%s has no columns", s.product.QuotePath(name...))
	}
	var facts [][]string
	if s.product.Facts != nil {
		facts = answers[1].Rows
	}
	if s.product.HidesColumns && len(facts) > len(q.Columns) {
		q.SQL = "SELECT " + s.product.QuoteList(each.Map(facts, func(fact []string) string { return fact[0] })...) + from
		all, err := s.Describe(ctx, q.SQL, nil, nil)
		if err != nil {
			return nil, err
		}
		if again, err := s.ask(ctx, questions[0]); err != nil || stampOf(again[0]).digest != q.digest {
			q.digest = ""
		}
		q.Columns = all.Columns
	}
	for _, fact := range facts {
		if i := slices.IndexFunc(q.Columns, func(c Column) bool { return c.Name == fact[0] }); i >= 0 {
			q.Columns[i].NotNull, q.Columns[i].Trust, q.Rows = fact[1] == "1", Trust(fact[2]), estimate(fact[3])
			optional := append(slices.Clone(fact[5:]), "", "", "")
			q.Columns[i].Key, q.Columns[i].Collation, q.room = Key(optional[0]), Collation(optional[1]), int(estimate(optional[2]))
		}
		if len(name) <= 2 { // else it may be in another catalog than the facts are
			q.identity = fact[4]
		}
	}
	for i := 0; i < len(q.Columns) && s.product.Refine != nil; i++ {
		s.product.Refine(ctx, s.Conn, s.product.QuotePath(name...), &q.Columns[i])
	}
	return q, nil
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
	matches := each.Where(tables, func(t Table) bool { return strings.EqualFold(t.Name, written) || strings.EqualFold(t.path(), written) })
	switch {
	case len(matches) == 0:
		names := each.Map(tables, func(t Table) string { return t.Name })
		if near, ok := prose.Nearest(written, names); ok && len(name) == 1 {
			if _, err := s.describeTable(ctx, []string{near}); err == nil {
				return nil, errors.New(refusal + prose.Hint(near, names))
			}
			written = tables[slices.Index(names, near)].path() // it needs its schema
		}
		return nil, errors.New(refusal + prose.Hint(written, each.Map(tables, Table.path)))
	case len(matches) > 1:
		return nil, fmt.Errorf("%s; name one of %s", refusal, each.Join(matches, ", ", Table.path))
	case len(name) > 1 && !strings.EqualFold(matches[0].Name, written):
		return s.describeTable(ctx, []string{matches[0].Schema, matches[0].Name})
	}
	if q, err = s.describeTable(ctx, []string{matches[0].Name}); err != nil {
		return nil, fmt.Errorf("%s; there is %s", refusal, matches[0].path())
	}
	return q, nil
}

// about returns a product's question about a table.
func about(name []string, query func(schema, table string) (string, []any)) (q Question) {
	schema := ""
	if len(name) > 1 {
		schema = name[len(name)-2]
	}
	q.SQL, q.Params = query(schema, name[len(name)-1])
	return q
}

// ask takes one round trip where the connection can do that.
func (s *Session) ask(ctx context.Context, questions ...Question) ([]Answer, error) {
	if c, ok := s.Conn.(Reusable); ok {
		return c.Ask(ctx, questions...)
	}
	return AskInTurn(ctx, s.Conn, questions)
}

// AskInTurn answers questions one after another.
func AskInTurn(ctx context.Context, c Conn, questions []Question) ([]Answer, error) {
	return each.Try(questions, func(q Question) (a Answer, err error) {
		if q.Table == "" {
			a.Rows, err = c.Texts(ctx, q.SQL, q.Params...)
			return a, err
		}
		all, err := outline.Parse("SELECT * FROM "+q.Table, c.Dialect())
		if err == nil {
			a.Columns, err = c.Describe(ctx, all, nil)
		}
		return a, err
	})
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

func (t Table) path() string { return t.Schema + "." + t.Name }

// Tables lists the tables and views that are not the system's own.
func (s *Session) Tables(ctx context.Context) ([]Table, error) {
	rows, err := s.Texts(ctx, s.product.Tables+" ORDER BY 1, 2")
	return each.Map(rows, func(row []string) Table {
		return Table{row[0], row[1], strings.Contains(strings.ToLower(row[2]), "view"), estimate(row[3])}
	}), err
}

// List returns the names of all schemas, tables and views, for ATTACH.
func (s *Session) List(ctx context.Context) (*tablefunc.Listing, error) {
	answers, err := s.ask(ctx, Question{SQL: s.product.Names + " ORDER BY 1, 2"})
	if err != nil {
		return nil, err
	}
	listing := new(tablefunc.Listing)
	for _, row := range answers[0].Rows {
		schema, table := row[0], row[1]
		if table != "" {
			listing.Tables = append(listing.Tables, tablefunc.TableName{Schema: schema, Name: table})
		} else if schema != "" {
			listing.Schemas = append(listing.Schemas, schema)
		}
		if row[2] == "1" {
			listing.Default = schema
		}
	}
	return listing, nil
}

// List is [Session.List] in a session of its own.
func (s *Source) List(ctx context.Context) (*tablefunc.Listing, error) {
	session, err := s.reuse(ctx, answersPing)
	if err != nil {
		return nil, err
	}
	listing, err := session.List(ctx)
	session.pristine = true
	return listing, errors.Join(err, session.Close())
}
