package rdbms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
)

// Writer returns the product's, or an error if it has none.
func (s *Session) Writer() (*Writer, error) {
	if s.product.Writer == nil {
		return nil, errors.New("this kind of database is only read: write to PostgreSQL, MySQL, MariaDB or SQLite, or ATTACH a DuckDB file")
	}
	return s.product.Writer, nil
}

// FindTarget describes a table for writing, or returns nil if there is none. Like a scan, it
// takes a name in another letter case if that leaves no doubt.
func (s *Session) FindTarget(ctx context.Context, name []string) (*Target, error) {
	w, err := s.Writer()
	if err != nil {
		return nil, err
	}
	written := strings.Join(name, ".")
	if len(name) > 2 {
		return nil, fmt.Errorf("the name %q has more than a schema and a table: put double quotes around a part that holds a dot", written)
	}
	if target, err := w.Describe(ctx, s.own(), name); target != nil || err != nil {
		return target, err
	}
	tables, err := s.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var found *Target
	for _, t := range each.Where(tables, func(t Table) bool { return strings.EqualFold(t.Name, name[len(name)-1]) }) {
		spelt := []string{t.Name}
		if len(name) == 2 {
			if spelt = []string{t.Schema, t.Name}; !strings.EqualFold(t.Schema, name[0]) {
				continue
			}
		}
		switch target, err := w.Describe(ctx, s.own(), spelt); {
		case err != nil:
			return nil, err
		case target == nil: // it is in a schema that a bare name does not reach
		case found != nil && found.SQL != target.SQL:
			return nil, fmt.Errorf("%q may mean %s or %s: spell it exactly", written, found.SQL, target.SQL)
		default:
			found = target
		}
	}
	return found, nil
}

// SameNames reports whether two lists have the same names, in any order.
func SameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// A Misfit is the error of a write whose column cannot hold a value.
type Misfit struct {
	Row    int64
	Column string
	// Null says that the value is NULL, which no other type would mend.
	Null   bool
	Reason string
}

func (m *Misfit) Error() string { return fmt.Sprintf("row %d: %s", m.Row, m.Reason) }
