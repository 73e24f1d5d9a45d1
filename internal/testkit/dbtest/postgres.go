package dbtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var postgres = &engine{
	scheme:        "postgresql",
	driver:        "pgx",
	adminDatabase: "postgres",
	prepare:       preparePostgres,
	setup:         oddPostgres,
	dsn:           (*Database).URL,
	abort:         syscall.SIGQUIT,
	client: func(d *Database) (*exec.Cmd, error) {
		return postgresCommand("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+d.URL())
	},
}

const oddPostgres = `CREATE ROLE odd SUPERUSER LOGIN PASSWORD '` + Password + `';
	ALTER ROLE odd SET TimeZone = 'America/New_York';
	ALTER ROLE odd SET DateStyle = 'SQL, DMY';
	ALTER ROLE odd SET IntervalStyle = 'sql_standard';
	ALTER ROLE odd SET bytea_output = 'escape';
	ALTER ROLE odd SET extra_float_digits = -3;
	ALTER ROLE odd SET client_encoding = 'LATIN1';
	ALTER ROLE odd SET standard_conforming_strings = off;
	ALTER ROLE odd SET transform_null_equals = on;
	ALTER ROLE odd SET quote_all_identifiers = on`

// postgresCommand takes every program from the installation that initdb belongs to.
func postgresCommand(program string, args ...string) (*exec.Cmd, error) {
	initdb, err := tools.Find("initdb", "postgresql")
	if err != nil {
		return nil, err
	}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return nil, err
	}
	return exec.Command(filepath.Join(filepath.Dir(initdb), program), args...), nil
}

const nobody = 65534

func preparePostgres(s *Server) (*exec.Cmd, error) {
	if err := os.WriteFile(s.dir+"/password", []byte(Password), 0o644); err != nil {
		return nil, err
	}
	initdb, err := postgresCommand("initdb", "--pgdata=data", "--username="+User, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return nil, err
	}
	server, err := postgresCommand("postgres", "-D", "data", "-p", fmt.Sprint(s.Port), "--listen_addresses=127.0.0.1",
		"--unix_socket_directories=", "--fsync=off", "--full_page_writes=off", "--max_wal_size=4GB", "--max_connections=300", "--timezone=UTC")
	if err != nil {
		return nil, err
	}
	initdb.Dir, server.Dir = s.dir, s.dir
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return nil, err
		}
		for _, cmd := range []*exec.Cmd{initdb, server} {
			tools.RunAs(cmd, nobody)
		}
	}
	if err = run(initdb); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: PostgreSQL does not run as root, so the user nobody must be able to reach it", err)
	} else if err != nil {
		return nil, err
	}
	// Here ALTER SYSTEM can change them.
	return server, os.WriteFile(s.dir+"/data/postgresql.auto.conf", []byte("wal_level = logical\nmax_replication_slots = 200\nmax_prepared_transactions = 5\n"), 0o600)
}

var pgbouncer = &engine{
	scheme:        postgres.scheme,
	driver:        postgres.driver,
	adminDatabase: postgres.adminDatabase,
	prepare:       preparePgBouncer,
	dsn:           postgres.dsn,
	abort:         os.Kill,
	client:        postgres.client,
}

// preparePgBouncer pools the shared PostgreSQL server's connections by transaction.
func preparePgBouncer(s *Server) (*exec.Cmd, error) {
	behind, err := postgres.server()
	if err != nil {
		return nil, err
	}
	path, err := tools.Find("pgbouncer", "pgbouncer")
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
max_client_conn = 500
`, behind.Port, s.Port)
	cmd := exec.Command(path, "pgbouncer.ini")
	if cmd.Dir = s.dir; os.Geteuid() == 0 { // which it refuses, though nobody may be unable to reach the program
		config, err = config+"user = nobody\n", os.Chown(s.dir, nobody, nobody)
	}
	return cmd, errors.Join(err, os.WriteFile(s.dir+"/pgbouncer.ini", []byte(config), 0o644),
		os.WriteFile(s.dir+"/users", fmt.Appendf(nil, "%q %q\n", User, Password), 0o644))
}
