package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
)

type sqlite struct{ server }

// lock also has SQLite roll back the journal of a killed run, which a connection that only reads cannot.
func (s *sqlite) lock(ctx context.Context) error {
	if err := s.lockFile(ctx, s.Path()); err != nil {
		return err
	}
	session, err := s.source.Open(rdbms.ToWrite(ctx))
	if err != nil {
		return err
	}
	_, err = session.Texts(ctx, "PRAGMA schema_version")
	return errors.Join(err, session.Close())
}

func (s *sqlite) create(_ context.Context, name side.Name, l layout, _ bool) ([]string, error) {
	if name.Schema != "" {
		return nil, fmt.Errorf("SQLite has no schema %q: give the copy a name without one, by --table TABLE=NAME", name.Schema)
	}
	return []string{s.createTable(name, l, l.Key)}, nil
}

// publish renames in the old way, which does not mind a view of the table that is yet to come.
func (s *sqlite) publish(hidden, name side.Name, _ layout) []string {
	return []string{"PRAGMA legacy_alter_table = ON", s.rename(hidden, name)}
}

func (s *sqlite) inPlace(_ context.Context, _ side.Name, a alteration) (bool, error) {
	return !a.rebuilds(), nil
}

func (s *sqlite) alter(ctx context.Context, name side.Name, a alteration) (before, after []string, err error) {
	if !a.rebuilds() {
		return s.addColumns(name, a.added), nil, nil
	}
	rows, err := s.ask(ctx, "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL ORDER BY type <> 'table'", name.Table)
	if err != nil || len(rows) == 0 {
		return nil, nil, err
	}
	return s.remake(name, rows[0][0], a), each.Map(rows[1:], func(row []string) string { return row[0] }), nil
}
