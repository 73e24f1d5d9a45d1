package dbtest

import "testing"

// A kind is a way in which people run a server.
type kind struct {
	engine *engine
	user   string
	pooler *engine
}

var kinds = map[string]kind{
	"postgres":     {postgres, User, nil},
	"postgres-odd": {postgres, oddUser, nil},
	"pgbouncer":    {postgres, User, pgbouncer},
	"mysql":        {mysql, User, nil},
	"mysql-odd":    {mysql, oddUser, nil},
	"mariadb":      {mariadb, User, nil},
	"mariadb-odd":  {mariadb, oddUser, nil},
}

// The names that [Named] takes, by the SQL that their servers speak.
var (
	PostgresKinds = []string{"postgres", "postgres-odd", "pgbouncer"}
	MySQLKinds    = []string{"mysql", "mysql-odd", "mariadb", "mariadb-odd"}
)

// Named returns an empty database on the package's server of a kind:
//
//	postgres      PostgreSQL in UTC
//	postgres-odd  the same in America/New_York, with the settings of oddPostgres
//	pgbouncer     the same behind PgBouncer in transaction mode
//	mysql         MySQL in UTC, which knows one zone by name: America/New_York
//	mysql-odd     the same in that zone, with the settings of oddMySQL
//	mariadb       MariaDB in its system's zone, Europe/Berlin, which knows no zone by name
//	mariadb-odd   the same at +08:00, with the settings of oddMySQL
func Named(t testing.TB, name string) *Database {
	t.Helper()
	k, ok := kinds[name]
	if !ok {
		t.Fatalf("there is no server of the kind %q", name)
	}
	s, err := k.engine.server()
	if err != nil {
		t.Fatal(err)
	}
	d, err := s.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.DB.Close() })
	if d.User = k.user; k.pooler != nil {
		if d.Server, err = k.pooler.server(); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

// Postgres is short for Named(t, "postgres").
func Postgres(t testing.TB) *Database { t.Helper(); return Named(t, "postgres") }

// MySQL is short for Named(t, "mysql").
func MySQL(t testing.TB) *Database { t.Helper(); return Named(t, "mysql") }

func (e *engine) server() (*Server, error) {
	e.once.Do(func() { e.shared, e.err = e.start() })
	return e.shared, e.err
}

// StopAll stops the servers that Named has started.
func StopAll() {
	for _, e := range []*engine{pgbouncer, postgres, mysql, mariadb} {
		if e.shared != nil {
			e.shared.Stop()
		}
	}
}
