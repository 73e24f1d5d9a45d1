package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// Exec runs SQL from within a function's scan, on another connection to the same
// database and outside the caller's transaction. The database must be from [Open],
// or have loaded the function as an extension.
func Exec(ctx context.Context, query string) error {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return errors.New("tablefunc.Exec needs the context of a callback")
	}
	if c.db.host != nil {
		// Once the scan has closed, the database may be gone.
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := c.db.askHost(query)
		return err
	}
	if c.statement.connector == nil || c.statement.connector.inner == nil {
		return errors.New("this needs a database that Gadwall opened")
	}
	c.statement.irreversible.Store(true)
	other, err := c.statement.connector.Connect(ctx)
	if err != nil {
		return err
	}
	_, err = other.(*conn).ExecContext(ctx, query, nil)
	return errors.Join(err, other.Close())
}

// Attach makes a catalog of views, from within a scan. fill creates them with [Exec]. The
// catalog is then read-only, since a table made in it would pass for the source's and be
// gone at exit. The error for such a statement ends with cure.
func Attach(ctx context.Context, name, cure string, fill func() error) error {
	// Only a file can be attached read-only.
	dir, err := os.MkdirTemp("", "gadwall-views-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	attach := fmt.Sprintf("ATTACH %s AS %s", sqltext.String(filepath.Join(dir, "views")), sqltext.Name(name))
	if err := Exec(ctx, attach+" (READ_WRITE, BLOCK_SIZE 16384)"); err != nil {
		return err
	}
	if err := errors.Join(fill(), Exec(context.WithoutCancel(ctx), "DETACH "+sqltext.Name(name))); err != nil {
		return err
	}
	callOf(ctx).db.cures.Store(name, cure)
	return Exec(ctx, attach+" (READ_ONLY)")
}

var readOnlyCatalog = regexp.MustCompile(`Cannot execute .* on database "(.*)" which is attached in read-only mode!?`)

// withCure completes DuckDB's refusal to write to a catalog from [Attach].
func (db *database) withCure(message string) string {
	if found := readOnlyCatalog.FindStringSubmatch(message); found != nil {
		if db.attachments.named(found[1]) != nil {
			return strings.Replace(message, found[0], fmt.Sprintf("the catalog %q stands for another database, and this statement cannot be sent there: "+
				"to keep something in DuckDB, name one of its own catalogs, or make it TEMP", found[1]), 1)
		}
		if cure, ok := db.cures.Load(found[1]); ok {
			return strings.Replace(message, found[0], fmt.Sprintf("the catalog %q holds only views, and nothing can be made or changed in it: %s", found[1], cure), 1)
		}
	}
	return message
}

// checkDefinition refuses to store a password in a database file, as the text of a view or macro.
func (c *conn) checkDefinition(s intent.Statement) error {
	holds := c.connector.db.finder().Holds
	if from, to, ok := s.CopiesDatabase(); ok && !c.inFile(from, "''") && c.inFile(to, "''") {
		definitions, _ := c.Ask(fmt.Sprintf(`SELECT sql FROM duckdb_views() WHERE lower(database_name) = lower(%[1]s) AND NOT internal
			UNION ALL SELECT macro_definition FROM duckdb_functions() WHERE lower(database_name) = lower(%[1]s)`, sqltext.String(from)))
		if slices.ContainsFunc(definitions, holds) {
			return fmt.Errorf("a view or macro of %s %s", from, storedPassword)
		}
	}
	kind, name, temporary := s.Creates()
	if temporary || len(name) == 0 || !s.Defines() || !holds(s.Text) {
		return nil
	}
	catalog := ""
	if len(name) > 1 {
		catalog = name[0]
	}
	if c.inFile(catalog, "current_database()") {
		return fmt.Errorf("the %s %s %s", kind, strings.Join(name, "."), storedPassword)
	}
	return nil
}

const storedPassword = "holds a password, which the database file would keep in clear: name the database with " +
	"gadwall connections add and write '@name', take the URL or the password from getenv('NAME') or getvariable('name'), or make it TEMP"

// inFile reports whether a catalog may be kept in a file. If none has that name, as when it
// is a schema's, the expression fallback names the catalog.
func (c *conn) inFile(catalog, fallback string) bool {
	kinds, err := c.Ask(fmt.Sprintf(`SELECT (path IS NOT NULL)::VARCHAR FROM system.main.duckdb_databases()
		WHERE lower(database_name) IN (lower(%[1]s), lower(%[2]s)) ORDER BY lower(database_name) = lower(%[1]s) DESC`, sqltext.String(catalog), fallback))
	return err != nil || len(kinds) > 0 && kinds[0] == "true"
}
