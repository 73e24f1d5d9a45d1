package shell

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// matching returns the relations that a LIKE pattern names.
func matching(args []string) string {
	return fmt.Sprintf("(FROM (%s) WHERE name ILIKE %[2]s OR path ILIKE %[2]s)", engine.Relations, sqltext.String(cmp.Or(optional(args), "%")))
}

func (s *session) tables(ctx context.Context, args []string) error {
	return s.list(ctx, "SELECT path FROM "+matching(args)+" ORDER BY path <> name, path", func(rows [][]string) string {
		names := slices.Concat(rows...)
		if width := s.out.Width(); width > 0 {
			names, _ = tty.InColumns(names, width, func(_ int, name string) string { return name })
		}
		return lines(names)
	})
}

func (s *session) schema(ctx context.Context, args []string) error {
	query := `WITH wanted AS ` + matching(args) + `
		SELECT sql FROM (SELECT kind, path, sql FROM wanted
			UNION ALL SELECT 'table', path || ' ' || index_name, i.sql FROM duckdb_indexes() i JOIN wanted w
			ON (i.database_name, i.schema_name, i.table_name) = (w.database_name, w.schema_name, w.name))
		ORDER BY kind, path`
	return s.list(ctx, query, func(rows [][]string) string {
		for _, row := range rows {
			row[0] = redact.Text(strings.TrimSpace(row[0]))
		}
		return lines(slices.Concat(rows...))
	})
}

func (s *session) databases(ctx context.Context, _ []string) error {
	const query = `SELECT database_name, coalesce(path, '(memory)') || if(readonly, ' (read-only)', '')
		FROM duckdb_databases() WHERE NOT internal ORDER BY 1`
	return s.list(ctx, query, func(rows [][]string) (text string) {
		for _, row := range rows {
			text += row[0] + ": " + redact.Text(row[1]) + "\n"
		}
		return text
	})
}

func (s *session) version(ctx context.Context, _ []string) error {
	return s.list(ctx, "SELECT version()", versions)
}

// versions returns a line with Gadwall's version, and the one that the engine has answered.
func versions(answer [][]string) string {
	own := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		own = info.Main.Version
	}
	return fmt.Sprintf("Gadwall %s, DuckDB %s\n", own, answer[0][0])
}

// list prints what format makes of the answer to a query of the shell's own.
func (s *session) list(ctx context.Context, query string, format func(rows [][]string) string) error {
	rows, err := engine.Texts(ctx, s.db.Conn, query)
	if err == nil {
		err = s.out.Print(format(rows))
	}
	return s.endOnce(err)
}

// lines ends each text with a line break.
func lines(texts []string) string { return strings.Join(append(texts, ""), "\n") }
