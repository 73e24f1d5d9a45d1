package connections_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// userHas gives the test a connections file of its own, and returns its path.
func userHas(t *testing.T, text string) string {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	path, err := connections.Path()
	noError(t, errors.Join(err, os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	noError(t, err)
	return string(text)
}

func add(name, url string) error {
	c, err := connections.New(name, url)
	if err != nil {
		return err
	}
	return connections.Add(c, true)
}

func wantURL(t *testing.T, text, want string) {
	t.Helper()
	if got, err := connections.Resolve(text); got != want || err != nil {
		t.Errorf("%s is %q (%v), want %q", text, got, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got the error %v, want %q and no password", err, parts)
	}
	sqltest.Contains(t, err.Error(), parts...)
}

func resolveError(text string) error {
	_, err := connections.Resolve(text)
	return err
}

// Users have files like this one, so it never changes.
func TestVersion1(t *testing.T) {
	path := userHas(t, read(t, "testdata/version1.yaml"))
	t.Setenv("CRM_PASSWORD", "p@ss")
	t.Setenv("WAREHOUSE_URL", "mysql://ann:a%40b@db/w")
	for name, want := range map[string]string{
		"@shop":      "mongodb://ann:s3cr#t@localhost:27017/shop?authSource=admin",
		"@crm":       "postgres://ann:p%40ss@db.example/crm",
		"@warehouse": "mysql://ann:a%40b@db/w",
		"@notes":     "sqlite:/home/ann/my notes: 2024.db",
		"@Beside":    "sqlite:" + filepath.Dir(path) + "/data/local.db",
	} {
		wantURL(t, name, want)
	}
}

func TestWaysToSaveTheFile(t *testing.T) {
	const text = "# mine\nversion: 1\n\na: sqlite:/a # first\nb: sqlite:/b\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, variant := range []string{
		text, "\ufeff" + text, utf16, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.TrimSpace(text),
		strings.ReplaceAll(text, ": ", ":\t"), strings.ReplaceAll(text, "\n", " \t\n"), strings.ReplaceAll(text, "\n", "\n  "), "---\n" + text,
		"# mine\n---\na: sqlite:/a\nb: sqlite:/b", "# mine\nB: >-\n  sqlite:/b\nA:\n  'sqlite:/a'\nVersion: '1'\n",
	} {
		path := userHas(t, variant)
		wantURL(t, "@a", "sqlite:/a")
		wantURL(t, "@b", "sqlite:/b")
		if err := errors.Join(add("c", "sqlite:/c"), connections.Remove("b")); err != nil {
			t.Fatalf("%q: %v", variant, err)
		}
		wantURL(t, "@a", "sqlite:/a")
		wantURL(t, "@c", "sqlite:/c")
		wantError(t, resolveError("@b"), `no connection is named "b"`)
		sqltest.Contains(t, read(t, path), "# mine", "ersion:")
	}
}

func TestMistakesHaveALineAndNoPassword(t *testing.T) {
	const url = "postgres://ann:hunter2@db/crm"
	for text, want := range map[string]string{
		"crm:" + url: "line 1: write each connection on a line of its own",
		"a: sqlite:/a\ncrm:" + url + "\nb: sqlite:/b": "line 2",
		"a: sqlite:/a\n  crm:" + url:                  `line 1: the URL of "a" runs on`,
		"a: sqlite:/a\n  crm: " + url:                 "line 2 is not valid YAML",
		"a: sqlite:/a\n\tcrm: " + url:                 "line 2 is not valid YAML",
		"\ncrm: '" + url + "\n\nb: sqlite:/b":         "line 2 is not valid YAML",
		"crm: *hunter2":                               "line 1 is not valid YAML",
		"crm: hunter2":                                "line 1: the URL has no scheme",
		"\n" + url + ": crm":                          "line 2: a name has only the letters",
		"- " + url:                                    "line 1: write each",
		"connections:\n  crm: " + url:                 `line 1: "connections" has no URL`,
		"crm:\n":                                      `line 1: "crm" has no URL`,
		"crm: " + url + "\n\nCRM: " + url:             `line 3: "CRM" is also on line 1`,
		"Main: " + url:                                `line 1: "Main" is a catalog or a schema of DuckDB's own`,
		"version: " + url:                             "line 1: version is that of the file's format",
		"crm: {url: x}\nversion: 2":                   "line 2: the file has format version 2, and this Gadwall reads only version 1: upgrade",
		"a: sqlite:/a\n# caf\xe9\ncrm: " + url:        "line 2 is not UTF-8",
		strings.Repeat("# hunter2\n", 1<<17):          "at most 1 MiB",
	} {
		path := userHas(t, text)
		wantError(t, resolveError("@crm"), path, want)
		if wantError(t, add("other", "sqlite:/x"), want); read(t, path) != text {
			t.Errorf("%q has been changed", text)
		}
	}
}

func TestAFileThatOthersCanReachIsRefused(t *testing.T) {
	path := userHas(t, "a: sqlite:/a")
	t.Setenv("GADWALL_CONNECTION_B", "sqlite:/b")
	for _, mode := range []os.FileMode{0o644, 0o640, 0o602} {
		noError(t, os.Chmod(path, mode))
		wantError(t, resolveError("@a"), "run chmod 600 "+path)
		wantURL(t, "@b", "sqlite:/b")
	}
}

func TestLookingUp(t *testing.T) {
	path := userHas(t, "Shop: sqlite:/file\ncrm: mysql://${UNSET_HOST}/crm\nodd: mysql://ann:hunter2${@db\nempty: ${EMPTY}")
	t.Setenv("EMPTY", "")
	wantURL(t, "sqlite:@shop", "sqlite:@shop")
	wantURL(t, "@sHOP", "sqlite:/file")
	wantError(t, resolveError("@shpo"), `no connection is named "shpo"; did you mean "Shop"?`)
	wantError(t, resolveError("@mysql://ann:hunter2@db"), "a name has only")
	wantError(t, resolveError("@crm"), `connection "crm": its URL needs the variable UNSET_HOST`)
	wantError(t, resolveError("@odd"), "write ${ as %24{")
	wantError(t, resolveError("@empty"), "no scheme") // '' would be MongoDB's default server

	noError(t, os.WriteFile(path, []byte("shop: sqlite:/edit"), 0o600))
	t.Setenv("GADWALL_CONNECTION_SHOP", "")
	wantURL(t, "@shop", "sqlite:/edit")
	t.Setenv("GADWALL_CONNECTION_SHOP", "sqlite:${AS_IT_IS}")
	wantURL(t, "@shop", "sqlite:${AS_IT_IS}")
	t.Setenv("GADWALL_CONNECTION_TEMP", "sqlite:/t")
	wantError(t, resolveError("@temp"), "GADWALL_CONNECTION_TEMP", "DuckDB's own")
}

func TestVariablesStayText(t *testing.T) {
	userHas(t, `
a: postgres://${U}:${P}@${H}/${D}?application_name=${P}
b: jdbc:mysql://${H}/${D}?user=${U}&password=${P}&application_name=${P}
m: mongodb://${U}:${P}@${H}/shop?appName=${P}
f: sqlite:/${P}.db`)
	random, parts := rand.New(rand.NewPCG(1, 2)), strings.Split(`@|/|%|%40|#|$|${U}|:|?|&|=|+| |,|[|'|"|\|;|é|x`, "|")
	odd := func(name string) (value string) {
		for range 1 + random.IntN(6) {
			value += parts[random.IntN(len(parts))]
		}
		t.Setenv(name, value)
		return value
	}
	const hosts = "db:5432,[::1]:5433"
	t.Setenv("H", hosts)
	for range 300 {
		user, password, database := odd("U"), odd("P"), odd("D")
		for _, name := range []string{"@a", "@b"} {
			url, err := connections.Resolve(name)
			a := rdbms.ParseURL(url, rdbms.Login{})
			if err != nil || a.User != user || a.Password != password || a.Hosts != hosts || a.Database != database || a.Options.Get("application_name") != password || len(a.Options) != 1 {
				t.Fatalf("%s is read as %+v (%v)", url, a, err)
			}
		}
		url, _ := connections.Resolve("@m")
		if m, err := connstring.Parse(url); err != nil || m.Username != user || m.Password != password || m.AppName != password || strings.Join(m.Hosts, ",") != hosts {
			t.Fatalf("%s is read as %#v (%v)", url, m, err)
		}
		wantURL(t, "@f", "sqlite:/"+password+".db")
	}
}

func TestAnyURLComesBack(t *testing.T) {
	userHas(t, "")
	for _, password := range []string{"a #b", "a: b", `"a'\n`, "é\u00a0\u2028\x7f\t", "{*&![", "a:"} {
		for _, url := range []string{"mysql://ann:" + password + "@db", "mysql://db?password=" + password + "x"} {
			noError(t, add("a", url))
			wantURL(t, "@a", url)
			if c, _ := connections.Find("a"); strings.Contains(c.Shown(), password[len(password)-2:]) {
				t.Errorf("it is shown as %s", c.Shown())
			}
		}
	}
}

func TestNoPasswordIsShown(t *testing.T) {
	userHas(t, "a: ${S}://ann:hunter2@db\nb: ${BASE}&password=hunter2\nc: ${WHOLE}\nd: jdbc:duckdb:/d;motherduck_token=hunter2\ne: mysql://ann:12/hunter2@db")
	t.Setenv("GADWALL_CONNECTION_F", "hunter2")
	all, err := connections.All()
	const want = "${S}*** ${BASE}*** ${WHOLE} jdbc:duckdb:/d;motherduck_token=*** mysql://ann:***@db ***"
	if got := each.Join(all, " ", connections.Connection.Shown); got != want || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestEditsKeepTheRest(t *testing.T) {
	path := userHas(t, "# the shop\r\nshop:   sqlite:/s   # mine\r\n\r\n# old\r\nold:\r\n  # within\r\n  sqlite:/o\r\nkept: sqlite:/k # was slow\r\n# the end")
	noError(t, errors.Join(connections.Remove("OLD"), add("new", "sqlite:/n"), add("kept", "sqlite:/k2")))
	const want = "version: 1\r\n# the shop\r\nshop:   sqlite:/s   # mine\r\n\r\n# old\r\n  # within\r\nkept: sqlite:/k2 # was slow\r\n# the end\r\nnew: sqlite:/n\r\n"
	if got := read(t, path); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for _, text := range []string{"{a: 'sqlite:/a', b: 'sqlite:/b'}", "a: &same sqlite:/b\nb: *same"} {
		userHas(t, text)
		wantError(t, connections.Remove("a"), "make the change in an editor")
		wantURL(t, "@b", "sqlite:/b")
	}
}

func TestAddsAtOnceThroughALink(t *testing.T) {
	path, target := userHas(t, ""), filepath.Join(t.TempDir(), "dotfile")
	noError(t, errors.Join(os.Rename(path, target), os.Symlink(target, path)))
	const n = 12
	var adding sync.WaitGroup
	for i := range n {
		adding.Go(func() {
			if err := add(fmt.Sprint("c", i), "sqlite:/x"); err != nil {
				t.Error(err)
			}
			wantURL(t, fmt.Sprint("@c", i), "sqlite:/x")
		})
	}
	adding.Wait()
	link, _ := os.Readlink(path)
	if info, err := os.Stat(target); err != nil || link != target || info.Mode() != 0o600 || strings.Count(read(t, target), "\n") != n+1 {
		t.Errorf("the link leads to %q, and the file has\n%s", link, read(t, target))
	}
}
