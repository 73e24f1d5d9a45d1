package mongo_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/mongo"
)

func TestReading(t *testing.T) { sqltest.RunFiles(t, "testdata/read", mongo.Functions) }
