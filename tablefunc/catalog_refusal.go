package tablefunc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// These are the statements in which DuckDB would silently take something else for a remote table.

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

// checkCopiesRows refuses to copy or export an attachment as a whole. DuckDB would keep its views,
// which hold no row, and lead nowhere once it is detached.
func (l lookup) checkCopiesRows(s intent.Statement) error {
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
