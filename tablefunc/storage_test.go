package tablefunc_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func TestTheStorageVersionKeepsNobodyFromOpeningAFile(t *testing.T) {
	const version = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
	ours := func(path string) (*sql.DB, error) { return tablefunc.Open(tablefunc.Config{Path: path}) }
	drivers := func(path string) (*sql.DB, error) { return sql.Open("duckdb", path) }
	for _, name := range []string{"a.db", "a#1.db"} {
		path := filepath.Join(t.TempDir(), name)
		for _, pair := range [][]func(string) (*sql.DB, error){{ours, drivers}, {drivers, ours}} {
			var open []*sqltest.DB
			for _, opener := range pair {
				pool, err := opener(path)
				if err != nil {
					t.Fatalf("%s, after %d others: %v", name, len(open), err)
				}
				open = append(open, sqltest.Wrap(t, pool))
			}
			for _, db := range open {
				db.Want(t, version, "v1.5.0+")
				db.Close()
			}
		}
	}
}
