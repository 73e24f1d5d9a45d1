package rdbms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/prose"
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
	case len(matches) == 0 && len(name) > 1:
		return nil, errors.New(refusal + prose.Hint(written, each.Map(tables, Table.path)))
	case len(matches) == 0:
		return nil, errors.New(refusal + prose.Hint(written, each.Map(tables, func(t Table) string { return t.Name })))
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

func (s *Session) describeTable(ctx context.Context, name []string) (*Query, error) {
	from := " FROM " + s.product.QuotePath(name...)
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
	if s.product.HidesColumns && len(facts) > len(q.Columns) {
		all := each.Map(facts, func(fact []string) string { return fact[0] })
		if q, err = s.Describe(ctx, "SELECT "+s.product.QuoteList(all...)+from, nil, nil); err != nil {
			return nil, err
		}
	}
	q.Table, q.From = name, from
	for i := 0; i < len(q.Columns) && s.product.Refine != nil; i++ {
		s.product.Refine(ctx, s.Conn, s.product.QuotePath(name...), &q.Columns[i])
	}
	for _, fact := range facts {
		if i := slices.IndexFunc(q.Columns, func(c Column) bool { return c.Name == fact[0] }); i >= 0 {
			q.Columns[i].NotNull, q.Columns[i].Trust, q.Rows = fact[1] == "1", Trust(fact[2]), estimate(fact[3])
		}
		if len(name) <= 2 { // else it may be in another catalog than the facts are
			q.identity = fact[4]
		}
	}
	return q, nil
}

func (s *Session) facts(ctx context.Context, name []string) ([][]string, error) {
	if s.product.Facts == nil {
		return nil, nil
	}
	schema := ""
	if len(name) > 1 {
		schema = name[len(name)-2]
	}
	query, params := s.product.Facts(schema, name[len(name)-1])
	return s.Texts(ctx, query, params...)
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
