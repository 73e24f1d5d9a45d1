// Package dbtest starts throwaway SQL servers on loopback, for tests and benchmarks.
//
// A test calls [Named] for an empty database on a server that its package shares, and
// the package's TestMain calls [StopAll].
package dbtest

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// The accounts that every server has, with one password.
const (
	// User may do anything.
	User = "gadwall"
	// oddUser's sessions begin with odd settings, which spares a second server.
	oddUser  = "odd"
	Password = "Sw0rdfish-4711"
)

// A Server is a running database server.
type Server struct {
	Port int

	engine    *engine
	dir       string
	process   *tools.Server
	admin     *sql.DB
	databases atomic.Int32
}

// An engine is what differs between the servers.
type engine struct {
	scheme, driver string
	adminDatabase  string
	// setup is SQL that runs once the server has started.
	setup string
	// prepare makes the data files, and returns the command that serves them.
	prepare func(s *Server) (*exec.Cmd, error)
	dsn     func(d *Database) string
	client  func(d *Database) (*exec.Cmd, error)
	// abort ends the server and all its processes, without saving anything.
	abort os.Signal

	// The server that a package's tests share starts when one of them first needs it.
	once   sync.Once
	shared *Server
	err    error
}

// StartPostgres starts a PostgreSQL server that the caller must stop.
func StartPostgres() (*Server, error) { return postgres.start() }

// StartMySQL starts a MySQL server that the caller must stop.
func StartMySQL() (*Server, error) { return mysql.start() }

// StartMariaDB is StartMySQL for MariaDB.
func StartMariaDB() (*Server, error) { return mariadb.start() }

func (e *engine) start() (_ *Server, err error) {
	s := &Server{engine: e}
	if s.Port, err = tools.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "gadwall-"+e.scheme+"-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	command, err := e.prepare(s)
	if err != nil {
		return nil, err
	}
	if s.admin, err = sql.Open(e.driver, e.dsn(&Database{Server: s, Name: e.adminDatabase, User: User})); err != nil {
		return nil, err
	}
	if s.process, err = tools.Start(command, s.dir+"/log", s.admin.Ping); err == nil && e.setup != "" {
		_, err = s.admin.Exec(e.setup)
	}
	return s, err
}

// Stop ends the server abruptly, as a crash would, and removes its data.
func (s *Server) Stop() {
	if s.admin != nil {
		_ = s.admin.Close() // the server is going anyway
	}
	if s.process != nil {
		s.process.Stop(s.engine.abort)
	}
	_ = os.RemoveAll(s.dir) // it is in the system's temporary folder
}

// Restart ends a server of the caller's own by a signal, and starts it again with its data.
func (s *Server) Restart(signal os.Signal) (err error) {
	s.process, err = s.process.Restart(signal)
	return err
}

// A Database is one database of a Server.
type Database struct {
	*Server
	Name string
	// User is the account that URL and Client log in with.
	User string
	// DB is connected to it directly, in UTC and with default settings. It takes several
	// statements in one Exec.
	DB *sql.DB
}

// NewDatabase makes an empty database. The caller closes its DB.
func (s *Server) NewDatabase() (_ *Database, err error) {
	d := &Database{Server: s, Name: fmt.Sprint("db", s.databases.Add(1)), User: User}
	if _, err := s.admin.Exec("CREATE DATABASE " + d.Name); err != nil {
		return nil, err
	}
	d.DB, err = sql.Open(s.engine.driver, s.engine.dsn(d))
	return d, err
}

// Address returns the server's host and port.
func (s *Server) Address() string { return fmt.Sprint("127.0.0.1:", s.Port) }

// URL returns a postgresql:// or mysql:// URL with the user and the password in it.
func (d *Database) URL() string {
	u := url.URL{Scheme: d.engine.scheme, User: url.UserPassword(d.User, Password), Host: d.Address(), Path: d.Name}
	return u.String()
}

// JDBC returns a jdbc: URL with no user, password or options.
func (d *Database) JDBC() string {
	return fmt.Sprintf("jdbc:%s://%s/%s", d.engine.scheme, d.Address(), d.Name)
}

// Client returns the command psql, mysql or mariadb, logged in, which runs the SQL on its
// standard input and fails at the first error.
func (d *Database) Client() (*exec.Cmd, error) { return d.engine.client(d) }

// Via returns the database as it is reached through another port, such as a proxy's.
func (d *Database) Via(port int) *Database {
	return &Database{Server: &Server{Port: port, engine: d.engine}, Name: d.Name, User: d.User, DB: d.DB}
}

// Exec runs statements that must succeed.
func (d *Database) Exec(t testing.TB, statements string) {
	t.Helper()
	if _, err := d.DB.ExecContext(t.Context(), statements); err != nil {
		t.Fatalf("%.2000s\nfailed: %v", statements, err)
	}
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}
