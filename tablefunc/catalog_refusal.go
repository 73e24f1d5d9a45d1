package tablefunc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// These checks refuse statements that would silently confuse something remote with something local.

// fileName matches the names that DuckDB reads as files before it asks our replacement scan.
var fileName = regexp.MustCompile(`(?i)\.(csv|tsv|parquet|(geo|nd)?json|jsonl|(duck|d)?db)(\.gz|\.zst)?($|\?)`)

// checkFileNames refuses a name such as shop.csv, if the server has a table of that name.
func (c *conn) checkFileNames(s *statement) error {
	for name := range s.does.TableNames() {
		path := strings.Join(name, ".")
		if len(name) < 2 || !fileName.MatchString(path) {
			continue
		}
		switch read, err := c.lookup(s).viewless(name); {
		case err != nil:
			return fmt.Errorf("%s may be a table or a file, so write %s if you mean the file: %w", path, sqltext.String(path), err)
		case read != nil:
			return fmt.Errorf("DuckDB would take the table %s for a file: write %s for the table, or %s for the file",
				path, strings.TrimPrefix(read.query(), "FROM system.main."), sqltext.String(path))
		}
	}
	return nil
}

// viewless returns the call that reads a remote table, or nil if there is none or DuckDB finds its view.
func (l lookup) viewless(name []string) (*Call, error) {
	places, err := l.places(name)
	if err != nil {
		return nil, err
	}
	for _, p := range places {
		if l.findsView(p) {
			break
		}
		if foldName(name[0]) != foldName(p.name) && p.listed.Load().schemas.find(name[0]) == nil {
			continue // it is no schema of the catalog in use
		}
		if table, err := p.readable(l.session, p.table); !errors.Is(err, ErrNoTable) {
			return new(p.catalog.Read(p.Remote, table)), err
		}
	}
	return nil, nil
}

func (l lookup) findsView(p place) bool {
	a := l.db.attachments.named(p.name)
	if a == nil {
		return false
	}
	v := a.views.Load()
	table, ok := v.viewed(p.table)
	schema := v.view(table).Schema
	return ok && (foldName(p.table.Schema) == foldName(schema) || p.table.Schema == "" && schema == mainSchema ||
		p.table.Schema == "" && slices.Contains(l.path, pathEntry{a.name, schema}))
}

// checkUnambiguous refuses a write to a name that starts with both an attachment and a schema, as
// DuckDB refuses to read it.
func (l lookup) checkUnambiguous(name []string) error {
	if len(name) != 2 || l.db.attachments.named(name[0]) == nil {
		return nil
	}
	inUse := each.Join(l.path, "", func(entry pathEntry) string { return ", lower(" + sqltext.String(entry.catalog) + ")" })
	homes, err := l.ask(fmt.Sprintf(`SELECT database_name FROM system.main.duckdb_schemas()
		WHERE lower(schema_name) = lower(%s) AND lower(database_name) IN ('temp', lower(current_database())%s)`, sqltext.String(name[0]), inUse))
	if len(homes) == 0 {
		return err
	}
	return fmt.Errorf("%q is both a catalog and a schema of %q: name the table by its catalog, its schema and itself", name[0], homes[0])
}

// checkWholeCatalog refuses what DuckDB would do to an attachment's views alone. A copy of them
// holds no row, and after a renaming the old name would still lead to the server.
func (l lookup) checkWholeCatalog(s intent.Statement) error {
	if name, alters := s.AltersDatabase(); alters && l.db.attachments.named(name) != nil {
		return fmt.Errorf("the catalog %q stands for another database, and cannot be renamed: DETACH it, and ATTACH it AS the new name", name)
	}
	from, _, copies := s.CopiesDatabase()
	if !copies {
		if from, copies = s.ExportsDatabase(); from == "" && len(l.path) > 0 {
			from = l.path[0].catalog
		}
	}
	if a := l.db.attachments.named(from); copies && a != nil {
		return fmt.Errorf("the catalog %q stands for another database, and this statement would copy none of its rows: "+
			"copy each table with CREATE TABLE ... AS or COPY ... TO", a.name)
	}
	return nil
}
