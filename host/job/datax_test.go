package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func TestAlternativeURLs(t *testing.T) {
	onEach(t, []string{"postgres", "mysql"}, func(s sqlSite) {
		down := proxy.New(s, s.server.Address())
		down.SetFilter(func([]byte, bool, int64) (int, proxy.Fate) { return 0, proxy.Cut })
		reader := func(urls ...string) string {
			return jobOf(s.end("reader", `{"querySql": ["SELECT 7"], "jdbcUrl": `+list(urls)+"}"), toStdout)
		}
		sqltest.Contains(s, s.prints(reader(down.URL(s.url), s.url), 0, "7").warnings, "jdbcUrl[0]", "A later URL is used")
		if o := s.prints(reader(s.url, down.URL(s.url)), 0, "7"); o.warnings != "" {
			s.Error(o.warnings)
		}
		s.fails(reader(down.URL(s.url), s.url+"_gone"), "jdbcUrl[0]", "jdbcUrl[1]")
	})
}

func TestSeveralDuckDBConnections(t *testing.T) {
	s := newSite(t)
	s.sql("a.db", "CREATE TABLE t AS SELECT 1 AS n")
	s.sql("out.db", "CREATE TABLE t AS SELECT 2 AS n")
	s.run(jobOf(plugin("duckdbreader", `"column": ["n"], "connection": [{"jdbcUrl": ["jdbc:duckdb:${dir}/gone.db", "jdbc:duckdb:${dir}/a.db"], "table": ["t"]},
		{"jdbcUrl": ["jdbc:duckdb:${dir}/out.db"], "querySql": ["SELECT n * 10 FROM t"]}]`), intoT(`"preSql": ["UPDATE t SET n = -n"]`)))
	s.wantRows("out.db", "FROM t", "-2", "1", "20")
}

func TestDataXsMongoDB(t *testing.T) {
	s := newSite(t)
	server, _ := s.mongo("")
	flat := func(collection string) string {
		return fmt.Sprintf(`"address": [%q], "userName": %q, "userPassword": %q, "authDb": "admin", "dbName": %q, "collectionName": %q`,
			server.Address(), mongotest.User, mongotest.Password, t.Name(), collection)
	}
	server.Insert(t, t.Name(), "c", `{"k": 1, "tags": ["a", 2, {"$oid": "0123456789abcdef01234567"}], "in": {"deep": [1, 2]}}`, `{"k": 2, "tags": "lone"}`, `{"k": 3, "tags": [null]}`)
	reader := plugin("mongodbreader", flat("c"), `"column": [{"name": "k", "type": "Long"}, {"name": "tags", "type": "Array", "splitter": ";"},
		{"name": "in.deep", "type": "document.array", "splitter": " "}]`)
	if o := s.prints(jobOf(reader, toStdout), 1, "1|a;2;0123456789abcdef01234567|1 2", "2|lone|NULL"); strings.Count(o.warnings, "\n") != 1 {
		t.Error(o.warnings)
	}

	write := func(rows, keys string) string {
		return jobOf(fromQuery(rows), plugin("mongodbwriter", flat("d"), keys, `"column": [{"name": "k", "type": "int"}, {"name": "v", "type": "Array", "splitter": " "}]`))
	}
	s.run(write("VALUES (1, 'a'), (2, 'b'), (3, 'c')", `"writeMode": {"isReplace": "false", "replaceKey": "k"}, "preSql": ""`))
	s.run(write("VALUES (1, 'x y')", `"writeMode": {"isReplace": "true", "replaceKey": "k"}, "preSql": "{\"type\": \"remove\", \"json\": \"{k: 2}\"}"`))
	s.wantDocuments(t.Name(), "d", `{"k": 1, "v": ["x", "y"]}`, `{"k": 3, "v": ["c"]}`)
	s.fails(write("SELECT 1, 'a'", `"writeMode": {"isReplace": true}`), "writeMode.replaceKey: is required")
}

func TestDigest(t *testing.T) {
	s := newSite(t)
	rows := fromQuery("VALUES ('abc'), (NULL)")
	s.prints(jobOf(rows, toStdout, dx("digest", "md5", "toUpperCase")), 0, "900150983CD24FB0D6963F7D28E17F72", "D41D8CD98F00B204E9800998ECF8427E")
	s.prints(jobOf(rows, toStdout, dx("digest", "SHA1", "toLowerCase")), 0, "a9993e364706816aba3e25717850c26c9cd0d89d", "da39a3ee5e6b4b0d3255bfef95601890afd80709")
	s.fails(jobOf(rows, toStdout, dx("digest", "crc", "toLowerCase")), `paras[0]: "crc" is not known`)
}

func TestDataXsTextFiles(t *testing.T) {
	s := newSite(t)
	for config, c := range map[string][2]string{
		`"useTextQualifier": false, "safetySwitch": false`: {`"a,b`, `"a|b`},
		`"textQualifier": 126`:                             {`~a,b~,c`, `a,b|c`},
		`"escapeMode": 2`:                                  {`"a\"b",c`, `a"b|c`},
	} {
		s.write("in.csv", c[0])
		s.prints(jobOf(plugin("txtfilereader", `"path": "${dir}/in.csv", "column": ["*"], "csvReaderConfig": {`+config+"}"), toStdout), 0, c[1])
	}
	s.run(jobOf(oneRow, intoFile(`"fileFormat": "sql", "table": "t", "quoteChar": "`+"`"+`", "header": ["a b"]`)))
	sqltest.Contains(t, s.read("out/*"), "(`a b`)")
}

func TestVariablesOfTheEnvironment(t *testing.T) {
	const odd = `O'Br"ien\n ${HOME} \`
	onEach(t, []string{"postgres", "mysql", "sqlite"}, func(s sqlSite) {
		for name, text := range map[string]string{
			"job.json": jobOf(s.query("SELECT '${ODD}' AS a, '$ODD' AS b, '${BOTH}' AS c, ${N} + 1 AS d"), toStdout),
			"job.yaml": jobOf(constants(`{"value": "${ODD}"}, {"value": "$ODD"}, {"value": "${BOTH}"}, {"value": "3"}`), toStdout),
		} {
			s.write(name, strings.ReplaceAll(text, dbtest.Password, "${WORD}"))
			cmd := s.command("run", name, "-p", "-DBOTH=given")
			cmd.Env = append(cmd.Env, "ODD="+odd, "BOTH=inherited", "N=2", "WORD="+dbtest.Password)
			if stdout, _ := s.wantExit(cmd, 0); stdout != odd+"\t$ODD\tgiven\t3\n" {
				s.Errorf("%s printed %q", name, stdout)
			}
		}
	})
}

func TestAnInheritedPasswordShowsNowhere(t *testing.T) {
	onEach(t, []string{"postgres", "mysql"}, func(s sqlSite) {
		const password = `hu'sh"hu\sh-hush`
		user := "u" + s.server.Name
		s.create("CREATE TABLE t(v varchar(3));" + map[string]string{
			"postgresql": `CREATE ROLE ` + user + ` LOGIN SUPERUSER PASSWORD 'hu''sh"hu\sh-hush'`,
			"mysql":      `CREATE USER ` + user + ` IDENTIFIED BY 'hu''sh"hu\\sh-hush'; GRANT ALL ON *.* TO ` + user,
		}[s.product])
		login := strings.NewReplacer(dbtest.Password, "${X}", `"`+s.server.User+`"`, `"`+user+`"`).Replace
		for text, code := range map[string]int{
			jobOf(oneRow, s.into("t", `"postSql": ["SELECT '${X}'"]`)):          0,
			jobOf(oneRow, s.into("t", `"postSql": ["SELECT nothing('${X}')"]`)): 2,
			jobOf(fromQuery("SELECT 'long'"), s.into("t")):                      2,
		} {
			s.write("job.json", login(text))
			for flag, code := range map[string]int{"--explain": 0, "-p=": code} {
				cmd := s.command("run", "job.json", flag)
				cmd.Env = append(cmd.Env, "X="+password)
				if stdout, stderr := s.wantExit(cmd, code); strings.Contains(stdout+stderr, "hush") || strings.Contains(stdout+stderr, "hu'") {
					s.Errorf("%s shows the password:\n%s%s", flag, stdout, stderr)
				}
			}
		}
	})
}

func TestNamedConnections(t *testing.T) {
	s := newSite(t).database("postgres")
	s.create("CREATE TABLE t(n int)")
	s.sql("local.db", "CREATE TABLE t AS SELECT 5 AS n")
	server, _ := s.mongo("")
	server.Insert(t, t.Name(), "c", `{"n": 0}`)
	run := func(code int, reader, writer string, flags ...string) string {
		s.write("job.json", jobOf(reader, writer))
		cmd := s.command(append([]string{"run", "job.json"}, flags...)...)
		cmd.Env = append(cmd.Env, "GADWALL_CONNECTION_CRM="+s.server.URL(), "GADWALL_CONNECTION_LOCAL=duckdb:"+s.path("local.db"), "GADWALL_CONNECTION_SHOP="+server.URI("admin"))
		stdout, stderr := s.wantExit(cmd, code)
		if strings.Contains(stdout+stderr, dbtest.Password) || strings.Contains(stdout+stderr, mongotest.Password) {
			t.Errorf("a password shows:\n%s%s", stdout, stderr)
		}
		return stdout + stderr
	}
	named := func(name, url string) string {
		return plugin(name, `"column": ["n"], "connection": {"table": ["t"], "jdbcUrl": "`+url+`"}`)
	}
	shop := `"connection": {"address": ["@shop"], "database": "` + t.Name() + `", "collection": "c"}`
	toShop := plugin("mongodbwriter", shop, `"column": [{"name": "n", "type": "int"}], "preSql": {"type": "drop"}`)

	run(0, named("duckdbreader", "@local"), named("postgresqlwriter", "@crm"))
	run(0, named("postgresqlreader", "@crm"), toShop)
	run(0, plugin("mongodbreader", shop, `"column": ["n"]`), named("postgresqlwriter", "@crm"))
	s.holds("TABLE t", "5", "5")
	sqltest.Contains(t, run(0, named("postgresqlreader", "@crm"), toShop, "--explain"), "sql_query('@crm'", "TO '@shop'")
	sqltest.Contains(t, run(2, named("mysqlreader", "@crm"), toStdout), "jdbcUrl: @crm is not a mysql database")
	sqltest.Contains(t, run(2, oneRow, named("postgresqlwriter", "@crn")), "jdbcUrl", "did you mean")
}
