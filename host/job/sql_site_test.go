package job_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// An sqlSite is a site with an empty database of one kind.
type sqlSite struct {
	*site
	product string // as in the names of its plugins
	server  *dbtest.Database
	url     string
}

var (
	sqlKinds = []string{"postgres", "pgbouncer", "mysql", "mariadb-odd", "sqlite"}
	// oneOfEach serves where the job decides, and not the server.
	oneOfEach = []string{"pgbouncer", "mysql", "sqlite"}
)

func onEach(t *testing.T, kinds []string, test func(s sqlSite)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(newSite(t).database(kind)) })
	}
}

// database returns a further empty database of the site.
func (s *site) database(kind string) sqlSite {
	if kind == "sqlite" {
		path := s.path(fmt.Sprint(len(s.files(".")), ".sqlite"))
		s.write(strings.TrimPrefix(path, s.dir), "")
		return sqlSite{site: s, product: "sqlite", url: "jdbc:sqlite:" + path}
	}
	server, product := dbtest.Named(s, kind), "mysql"
	if slices.Contains(dbtest.PostgresKinds, kind) {
		product = "postgresql"
	}
	return sqlSite{s, product, server, server.JDBC()}
}

// client runs statements in the database's own client, and returns the rows with | between their fields.
func (s sqlSite) client(statements string) []string {
	s.Helper()
	var cmd *exec.Cmd
	program, err := tools.Find("sqlite3", "sqlite")
	if s.server == nil {
		cmd = exec.CommandContext(s.Context(), program, "-bail", "-nullvalue", "NULL", "-cmd", ".timeout 10000", strings.TrimPrefix(s.url, "jdbc:sqlite:"))
	} else if cmd, err = s.server.Client(); err == nil && s.product == "mysql" {
		cmd.Args = append(cmd.Args, "--skip-column-names", "--raw")
		statements = "SET sql_big_selects = 1, sql_select_limit = 1000; " + statements // which the odd servers limit
	} else if err == nil {
		cmd.Args = append(cmd.Args, "--no-align", "--tuples-only", "--pset=null=NULL")
	}
	if err != nil {
		s.Fatal(err)
	}
	var messages strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(statements+";"), &messages
	output, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s\nfailed: %v\n%s", statements, err, &messages)
	}
	return strings.FieldsFunc(strings.ReplaceAll(string(output), "\t", "|"), func(r rune) bool { return r == '\n' })
}

// create runs statements with default settings.
func (s sqlSite) create(statements string) {
	s.Helper()
	if s.server == nil {
		s.client(statements)
	} else {
		s.server.Exec(s, statements)
	}
}

func (s sqlSite) holds(query string, want ...string) {
	s.Helper()
	if got := s.client(query); !slices.Equal(got, want) {
		s.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func (s sqlSite) connection(keys string) string {
	return fmt.Sprintf(`{"jdbcUrl": %q, %s}`, s.url, keys)
}

func (s sqlSite) end(role, connection string, parameters ...string) string {
	if !strings.Contains(strings.Join(parameters, ""), `"column"`) {
		parameters = append(parameters, `"column": ["*"]`)
	}
	if s.server != nil {
		parameters = append(parameters, fmt.Sprintf(`"username": %q, "password": %q`, s.server.User, dbtest.Password))
	}
	return plugin(s.product+role, append(parameters, `"connection": [`+connection+`]`)...)
}

func (s sqlSite) into(table string, parameters ...string) string {
	return s.end("writer", s.connection(`"table": `+list([]string{table})), parameters...)
}

func (s sqlSite) from(table string, parameters ...string) string {
	return s.end("reader", s.connection(`"table": `+list([]string{table})), parameters...)
}

func (s sqlSite) query(query string, parameters ...string) string {
	return s.end("reader", s.connection(`"querySql": `+list([]string{query})), parameters...)
}

func strictly(text string) string { return withSetting(`"errorLimit": {"record": 0}`, text) }
