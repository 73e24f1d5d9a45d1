package sqldb_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestCases(t *testing.T) { sqltest.RunFiles(t, "testdata/cases", sqldb.Functions) }
