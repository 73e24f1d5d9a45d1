package host_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/internal/testkit/stage"
)

func TestMain(m *testing.M) { stage.Main(m) }

func TestSQL(t *testing.T) { sqltest.RunFiles(t, "testdata/sql", host.Functions) }
