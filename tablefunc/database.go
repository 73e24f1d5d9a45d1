package tablefunc

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
	"github.com/gadwall-db/gadwall/tablefunc/internal/vault"
)

// A database is what the functions of one DuckDB instance know about it.
type database struct {
	host *capi.Host // nil unless the functions are in an extension
	// failure is the last of any call. An extension has no statement to keep it in.
	failure atomic.Pointer[callError]

	path        string   // of its file, if Open has opened one
	users       int      // its connectors and table functions; guarded by opened
	pools       sync.Map // has each Pool, by its address or its poolName
	poolSecrets sync.Map // has each poolSecret

	functions sync.Map // by nameOf
	vault     vault.Vault
	// redefined counts the statements that may have given a view or a macro another text.
	redefined atomic.Int64
	// remembers says that a source has asked for a Reliance. Until then none has types from an earlier statement.
	remembers atomic.Bool

	attachments attachments
	connections sync.Map // has the *remoteDB of each name that a statement has used

	// contexts has, as keys, go-duckdb's record of running statements for each connector that
	// is open on the instance.
	contexts sync.Map

	mu          sync.Mutex
	secretNames []string
	secrets     *redact.Finder
}

// opened has the database of each file that is open, since go-duckdb gives a second Open of a
// file the instance of the first, functions and all.
var opened = struct {
	sync.Mutex
	files map[string]*database
}{files: map[string]*database{}}

// databaseAt returns the database of a file, or a new one if path is "". The caller releases it.
func databaseAt(path string) *database {
	opened.Lock()
	defer opened.Unlock()
	db := opened.files[path]
	if db == nil {
		if db = (&database{path: path}); path != "" {
			opened.files[path] = db
		}
	}
	db.users++
	return db
}

func (db *database) retain() {
	opened.Lock()
	defer opened.Unlock()
	db.users++
}

// release closes the database's connections when its last user has gone.
func (db *database) release() error {
	opened.Lock()
	db.users--
	last := db.users == 0
	if last {
		delete(opened.files, db.path)
	}
	opened.Unlock()
	if !last {
		return nil
	}
	return db.closePools()
}

// Functions of different kinds may have one name.
type nameOf[F Function] string

func remember[F Function](db *database, f F) { db.functions.Store(nameOf[F](f.Describe().Name), f) }

// declared returns the database's function of some kind and name, or nil.
func declared[F Function](db *database, name string) F {
	found, _ := db.functions.Load(nameOf[F](strings.ToLower(name)))
	f, _ := found.(F)
	return f
}

func (db *database) HasTable(name string) bool  { return declared[*Table](db, name) != nil }
func (db *database) HasScalar(name string) bool { return declared[*Scalar](db, name) != nil }

// isVolatile reports whether a function may answer each call differently, or have effects.
func (db *database) isVolatile(function string) bool {
	if s := declared[*Scalar](db, function); s != nil {
		return !s.Pure
	}
	return slices.Contains(pushdown.VolatileFunctions, function) || db.isForeign(function)
}

// isForeign reports whether a name that is called is neither DuckDB's nor ours, and so that of a
// macro, or of a function that the driver or an extension has registered.
func (db *database) isForeign(function string) bool {
	return !pushdown.IsBuiltin(function) && !db.HasScalar(function) && !db.HasTable(function)
}

// formatOf returns the format of a COPY, which may be nil. For DuckDB's own it is the zero Format.
func (db *database) formatOf(statement *intent.Copy) *Format {
	if statement == nil {
		return &enginesFormat
	}
	if f := declared[*Format](db, statement.Format); f != nil && (f.Target != Server || statement.Named.SQL != "") {
		return f
	}
	return &enginesFormat
}

var enginesFormat Format

// statement returns the statement that caller is running.
func (db *database) statement(caller capi.Caller) *statement {
	ctx := context.Background()
	for contexts := range db.contexts.Range {
		if running, ok := contexts.(*sync.Map).Load(caller.ID); ok && caller.Known {
			ctx = running.(context.Context)
		}
	}
	if s, ok := ctx.Value(statementKey{}).(*statement); ok {
		return s
	}
	// Only the driver knows of this statement, so its calls share nothing.
	return &statement{memory: &memory{shared: new(sync.Map)}, ctx: ctx, stop: func(error) {}, held: map[any]io.Closer{}}
}

func (db *database) allowsExternal(caller capi.Caller) (allowed bool, err error) {
	if db.host == nil {
		return caller.ExternalAccess, nil
	}
	// The setting is the same for all connections. The full name keeps out a macro.
	setting, err := db.askHost("SELECT system.main.current_setting('enable_external_access')::VARCHAR")
	return slices.Equal(setting, []string{"true"}), err
}

func (db *database) timeZone(caller capi.Caller) *time.Location {
	name := caller.TimeZone
	if db.host != nil {
		// Without the ICU extension there is no such setting, and every time is in UTC.
		names, _ := db.askHost("SELECT value FROM system.main.duckdb_settings() WHERE name = 'TimeZone'")
		name = strings.Join(names, "")
	}
	if isUTC(name) {
		return time.UTC
	}
	zone, _ := time.LoadLocation(name)
	return zone
}

func isUTC(zone string) bool {
	return slices.Contains(namesOfUTC, strings.TrimPrefix(strings.ToUpper(zone), "ETC/"))
}

var namesOfUTC = []string{"", "UTC", "UCT", "GMT", "GMT0", "GMT+0", "GMT-0", "GREENWICH", "UNIVERSAL", "ZULU", "UNKNOWN"}

// learnSecrets notes the names of the functions' secret parameters.
func (db *database) learnSecrets(functions []Function) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, f := range functions {
		spec := f.Describe()
		for _, p := range spec.Named {
			if p.Secret && !slices.Contains(db.secretNames, p.Name) {
				db.secretNames, db.secrets = append(db.secretNames, p.Name), nil
			}
		}
	}
}

func (db *database) finder() *redact.Finder {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.secrets == nil {
		db.secrets = new(redact.NewFinder(db.secretNames...))
	}
	return db.secrets
}
