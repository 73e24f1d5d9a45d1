package side

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func (s *Side) attach(ctx context.Context, readOnly bool) error {
	path, options := files.Canonical(s.Address), "TYPE duckdb"
	if readOnly && s.Missing() {
		path = ":memory:"
	} else if readOnly {
		options += ", READ_ONLY"
	}
	if s.Engine.Explain != nil {
		s.Engine.Explain(fmt.Sprintf("ATTACH %s AS %s", sqltext.String(s.Address), s.Catalog))
	}
	const pause, silentTries = 50 * time.Millisecond, 100
	for tries := 1; ; tries++ {
		_, err := s.Engine.Exec(ctx, fmt.Sprintf("ATTACH %s AS %s (%s)", sqltext.String(path), s.Catalog, options))
		switch {
		case err == nil || !strings.Contains(err.Error(), "Conflicting lock"):
			return err
		case !s.Waits:
			return fmt.Errorf("another sync or another program has %v open, and DuckDB lets only one have it: %w", s, err)
		case tries == silentTries:
			tablefunc.Notify(ctx, tablefunc.Notice{Function: "sync", Text: fmt.Sprintf("waiting for another program to close %v", s)})
		}
		time.Sleep(pause)
	}
}

// Release lets other processes open a DuckDB target, until a statement of the engine next names it.
func (s *Side) Release(ctx context.Context) error {
	if s.Kind != DuckDB || s.Engine.released == s {
		return nil
	}
	_, err := s.Engine.Exec(ctx, "DETACH "+s.Catalog)
	if err == nil {
		s.Engine.released = s
	}
	return err
}

// regain attaches the released file, if a statement needs it.
func (e *Engine) regain(ctx context.Context, statement string) error {
	s := e.released
	if s == nil || !strings.Contains(statement, s.Catalog) {
		return nil
	}
	e.released = nil
	return s.attach(ctx, false)
}
