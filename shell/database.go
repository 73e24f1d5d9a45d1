package shell

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A database is an open DuckDB, and the one connection that has the user's variables,
// temporary tables and transaction.
type database struct {
	path string
	pool *sql.DB
	conn *sql.Conn
	// catalog is made when completion first needs it.
	catalog *catalog
}

func openDatabase(ctx context.Context, path string, readOnly bool, settings map[string]string) (*database, error) {
	atOpen, afterwards := map[string]string{}, ""
	for name, value := range settings {
		// These belong to the ICU extension, which starts after the settings are read.
		if strings.EqualFold(name, "TimeZone") || strings.EqualFold(name, "Calendar") {
			afterwards += fmt.Sprintf("SET GLOBAL %s = %s;", name, sqltext.String(value))
		} else {
			atOpen[name] = value
		}
	}
	if readOnly {
		if path == "" || path == ":memory:" {
			return nil, errors.New("a database in memory cannot be read-only: name a database file")
		}
		atOpen["access_mode"] = "read_only"
	}
	d := &database{path: expandHome(path)}
	var err error
	if d.pool, err = host.Open(d.path, host.WithSettings(atOpen), host.WithFunctions(getenv)); err != nil {
		return nil, cmp.Or(files.DuckDB.Check(d.path), err)
	}
	if d.conn, err = d.pool.Conn(ctx); err != nil {
		return nil, errors.Join(err, d.pool.Close())
	}
	if _, chosen := settings["streaming_buffer_size"]; !chosen {
		// Rows wait here for the printer. DuckDB's default only adds memory; under
		// lock_configuration it stays.
		_, _ = d.conn.ExecContext(ctx, "SET streaming_buffer_size = '1MB'")
	}
	if afterwards != "" {
		if _, err := d.conn.ExecContext(ctx, afterwards); err != nil {
			return nil, errors.Join(err, d.close())
		}
	}
	return d, nil
}

// holds reports whether path is the file of d.
func (d *database) holds(path string) bool {
	own, ownErr := os.Stat(d.path)
	other, otherErr := os.Stat(expandHome(path))
	return ownErr == nil && otherErr == nil && os.SameFile(own, other)
}

func (d *database) close() error {
	if d.catalog != nil {
		d.catalog.close()
	}
	return errors.Join(d.conn.Close(), d.pool.Close())
}

// texts returns the rows of a query of the shell's own, with "" for NULL.
func texts(ctx context.Context, conn *sql.Conn, query string) (rows [][]string, err error) {
	err = tablefunc.Stream(ctx, conn, query, func(r *tablefunc.Result) error {
		return eachBatch(r, textOf, func(columns []textColumn, n int) error {
			for row := range n {
				values := make([]string, len(columns))
				for i, c := range columns {
					if !c.IsNull(row) {
						values[i] = string(c.appendTo(nil, row))
					}
				}
				rows = append(rows, values)
			}
			return nil
		})
	})
	return rows, err
}
