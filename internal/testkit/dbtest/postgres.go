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
	dsn:           (*Database).URL,
	abort:         syscall.SIGQUIT,
	client: func(d *Database) (*exec.Cmd, error) {
		return postgresCommand("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+d.URL())
	},
}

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
		"--unix_socket_directories=", "--fsync=off", "--full_page_writes=off", "--max_wal_size=4GB", "--timezone=UTC")
	if err != nil {
		return nil, err
	}
	initdb.Dir, server.Dir = s.dir, s.dir
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		const nobody = 65534
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return nil, err
		}
		for _, cmd := range []*exec.Cmd{initdb, server} {
			tools.RunAs(cmd, nobody)
		}
	}
	if err = run(initdb); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: PostgreSQL does not run as root, so the user nobody must be able to reach it", err)
	}
	return server, err
}
