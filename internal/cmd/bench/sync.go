package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
)

func init() {
	suites["sync"] = func(b *bench) error { return runSyncs(b, 2_000_000, min(b.rounds, 3), false) }
	suites["sync-memory"] = func(b *bench) error { return runSyncs(b, 20_000_000, 1, true) }
}

// syncs measures sync and diff. All copies but one go to databases of one PostgreSQL server.
type syncs struct {
	*bench
	size int
	// forMemory says that only the runs that read every row are made, with no rival.
	forMemory bool
	postgres  *dbtest.Server
	// changes counts the sets of changes that have been made, so that each has rows of its own.
	changes int
}

func runSyncs(b *bench, size, rounds int, forMemory bool) (err error) {
	defer func(rounds int, alone bool) { b.rounds, b.alone = rounds, alone }(b.rounds, b.alone)
	b.rounds, b.alone = rounds, b.alone || forMemory
	s := &syncs{bench: b, size: b.rows(size), forMemory: forMemory}
	if s.postgres, err = dbtest.StartPostgres(); err != nil {
		return err
	}
	defer s.postgres.Stop()
	return errors.Join(s.fromPostgres(), s.fromMongo(), s.fromMySQL())
}

// A copyPlace is where a sync goes.
type copyPlace struct {
	url   string
	empty func() error
	// db is nil for a DuckDB file.
	db *dbtest.Database
}

func (s *syncs) newCopy() (copyPlace, error) {
	db, err := s.postgres.NewDatabase()
	if err != nil {
		return copyPlace{}, err
	}
	return copyPlace{url: db.URL(), db: db, empty: func() error { return execAll(db, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public", "CHECKPOINT") }}, nil
}

func execAll(db *dbtest.Database, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.DB.Exec(statement); err != nil {
			return fmt.Errorf("%.100s: %w", statement, err)
		}
	}
	return nil
}

const syncMiB = 300

func (s *syncs) firstLoad(label, from string, to copyPlace, flags ...string) command {
	c := command{label: label, before: to.empty, want: "first load", args: append([]string{s.gadwall, "sync", "--from", from, "--to", to.url}, flags...)}
	if s.forMemory {
		c.label += ", ten times the rows"
	}
	if to.db != nil {
		c.mostMiB = syncMiB
	}
	return c
}

// A set of changes is 60 updates, 20 inserts and 20 deletes, all but the inserts spread over the table.
const changesReport = "20 inserted, 60 updated, 20 deleted"

func (s *syncs) nextChanges() (updated, inserted, deleted []int) {
	s.changes++
	for i := range 80 {
		if id := i*(s.size/80) + s.changes; i%4 == 0 {
			deleted, inserted = append(deleted, id), append(inserted, s.size+s.changes*80+i)
		} else {
			updated = append(updated, id)
		}
	}
	return updated, inserted, deleted
}

// laterRun compares a run after 100 changes, which must go by a way, with the first load of another copy, and with any further rivals.
func (s *syncs) laterRun(label, way, from string, change func() error, flags []string, rivals ...command) error {
	kept, keptErr := s.newCopy()
	fresh, freshErr := s.newCopy()
	if err := errors.Join(keptErr, freshErr); err != nil {
		return err
	}
	later, first := s.firstLoad(label, from, kept, flags...), s.firstLoad("the first load", from, fresh, flags...)
	if _, err := later.run(); err != nil {
		return err
	}
	later.before, later.want, first.limit = change, changesReport+" ("+way, 0.1
	return errors.Join(s.compare(later, append([]command{first}, rivals...)...), kept.empty(), fresh.empty())
}

// cursorRun also shows the least that a source could do to notice a delete, as a query in its own language.
func (s *syncs) cursorRun(label, from string, change func() error, column, count string) error {
	return s.laterRun(label+"`--cursor`", "cursor", from, change, []string{"--cursor", column}, command{label: "a count of the source's keys", args: s.sql("FROM " + count)})
}

func countOfOrders(db *dbtest.Database) string {
	return "sql_query(" + sqltext.String(db.URL()) + ", 'SELECT COUNT(*) FROM orders')"
}

// laterBytes is laterRun for the bytes that pass between the source and sync.
func (s *syncs) laterBytes(label string, from *dbtest.Database, flags ...string) error {
	counter, err := proxy.Start(from.Address())
	if err != nil {
		return err
	}
	defer counter.Close()
	to, err := s.newCopy()
	if err != nil {
		return err
	}
	run := s.firstLoad(label, counter.URL(from.URL()), to, flags...)
	var first, later cost
	firstBytes := counter.Count(func() { first, err = run.run() }).Bytes
	if err != nil {
		return err
	}
	run.before, run.want = s.changeRows(from), changesReport
	laterBytes := counter.Count(func() { later, err = run.run() }).Bytes
	if err != nil {
		return err
	}
	share, peak := float64(laterBytes)/float64(firstBytes), max(first.peakBytes, later.peakBytes)>>20
	fmt.Printf("| %s | the first load, in bytes | %.3f | %s | %s | %s | %d MiB |\n", run.label, share, seconds(later.wall), seconds(later.cpu), seconds(first.wall), peak)
	if share > 0.1 || peak > syncMiB {
		log.Printf("%s: %.2f of the bytes in %d MiB is over the limits of 0.1 and %d MiB", run.label, share, peak, syncMiB)
	}
	return to.empty()
}

const syncedOrders = "CREATE TABLE orders (id BIGINT PRIMARY KEY, amount DECIMAL(12,2), day DATE, note VARCHAR(40), updated %s NOT NULL DEFAULT CURRENT_TIMESTAMP)"

func (s *syncs) changeRows(db *dbtest.Database) func() error {
	return func() error {
		var statements []string
		updated, inserted, deleted := s.nextChanges()
		for _, id := range updated {
			statements = append(statements, fmt.Sprint("UPDATE orders SET note = 'changed', updated = DEFAULT WHERE id = ", id))
		}
		for i, id := range inserted {
			statements = append(statements, fmt.Sprintf("INSERT INTO orders (id) VALUES (%d)", id), fmt.Sprint("DELETE FROM orders WHERE id = ", deleted[i]))
		}
		return execAll(db, statements...)
	}
}

func (s *syncs) fromPostgres() error {
	from, fromErr := s.postgres.NewDatabase()
	to, toErr := s.newCopy()
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	err := execAll(from, fmt.Sprintf(syncedOrders, "timestamptz"), fmt.Sprintf(`INSERT INTO orders
		SELECT i, i * 7919 %% 10000000 / 100.0, DATE '2020-01-01' + (i %% 2000)::int, 'customer note ' || i * 31 %% 1000003, timestamptz '2024-01-01' + i * interval '1 s'
		FROM generate_series(1::bigint, %d) i`, s.size), "CREATE INDEX ON orders (updated)", "CREATE VIEW seen AS TABLE orders", "VACUUM (FREEZE, ANALYZE) orders")
	psql, psqlErr := from.Client()
	if err = errors.Join(err, psqlErr); err != nil {
		return err
	}
	const script = `"$0" -X "$1" -c 'COPY orders TO STDOUT (FORMAT binary)' | "$0" -X -v ON_ERROR_STOP=1 "$2" \
		-c 'CREATE TABLE orders (id bigint, amount decimal(12,2), day date, note text, updated timestamptz)' \
		-c 'COPY orders FROM STDIN (FORMAT binary)' -c 'ALTER TABLE orders ADD PRIMARY KEY (id)'`
	pipe := command{label: "a binary pipe of `psql`, then the key", limit: 1.3, before: to.empty, want: "ALTER TABLE", args: []string{"sh", "-c", script, psql.Path, from.URL(), to.url}}
	if err := s.compare(s.firstLoad("`sync`, first load, PostgreSQL to PostgreSQL", from.URL(), to), pipe); err != nil {
		return err
	}
	if err := errors.Join(s.diff(from.URL(), to.url), to.empty()); err != nil {
		return err
	}
	const later = "`sync` of 100 changes from PostgreSQL, "
	if err := s.laterBytes(later+"by comparison", from); err != nil || s.forMemory {
		return err
	}
	return errors.Join(
		s.laterBytes(later+"by comparison of a view", from, "--table", "seen", "--key", "id"),
		s.cursorRun(later, from.URL(), s.changeRows(from), "updated", countOfOrders(from)),
		s.laterLogRun(later+"`--log`", from))
}

// laterLogRun has the copies on another server, since a slot reads the log of all of its server's databases.
func (s *syncs) laterLogRun(label string, from *dbtest.Database) (err error) {
	elsewhere := *s
	if elsewhere.postgres, err = dbtest.StartPostgres(); err != nil {
		return err
	}
	defer elsewhere.postgres.Stop()
	err = elsewhere.laterRun(label, "logical replication", from.URL(), s.changeRows(from), []string{"--log"})
	return errors.Join(err, execAll(from, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"))
}

// diff fails by its exit code unless the tables are equal.
func (s *syncs) diff(from, to string) error {
	all := func(url string) string {
		return "SELECT max(COLUMNS(*)) FROM sql_scan(" + sqltext.String(url) + ", 'orders');"
	}
	ours := command{label: "`diff` of equal tables in PostgreSQL", mostMiB: syncMiB, args: []string{s.gadwall, "diff", "--from", from, "--to", to, "--table", "orders"}}
	if s.forMemory {
		ours.label += ", ten times the rows"
	}
	return s.compare(ours, command{label: "scanning both", limit: 1.5, args: s.scan(all(from) + all(to))})
}

func (s *syncs) fromMySQL() error {
	if s.forMemory { // its server takes minutes to fill
		return nil
	}
	server, err := dbtest.StartMySQL()
	if err != nil {
		return err
	}
	defer server.Stop()
	from, err := server.NewDatabase()
	if err != nil {
		return err
	}
	if err := execAll(from, fmt.Sprintf(syncedOrders, "timestamp")); err != nil {
		return err
	}
	rows := fmt.Sprintf("SELECT *, TIMESTAMPTZ '2024-01-01' + to_seconds(id) AS updated FROM ("+generatedOrders+")", s.size)
	if _, err := (command{args: s.sql("COPY (" + rows + ") TO " + sqltext.String(from.URL()) + " (FORMAT sql, table_name 'orders')")}).run(); err != nil {
		return err
	}
	const later = "`sync` of 100 changes from MySQL, "
	return cmp.Or(execAll(from, "CREATE INDEX updated ON orders (updated)"), errors.Join(
		s.laterBytes(later+"by comparison", from),
		s.cursorRun(later, from.URL(), s.changeRows(from), "updated", countOfOrders(from))))
}

func (s *syncs) fromMongo() error {
	members, err := mongotest.StartReplicaSet("bench", 1)
	if err != nil {
		return err
	}
	defer members[0].Stop()
	m := mongoBench{s.bench, members[0], members[0].URI("bench")}
	to, err := s.newCopy()
	if err = errors.Join(err, m.load(m.copyTo("flat", fmt.Sprintf(flatDocuments, s.size)))); err != nil {
		return err
	}
	dump := command{label: "`mongodump`", limit: 3, args: mongoTool("mongodump", "--uri", m.uri, "-c", "flat", "--out", "-")}
	if err := errors.Join(s.compare(s.firstLoad("`sync`, first load, MongoDB to PostgreSQL", m.uri, to), dump), to.empty()); err != nil || s.forMemory {
		return err
	}
	path := filepath.Join(s.dir, "copy.duckdb")
	file := copyPlace{url: path, empty: func() error { return os.RemoveAll(path) }}
	dump.limit = 2
	flat := m.server.Client.Database("bench").Collection("flat")
	change := func() error { return s.changeDocuments(flat) }
	const later = "`sync` of 100 changes from MongoDB, "
	// What the file alone takes of the cores, with no server beside it.
	rows := sqltext.String(filepath.Join(s.dir, "flat.parquet"))
	if _, err := (command{args: s.sql(fmt.Sprintf("COPY ("+flatDocuments+") TO %s", s.size, rows))}).run(); err != nil {
		return err
	}
	local := command{label: "the same rows from Parquet, then the key", before: file.empty,
		args: []string{s.gadwall, path, "-c", "CREATE TABLE flat AS FROM " + rows + "; ALTER TABLE flat ADD PRIMARY KEY (_id)"}}
	if err := errors.Join(s.compare(s.firstLoad("`sync`, first load, MongoDB to DuckDB", m.uri, file), dump, local), s.laterRun(later+"by change stream", "change stream", m.uri, change, nil)); err != nil {
		return err
	}
	if _, err := flat.Indexes().CreateOne(context.Background(), mongo.IndexModel{Keys: bson.M{"created": 1}}); err != nil {
		return err
	}
	return s.cursorRun(later, m.uri, change, "created",
		`mongo_aggregate('flat', '[{"$match": {"_id": {"$gte": {"$oid": "000000000000000000000000"}}}}, {"$count": "n"}]', columns = {n: 'BIGINT'}, uri = `+sqltext.String(m.uri)+")")
}

func (s *syncs) changeDocuments(flat *mongo.Collection) error {
	id := func(n int) bson.ObjectID {
		id, _ := bson.ObjectIDFromHex(fmt.Sprintf("%024x", n)) // it is 24 hex digits
		return id
	}
	var updates, others []mongo.WriteModel
	updated, inserted, deleted := s.nextChanges()
	for _, n := range updated {
		updates = append(updates, mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": id(n)}).SetUpdate(bson.M{"$set": bson.M{"status": "changed", "created": time.Now()}}))
	}
	for i, n := range inserted {
		others = append(others, mongo.NewInsertOneModel().SetDocument(bson.M{"_id": id(n), "created": time.Now()}), mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": id(deleted[i])}))
	}
	_, err := flat.BulkWrite(context.Background(), slices.Concat(updates, others))
	return err
}
