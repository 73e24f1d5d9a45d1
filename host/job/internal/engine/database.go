package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A Database is the DuckDB database of a reader or a writer.
type Database struct {
	dialect.DuckDBAddress
	Place config.Node
	// IsTarget says that it is the writer's, and HasDDL that the writer may create it.
	IsTarget, HasDDL bool
}

// ParseDatabase reads a URL such as jdbc:duckdb:path;threads=4. Of a reader's several it takes
// the first that exists.
func ParseDatabase(urls config.Node, isTarget bool) *Database {
	if urls.Required(); isTarget || len(urls.List()) == 0 {
		return parseDatabase(urls.Only("a writer has one URL"), isTarget)
	}
	all := each.Map(urls.List(), func(url config.Node) *Database { return parseDatabase(url, false) })
	return all[max(slices.IndexFunc(all, func(d *Database) bool { return !d.Missing() }), 0)]
}

// cutScheme returns what follows the scheme in a URL, or in that of a named connection.
func cutScheme(text string) (string, error) {
	if _, named := connections.Cut(text); !named {
		return dialect.DuckDB.CutJDBC(text)
	}
	url, err := connections.Resolve(text)
	if address := rdbms.ParseURL(url, rdbms.Login{}); slices.Contains(dialect.DuckDB.Schemes, address.Scheme) {
		return rdbms.FilePath(address.Rest), nil
	}
	return "", cmp.Or(err, errors.New(text+" is not a duckdb database"))
}

func parseDatabase(url config.Node, isTarget bool) *Database {
	rest, wrongPrefix := cutScheme(strings.TrimSpace(url.Text()))
	address, err := dialect.ParseDuckDB(rest)
	if err = cmp.Or(wrongPrefix, err); err != nil {
		url.Fail("%w", err)
	} else if isTarget && address.ReadOnly {
		url.Fail("a writer cannot open its database read-only")
	}
	address.Path = files.ExpandHome(address.Path)
	return &Database{DuckDBAddress: address, Place: url, IsTarget: isTarget}
}

func (d *Database) remote() bool { return strings.Contains(d.Path, "://") }

// Missing reports whether the database is a local file that does not exist.
func (d *Database) Missing() bool {
	_, err := os.Stat(d.Path)
	return d.Path != "" && !d.remote() && errors.Is(err, fs.ErrNotExist)
}

func (d *Database) location() string {
	if absolute, err := filepath.Abs(d.Path); err == nil && !d.remote() {
		return absolute
	}
	return d.Path
}

// SameFile reports whether two databases are one file, by whatever names.
func (d *Database) SameFile(other *Database) bool {
	return d.Path != "" && (d.location() == other.location() || files.Same(d.Path, other.Path))
}

// AttachAll attaches the job's files. The writer's goes first, and a reader of the same
// file shares it.
func (c *Conn) AttachAll() error {
	for _, d := range slices.Backward(c.databases) {
		if err := c.attach(d); err != nil {
			return d.Place.Wrap(err)
		}
	}
	return nil
}

func (c *Conn) attach(d *Database) error {
	// DuckDB names a catalog after its file, and a job's SQL may use that name.
	name, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(d.Path), "."), ".")
	taken := []string{"", "main", "temp", "system", "memory"}
	for other, catalog := range c.catalogs {
		if d.SameFile(other) {
			c.catalogs[d] = catalog
			return nil
		}
		taken = append(taken, strings.ToLower(catalog))
	}
	for slices.Contains(taken, strings.ToLower(name)) {
		name += "_db"
	}
	location, options, isNew := d.location(), " (READ_ONLY)", false
	switch {
	case d.Missing() && d.IsTarget && !d.HasDDL:
		return errors.New(d.Path + " does not exist: create it and its table first, or give the writer a ddl")
	case d.Path == "" && !d.IsTarget, d.Missing() && !d.IsTarget:
		c.catalogs[d] = "memory"
		return nil
	case d.Path == "", d.Missing() && c.Rehearsal:
		location, options = ":memory:", ""
	case d.Missing():
		isNew, options = true, ""
	case d.HasDDL, (d.IsTarget || d.ReadWrite) && !c.Rehearsal:
		options = ""
	}
	c.catalogs[d] = name
	attach := func(location, options string) string {
		return "ATTACH " + sqltext.String(location) + " AS " + sqltext.Name(name) + options
	}
	// The script shows what a real run would do.
	if d.Path != "" && (d.IsTarget || d.ReadWrite) {
		c.Record(attach(d.location(), ""))
	} else {
		c.Record(attach(location, options))
	}
	if err := c.Exec(attach(location, options)); err != nil {
		return cmp.Or(coding.DuckDB.Check(d.Path), err)
	} else if !isNew {
		return nil
	}
	// Another job may have made the file since it was found missing.
	tables, err := c.LookUp("SELECT 1 FROM duckdb_tables() WHERE database_name = ? LIMIT 1", name)
	if err == nil && len(tables) == 0 {
		c.created = location
	}
	return err
}

// Use makes a database the one in which names are looked up.
func (c *Conn) Use(d *Database) error { return c.Set("USE " + sqltext.Name(c.catalogs[d])) }
