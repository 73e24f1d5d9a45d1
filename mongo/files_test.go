package mongo_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/mongo"
)

// TestFiles runs the cases in testdata. In them @name is short for a scan: see [expandScans].
func TestFiles(t *testing.T) {
	sqltest.Files{Functions: mongo.Functions, Commands: map[string]sqltest.Command{"sql": runSQL, "copy": runCopy}}.Run(t, "testdata")
}

func runSQL(t *testing.T, db *sqltest.DB, args []string, query string) string {
	return sqltest.SQL(t, db, args, expandScans(query, "''", os.Getenv("DATABASE")))
}

var int32s = regexp.MustCompile(`\{"\$numberInt":"(-?\d+)"\}`)

// runCopy copies a query into an empty collection, and prints its documents with their types.
// A last line that starts with two dashes has further options.
func runCopy(t *testing.T, db *sqltest.DB, _ []string, input string) string {
	f := &fixture{db, t, mongotest.Named(t, "mongo"), os.Getenv("DATABASE")}
	f.run(`{"delete": "out", "deletes": [{"q": {}, "limit": 0}]}`)
	query, options, _ := strings.Cut(input, "\n-- ")
	lines := []string{runSQL(t, db, nil, "COPY ("+query+") TO 'mongodb://' (FORMAT mongo, collection 'out'"+strings.TrimSuffix(", "+options, ", ")+")")}
	for _, doc := range f.stored("out") {
		lines = append(lines, int32s.ReplaceAllString(doc.String(), "$1"))
	}
	return strings.Join(lines, "\n")
}
