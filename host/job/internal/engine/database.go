package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A Database is the DuckDB database of a reader or a writer.
type Database struct {
	dialect.DuckDBAddress
	Place config.Node
	// isTarget says that it is the writer's, and hasDDL that the writer may create it.
	isTarget, HasDDL bool
}

// ParseDatabase reads a URL such as jdbc:duckdb:path;threads=4.
func ParseDatabase(url config.Node, isTarget bool) *Database {
	url = url.Required().Only("Addax uses the first")
	rest, wrongPrefix := dialect.DuckDB.CutJDBC(strings.TrimSpace(url.Text()))
	address, err := dialect.ParseDuckDB(rest)
	if err = cmp.Or(wrongPrefix, err); err != nil {
		url.Fail("%w", err)
	} else if isTarget && address.ReadOnly {
		url.Fail("a writer cannot open its database read-only")
	}
	address.Path = files.ExpandHome(address.Path)
	return &Database{DuckDBAddress: address, Place: url, isTarget: isTarget}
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
	case d.Missing() && d.isTarget && !d.HasDDL:
		return errors.New(d.Path + " does not exist: create it and its table first, or give the writer a ddl")
	case d.Path == "" && !d.isTarget, d.Missing() && !d.isTarget:
		c.catalogs[d] = "memory"
		return nil
	case d.Path == "", d.Missing() && c.Rehearsal:
		location, options = ":memory:", ""
	case d.Missing():
		isNew, options = true, ""
	case d.HasDDL, (d.isTarget || d.ReadWrite) && !c.Rehearsal:
		options = ""
	}
	c.catalogs[d] = name
	attach := func(location, options string) string {
		return "ATTACH " + sqltext.String(location) + " AS " + sqltext.Name(name) + options
	}
	// The script shows what a real run would do.
	if d.Path != "" && (d.isTarget || d.ReadWrite) {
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
