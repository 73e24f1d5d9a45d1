package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// matching returns the local relations that a LIKE pattern names.
func matching(pattern string, remotes []engine.Remote) string {
	return fmt.Sprintf("(FROM (%s) WHERE name ILIKE %[2]s OR path ILIKE %[2]s)", engine.LocalRelations(remotes), sqltext.String(pattern))
}

// matchingRemote returns the whole path of each table of a source that a pattern names. It asks the
// servers that are attached, or only the one that the pattern begins with. One that fails spoils no other.
func (s *session) matchingRemote(ctx context.Context, pattern string, remotes []engine.Remote) (found [][]string, failures error) {
	first, _, qualified := strings.Cut(pattern, ".")
	asked := each.Where(remotes, func(r engine.Remote) bool { return r.Attached })
	named, isNamed := engine.RemoteNamed(remotes, first)
	if isNamed {
		if asked = []engine.Remote{named}; !qualified {
			pattern = "%"
		}
	}
	matches := like(pattern)
	for _, remote := range asked {
		paths, defaultSchema, err := engine.RemoteTables(ctx, s.db.Conn, remote.Name)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", remote.Name, err))
		}
		for _, path := range paths {
			name, whole := path[len(path)-1], append([]string{remote.Name}, path...)
			spellings := []string{name, strings.Join(whole, ".")}
			if len(path) == 1 && defaultSchema != "" {
				spellings = append(spellings, remote.Name+"."+defaultSchema+"."+name)
			}
			if slices.ContainsFunc(spellings, matches) {
				found = append(found, whole)
			}
		}
	}
	return found, failures
}

func (s *session) tables(ctx context.Context, args []string) error {
	pattern, remotes := cmp.Or(optional(args), "%"), s.remotes(ctx)
	remote, failures := s.matchingRemote(ctx, pattern, remotes)
	err := s.list(ctx, "SELECT path FROM "+matching(pattern, remotes)+" ORDER BY path <> name, path", func(rows [][]string) string {
		names := each.Map(append(rows, remote...), func(path []string) string { return strings.Join(path, ".") })
		if width := s.out.Width(); width > 0 {
			names, _ = tty.InColumns(names, width, func(_ int, name string) string { return name })
		}
		return lines(names)
	})
	if unasked := each.Where(remotes, func(r engine.Remote) bool { return !r.Attached }); len(args) == 0 && len(unasked) > 0 && s.out.Width() > 0 {
		fmt.Fprintln(os.Stderr, "For the tables of a connection:", tty.Printable(each.Join(unasked, ", ", func(r engine.Remote) string { return ".tables " + r.Name })))
	}
	return cmp.Or(context.Cause(ctx), err, failures)
}

func (s *session) schema(ctx context.Context, args []string) error {
	pattern, remotes := cmp.Or(optional(args), "%"), s.remotes(ctx)
	paths, failures := s.matchingRemote(ctx, pattern, remotes)
	// The view of a source's table says nothing of its columns.
	remote := each.Join(paths, "", func(path []string) string {
		name := each.Join(path, ".", spell)
		// On the user's connection, a failure would end the open transaction.
		columns, err := sqltext.Rows(s.db.Pool.QueryContext(ctx, "DESCRIBE FROM "+name))
		if err != nil {
			reason, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
			failures = errors.Join(failures, fmt.Errorf("%s: %s", name, reason))
			return ""
		}
		return fmt.Sprintf("CREATE TABLE %s(%s);\n", name, each.Join(columns, ", ", func(c []string) string { return spell(c[0]) + " " + c[1] }))
	})
	query := `WITH wanted AS ` + matching(pattern, remotes) + `
		SELECT sql FROM (SELECT kind, path, sql FROM wanted
			UNION ALL SELECT 'table', path || ' ' || index_name, i.sql FROM duckdb_indexes() i JOIN wanted w
			ON (i.database_name, i.schema_name, i.table_name) = (w.database_name, w.schema_name, w.name))
		ORDER BY kind, path`
	err := s.list(ctx, query, func(rows [][]string) string {
		return each.Join(rows, "", func(row []string) string { return redact.Text(strings.TrimSpace(row[0])) + "\n" }) + remote
	})
	return cmp.Or(context.Cause(ctx), err, failures)
}

func (s *session) databases(ctx context.Context, _ []string) error {
	const query = `SELECT database_name, coalesce(path, '(memory)'), readonly FROM system.main.duckdb_databases() WHERE NOT internal ORDER BY 1`
	remotes := s.remotes(ctx)
	return s.list(ctx, query, func(rows [][]string) (text string) {
		for _, row := range rows {
			d := engine.Remote{Name: row[0], Shown: redact.Text(row[1]), ReadOnly: row[2] == "true"}
			if r, ok := engine.RemoteNamed(remotes, d.Name); ok && r.Attached {
				d = r
			}
			if text += d.Name + ": " + d.Shown; d.ReadOnly {
				text += " (read-only)"
			}
			text += "\n"
			remotes = slices.DeleteFunc(remotes, func(r engine.Remote) bool { return strings.EqualFold(r.Name, d.Name) })
		}
		return text + each.Join(remotes, "", func(r engine.Remote) string { return r.Name + ": " + r.Shown + " (connection)\n" })
	})
}

// remotes only warns of a mistake in the connections file, since the rest can still be shown.
func (s *session) remotes(ctx context.Context) []engine.Remote {
	remotes, err := engine.Remotes(ctx, s.db.Conn)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Warning:", tty.Printable(err.Error()))
	}
	return remotes
}

// like returns the test of DuckDB's ILIKE.
func like(pattern string) func(string) bool {
	return regexp.MustCompile("(?is)^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)) + "$").MatchString
}

// spell writes a name, in quotes if it needs them.
func spell(name string) string {
	if sqllex.DuckDB.IsWord(name) {
		return dialect.DuckDB.InsertName(name)
	}
	return sqltext.Name(name)
}
