// Package side is one end of a sync, a diff or an export: a server, a DuckDB file, or files. It
// lists a side's tables, chooses among them as --table and --exclude say, and gives each as SQL
// for an [Engine].
package side

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/mongo"
)

// A Kind is a kind of side, as messages name it.
type Kind string

// The kinds.
const (
	Postgres Kind = "PostgreSQL"
	MySQL    Kind = "MySQL"
	SQLite   Kind = "SQLite"
	Mongo    Kind = "MongoDB"
	DuckDB   Kind = "DuckDB"
	// Files are Parquet or text files, which together are one table.
	Files Kind = "files"
)

// A Side is a database or a set of files.
type Side struct {
	Kind Kind
	// Address is what table functions and COPY take: a URL or an @name. For DuckDB and Files it is the path.
	Address string
	// URL is the Address with its @name resolved. It may hold a password, and must not reach SQL.
	URL string
	// Dialect is nil for Mongo and Files.
	Dialect *dialect.Dialect

	// Waits has a DuckDB file waited for while another process has it open.
	Waits bool
	// Into is the other side's kind, whose types a collection is read in. For DuckDB, or "", documents
	// and arrays are structs and lists. For the others they are JSON.
	Into Kind

	// The others are set by Open.

	Engine *Engine
	// Catalog is the name, unquoted, under which a DuckDB file is attached.
	Catalog string
	// Default is the schema, or the database of MySQL or MongoDB, that a Name without one is in. It may be "".
	Default string

	deployment *mongo.Identity
	local      string                // the path at which Files are read, set by List
	ending     string                // that their name has, or that their content calls for
	exported   map[Name]exportedFile // set by List
}

var (
	hasScheme = regexp.MustCompile(`^[A-Za-z][\w+]*:(?://|\w+:)`)
	hasLogin  = regexp.MustCompile(`(?i)\w:[^/\\].*@|\b(?:password|pwd)\s*=`)
	dataFile  = regexp.MustCompile(`(?i)[*?]|\.(?:parquet|csv|tsv|txt|json|jsonl|ndjson)(?:\.\w+)?$`)
)

// Parse tells what a flag's value stands for, and connects to nothing.
func Parse(text string) (*Side, error) {
	url, err := connections.Resolve(text)
	if err != nil {
		return nil, err
	}
	s, a := &Side{Address: text, URL: url}, rdbms.ParseURL(url, rdbms.Login{})
	for kind, d := range map[Kind]*dialect.Dialect{Postgres: dialect.Postgres, MySQL: dialect.MySQL, SQLite: dialect.SQLite} {
		if slices.Contains(d.Schemes, a.Scheme) {
			s.Kind, s.Dialect = kind, d
			return s, nil
		}
	}
	switch {
	case a.Scheme == "mongodb":
		s.Kind = Mongo
	case a.Scheme == "duckdb":
		address, err := dialect.ParseDuckDB(a.Rest)
		if err != nil || address.Path == "" {
			return nil, errors.Join(err, errors.New("the URL must name a DuckDB file"))
		}
		s.Kind, s.Dialect, s.Address = DuckDB, dialect.DuckDB, files.ExpandHome(rdbms.FilePath(address.Path))
	case files.IsRemote(url), files.IsPipe(url): // to look into a pipe would take its bytes
		s.Kind = Files
	case hasScheme.MatchString(url):
		return nil, fmt.Errorf("unknown URL scheme %q: write postgres://, mysql://, mongodb://, sqlite:PATH, @name or the path of a DuckDB file", a.Scheme)
	case hasLogin.MatchString(text): // which no message may repeat, and no file be named after
		return nil, errors.New("it has a password but is no URL: write postgres://USER:PASSWORD@HOST/DATABASE, or the like with mysql:// or mongodb://")
	default:
		s.classifyFile(files.ExpandHome(text))
	}
	return s, nil
}

// classifyFile goes by a file's first bytes, or else by its name.
func (s *Side) classifyFile(path string) {
	head := make([]byte, 16)
	if f, err := os.Open(path); err == nil {
		_, _ = f.ReadAt(head, 0) // a folder or a short file is no database
		f.Close()
	}
	info, err := os.Stat(path)
	lower := strings.ToLower(path)
	switch isDuckDB, isNew := string(head[8:12]) == "DUCK", err != nil || info.Mode().IsRegular() && info.Size() == 0; {
	case string(head) == "SQLite format 3\x00", isNew && (strings.HasSuffix(lower, ".sqlite") || strings.HasSuffix(lower, ".sqlite3")):
		*s = Side{Kind: SQLite, Dialect: dialect.SQLite, Address: "sqlite:" + path, URL: "sqlite:" + path}
	case isDuckDB, isNew && !dataFile.MatchString(path):
		*s = Side{Kind: DuckDB, Dialect: dialect.DuckDB, Address: path, URL: path}
	default:
		*s = Side{Kind: Files, Address: path, URL: path}
	}
}

// String names the side for messages, without a password.
func (s *Side) String() string {
	if s.Kind == Files {
		return files.Shown(s.Address)
	}
	return redact.Text(s.Address)
}

// Path returns the file of a DuckDB or SQLite side, and otherwise "".
func (s *Side) Path() string {
	switch s.Kind {
	case DuckDB:
		return s.Address
	case SQLite:
		path, _, _ := strings.Cut(rdbms.ParseURL(s.URL, rdbms.Login{}).Rest, "?")
		return files.ExpandHome(rdbms.FilePath(strings.TrimPrefix(path, "file:")))
	}
	return ""
}

// Missing reports whether the side is a database file that does not exist yet.
func (s *Side) Missing() bool {
	_, err := os.Stat(s.Path())
	return s.Path() != "" && errors.Is(err, os.ErrNotExist)
}

// Open connects to a side that is only read.
func (s *Side) Open(ctx context.Context, e *Engine) error {
	if s.Missing() {
		return fmt.Errorf("there is no file %s", s.Path())
	}
	return s.open(ctx, e, true)
}

// OpenToWrite connects to a target. A missing file is made, unless the engine explains.
func (s *Side) OpenToWrite(ctx context.Context, e *Engine) error {
	return s.open(ctx, e, e.Explain != nil)
}

func (s *Side) open(ctx context.Context, e *Engine, readOnly bool) (err error) {
	s.Engine = e
	var rows [][]string
	switch s.Kind {
	case DuckDB:
		e.names++
		s.Catalog, s.Default = fmt.Sprintf("gadwall_file_%d", e.names), "main"
		return s.attach(ctx, readOnly)
	case SQLite:
		if s.Default = "main"; s.Missing() && !readOnly {
			return os.WriteFile(s.Path(), nil, 0o666) // which is an empty database
		}
	case Postgres:
		rows, err = s.Ask(ctx, "SELECT current_schema()::text")
	case MySQL:
		rows, err = s.Ask(ctx, "SELECT DATABASE()")
	case Mongo:
		s.Default = rdbms.ParseURL(s.URL, rdbms.Login{}).Database
	}
	if len(rows) > 0 {
		s.Default = rows[0][0]
	}
	return err
}

// RemoveIfEmpty deletes a database file that has no table. The side is then of no further use.
func (s *Side) RemoveIfEmpty(ctx context.Context) error {
	s.Waits = false
	if entries, err := s.List(ctx); len(entries) > 0 || err != nil {
		return err
	}
	if err := s.Release(ctx); err != nil {
		return err
	}
	return os.Remove(s.Path())
}

// Query returns the call that runs a statement in an SQL server's own dialect, with named arguments such as "a = 1".
func (s *Side) Query(statement string, named ...string) string {
	return Call("sql_query", []string{s.Address, statement}, named...)
}

// Ask returns the small result of a query in an SQL server's own dialect. NULL is "".
func (s *Side) Ask(ctx context.Context, query string, named ...string) ([][]string, error) {
	return s.Engine.Texts(ctx, "FROM "+s.Query(query, named...))
}
