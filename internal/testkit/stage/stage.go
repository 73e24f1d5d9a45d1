// Package stage has the commands by which a case in a data file reaches a server. SQL
// cases (package sqltest) and command-line cases (shell/clitest) share them.
//
//	server NAME        makes an empty database on a server that mongotest or dbtest names.
//	                   It sets $URL and $DATABASE, and $MONGODB_URI or $JDBC, $ADDRESS, $DBUSER and $DBPASSWORD.
//	bucket             makes an empty bucket. It sets $BUCKET to its name, $ENDPOINT, and the AWS variables.
//	                   rclone finds it as s3:$BUCKET.
//	objects            prints its keys, and the uploads that are unfinished.
//	client             gives its input to the server's own client: SQL, or a MongoDB command.
//	admin              runs SQL in UTC and with default settings, whatever the server's kind.
//	insert COLLECTION  adds its input's documents, one to a line, in Extended JSON.
//	find COLLECTION    prints the documents in canonical Extended JSON, by _id. With the
//	                   further argument no_id it leaves that field out.
package stage

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
)

// Commands are the names that Do takes.
var Commands = []string{"server", "client", "admin", "insert", "find", "bucket", "objects"}

// A Stage is the servers of one case file.
type Stage struct {
	// Setenv gives the case a variable.
	Setenv func(name, value string)

	sql           *dbtest.Database // nil if the last server named was MongoDB
	mongo         *mongotest.Server
	mongoDatabase string
	bucket        *s3test.Bucket
}

var mongoDatabases atomic.Int32

// Main runs a package's tests, and then stops the servers that they have started.
func Main(m *testing.M) {
	code := m.Run()
	StopAll()
	os.Exit(code)
}

// StopAll is for a TestMain that has more to do than Main.
func StopAll() {
	dbtest.StopAll()
	mongotest.StopAll()
	s3test.StopAll()
}

// Do runs a command, and returns what it prints.
func (s *Stage) Do(t testing.TB, command string, args []string, input string) string {
	t.Helper()
	switch {
	case command == "server" && len(args) == 1:
		s.start(t, args[0])
	case command == "bucket":
		s.bucket = s3test.New(t)
		s.bucket.Setenv(s.Setenv, s.bucket.Address)
		s.Setenv("BUCKET", s.bucket.Name)
		s.Setenv("ENDPOINT", "http://"+s.bucket.Address)
	case command == "objects":
		return strings.Join(append(s.bucket.Keys(t), ""), "\n")
	case command == "client" && s.sql != nil:
		return s.sqlClient(t, input)
	case command == "admin" && s.sql != nil:
		s.sql.Exec(t, input)
	case command == "client":
		s.mongo.Run(t, s.mongoDatabase, input)
	case command == "insert" && len(args) == 1:
		s.mongo.Insert(t, s.mongoDatabase, args[0], strings.Split(strings.TrimSpace(input), "\n")...)
	case command == "find" && len(args) > 0:
		return s.find(t, args[0], slices.Contains(args[1:], "no_id"))
	default:
		t.Fatalf("unknown command: %s %q", command, args)
	}
	return ""
}

func (s *Stage) start(t testing.TB, name string) {
	t.Helper()
	if strings.HasPrefix(name, "mongo") {
		s.mongo = mongotest.Named(t, name)
		s.sql, s.mongoDatabase = nil, fmt.Sprint("db", mongoDatabases.Add(1))
		s.Setenv("URL", s.mongo.URI(s.mongoDatabase))
		s.Setenv("MONGODB_URI", s.mongo.URI(s.mongoDatabase))
		s.Setenv("DATABASE", s.mongoDatabase)
		return
	}
	s.sql = dbtest.Named(t, name)
	s.Setenv("DBUSER", s.sql.User)
	s.Setenv("DBPASSWORD", dbtest.Password)
	s.Setenv("URL", s.sql.URL())
	s.Setenv("ADDRESS", s.sql.Address())
	s.Setenv("JDBC", s.sql.JDBC())
	s.Setenv("DATABASE", s.sql.Name)
}

func (s *Stage) sqlClient(t testing.TB, input string) string {
	t.Helper()
	client, err := s.sql.Client()
	if err != nil {
		t.Fatal(err)
	}
	if strings.HasPrefix(s.sql.URL(), "postgres") {
		client.Args = append(client.Args, "--no-align", "--tuples-only", "--pset=null=NULL")
	} else {
		client.Args = append(client.Args, "--skip-column-names")
	}
	var messages strings.Builder
	client.Stdin, client.Stderr = strings.NewReader(input), &messages
	output, err := client.Output()
	if err != nil {
		t.Fatalf("%s\nfailed: %v\n%s", input, err, &messages)
	}
	return strings.ReplaceAll(string(output), "\t", "|")
}

func (s *Stage) find(t testing.TB, collection string, withoutID bool) string {
	t.Helper()
	how := options.Find().SetSort(bson.M{"_id": 1})
	if withoutID {
		how.SetProjection(bson.M{"_id": 0})
	}
	var documents []bson.Raw
	cursor, err := s.mongo.Client.Database(s.mongoDatabase).Collection(collection).Find(t.Context(), bson.M{}, how)
	if err == nil {
		err = cursor.All(t.Context(), &documents)
	}
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	for _, document := range documents {
		fmt.Fprintln(&output, document)
	}
	return output.String()
}
