package sqldb_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestCases(t *testing.T) {
	// The files run one after another, and each would wait for its server to start.
	t.Run("start", func(t *testing.T) {
		for _, kind := range []string{"mysql", "pgbouncer", "mariadb"} {
			t.Run(kind, func(t *testing.T) { t.Parallel(); dbtest.Named(t, kind) })
		}
	})
	sqltest.RunFiles(t, "testdata/cases", sqldb.Functions)
}
