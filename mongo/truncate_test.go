package mongo_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const truncating = "'c', write_mode 'truncate'"

func (f *fixture) wantOnlyTheTarget() {
	f.t.Helper()
	if names := must(f.server.Client.Database(f.database).ListCollectionNames(f.t.Context(), bson.D{})); len(names) != 1 || names[0] != "c" {
		f.t.Errorf("the database has %q", names)
	}
}

func TestReadersSeeTheOldDocumentsOrTheNew(t *testing.T) {
	f := open(t)
	f.fill("c", 5000)
	stop := mongotest.Keep(0, func(ctx context.Context) {
		// A count that meets the switch is an error.
		if n, err := server.Client.Database(f.database).Collection("c").CountDocuments(ctx, bson.D{}); err == nil && n != 5000 && n != 9000 {
			t.Errorf("a reader saw %d documents", n)
		}
	})
	f.want(copyTo("FROM range(9000)", truncating), "9000")
	stop()
	f.want("SELECT count(*) FROM @c", "9000")
}

// To the later statement, the earlier looks like one that was killed.
func TestOfTwoTruncatesTheLaterWins(t *testing.T) {
	f, later := open(t), open(t)
	later.Exec(t, "SET VARIABLE uri = '"+server.URI(f.database)+"'")
	ctx := tablefunc.WithObserver(t.Context(), tablefunc.Observer{Commit: func() error {
		_, err := later.Try(t.Context(), copyTo("FROM range(2)", truncating))
		return err
	}})
	_, err := f.Try(ctx, copyTo("FROM range(3)", truncating))
	sqltest.Contains(t, fmt.Sprint(err), "a later statement")
	f.want("SELECT count(*) FROM @c", "2")
	f.wantOnlyTheTarget()
}

func TestTheLastStepKeepsTheWriteConcern(t *testing.T) {
	f := open(t)
	uri, _ := url.Parse(server.URI(f.database))
	uri.RawQuery += "&w=majority&journal=true"
	f.Exec(t, "SET VARIABLE uri = '"+strings.Replace(uri.String(), "?&", "?", 1)+"'")
	f.run(`{"profile": 2}`)
	f.want(copyTo("FROM range(2)", truncating), "2")
	const last = `{"count": "system.profile", "query": {"command.collectionUUID": {"$exists": true}, "command.pipeline": {"$exists": true},
		"command.writeConcern.w": "majority", "command.writeConcern.j": true}}`
	if n := f.server.Run(t, f.database, last).Lookup("n").AsInt64(); n != 1 {
		t.Errorf("%d such commands", n)
	}
	f.want(copyTo("FROM range(3)", "'c', create_collection 'replace'"), "3")
}

func TestTruncateSaysWhatALostConnectionLeaves(t *testing.T) {
	f := open(t)
	f.fill("c", 3)
	for command, outcome := range map[string]string{"insert": `"c" is as it was`, "aggregate": "either all of its old documents or all of the new"} {
		f.failNext(`{"times": 1}`, `"failCommands": ["`+command+`"], "closeConnection": true`)
		f.wantError(copyTo("FROM range(5000)", truncating), "lost the connection", outcome)
		f.want("SELECT count(*) FROM @c", "3")
		f.wantOnlyTheTarget()
	}
}
