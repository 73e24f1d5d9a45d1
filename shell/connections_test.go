package shell

import (
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
)

func shopServer(t *testing.T, database string) *mongotest.Server {
	server := must(mongoServer())(t)
	noError(t, server.Client.Database(database).Drop(t.Context()))
	server.Insert(t, database, "orders", `{"_id": 1, "total": 2, "ship": {"city": "Oslo"}}`)
	server.Insert(t, database, "order lines", `{"_id": 1}`)
	return server
}

func TestCompletionOfConnections(t *testing.T) {
	server := shopServer(t, "browsed")
	unnamed := proxy.New(t, server.Address())
	t.Setenv("GADWALL_CONNECTION_SHOP", server.URI("browsed"))
	t.Setenv("GADWALL_CONNECTION_SERVER", server.URI(""))
	t.Setenv("GADWALL_CONNECTION_SPARE", unnamed.URL(server.URI("browsed")))
	t.Setenv("GADWALL_CONNECTION_OWN", unnamed.URL(server.URI("browsed")))
	db := must(engine.Open(t.Context(), "", false, nil))(t)
	defer func() { noError(t, db.Close()) }()
	must(db.Conn.ExecContext(t.Context(), "ATTACH '@server' AS whole; ATTACH ':memory:' AS own; CREATE TABLE own.t (a INT)"))(t)
	catalog := (&session{db: db}).newCatalog(t.Context())
	defer catalog.Close()

	wantCompletions(t, catalog, map[string]string{
		"FROM |":                            "own.|server.|shop.|spare.|whole.",
		"FROM sh|":                          "shop.",
		"FROM SHOP.|":                       `"order lines"|orders`,
		"FROM own.|":                        "t",
		"FROM server.brow|":                 "browsed.",
		"FROM whole.brow|":                  "browsed.",
		"INSERT INTO whole.browsed.orders|": "orders",
		"SELECT | FROM shop.orders":         "_id|ship|total",
		"SELECT o.ship.| FROM whole.browsed.orders o": "city",
		"SELECT zz| FROM shop.nothing":                "",
		"FROM sql_scan('@s|":                          "'@server'|'@shop'|'@spare'",
		"ATTACH '@sh|'":                               "'@shop",
		".tables sh|":                                 "shop",
	})
	must(db.Conn.ExecContext(t.Context(), "USE whole.browsed"))(t)
	catalog.Forget()
	wantCompletions(t, catalog, map[string]string{"FROM orde|": `"order lines"|orders`, "SELECT tot| FROM orders": "total"})
	if unnamed.Open() > 0 {
		t.Error("a server was asked that nobody had named")
	}
}

func TestSilentServersDoNotHoldUpThePrompt(t *testing.T) {
	t.Parallel()
	server := shopServer(t, "frozen")
	between := proxy.New(t, server.Address())
	s := newUser(t, "GADWALL_CONNECTION_SHOP="+between.URL(server.URI("frozen")), "GADWALL_CONNECTION_SILENT=mysql://"+between.Address()+"/db").shell()
	s.enter("ATTACH '@shop' AS s; CREATE TABLE mine (a INT);")
	between.SetFilter(func([]byte, bool, int64) (int, proxy.Fate) { return 0, proxy.Freeze })
	for _, typed := range []string{"FROM silent.", "FROM s.", "FROM s.orders WHERE t"} {
		s.press(typed)
		s.expectInput(prompt + typed)
		s.press("\t")
		s.expect("Still looking")
		s.submit(ctrlC)
	}
	s.press("FROM min")
	s.expectInput(prompt + "FROM min")
	s.tab()
	s.expectInput(prompt + "FROM mine")
	s.submit(";\r")
	s.expect("0 rows")
	s.press(ctrlD)
	s.expectExit(0)
}

func TestAddAsksWithoutEcho(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.sitAt(u.command("connections", "add", "shop"), 80, 24)
	s.expect("URL of shop (not shown):")
	s.press(shopServer(t, "asked").URI("asked") + "\r")
	s.expect("Added shop: MongoDB, 2 collections (order lines, orders)")
	if s.expectExit(0); strings.Contains(s.view().raw, "s3cret") {
		t.Errorf("the password shows:\n%s", s.view().text)
	}

	s = u.sitAt(u.program("sh", "-c", `"$0" connections add other; echo code $?; stty -a`, must(binary())(t)), 200, 24)
	s.expect("URL of other")
	s.press("half" + ctrlC)
	s.expect("code 130")
	s.expect(" echo ")
}
