// Package server talks to MongoDB: clients and handles, collections, and cursors that give each
// document once and leave nothing behind. Its errors are in plain words.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const (
	// connectTimeout applies unless the connection string has its own.
	connectTimeout = 5 * time.Second
	handlePrefix   = "mongo-connection-"
	// URIVariable has the default connection string.
	URIVariable = "MONGODB_URI"
)

// An Address is the way to a server and one of its databases.
type Address struct {
	URI                string // or a handle
	Database           string // or empty, for the one in URI
	username, password string
}

// A Client is a connection pool to one deployment, as one user.
type Client struct {
	*mongo.Client
	engine         *engine
	hosts          []string
	database       string // of the connection string
	secrets        []string
	readPreference *readpref.ReadPref
	writeConcern   *writeconcern.WriteConcern // of the connection string, or nil
	ownReadConcern bool                       // the connection string has one

	notes sync.Map             // has a *sync.Map for each Place
	debug atomic.Pointer[bool] // nil until the server has been asked

	lifetime context.Context // ends with Close
	end      context.CancelFunc
	killing  sync.RWMutex // read-locked for each cursor that has outlived its statement
}

// Connect returns a client, which if it is new has logged in, and the database that a names.
func Connect(ctx context.Context, a Address) (c *Client, database string, err error) {
	return connect(ctx, a, true)
}

// ConnectToRead saves Connect's round trip. The first request finds out what that would have.
func ConnectToRead(ctx context.Context, a Address) (c *Client, database string, err error) {
	return connect(ctx, a, false)
}

func connect(ctx context.Context, a Address, atOnce bool) (c *Client, database string, err error) {
	database = a.Database
	if a, err = a.resolved(ctx); err != nil {
		return nil, "", err
	}
	key := a
	if a.username == "" { // the database matters only to a login
		key.Database = ""
	}
	if strings.HasPrefix(a.URI, handlePrefix) {
		if c, _ = tablefunc.PoolNamed[*Client](ctx, a.URI); c == nil || a.username != "" || a.password != "" {
			return nil, "", errors.New("the connection is closed, or takes no username: make one with mongo_connect or mongo_attach")
		}
	} else if c, err = tablefunc.Connect(ctx, key, func() (*Client, error) { return dial(ctx, a, atOnce) }); err != nil {
		return nil, "", err
	}
	return c, cmp.Or(database, a.Database, c.database), nil
}

// resolved returns the address with which to log in. That of an attachment is as ATTACH gave
// it, whichever database a statement reads.
func (a Address) resolved(ctx context.Context) (Address, error) {
	source, err := tablefunc.Resolve(ctx, a.URI)
	if a.URI = source.URL; source.Options != nil {
		options := source.Options.Given()
		a = Address{source.URL, options["database"], options["username"], options["password"]}
	}
	return a, err
}

// NewHandle returns a handle to a new client. Handles are random, so that one stored in a
// view never comes to mean another server.
func NewHandle(ctx context.Context, a Address) (string, error) {
	a, err := a.resolved(ctx)
	if err != nil {
		return "", err
	}
	c, err := dial(ctx, a, true)
	if err != nil {
		return "", err
	}
	handle := handlePrefix + strings.ToLower(rand.Text()[:16])
	tablefunc.NamePool(ctx, handle, c)
	return handle, nil
}

// CloseHandle reports whether the handle was open.
func CloseHandle(ctx context.Context, handle string) bool {
	open, _ := tablefunc.ClosePool[*Client](ctx, handle) // a client always closes
	return open
}

// Secrets returns the client's passwords.
func (c *Client) Secrets() []string { return c.secrets }

// IsAcknowledged reports whether the server answers writes.
func (c *Client) IsAcknowledged() bool { return c.writeConcern.Acknowledged() }

// WriteConcern returns the connection string's, or nil to leave it to a replica set or a cluster.
// By its own default a server that stands alone answers before it has saved a write, and a
// crash would take back documents that have been counted. For a majority it saves them first.
func (c *Client) WriteConcern() *writeconcern.WriteConcern {
	if c.writeConcern != nil || slices.ContainsFunc(c.engine.Description().Servers, func(s description.Server) bool {
		return s.Kind != description.ServerKindStandalone && s.Kind != description.Unknown
	}) {
		return c.writeConcern
	}
	return writeconcern.Majority()
}

// WriteConcernField returns that as a field of a command, to which the driver adds none.
func (c *Client) WriteConcernField() bson.D {
	concern := c.WriteConcern()
	if concern == nil {
		return nil
	}
	return bson.D{{Key: "writeConcern", Value: struct {
		W       any   `bson:"w,omitempty"`
		Journal *bool `bson:"j,omitempty"`
	}{concern.W, concern.Journal}}}
}

// Close waits a little for abandoned cursors to be killed, and disconnects.
func (c *Client) Close() error {
	patience := time.AfterFunc(closeTimeout, c.end)
	c.killing.Lock()
	patience.Stop()
	c.end()
	c.killing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	_ = c.Disconnect(ctx) // its sockets are closed either way
	return nil
}

// dial makes a client. It logs in at once if told to, or if it must find the user's database.
func dial(ctx context.Context, a Address, atOnce bool) (*Client, error) {
	c := &Client{secrets: append(redact.Secrets(a.URI), a.password)}
	if scheme, _, ok := strings.Cut(a.URI, ":"); ok && slices.Contains([]string{"postgres", "postgresql", "mysql", "sqlite"}, scheme) {
		return nil, fmt.Errorf("the connection is to %s, not to MongoDB: use sql_scan, sql_query or FORMAT sql", scheme)
	}
	parsed, err := connstring.Parse(a.URI)
	if err != nil {
		return nil, explainURI(a.URI)
	}
	c.hosts, c.database = parsed.Hosts, parsed.Database
	settings := options.Client().SetAppName("gadwall").SetServerSelectionTimeout(connectTimeout).SetConnectTimeout(connectTimeout).ApplyURI(a.URI)
	c.readPreference = cmp.Or(settings.ReadPreference, readpref.Primary())
	c.writeConcern = settings.WriteConcern
	if c.ownReadConcern = settings.ReadConcern != nil; !c.ownReadConcern {
		settings.SetReadConcern(readconcern.Local()) // without one, the secondaries of 4.4's shards return orphans
	}
	sources := []string{""}
	if a.username != "" || a.password != "" {
		login := *cmp.Or(settings.Auth, new(options.Credential))
		login.Username, login.Password, login.PasswordSet = cmp.Or(a.username, login.Username), cmp.Or(a.password, login.Password), true
		if settings.SetAuth(login); parsed.AuthSourceSet {
			sources = []string{parsed.AuthSource}
		} else {
			sources = slices.Compact([]string{cmp.Or(a.Database, c.database, "admin"), "admin"})
		}
	}
	for _, source := range sources {
		if source != "" {
			settings.Auth.AuthSource = source
		}
		if c.engine, c.Client, err = newEngine(*settings); err != nil {
			break
		}
		c.lifetime, c.end = context.WithCancel(context.Background())
		if !atOnce && len(sources) == 1 {
			return c, nil
		}
		if err = c.Ping(ctx, readpref.Nearest()); err == nil {
			return c, nil
		}
		if _ = c.Close(); !isLoginFailure(err) {
			break
		}
	}
	return nil, c.Explain(err)
}

// explainURI finds the fault in a connection string, which the driver does not name.
func explainURI(uri string) error {
	masked := redact.Text(uri)
	_, err := connstring.Parse(masked)
	if err == nil {
		return fmt.Errorf("the connection string %s is not valid; in a password, write @ : / ? # and %% as %%40 %%3A %%2F %%3F %%23 and %%25", masked)
	}
	_, settings, _ := strings.Cut(masked, "?")
	for setting := range strings.SplitSeq(settings, "&") {
		if _, err := connstring.Parse("mongodb://host/?" + setting); err != nil {
			name, _, _ := strings.Cut(setting, "=")
			return fmt.Errorf("the connection string has a bad value for %s", name)
		}
	}
	return fmt.Errorf("the connection string is not like mongodb://host/database?options: %w", err)
}

// IsLocal reports whether the servers are on this machine.
func (c *Client) IsLocal() bool {
	return !slices.ContainsFunc(c.hosts, func(address string) bool {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			host = address
		}
		return host != "localhost" && !net.ParseIP(host).IsLoopback() && !strings.HasSuffix(address, ".sock")
	})
}

// IsDebugBuild reports whether the server says that it is one, as that of conda-forge is.
func (c *Client) IsDebugBuild(ctx context.Context) bool {
	if known := c.debug.Load(); known != nil {
		return *known
	}
	var build struct{ Debug bool }
	if c.Database("admin").RunCommand(ctx, bson.M{"buildInfo": 1}, options.RunCmd().SetReadPreference(c.readPreference)).Decode(&build) == nil {
		c.debug.Store(&build.Debug)
	}
	return build.Debug
}

// AddressAt returns the address of a function whose uri is not optional.
func AddressAt(uri string, args *tablefunc.Args) Address {
	return Address{cmp.Or(uri, os.Getenv(URIVariable)), args.String("database"), args.String("username"), args.String("password")}
}

// AddressOf returns the address of a function that has several ways to give one.
func AddressOf(args *tablefunc.Args) (Address, error) {
	byHost := args.Has("hostname") || args.Has("port")
	if byHost && (args.Has("uri") || args.Has("connection")) || args.Has("uri") && args.Has("connection") {
		return Address{}, errors.New("give only one of hostname and port, uri, and connection")
	}
	a := Address{cmp.Or(args.String("connection"), args.String("uri")), args.String("database"), args.String("username"), args.String("password")}
	if !byHost && !args.Has("uri") && !args.Has("connection") {
		a.URI = os.Getenv(URIVariable)
		byHost = a.URI == ""
	}
	if byHost {
		host := strings.Trim(args.String("hostname"), "[]")
		if strings.ContainsAny(host, "/@?,&% ") || strings.Contains(host, ":") && net.ParseIP(host) == nil {
			return a, errors.New("hostname takes one name or address; use port for a port, and uri for a connection string")
		}
		a.URI = "mongodb://" + net.JoinHostPort(host, args.String("port")) + "/?directConnection=true"
	}
	return a, nil
}

// Codes of the server's errors.
const (
	CodeUnauthorized   = 13
	codeLoginFailed    = 18
	codeCursorNotFound = 43
	codePlanKilled     = 175
	codeCursorKilled   = 237

	codeSnapshotTooOld      = 239
	codeSnapshotUnavailable = 246
	codeStaleChunkHistory   = 250
	codeMigrationConflict   = 272
)

// ErrRefused marks a request that the server understood and would not carry out.
var ErrRefused = errors.New("refused")

// errSnapshotLost marks a read that the server can no longer serve as of its start.
var errSnapshotLost = errors.New("snapshot lost")

// HasCode reports whether err is the server's, with that code.
func HasCode(err error, code int) bool {
	var failure mongo.ServerError
	return errors.As(err, &failure) && failure.HasErrorCode(code)
}

// isLoginFailure looks at the text too, since a handshake's error hides its code.
func isLoginFailure(err error) bool {
	return HasCode(err, codeLoginFailed) || strings.Contains(err.Error(), "AuthenticationFailed")
}

// Explain returns an error of the driver in plain words, without passwords.
func (c *Client) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	hosts := strings.Join(c.hosts, ", ")
	selection, unreachable := errors.AsType[topology.ServerSelectionError](err)
	command, _ := errors.AsType[mongo.CommandError](err)
	message := cmp.Or(command.Message, err.Error())
	switch {
	case unreachable:
		message = fmt.Sprintf("cannot reach MongoDB at %s (%s). Check the address, and that the server is running", hosts, whyUnreachable(selection))
	case isLoginFailure(err):
		message = fmt.Sprintf("MongoDB at %s refused the login. Check the username, the password and the authSource", hosts)
	case HasCode(err, CodeUnauthorized):
		err = errors.Join(ErrRefused, err)
		message, _, _ = strings.Cut(message, " to execute command")
		message = fmt.Sprintf("MongoDB at %s refused access (%s). Give the username and password of a user with that right", hosts, message)
	case HasCode(err, codeCursorNotFound), HasCode(err, codeCursorKilled), HasCode(err, codePlanKilled):
		message = fmt.Sprintf("the server closed the cursor before the last document (%s). Run the statement again", message)
	case HasCode(err, codeSnapshotTooOld), HasCode(err, codeSnapshotUnavailable), HasCode(err, codeStaleChunkHistory), HasCode(err, codeMigrationConflict):
		err = errors.Join(errSnapshotLost, err)
		message = "the read outlasted the server's snapshot: " + message
	case mongo.IsNetworkError(err):
		message = fmt.Sprintf("lost the connection to MongoDB at %s (%s). Check the server and the network", hosts, message)
	case errors.Is(err, mongo.ErrClientDisconnected):
		message = "the connection was closed while in use"
	case command.Code != 0:
		err = errors.Join(ErrRefused, err)
		message = "the server refused the request: " + message
	}
	return redact.Error(err, redact.Known(message, c.secrets))
}

func whyUnreachable(selection topology.ServerSelectionError) string {
	for _, member := range selection.Desc.Servers {
		if member.LastError != nil {
			return member.LastError.Error()
		}
	}
	return "no server that suits the replica set name and read preference has answered"
}
