package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
)

func init() {
	suites["connections"] = func(b *bench) error {
		return errors.Join(
			b.sqlTrips("PostgreSQL", dbtest.StartPostgres, "-c"),
			b.sqlTrips("MySQL", dbtest.StartMySQL, "-e"),
			withMongo(mongoBench.trips)(b),
		)
	}
}

// Each database has this many tables, one of which is orders.
const (
	distantTables = 300
	distantOrders = 1000
	latency       = 20 * time.Millisecond
)

func (b *bench) sqlTrips(product string, start func() (*dbtest.Server, error), queryFlag string) error {
	server, err := start()
	if err != nil {
		return err
	}
	defer server.Stop()
	var script strings.Builder
	for id := range distantOrders {
		fmt.Fprintf(&script, "INSERT INTO orders VALUES (%d, 1.5, '2024-01-01', 'order %[1]d');", id)
	}
	for i := range distantTables - 1 {
		fmt.Fprintf(&script, "CREATE TABLE other_%d (id INT, note TEXT);", i)
	}
	db, err := ordersOn(server, "ALTER TABLE orders ADD PRIMARY KEY (id);"+script.String())
	if err != nil {
		return err
	}
	p, err := proxy.Start(server.Address())
	if err != nil {
		return err
	}
	defer p.Close()
	client, err := db.Via(p.Port()).Client()
	if err != nil {
		return err
	}
	return b.trips(product, p, p.URL(db.URL()), "id", append(client.Args, queryFlag, "SELECT * FROM orders WHERE id = 7"))
}

func (m mongoBench) trips() error {
	ctx, db := context.Background(), m.server.Client.Database("bench")
	var orders []bson.M
	for id := range distantOrders {
		orders = append(orders, bson.M{"_id": id, "amount": 1.5, "note": fmt.Sprint("order ", id)})
	}
	_, err := db.Collection("orders").InsertMany(ctx, orders)
	for i := 0; i < distantTables-1 && err == nil; i++ {
		_, err = db.Collection(fmt.Sprint("other_", i)).InsertOne(ctx, bson.M{"note": "one"})
	}
	if err != nil {
		return err
	}
	p, err := proxy.Start(m.server.Address())
	if err != nil {
		return err
	}
	defer p.Close()
	return m.bench.trips("MongoDB", p, p.URL(m.uri), "_id", nil)
}

// A trip is what some work has cost on the network.
type trip struct {
	inARow, bytes float64
	time          time.Duration
}

// trips adds the rows of one product. The client, if there is one, looks up order 7.
func (b *bench) trips(product string, p *proxy.Proxy, url, key string, client []string) (err error) {
	p.SetDelay(latency)
	ours := func(script string) []string {
		return append([]string{"env", "GADWALL_CONNECTION_SHOP=" + url}, b.sql(script)...)
	}
	count := func(args []string) trip {
		var took cost
		var failure error
		c := p.Count(func() { took, failure = command{args: args, want: "order 7"}.run() })
		err = errors.Join(err, failure)
		return trip{float64(c.InARow), float64(c.Bytes), took.wall}
	}
	row := func(work string, t trip, most float64) {
		limit := ""
		if most > 0 {
			if limit = fmt.Sprint(most); t.inARow > most {
				log.Printf("%s, %s: %v round trips are over the limit of %v", product, work, t.inARow, most)
			}
		}
		b.traffic = append(b.traffic, fmt.Sprintf("| %s: %s | %.3g | %s | %.0f | %d ms |", product, work, t.inARow, limit, t.bytes, t.time.Milliseconds()))
	}
	lookup := func(catalog string, id int) string {
		return fmt.Sprintf("FROM %s.orders WHERE %s = %d;", catalog, key, id)
	}

	const repeats, mostBytes = 20, 10_000
	for _, way := range []struct{ name, before, catalog string }{{"named", "", "shop"}, {"attached", "ATTACH '@shop' AS s;", "s"}} {
		script := way.before + lookup(way.catalog, 7)
		first := count(ours(script))
		for id := range repeats {
			script += lookup(way.catalog, 100+id)
		}
		all := count(ours(script))
		each := trip{(all.inARow - first.inARow) / repeats, (all.bytes - first.bytes) / repeats, (all.time - first.time) / repeats}
		if row("a repeated lookup, "+way.name, each, 2); each.bytes > mostBytes {
			log.Printf("%s: the %.0f bytes of a lookup are over the limit of %d", product, each.bytes, mostBytes)
		}
		switch {
		case way.before != "":
			row(fmt.Sprintf("attach %d tables and query one", distantTables), first, 25)
		case client == nil:
			row("one lookup from a cold start", first, 0)
		default:
			theirs := count(client)
			row("one lookup from a cold start", first, math.Floor(1.5*theirs.inARow))
			row("the same in the server's client", theirs, 0)
		}
	}
	return err
}
