package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver "sqlite3"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
)

func init() {
	suites["pushdown"] = func(b *bench) error {
		return errors.Join(b.eachStore(b.againstNative), b.withoutSource())
	}
	suites["pushdown-tenfold"], onlyByName["pushdown-tenfold"] = func(b *bench) error { return b.eachStore(b.tenfold) }, true
}

const (
	pushedRows = 2_000_000
	// mostMoved is the limit on the bytes of a query that an index serves.
	mostMoved = 100_000
)

// A store is a database whose table orders has indexes on placed and customer, which may be NULL.
// A customer has one order, and there are ten statuses.
type store struct {
	name, url string
	address   string // of its server, if it has one
	// grow adds the orders after one number, up to another.
	grow func(from, to int) error
	// native runs a question through the driver, and returns how many rows it gave.
	native func(question) (rows int, err error)
	// groupLimit is that of GROUP BY against the native query, or 0.
	groupLimit float64
}

// A question is asked in Gadwall's SQL, in the server's, and of MongoDB.
type question struct {
	label, ours, theirs string
	mongo               func(context.Context, *mongo.Collection) (*mongo.Cursor, error)
	rows                int
}

func (b *bench) keyFiles() string { return sqltext.String(filepath.Join(b.dir, "keys*.csv")) }

// indexedQuestions writes the files that the last of them joins.
func (b *bench) indexedQuestions() ([]question, error) {
	var keys []int
	for file := range 2 {
		text := "customer,name\n"
		for range 10 {
			keys = append(keys, 1+len(keys)*b.rows(pushedRows)/20)
			text += fmt.Sprintf("%d,customer %[1]d\n", keys[len(keys)-1])
		}
		if err := os.WriteFile(filepath.Join(b.dir, fmt.Sprint("keys", file, ".csv")), []byte(text), 0o666); err != nil {
			return nil, err
		}
	}
	latest := func(n int64) func(context.Context, *mongo.Collection) (*mongo.Cursor, error) {
		return func(ctx context.Context, c *mongo.Collection) (*mongo.Cursor, error) {
			return c.Find(ctx, bson.D{}, options.Find().SetSort(bson.M{"placed": -1}).SetLimit(n))
		}
	}
	return []question{
		{"top five", "FROM %s ORDER BY placed DESC LIMIT 5", "SELECT * FROM orders ORDER BY placed DESC LIMIT 5", latest(5), 5},
		{"`max`", "SELECT max(placed) FROM %s", "SELECT max(placed) FROM orders", latest(1), 1},
		{"a join with 20 keys from a CSV glob", "FROM %s JOIN " + b.keyFiles() + " USING (customer)",
			"SELECT * FROM orders WHERE customer IN (" + each.Join(keys, ", ", func(key int) string { return fmt.Sprint(key) }) + ")",
			func(ctx context.Context, c *mongo.Collection) (*mongo.Cursor, error) {
				return c.Find(ctx, bson.M{"customer": bson.M{"$in": keys}})
			}, len(keys)},
	}, nil
}

var tenGroups = question{
	"GROUP BY with ten groups", "SELECT status, count(*), sum(amount) FROM %s GROUP BY status", "SELECT status, count(*), sum(amount) FROM orders GROUP BY status",
	func(ctx context.Context, c *mongo.Collection) (*mongo.Cursor, error) {
		return c.Aggregate(ctx, bson.A{bson.M{"$group": bson.M{"_id": "$status", "n": bson.M{"$sum": 1}, "amount": bson.M{"$sum": "$amount"}}}})
	}, 10,
}

func (b *bench) eachStore(measure func(store, *session) error) error {
	use := func(s store) error {
		if err := s.grow(0, b.rows(pushedRows)); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		shell, err := b.startShell(s.url)
		if err != nil {
			return err
		}
		return errors.Join(measure(s, shell), shell.close())
	}
	onServer := func(name string, start func() (*dbtest.Server, error), timestamp string, fill ...string) error {
		return withDatabase(start, func(db *dbtest.Database) error {
			s := sqlStore(name, db.URL(), db.DB, timestamp, fill...)
			s.address, s.groupLimit = db.Address(), 1.2
			return use(s)
		})
	}
	path := filepath.Join(b.dir, "orders.db")
	file, err := sql.Open("sqlite3", path)
	if err != nil {
		return err
	}
	defer file.Close()
	const numbers = "INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT ${FROM} + 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${TO}) "
	return errors.Join(
		onServer("PostgreSQL", dbtest.StartPostgres, "TIMESTAMPTZ", `INSERT INTO orders SELECT i, i, TIMESTAMPTZ '2020-01-01' + i * INTERVAL '1 second',
			'status ' || i % 10, i * 7919 % 10000000 / 100.0 FROM generate_series(${FROM}::bigint + 1, ${TO}) i`, "VACUUM (FREEZE, ANALYZE) orders"),
		onServer("MySQL", dbtest.StartMySQL, "DATETIME", "SET cte_max_recursion_depth = ${TO};"+numbers+
			"SELECT i, i, TIMESTAMP '2020-01-01 00:00:00' + INTERVAL i SECOND, CONCAT('status ', i % 10), i * 7919 % 10000000 / 100 FROM n", "ANALYZE TABLE orders"),
		use(sqlStore("SQLite", "sqlite:"+path, file, "DATETIME", numbers+
			"SELECT i, i, datetime(1577836800 + i, 'unixepoch'), 'status ' || (i % 10), i * 7919 % 10000000 / 100.0 FROM n")),
		withMongo(func(m mongoBench) error {
			// A debug build would spill the native $group at every document, for minutes.
			const spilling = "internalQuerySlotBasedExecutionHashAggIncreasedSpilling"
			if err := m.server.Admin(bson.D{{Key: "setParameter", Value: 1}, {Key: spilling, Value: "never"}}); err != nil {
				return err
			}
			return use(m.store())
		})(b),
	)
}

func sqlStore(name, url string, db *sql.DB, timestamp string, fill ...string) store {
	return store{name: name, url: url,
		grow: func(from, to int) error {
			statements := fill
			if from == 0 {
				statements = slices.Concat([]string{"CREATE TABLE orders (id BIGINT PRIMARY KEY, customer BIGINT, placed " + timestamp + ", status VARCHAR(20), amount DECIMAL(12,2))"},
					fill[:1], []string{"CREATE INDEX placed ON orders (placed)", "CREATE INDEX customer ON orders (customer)"}, fill[1:])
			}
			_, err := each.Try(statements, func(statement string) (sql.Result, error) {
				return db.Exec(strings.NewReplacer("${FROM}", fmt.Sprint(from), "${TO}", fmt.Sprint(to)).Replace(statement))
			})
			return err
		},
		native: func(q question) (int, error) {
			rows, err := sqltext.Rows(db.Query(q.theirs))
			return len(rows), err
		},
	}
}

func (m mongoBench) store() store {
	ctx, orders := context.Background(), m.server.Client.Database("bench").Collection("orders")
	return store{name: "MongoDB", url: m.uri, address: m.server.Address(),
		grow: func(from, to int) error {
			err := m.load(m.copyTo("orders", fmt.Sprintf(`SELECT printf('%%024x', i) _id, i customer, TIMESTAMP '2020-01-01' + to_seconds(i) placed,
				'status ' || i %% 10 status, i * 7919 %% 10000000 amount FROM range(%d + 1, %d + 1) r(i)`, from, to)))
			if err == nil {
				_, err = orders.Indexes().CreateMany(ctx, []mongo.IndexModel{{Keys: bson.M{"placed": 1}}, {Keys: bson.M{"customer": 1}}})
			}
			return err
		},
		native: func(q question) (int, error) {
			var documents []bson.D
			cursor, err := q.mongo(ctx, orders)
			if err == nil {
				err = cursor.All(ctx, &documents)
			}
			return len(documents), err
		},
	}
}

// A session is a running shell, in which a store's table is shop.orders.
type session struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (b *bench) startShell(url string) (*session, error) {
	cmd := exec.Command(b.gadwall, "-no-init", "-csv", "-noheader")
	cmd.Env, cmd.Stderr = append(os.Environ(), "GADWALL_CONNECTION_SHOP="+url), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	return &session{cmd, in, bufio.NewReader(out)}, errors.Join(inErr, outErr, cmd.Start())
}

// ask returns work that runs a statement and checks how many rows it gives.
func (s *session) ask(statement string, rows int) func() error {
	return func() error {
		_, err := fmt.Fprintf(s.in, "%s;\n.print end\n", statement)
		got := -1
		for line := ""; err == nil && strings.TrimSpace(line) != "end"; got++ {
			line, err = s.out.ReadString('\n')
		}
		if err != nil || got != rows {
			return errors.Join(fmt.Errorf("%s gave %d rows, want %d", statement, got, rows), err)
		}
		return nil
	}
}

func (s *session) answer(q question) func() error {
	return s.ask(fmt.Sprintf(q.ours, "shop.orders"), q.rows)
}

func (s *session) close() error { return errors.Join(s.in.Close(), s.cmd.Wait()) }

func (s store) answer(q question) func() error {
	return func() error {
		rows, err := s.native(q)
		if err == nil && rows != q.rows {
			err = fmt.Errorf("the native query for %s gave %d rows, want %d", q.label, rows, q.rows)
		}
		return err
	}
}

// quickRounds multiplies the rounds of what takes milliseconds.
const quickRounds = 4

// timed is takeTurns for works in this process.
func timed(rounds int, works ...func() error) ([]series, error) {
	return takeTurns(rounds, each.Map(works, func(work func() error) func() (cost, error) {
		return func() (cost, error) {
			start := time.Now()
			err := work()
			return cost{wall: time.Since(start)}, err
		}
	})...)
}

// A bound is so many times another's time, plus some. The zero one is none.
type bound struct {
	times float64
	plus  time.Duration
}

// report adds a row.
func (b *bench) report(work, against string, ours, theirs series, limit bound, moved string) {
	millis := func(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
	own, other, ratio, most := ours.typical().wall, theirs.typical().wall, ours.over(theirs), ""
	if allowed := time.Duration(limit.times*float64(other)) + limit.plus; allowed > 0 {
		if most = millis(allowed); limit.plus > 0 && own > allowed || limit.plus == 0 && ratio > limit.times {
			log.Printf("%s: %s, a ratio of %.2f, is over its limit of %s", work, millis(own), ratio, most)
		}
	}
	b.inShell = append(b.inShell, fmt.Sprintf("| %s | %s | %.2f | %s | %s | %s | %s |", work, against, ratio, millis(own), millis(other), most, moved))
}

func (b *bench) againstNative(s store, shell *session) error {
	questions, err := b.indexedQuestions()
	if err != nil {
		return err
	}
	for _, q := range append(questions, tenGroups) {
		rounds, limit := b.rounds*quickRounds, bound{2, 10 * time.Millisecond}
		if q.label == tenGroups.label {
			rounds, limit = b.rounds, bound{times: s.groupLimit}
		}
		times, err := timed(rounds, shell.answer(q), s.answer(q))
		if err != nil {
			return err
		}
		moved, err := b.moved(s, q)
		if err != nil {
			return err
		}
		b.report(s.name+": "+q.label, "The native query", times[0], times[1], limit, moved)
	}
	join := questions[len(questions)-1]
	times, err := timed(b.rounds*quickRounds, shell.answer(join), shell.ask("FROM "+b.keyFiles(), join.rows))
	if err != nil {
		return err
	}
	b.report(s.name+": "+join.label, "DuckDB reading the glob alone", times[0], times[1], bound{}, "")
	// No server is asked for a hash, so every row is fetched either way.
	return b.onAndOff(s.name+": a full scan", s.url, "SELECT bit_xor(hash(customer, placed, status, amount)) FROM shop.orders", b.rounds, bound{times: 1.03})
}

// moved returns the bytes of a question that a shell has been asked before.
func (b *bench) moved(s store, q question) (string, error) {
	if s.address == "" {
		return "", nil
	}
	p, err := proxy.Start(s.address)
	if err != nil {
		return "", err
	}
	defer p.Close()
	shell, err := b.startShell(p.URL(s.url))
	if err != nil {
		return "", err
	}
	err = shell.answer(q)()
	bytes := p.Count(func() { err = errors.Join(err, shell.answer(q)()) }).Bytes
	if bytes > mostMoved && q.label != tenGroups.label {
		log.Printf("%s: %s moves %d bytes, over its limit of %d", s.name, q.label, bytes, mostMoved)
	}
	return fmt.Sprint(bytes), errors.Join(err, shell.close())
}

// onAndOff compares a statement of one row in two shells, of which one has pushdown off.
func (b *bench) onAndOff(work, url, statement string, rounds int, limit bound) (err error) {
	var works []func() error
	for _, on := range []bool{true, false} {
		shell, failure := b.startShell(url)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, shell.close()) }()
		if err := shell.ask(fmt.Sprint("SET gadwall_pushdown = ", on), 0)(); err != nil {
			return err
		}
		works = append(works, shell.ask(statement, 1))
	}
	times, err := timed(rounds, works...)
	if err == nil {
		b.report(work, "Pushdown off", times[0], times[1], limit, "")
	}
	return err
}

func (b *bench) withoutSource() error {
	return b.onAndOff("A statement with no source", "sqlite::memory:", "SELECT max(range) FROM (FROM range(1000) ORDER BY range DESC LIMIT 5)", b.rounds*quickRounds, bound{1, time.Millisecond})
}

func (b *bench) tenfold(s store, shell *session) error {
	questions, err := b.indexedQuestions()
	if err != nil {
		return err
	}
	works := each.Map(questions, shell.answer)
	before, err := timed(b.rounds*quickRounds, works...)
	if err != nil {
		return err
	}
	if err := s.grow(b.rows(pushedRows), 10*b.rows(pushedRows)); err != nil {
		return err
	}
	after, err := timed(b.rounds*quickRounds, works...)
	for i := range after {
		b.report(s.name+": "+questions[i].label+", ten times the rows", "The first size", after[i], before[i], bound{times: 1.5}, "")
	}
	return err
}
