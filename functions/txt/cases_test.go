package txt

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestReadCases(t *testing.T) { sqltest.RunFiles(t, "testdata/read", Functions) }
