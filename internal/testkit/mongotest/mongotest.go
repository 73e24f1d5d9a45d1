// Package mongotest starts throwaway MongoDB servers on loopback.
package mongotest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// The administrator of a server from StartWithPassword.
const (
	User     = "admin"
	Password = "s3cret-p@ss/word"
)

// A Server is a mongod or mongos with a folder of its own.
type Server struct {
	Port int
	// Client is connected straight to the server, as its administrator.
	Client *mongo.Client

	dir         string
	user        *url.Userinfo
	process     *tools.Server
	stopWriting func() // nil unless the server is kept busy
}

// Start starts a mongod that needs no password, with further flags.
func Start(flags ...string) (*Server, error) { return start("mongod", flags...) }

// StartWithPassword starts a mongod that admits only User.
func StartWithPassword(flags ...string) (*Server, error) {
	s, err := Start(append(flags, "--auth")...)
	if err != nil {
		return nil, err
	}
	err = s.Admin(bson.D{{Key: "createUser", Value: User}, {Key: "pwd", Value: Password}, {Key: "roles", Value: bson.A{"root"}}})
	s.user = url.UserPassword(User, Password)
	if err = errors.Join(err, s.Client.Disconnect(context.Background()), s.connect()); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func start(program string, flags ...string) (_ *Server, err error) {
	path, err := tools.Find(program, "mongodb")
	if err != nil {
		return nil, err
	}
	s := new(Server)
	if s.Port, err = tools.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "gadwall-"+program+"-"); err != nil {
		return nil, err
	}
	flags = append(flags, "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--nounixsocket",
		"--setParameter", "enableTestCommands=1", "--setParameter", "diagnosticDataCollectionEnabled=false")
	if program == "mongod" {
		flags = append(flags, "--dbpath", s.dir)
	}
	if err = s.connect(); err == nil {
		s.process, err = tools.Start(exec.Command(path, flags...), filepath.Join(s.dir, "log"), func() error {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			return s.Client.Ping(ctx, nil)
		})
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) connect() (err error) {
	s.Client, err = mongo.Connect(options.Client().ApplyURI(s.URI("")).SetDirect(true))
	return err
}

// Address returns the server's host and port.
func (s *Server) Address() string { return fmt.Sprintf("127.0.0.1:%d", s.Port) }

// URI returns the administrator's connection string for a database.
func (s *Server) URI(database string) string {
	uri := url.URL{Scheme: "mongodb", User: s.user, Host: s.Address(), Path: "/" + database}
	if s.user != nil {
		uri.RawQuery = "authSource=admin"
	}
	return uri.String()
}

// Admin runs a command in the admin database.
func (s *Server) Admin(command bson.D) error {
	return s.Client.Database("admin").RunCommand(context.Background(), command).Err()
}

// Crash kills the server, and starts it again with what it has saved.
func (s *Server) Crash() (err error) {
	if s.process, err = s.process.Restart(os.Kill); err != nil {
		return err
	}
	return s.BecomePrimary() // as one that stands alone is
}

// Stop kills the server and removes its files. It may be called again.
func (s *Server) Stop() {
	if s.stopWriting != nil {
		s.stopWriting()
	}
	if s.process != nil {
		s.process.Stop(os.Kill)
	}
	if s.Client != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel() // nobody is left to say goodbye to
		_ = s.Client.Disconnect(ctx)
	}
	_ = os.RemoveAll(s.dir)
}

// Document parses Extended JSON.
func Document(t testing.TB, text string) (doc bson.Raw) {
	t.Helper()
	if err := bson.UnmarshalExtJSON([]byte(text), false, &doc); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return doc
}

// Insert adds documents, given as Extended JSON, to a collection.
func (s *Server) Insert(t testing.TB, database, collection string, documents ...string) {
	t.Helper()
	docs := make([]bson.Raw, len(documents))
	for i, text := range documents {
		docs[i] = Document(t, text)
	}
	if _, err := s.Client.Database(database).Collection(collection).InsertMany(t.Context(), docs); err != nil {
		t.Fatal(err)
	}
}

// Run runs a command, given as Extended JSON, and returns the reply.
func (s *Server) Run(t testing.TB, database, command string) bson.Raw {
	t.Helper()
	reply, err := s.Client.Database(database).RunCommand(context.Background(), Document(t, command)).Raw()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return reply
}
