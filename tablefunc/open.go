package tablefunc

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A Config says how to open a database.
type Config struct {
	// Path is the database file. "" and ":memory:" are a new database in memory.
	Path string
	// Settings are DuckDB's own, such as "threads" and "access_mode".
	Settings  map[string]string
	Functions []Function
	// Observer hears about every statement whose context has no observer of its own.
	Observer Observer
}

// Open opens a DuckDB database with the given functions in it.
//
// Errors from it show no passwords, and wrap the Go error that a function returned.
// The connection that [sql.Conn.Raw] gives has a method Unwrap() *duckdb.Conn.
//
// If the file is already open in this process, functions that it has stay as they
// are, and the others are added as by [Register].
func Open(config Config) (*sql.DB, error) {
	if err := checkFunctions(config.Functions); err != nil {
		return nil, err
	}
	// DuckDB would refuse this setting, which it learns of only later.
	pushdown, ok := parseBool(cmp.Or(config.Settings[capi.PushdownSetting], "true"))
	if !ok {
		return nil, fmt.Errorf("the setting %s must be true or false", capi.PushdownSetting)
	}
	config.Settings = maps.Clone(config.Settings)
	delete(config.Settings, capi.PushdownSetting)
	dsn, err := dataSource(config)
	if err != nil {
		return nil, err
	}
	path := ""
	if config.Path != "" && config.Path != ":memory:" {
		path, _ = filepath.Abs(config.Path)
		createMissing(config.Path, config.Settings)
	}
	c := &connector{db: databaseAt(path), observer: config.Observer}
	c.db.learnSecrets(config.Functions)

	pending, started := slices.Concat(config.Functions, vaultFunctions(&c.db.vault)), false
	capi.Opening(func() { c.inner, err = duckdb.NewConnector(dsn, nil) }, func(ext capi.Extension) (err error) {
		pending, err = c.db.registerV2(ext, pending)
		started = true
		return errors.Join(err, capi.RegisterPushdownSetting(ext, pushdown))
	})
	if err != nil {
		_ = c.db.release() // it has no connections yet
		if engine := new(duckdb.Error); errors.As(err, &engine) {
			return nil, engine
		}
		return nil, err
	}
	if err := c.finishOpening(pending, started, config.Settings[storageSetting] == ""); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return sql.OpenDB(c), nil
}

// New files are in the format that DuckDB 1.5 opens. A file that exists keeps its own.
const storageSetting, storageVersion = "storage_compatibility_version", "v1.5.0"

// createMissing makes a database file in that format. As a setting of Open it would keep the
// program from opening the file with go-duckdb too. Open itself says what has gone wrong.
func createMissing(path string, settings map[string]string) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || strings.Contains(path, "://") {
		return
	}
	var config mapping.Config
	var db mapping.Database
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	mapping.SetConfig(config, storageSetting, storageVersion)
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) == mapping.StateError {
			return
		}
	}
	mapping.OpenExt(path, &db, config, new(string))
	mapping.Close(&db)
}

func dataSource(config Config) (string, error) {
	settings := url.Values{}
	for name, value := range config.Settings {
		settings.Set(name, value)
	}
	path := config.Path
	if _, query, _ := strings.Cut(path, "?"); strings.Contains(query, "=") {
		return "", errors.New("settings do not go in the path, after a ?: give them to host.WithSettings, or as Config.Settings")
	}
	if path != "" && path != ":memory:" && !strings.Contains(path, ":") {
		path, _ = filepath.Abs(path)
	}
	// The driver parses the path as a URL, but opens it as it is written.
	if _, err := url.Parse(path); err != nil || strings.ContainsAny(path, "?") || strings.Contains(path, "#") && len(settings) > 0 {
		return "", fmt.Errorf("cannot open %q, whose path has a ?, # or %%: open a database in memory and ATTACH the file", config.Path)
	}
	return path + "?" + settings.Encode(), nil
}

func checkFunctions(functions []Function) error {
	seen := map[string]bool{}
	for _, f := range functions {
		if err := f.check(); err != nil {
			return err
		}
		key := fmt.Sprintf("%T %s", f, f.Describe().Name)
		if seen[key] {
			return fmt.Errorf("function %s is declared twice", f.Describe().Name)
		}
		seen[key] = true
	}
	return nil
}

// registerV2 registers what gains from API v2, and returns the rest.
func (db *database) registerV2(ext capi.Extension, functions []Function) (rest []Function, err error) {
	for _, f := range functions {
		switch f := f.(type) {
		case *Table:
			err = f.declare(db).RegisterV2(ext)
		case *Format:
			err = f.declare(db).RegisterV2(ext)
		case *Catalog:
			remember(db, f)
		default:
			rest = append(rest, f)
		}
		if err != nil {
			return nil, fmt.Errorf("function %s: %w", f.Describe().Name, err)
		}
	}
	return rest, errors.Join(db.declareKept().RegisterV2(ext), capi.Replacer(db.replace).RegisterV2(ext))
}

func (db *database) registerV1(conn mapping.Connection, functions []Function) (err error) {
	for _, f := range functions {
		switch f := f.(type) {
		case *Table:
			err = f.declare(db).RegisterV1(conn)
		case *Scalar:
			err = f.register(db, conn)
		case *Catalog:
			remember(db, f)
		default:
			err = fmt.Errorf("the COPY format %s can be added only while a database opens: give it to Open", f.Describe().Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Register adds table and scalar functions to the database of a go-duckdb
// connection, for all of its connections. They give the same rows as through
// [Open], but see no conditions.
func Register(conn *sql.Conn, functions ...Function) error {
	return conn.Raw(func(raw any) error {
		c, err := adopt(raw)
		if err != nil {
			return err
		}
		return c.connector.db.add(c.inside.Handle, functions, everyFunction)
	})
}

const everyFunction = "SELECT DISTINCT function_name FROM system.main.duckdb_functions()"

// add adds functions to a database that is open. The query taken lists names that they may not have.
func (db *database) add(conn mapping.Connection, functions []Function, taken string) error {
	present, err := ask(conn, taken)
	if err = cmp.Or(checkFunctions(functions), err); err != nil {
		return err
	}
	for _, f := range functions {
		// DuckDB would keep the function that it has, or make ours an overload of it.
		if name := f.Describe().Name; slices.Contains(present, name) {
			return fmt.Errorf("the database already has a function %s", name)
		}
	}
	db.learnSecrets(functions)
	return db.registerV1(conn, functions)
}

func isFormat(f Function) bool {
	_, ok := f.(*Format)
	return ok
}

// adopt returns the driver's connection as one of ours.
func adopt(raw any) (*conn, error) {
	switch raw := raw.(type) {
	case *conn:
		return raw, nil
	case *duckdb.Conn:
		c, err := newConn(raw, &connector{db: new(database)})
		c.connector.db.contexts.Store(c.inside.Contexts, true)
		return c, err
	}
	return nil, fmt.Errorf("the connection is a %T, not one to DuckDB", raw)
}

// A connector makes connections whose statements know their context and keep secrets.
type connector struct {
	inner    *duckdb.Connector
	db       *database
	contexts *sync.Map
	observer Observer
}

func (c *connector) finishOpening(functions []Function, started, defaultStorage bool) (err error) {
	opened, err := c.Connect(context.Background())
	if err != nil {
		return err
	}
	conn := opened.(*conn)
	defer func() { err = errors.Join(err, conn.Close()) }()
	c.contexts = conn.inside.Contexts
	c.db.contexts.Store(c.contexts, true)
	if started && defaultStorage { // for ATTACH; under lock_configuration it stays DuckDB's
		_, _ = conn.Ask("SET GLOBAL " + storageSetting + " = '" + storageVersion + "'")
	}
	if !started {
		present, err := conn.Ask(everyFunction)
		if err != nil {
			return err
		}
		functions = slices.DeleteFunc(slices.Clone(functions), func(f Function) bool { return isFormat(f) || slices.Contains(present, f.Describe().Name) })
	}
	return c.db.registerV1(conn.inside.Handle, functions)
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.inner.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := newConn(inner.(*duckdb.Conn), c)
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return conn, nil
}

func (c *connector) Driver() driver.Driver { return c.inner.Driver() }

func (c *connector) Close() error {
	c.db.contexts.Delete(c.contexts)
	return errors.Join(c.inner.Close(), c.db.release())
}
