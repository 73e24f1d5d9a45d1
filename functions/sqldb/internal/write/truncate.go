package write

import (
	"cmp"
	"fmt"

	"github.com/gadwall-db/gadwall/internal/each"
)

// empty uses DELETE. After a TRUNCATE, a reader with an older snapshot would see no rows at
// all, and the statement could not read the table itself.
func (s *sender) empty() error {
	if s.load.Filtered {
		return fmt.Errorf("row security may hide rows of %q, which would stay: delete those that you see by sql_query and then insert, both inside BEGIN", s.table)
	}
	if s.load.Lock != "" {
		if _, err := s.session.Exec(s.ctx, s.load.Lock); err != nil {
			return fmt.Errorf("emptying %q: %w", s.table, err)
		}
	}
	if err := s.checkDependents(); err != nil {
		return err
	}
	own := cmp.Or(s.load.Own, s.load.SQL)
	if _, err := s.session.Exec(s.ctx, "DELETE FROM "+own); err != nil {
		return fmt.Errorf("emptying %q: %w; write_mode 'replace' reloads rows without deleting any", s.table, err)
	}
	s.emptied = true
	if found, err := s.hasRows(own); err != nil || found {
		return cmp.Or(err, fmt.Errorf("a trigger or rule of %q keeps its rows from being deleted", s.table))
	}
	return nil
}

// checkDependents refuses a DELETE that would change another table.
func (s *sender) checkDependents() error {
	if s.load.Dependents == nil {
		return nil
	}
	dependents, err := s.load.Dependents(s.ctx)
	if err != nil {
		return err
	}
	for _, other := range dependents {
		refers := each.Join(other.Columns, " AND ", func(name string) string { return s.session.Dialect().Quote(name) + " IS NOT NULL" })
		switch found, err := s.hasRows(other.Table + " WHERE " + refers); {
		case err != nil:
			return fmt.Errorf("to empty %q might change the rows of %s, which cannot be read: %w", s.table, other.Table, err)
		case found:
			return fmt.Errorf("to empty %q would change the rows of %s that refer to it: empty that first, or use write_mode 'replace'", s.table, other.Table)
		case other.Filtered:
			return fmt.Errorf("to empty %q might change rows of %s that row security hides: use write_mode 'replace'", s.table, other.Table)
		}
	}
	return nil
}

func (s *sender) hasRows(from string) (bool, error) {
	rows, err := s.session.Texts(s.ctx, s.session.Dialect().Limit("SELECT 1 FROM "+from, 1))
	return len(rows) > 0, err
}
