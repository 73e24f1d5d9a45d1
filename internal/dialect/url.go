package dialect

import (
	"errors"
	"fmt"
	"strings"
)

// CutJDBC returns what follows the product's prefix in a jdbc: URL.
func (d *Dialect) CutJDBC(url string) (rest string, err error) {
	for _, prefix := range d.JDBC {
		if rest, ok := strings.CutPrefix(url, prefix); ok {
			return rest, nil
		}
	}
	return "", errors.New("must begin with " + d.JDBC[0])
}

// A DuckDBAddress is what follows jdbc:duckdb: or duckdb: in a URL, such as shop.db;threads=4.
type DuckDBAddress struct {
	// Path is as it is written, or "" for a database in memory.
	Path string
	// Settings have names in lower case, and lack the access mode and the JDBC driver's own.
	Settings map[string]string
	// ReadOnly and ReadWrite say which access mode is asked for, if any.
	ReadOnly, ReadWrite bool
}

// ParseDuckDB reads an address. With an error it returns as much as it has read.
func ParseDuckDB(address string) (DuckDBAddress, error) {
	path, options, _ := strings.Cut(address, ";")
	a := DuckDBAddress{Settings: map[string]string{}}
	if !strings.HasPrefix(path, ":memory:") && !strings.HasPrefix(path, "memory:") {
		a.Path = path
	}
	if _, query, _ := strings.Cut(a.Path, "?"); strings.Contains(query, "=") && !strings.Contains(path, "://") {
		return a, errors.New("options follow a semicolon, as in jdbc:duckdb:file;threads=4")
	}
	for i, option := range strings.Split(options, ";") {
		name, value, ok := strings.Cut(option, "=")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch mode := strings.ToLower(value); {
		case name == "" && !ok, strings.HasPrefix(name, "jdbc_"):
		case !ok: // it is not shown, since it may be the end of a secret that holds a semicolon
			return a, fmt.Errorf("option %d has no value: write name=value", i+1)
		case name == "access_mode", name == "duckdb.read_only":
			a.ReadOnly, a.ReadWrite = mode == "read_only" || mode == "true", mode == "read_write"
			if !a.ReadOnly && !a.ReadWrite && mode != "automatic" && mode != "false" {
				return a, fmt.Errorf("access_mode is %q, and must be READ_ONLY, READ_WRITE or AUTOMATIC", value)
			}
		default:
			a.Settings[name] = value
		}
	}
	return a, nil
}
