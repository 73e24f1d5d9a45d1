package dbtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var (
	mysql = &engine{
		scheme:        "mysql",
		driver:        "mysql",
		adminDatabase: "mysql",
		prepare:       prepareMySQL,
		setup:         oddMySQL("America/New_York", "TIME_TRUNCATE_FRACTIONAL") + newYork(),
		abort:         os.Kill,
		dsn:           mysqlDSN,
		client:        mysqlClient("mysql", "mysql-client"),
	}
	mariadb = &engine{
		scheme:        "mariadb",
		driver:        "mysql",
		adminDatabase: "mysql",
		prepare:       prepareMariaDB,
		setup:         oddMySQL("+08:00", "EMPTY_STRING_IS_NULL,TIME_ROUND_FRACTIONAL"),
		abort:         os.Kill,
		dsn:           mysqlDSN,
		client:        mysqlClient("mariadb", "mariadb-client-core"),
	}
)

// oddMySQL makes an account without the rights that would spare it init_connect.
func oddMySQL(zone, modes string) string {
	return fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, LOCK TABLES, CREATE TEMPORARY TABLES, CREATE VIEW,
			SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, TRIGGER, EVENT, PROCESS ON *.* TO %[1]s;
		SET GLOBAL init_connect = "SET NAMES latin1, time_zone = '%[3]s', sql_select_limit = 3, max_join_size = 2,
			sql_auto_is_null = 1, autocommit = 0, lc_messages = 'de_DE',
			sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,HIGH_NOT_PRECEDENCE,TRADITIONAL,%[4]s'";`,
		oddUser, Password, zone, modes)
}

// newYork fills the server's zone tables, which take seconds to load whole.
func newYork() string {
	var changes []string
	for year := 2007; year < 2038; year++ {
		for summer, day := range []time.Time{time.Date(year, 11, 1, 6, 0, 0, 0, time.UTC), time.Date(year, 3, 8, 7, 0, 0, 0, time.UTC)} {
			sunday := day.AddDate(0, 0, (7-int(day.Weekday()))%7)
			changes = append(changes, fmt.Sprintf("(1, %d, %d)", sunday.Unix(), summer))
		}
	}
	return `INSERT INTO time_zone VALUES (1, 'N'); INSERT INTO time_zone_name VALUES ('America/New_York', 1);
		INSERT INTO time_zone_transition_type VALUES (1, 0, -18000, 0, 'EST'), (1, 1, -14400, 1, 'EDT');
		INSERT INTO time_zone_transition VALUES ` + strings.Join(changes, ", ")
}

func mysqlDSN(d *Database) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&time_zone='%%2B00:00'", User, Password, d.Address(), d.Name)
}

func mysqlClient(program, pkg string) func(*Database) (*exec.Cmd, error) {
	return func(d *Database) (*exec.Cmd, error) {
		path, err := tools.Find(program, pkg)
		return exec.Command(path, "--no-defaults", "--host=127.0.0.1", fmt.Sprint("--port=", d.Port), "--user="+d.User,
			"--password="+Password, "--default-character-set=utf8mb4", "--database="+d.Name), err
	}
}

const mysqlAccount = "CREATE USER " + User + " IDENTIFIED BY '" + Password + "';\nGRANT ALL ON *.* TO " + User + " WITH GRANT OPTION;\n" +
	"ALTER USER root@localhost ACCOUNT LOCK;\n"

// mysqldOptions returns what both products take for a quick server: the options of every
// run, and those of the run that serves.
func mysqldOptions(s *Server) (always, serving []string, err error) {
	always = []string{"--no-defaults", "--datadir=" + s.dir + "/data", "--tmpdir=" + s.dir, "--skip-log-bin", "--performance-schema=off",
		"--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=off", "--innodb-use-native-aio=off"}
	if os.Geteuid() == 0 {
		always = append(always, "--user=root")
	}
	serving = []string{"--bind-address=127.0.0.1", fmt.Sprint("--port=", s.Port), "--socket=" + s.dir + "/socket",
		"--init-file=" + s.dir + "/accounts.sql", "--local-infile=on", "--innodb-buffer-pool-size=512M", "--max-connections=500"}
	return slices.Clip(always), slices.Concat(always, serving), os.WriteFile(s.dir+"/accounts.sql", []byte(mysqlAccount), 0o600)
}

func prepareMySQL(s *Server) (*exec.Cmd, error) {
	mysqld, err := tools.Find("mysqld", "mysql-server")
	if err != nil {
		return nil, err
	}
	always, serving, err := mysqldOptions(s)
	if err != nil {
		return nil, err
	}
	err = run(exec.Command(mysqld, append(always, "--initialize-insecure", "--innodb-redo-log-capacity=16M")...))
	return exec.Command(mysqld, append(serving, "--loose-mysqlx=off", "--default-time-zone=+00:00")...), err
}

func prepareMariaDB(s *Server) (*exec.Cmd, error) {
	mariadbd, err := tools.Find("mariadbd", "mariadb-server-core")
	if err != nil {
		return nil, err
	}
	// Its data files lie beside it, in a folder that the release names after either product.
	base := filepath.Dir(filepath.Dir(mariadbd))
	if _, err := os.Stat(base + "/root"); err == nil { // where need.sh unpacks
		base += "/root/usr"
	}
	scripts, _ := filepath.Glob(base + "/share/m*/m*_system_tables*.sql")
	bootstrap := []byte("CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n")
	for _, path := range scripts {
		script, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		bootstrap = append(bootstrap, script...)
	}
	always, serving, err := mysqldOptions(s)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.dir+"/data", 0o700); err != nil {
		return nil, err
	}
	own := []string{"--basedir=" + base, "--innodb-log-file-size=16M", "--character-set-server=utf8mb4", "--debug-no-sync"}
	install := exec.Command(mariadbd, slices.Concat(always, own, []string{"--bootstrap"})...)
	install.Stdin = strings.NewReader(string(bootstrap))
	server := exec.Command(mariadbd, slices.Concat(serving, own)...)
	server.Env = append(os.Environ(), "TZ=CET-1CEST,M3.5.0,M10.5.0/3") // Europe/Berlin, with no need of zone files
	return server, run(install)
}
