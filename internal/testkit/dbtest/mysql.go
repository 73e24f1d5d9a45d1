package dbtest

import (
	"fmt"
	"os"
	"os/exec"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var mysql = &engine{
	scheme:        "mysql",
	driver:        "mysql",
	adminDatabase: "mysql",
	prepare:       prepareMySQL,
	abort:         os.Kill,
	dsn: func(d *Database) string {
		return fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true", User, Password, d.Address(), d.Name)
	},
	client: func(d *Database) (*exec.Cmd, error) {
		path, err := tools.Find("mysql", "mysql-client")
		return exec.Command(path, "--no-defaults", "--host=127.0.0.1", fmt.Sprint("--port=", d.Port), "--user="+User,
			"--password="+Password, "--default-character-set=utf8mb4", "--database="+d.Name), err
	},
}

func prepareMySQL(s *Server) (*exec.Cmd, error) {
	mysqld, err := tools.Find("mysqld", "mysql-server")
	if err != nil {
		return nil, err
	}
	accounts := fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n"+
		"ALTER USER root@localhost ACCOUNT LOCK;\n", User, Password)
	if err := os.WriteFile(s.dir+"/accounts.sql", []byte(accounts), 0o600); err != nil {
		return nil, err
	}
	command := func(args ...string) *exec.Cmd {
		common := []string{"--no-defaults", "--datadir=" + s.dir + "/data", "--skip-log-bin", "--performance-schema=off",
			"--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=off", "--innodb-use-native-aio=off"}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		return exec.Command(mysqld, append(common, args...)...)
	}
	if err := run(command("--initialize-insecure", "--innodb-redo-log-capacity=16M")); err != nil {
		return nil, err
	}
	return command("--bind-address=127.0.0.1", fmt.Sprint("--port=", s.Port), "--socket="+s.dir+"/socket", "--loose-mysqlx=off",
		"--init-file="+s.dir+"/accounts.sql", "--default-time-zone=+00:00", "--local-infile=on", "--innodb-buffer-pool-size=512M"), nil
}
