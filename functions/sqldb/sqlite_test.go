package sqldb_test

import (
	"bytes"
	"database/sql"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb"
)

func contents(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestReadingSQLiteChangesNoFile(t *testing.T) {
	t.Parallel()
	r := newRemote(t, "sqlite")
	r.run(t, "PRAGMA journal_mode = wal; CREATE TABLE t (i int); INSERT INTO t VALUES (1)")
	path := strings.TrimPrefix(r.url, "sqlite:")
	crashed, copied, closed := t.TempDir(), t.TempDir(), filepath.Dir(path)
	for dir, suffixes := range map[string][]string{crashed: {"", "-wal", "-shm"}, copied: {"", "-wal"}} {
		for _, suffix := range suffixes {
			if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)+suffix), contents(t, closed)[filepath.Base(path)+suffix], 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
	r.own.Close()

	for _, dir := range []string{crashed, copied, closed} {
		before := contents(t, dir)
		r.url = "sqlite:" + filepath.Join(dir, filepath.Base(path))
		r.Want(t, "FROM "+r.scan("t", "session = 'CREATE TEMP TABLE scratch (i)'"), "1")
		r.Want(t, "FROM "+r.query("SELECT count(*) FROM t"), "1")
		after := contents(t, dir)
		if dir == copied { // readers and writers can keep out of each other's way only through it
			delete(after, filepath.Base(path)+"-shm")
		}
		if !maps.EqualFunc(before, after, bytes.Equal) {
			t.Errorf("of %d files, now %d, some have changed", len(before), len(after))
		}
		r.Want(t, "FROM "+r.query("INSERT INTO t SELECT i FROM two RETURNING i", "session = 'CREATE TEMP VIEW two AS SELECT 2 i'"), "2")
		r.Want(t, "SELECT sum(i) FROM "+r.scan("t"), "3")
	}
}

func TestASessionStatementDoesNotEndADatabaseInMemory(t *testing.T) {
	t.Parallel()
	pool, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	pool.SetMaxOpenConns(1)
	defer sqldb.Offer("memory", pool)()
	r := newRemote(t, "sqlite")
	r.url, r.own = "go:memory", pool
	r.run(t, "CREATE TABLE t AS SELECT 1")
	r.WantError(t, "FROM "+r.scan("t", "session = 'PRAGMA query_only = on'"), "would outlive the call")
	r.Want(t, "FROM "+r.scan("t"), "1")
}
