package stream_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

func TestMain(m *testing.M) { synctest.Main(m) }

// A pair is a MongoDB database of one test's own, and its copy.
type pair struct {
	t      *testing.T
	server *mongotest.Server
	from   *mongo.Database
	uri    string
	to     *synctest.DB
}

var databases atomic.Int64

func newPair(t *testing.T, target string) *pair {
	return newPairOn(t, mongotest.Named(t, "mongo-busy"), target)
}

func newPairOn(t *testing.T, server *mongotest.Server, target string) *pair {
	name := fmt.Sprint("shop", databases.Add(1))
	return &pair{t, server, server.Client.Database(name), server.URI(name), synctest.New(t, target)}
}

func (p *pair) insert(collection string, documents ...string) {
	p.t.Helper()
	p.server.Insert(p.t, p.from.Name(), collection, documents...)
}

// run runs commands, none of whose writes may fail.
func (p *pair) run(commands ...string) {
	p.t.Helper()
	for _, command := range commands {
		if reply := p.server.Run(p.t, p.from.Name(), command); !reply.Lookup("writeErrors").IsZero() {
			p.t.Fatalf("%s: %v", command, reply)
		}
	}
}

func (p *pair) update(collection, filter, change string) {
	p.t.Helper()
	p.run(fmt.Sprintf(`{"update": %q, "updates": [{"q": %s, "u": %s, "multi": %t}]}`, collection, filter, change, strings.Contains(change, `"$set"`)))
}

func (p *pair) delete(collection, filter string) {
	p.t.Helper()
	p.run(fmt.Sprintf(`{"delete": %q, "deletes": [{"q": %s, "limit": 0}]}`, collection, filter))
}

func (p *pair) rename(from, to string) {
	p.t.Helper()
	p.server.Run(p.t, "admin", fmt.Sprintf(`{"renameCollection": "%[1]s.%s", "to": "%[1]s.%[3]s", "dropTarget": true}`, p.from.Name(), from, to))
}

func (p *pair) sync(says ...string) *synctest.Run {
	p.t.Helper()
	return synctest.Sync(p.t, p.uri, p.to.URL).Says(p.t, says...)
}

func (p *pair) want(query string, rows ...string) {
	p.t.Helper()
	p.to.Want(p.t, query, rows...)
}

// wantSettled checks that diff and a comparison find the rows that the stream and the load have written.
func (p *pair) wantSettled(collection string) {
	p.t.Helper()
	synctest.Start(p.t, "diff", "--from", p.uri, "--to", p.to.URL).Exits(p.t, 0)
	synctest.Sync(p.t, p.uri, p.to.URL, "--full").Says(p.t, collection+": 0 inserted, 0 updated, 0 deleted (comparison")
}

// pairsOf returns the _id and v of each document, by the driver.
func (p *pair) pairsOf(collection string) (rows []string) {
	p.t.Helper()
	var documents []struct {
		ID int `bson:"_id"`
		V  int
	}
	cursor, err := p.from.Collection(collection).Aggregate(p.t.Context(), bson.A{bson.M{"$project": bson.M{"v": 1}}, bson.M{"$sort": bson.M{"_id": 1}}})
	if err == nil {
		err = cursor.All(p.t.Context(), &documents)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	for _, d := range documents {
		rows = append(rows, fmt.Sprint(d.ID, "|", d.V))
	}
	return rows
}

func (p *pair) wantSame(collection string) {
	p.t.Helper()
	p.want("SELECT _id, v FROM "+collection+" ORDER BY _id", p.pairsOf(collection)...)
}

func numbered(from, to int, rest string) (documents []string) {
	for i := from; i < to; i++ {
		documents = append(documents, fmt.Sprintf(`{"_id": %d, "v": %d%s}`, i, i, rest))
	}
	return documents
}
