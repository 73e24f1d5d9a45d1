//go:build unix

package faulttest

import (
	"crypto/md5"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A work is something that the command does.
type work struct {
	name    string
	prepare func(*trial) job
}

// A job is a work with its databases.
type job struct {
	target place
	// next readies a run. It returns the arguments, and what they make of the target's rows.
	next func() (args []string, want func(before rows) rows)
	// mayLitter and excuses may be nil. They accept what the manual allows this work beyond "all or nothing".
	mayLitter, excuses func(outcome) bool
	// failure is the exit code of one, if that is not 1.
	failure int
	// shows is what some run must say, to prove that the work goes the way that is meant.
	shows string
}

func works() (all []work) {
	mysql := "mariadb" // which starts sooner
	if *rounds > 0 && *seed%2 == 1 {
		mysql = "mysql"
	}
	for i, kind := range []string{"postgres", mysql, "sqlite"} {
		for j, w := range sqlWrites {
			if *rounds > 0 || j%3 == (i+int(*seed))%3 {
				all = append(all, work{w.name + " in " + kind, w.into(kind)})
			}
		}
	}
	all = append(all,
		work{"insert in mongo", mongoWrites[0].into("mongo")},
		work{"truncate in mongo", mongoWrites[1].into("mongo")},
		work{"txt", text},
		work{"export of postgres", export("postgres")},
		work{"export of mongo", export("mongo")},
		work{"a join of two servers", join(mysql)},
		work{"a listing", listing},
		work{"sync of postgres to duckdb", syncing("postgres", "duckdb", "--log")},
		work{"sync of " + mysql + " to sqlite", syncing(mysql, "sqlite")},
		work{"sync of mongo to postgres", syncing("mongo", "postgres")},
		work{"sync of sqlite to " + mysql, syncing("sqlite", mysql)},
	)
	for i, w := range remoteWorks {
		if *rounds > 0 || i%2 == int(*seed%2) {
			all = append(all, w)
		}
	}
	if *rounds == 0 {
		return all
	}
	return append(all,
		work{"update in mongo", mongoWrites[2].into("mongo")},
		work{"a scan of mongo", scan("mongo")},
		work{"sync of mongo's change stream to duckdb", streaming},
	)
}

// fresh returns the rows of this round. Their ids overlap those of the last.
func (tr *trial) fresh() rows {
	all := rows{}
	for id := tr.firstID(); len(all) < *rowsOf; id++ {
		all[id] = strings.Repeat(fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, id, "/", tr.round))), tr.width/32)
	}
	return all
}

func (tr *trial) firstID() int { return tr.round * *rowsOf / 2 }

// freshQuery gives the same in DuckDB.
func (tr *trial) freshQuery() string {
	return fmt.Sprintf("SELECT id, repeat(md5(id || '/%d'), %d) AS v FROM range(%d, %d) r(id)", tr.round, tr.width/32, tr.firstID(), tr.firstID()+*rowsOf)
}

func script(sql string) []string { return []string{"-csv", "-noheader", "-c", sql} }

func only(these rows) func(rows) rows { return func(rows) rows { return these } }

// A write is a statement with ROWS for a query and TARGET for an address.
type write struct {
	name, statement string
	// old returns the rows that the table begins with, and merge what the statement makes of them.
	old   func(*trial) rows
	merge func(old, given rows) rows
}

func noTable(*trial) rows  { return nil }
func otherIDs(*trial) rows { return rows{-1: "old"} }
func sameIDs(t *trial) rows {
	return rows{-1: "old", t.firstID(): "old", t.firstID() + *rowsOf - 1: "old"}
}

func replaced(_, given rows) rows { return given }

func upserted(old, given rows) rows {
	all := maps.Clone(old)
	maps.Copy(all, given)
	return all
}

func deleted(old, given rows) rows {
	all := maps.Clone(old)
	maps.DeleteFunc(all, func(id int, _ string) bool { return given[id] != "" })
	return all
}

const copySQL = "COPY (ROWS) TO 'TARGET' (FORMAT sql, table_name 't', "

var sqlWrites = []write{
	{"insert", copySQL + "write_mode 'insert')", otherIDs, upserted},
	{"update", copySQL + "write_mode 'update')", sameIDs, upserted},
	{"truncate", copySQL + "write_mode 'truncate')", sameIDs, replaced},
	{"CREATE TABLE AS", "ATTACH 'TARGET' AS a; CREATE TABLE a.t AS ROWS", noTable, replaced},
	{"delete", copySQL + "write_mode 'delete')", sameIDs, deleted},
	{"INSERT OR IGNORE", "ATTACH 'TARGET' AS a; INSERT OR IGNORE INTO a.t ROWS", sameIDs, func(old, given rows) rows { return upserted(given, old) }},
	{"replace", copySQL + "write_mode 'replace', on_error 'drop')", sameIDs, upserted},
	{"a new table for the old", copySQL + "create_table 'replace')", sameIDs, replaced},
	{"a transaction", "BEGIN; CREATE TEMP TABLE r AS FROM sql_query('TARGET', 'DELETE FROM t');" +
		"COPY (ROWS) TO 'TARGET' (FORMAT sql, table_name 't'); COMMIT", sameIDs, replaced},
}

const copyMongo = "COPY (SELECT id AS _id, * FROM (ROWS)) TO 'TARGET' (FORMAT mongo, collection 't', "

var mongoWrites = []write{
	{"insert", copyMongo + "write_mode 'insert')", otherIDs, upserted},
	{"truncate", copyMongo + "write_mode 'truncate')", sameIDs, replaced},
	{"update", copyMongo + "write_mode 'update')", otherIDs, upserted},
}

func (w write) into(kind string) func(*trial) job {
	return func(tr *trial) job {
		to, query := tr.store("dst", kind), tr.freshQuery
		if kind == "sqlite" { // which has no traffic of its own
			served := tr.served("postgres")
			query = func() string {
				if tr.fault.fillsDisk { // which a server's rows would meet first, where they wait
					return tr.freshQuery()
				}
				return served()
			}
		}
		j := job{target: to, next: func() ([]string, func(rows) rows) {
			to.set(nil)
			to.set(w.old(tr))
			statement := strings.NewReplacer("ROWS", query(), "TARGET", to.address()).Replace(w.statement)
			return script(statement), func(old rows) rows { return w.merge(old, tr.fresh()) }
		}}
		if kind == "mongo" && w.name != "truncate" {
			j.excuses = countsWhatItWrote
		} else if kind == "mongo" {
			j.mayLitter = untilTheNextRun
		}
		return j
	}
}

// served returns what puts a round's rows into a server, and gives the query of them.
func (tr *trial) served(kind string) func() string {
	from := tr.store("src", kind)
	return func() string {
		from.set(tr.fresh())
		return "SELECT id, v FROM src.t"
	}
}

func untilTheNextRun(o outcome) bool { return !o.isNone() }

var written = regexp.MustCompile(`(\d+) documents? had been written(?:.*?(\d+) more)?`)

// countsWhatItWrote accepts the first of the rows, if the message has their number.
func countsWhatItWrote(o outcome) bool {
	n := len(o.got) - len(o.before)
	first := slices.Sorted(maps.Keys(o.want))[:len(o.got)]
	if o.code == 0 || slices.ContainsFunc(first, func(id int) bool { return o.got[id] != o.want[id] }) {
		return false
	}
	counts := written.FindStringSubmatch(o.said)
	if counts == nil {
		return o.wasKilled()
	}
	known, _ := strconv.Atoi(counts[1])
	more, _ := strconv.Atoi(counts[2]) // 0 if there is none
	return known <= n && n <= known+more
}

func text(tr *trial) job { return tr.save(tr.served("postgres")) }

// save keeps the rows of each round's query in a text file.
func (tr *trial) save(query func() string) job {
	to := tr.textFile()
	return job{target: to, mayLitter: outcome.wasKilled, next: func() ([]string, func(rows) rows) {
		return script("COPY (" + query() + ") TO '" + to.address() + "' (FORMAT txt, file_name 't', delimiter '|', write_mode 'truncate')"), only(tr.fresh())
	}}
}

func export(kind string) func(*trial) job {
	return func(tr *trial) job {
		to, fill := tr.parquetFile(), tr.served(kind)
		return job{target: to, mayLitter: outcome.wasKilled, next: func() ([]string, func(rows) rows) {
			fill()
			return []string{"export", "--from", "@src", "--to", to.address()}, only(tr.fresh())
		}}
	}
}

func scan(kind string) func(*trial) job {
	return func(tr *trial) job { return tr.load(tr.served(kind)) }
}

// load keeps the rows of each round's query in a DuckDB file.
func (tr *trial) load(query func() string) job {
	to := tr.store("dst", "duckdb")
	to.set(rows{})
	return job{target: to, next: func() ([]string, func(rows) rows) {
		return append(script("CREATE OR REPLACE TABLE t AS "+query()), to.address()), only(tr.fresh())
	}}
}

// join has one server's rows give the keys for another's.
func join(small string) func(*trial) job {
	return func(tr *trial) job {
		to, fill, keys := tr.store("dst", "duckdb"), tr.served("postgres"), tr.store("few", small)
		to.set(rows{})
		return job{target: to, next: func() ([]string, func(rows) rows) {
			fill()
			all, wanted := tr.fresh(), rows{}
			for id := tr.firstID(); all[id] != ""; id += 7 {
				wanted[id] = "wanted"
			}
			keys.set(wanted)
			const sql = "CREATE OR REPLACE TABLE t AS SELECT id, a.v FROM src.t a JOIN few.t b USING (id) WHERE b.v = 'wanted'"
			return append(script(sql), to.address()), only(deleted(all, deleted(all, wanted)))
		}}
	}
}

// listing keeps the names of a server's columns, which are other ones in each round.
func listing(tr *trial) job {
	to, from := tr.store("dst", "duckdb"), tr.store("src", "postgres").(*database)
	to.set(rows{})
	return job{
		target: to,
		next: func() ([]string, func(rows) rows) {
			want := rows{}
			for id := range 3 {
				want[id] = fmt.Sprint("round", tr.round)
				from.Exec(tr, fmt.Sprintf(`DROP TABLE IF EXISTS "%d"; CREATE TABLE "%[1]d" (%s int)`, id, want[id]))
			}
			return append(script("ATTACH '@src'; CREATE OR REPLACE TABLE t AS SELECT table_name AS id, column_name AS v "+
				"FROM information_schema.columns WHERE table_catalog = 'src'"), to.address()), only(want)
		},
		excuses: func(o outcome) bool { return o.code == 0 && !o.isNone() && strings.Contains(o.said, "Warning") },
	}
}

// syncing makes a first load of every third run.
func syncing(source, target string, flags ...string) func(*trial) job {
	return func(tr *trial) job {
		from, to := tr.store("src", source), tr.store("dst", target)
		// A fault may come after a commit. A load that is resumed has the rows of its own round, until it has caught up.
		excuses := func(o outcome) bool {
			return o.isComplete() || o.code != 0 && len(o.got) == *rowsOf && (o.before == nil && o.wasKilled() || strings.Contains(o.said, "resumed after"))
		}
		return job{target: to, mayLitter: untilTheNextRun, excuses: excuses, next: func() ([]string, func(rows) rows) {
			if from.set(tr.fresh()); tr.round%3 == 0 {
				to.set(nil)
			}
			return append([]string{"sync", "--from", from.address(), "--to", to.address()}, flags...), only(tr.fresh())
		}}
	}
}

func streaming(tr *trial) job {
	j := syncing("mongo-busy", "duckdb")(tr)
	j.shows = "(change stream)"
	return j
}
