package mongo_test

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/mongo"
)

// server requires a password.
var server *mongotest.Server

func TestMain(m *testing.M) {
	if slices.ContainsFunc(os.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "-test.fuzz") && !strings.HasPrefix(arg, "-test.fuzzcache")
	}) {
		os.Exit(m.Run()) // the fuzz targets need no server
	}
	var err error
	if server, err = mongotest.StartWithPassword(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	server.Stop()
	mongotest.StopAll()
	if err := goleak.Find(); err != nil && code == 0 {
		log.Fatal(err)
	}
	os.Exit(code)
}

// A fixture is a DuckDB and a MongoDB database of one test's own.
type fixture struct {
	*sqltest.DB
	t        *testing.T
	server   *mongotest.Server
	database string
}

var databases atomic.Int64

func open(t *testing.T) *fixture { return openOn(t, server) }

func openOn(t *testing.T, s *mongotest.Server) *fixture {
	f := &fixture{sqltest.Open(t, mongo.Functions()...), t, s, fmt.Sprint("test", databases.Add(1))}
	f.Exec(t, "SET VARIABLE uri = "+sqltext.String(s.URI(f.database)))
	return f
}

func (f *fixture) insert(collection string, documents ...string) {
	f.t.Helper()
	f.server.Insert(f.t, f.database, collection, documents...)
}

func (f *fixture) run(command string) string {
	f.t.Helper()
	return f.server.Run(f.t, f.database, command).String()
}

var shorthand = regexp.MustCompile(`@(\w+)(?:\[\[(.*?)\]\])?`)

// expandScans turns @name and @name[[arguments]] into a mongo_scan of that collection.
func expandScans(query, uri, database string) string {
	return shorthand.ReplaceAllStringFunc(query, func(match string) string {
		parts := shorthand.FindStringSubmatch(match)
		return fmt.Sprintf("mongo_scan(%s, '%s', '%s'%s)", uri, database, parts[1], strings.TrimSuffix(", "+parts[2], ", "))
	})
}

func (f *fixture) sql(query string) string {
	return expandScans(query, "getvariable('uri')", f.database)
}

func (f *fixture) want(query string, rows ...string) {
	f.t.Helper()
	f.Want(f.t, f.sql(query), rows...)
}

func (f *fixture) wantError(query string, parts ...string) string {
	f.t.Helper()
	return f.WantError(f.t, f.sql(query), parts...)
}

func (f *fixture) wantWarning(parts ...string) {
	f.t.Helper()
	sqltest.Contains(f.t, f.Warnings(), parts...)
}

// sent returns the last line of --verbose.
func (f *fixture) sent() (text string) {
	for _, n := range f.Notices() {
		if n.Verbose {
			text = n.Text
		}
	}
	return text
}

// openCursors counts those of the fixture's database.
func (f *fixture) openCursors() int64 {
	cursors := f.server.Run(f.t, "admin", `{"aggregate": 1, "cursor": {}, "pipeline": [{"$currentOp": {"allUsers": true, "idleCursors": true}},
		{"$match": {"ns": {"$regex": "^`+f.database+`[.]"}, "cursor.cursorId": {"$exists": true}}}]}`)
	return int64(len(must(cursors.Lookup("cursor", "firstBatch").Array().Values())))
}

// fill makes a collection of n documents {_id: i, v: i, pad: "..."}.
func (f *fixture) fill(collection string, n int) {
	f.t.Helper()
	f.want(fmt.Sprintf("COPY (SELECT range _id, range v, repeat('x', 200) || range pad FROM range(%d)) TO (getvariable('uri')) (FORMAT mongo, collection '%s')", n, collection), fmt.Sprint(n))
}

// around returns 5,000 copies of a document with another in the middle.
func around(usual, odd string) []string {
	return slices.Insert(slices.Repeat([]string{usual}, 5000), 2500, odd)
}
