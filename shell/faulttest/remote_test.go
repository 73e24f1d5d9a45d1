//go:build unix

package faulttest

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
)

// Without -rounds, every other one of these is run.
var remoteWorks = []work{
	{"remote object into a table", objectIntoTable},
	{"remote glob into a file", globIntoFile},
	{"remote files of DuckDB's own", copyByDuckDB},
	{"remote download into a table", downloadIntoTable},
	{"remote txt", newObject},
	{"remote txt with truncate", truncateObjects},
	{"remote rejects", rejects("")},
	{"remote rejects after a LIMIT", rejects(" LIMIT 1")},
	{"remote job", bucketJob},
	{"remote export", exportToBucket},
}

// A bucket has the command's input below in/. As a place, it has the rows of all objects below out/.
type bucket struct {
	*s3test.Bucket
	tr    *trial
	proxy *proxy.Proxy
	// lines returns those of an object, as "id|v".
	lines func(content []byte) []string
}

func (tr *trial) bucket() *bucket {
	b := &bucket{Bucket: s3test.New(tr), tr: tr, lines: func(content []byte) []string { return strings.Fields(string(content)) }}
	b.proxy = proxy.New(tr, b.Address)
	b.proxy.Linger()
	s := &server{
		proxy:    b.proxy,
		sessions: func() []string { return make([]string, b.proxy.Open()) },
		do:       func(string) { b.proxy.CutAll() },
		crash:    func() { tr.check(b.Crash()) },
	}
	b.Setenv(func(name, value string) { s.env = append(s.env, name+"="+value) }, b.proxy.Address())
	tr.servers, tr.isPatient = append(tr.servers, s), true
	tr.width = max(tr.width, 2304) // so that an object has several blocks and parts
	return b
}

func (b *bucket) address() string { return b.URL("out") }

func (b *bucket) keys() []string {
	return each.Where(b.Keys(b.tr), func(key string) bool { return strings.HasPrefix(key, "out/") })
}

func (b *bucket) rows() rows {
	keys := b.keys()
	if len(keys) == 0 {
		return nil
	}
	return parse(slices.Concat(each.Map(keys, func(key string) []string { return b.lines(b.Get(b.tr, key)) })...))
}

func (b *bucket) litter() []string { return b.AbortUploads(b.tr) }

// begin leaves only an old object with that key below out/, or with "" none.
func (b *bucket) begin(key string) {
	for _, key := range b.keys() {
		b.Remove(b.tr, key)
	}
	if key != "" {
		b.Put(b.tr, key, asText(otherIDs(b.tr)))
	}
}

// fill spreads the rows of this round over some objects, and returns the key of the first.
func (b *bucket) fill(objects int) string {
	all := b.tr.fresh()
	for i := range objects {
		b.Put(b.tr, fmt.Sprintf("in/%d.txt", i), asText(all.share(i, objects)))
	}
	return "in/0.txt"
}

// share returns the rows whose ids leave i when divided by n.
func (r rows) share(i, n int) rows {
	some := maps.Clone(r)
	maps.DeleteFunc(some, func(id int, _ string) bool { return id%n != i })
	return some
}

func asText(all rows) (text []byte) {
	for _, id := range slices.Sorted(maps.Keys(all)) {
		text = fmt.Appendf(text, "%d|%s\n", id, all[id])
	}
	return text
}

func readText(path string) string {
	return "FROM txt_read('" + path + "', delimiter = '|', header = false, columns = {id: 'BIGINT', v: 'VARCHAR'})"
}

func objectIntoTable(tr *trial) job {
	b := tr.bucket()
	return tr.load(func() string { return readText(b.URL(b.fill(1))) })
}

func globIntoFile(tr *trial) job {
	b := tr.bucket()
	return tr.save(func() string {
		b.fill(4)
		return readText(b.URL("in/*.txt"))
	})
}

func downloadIntoTable(tr *trial) job {
	b := tr.bucket()
	b.Publish(tr)
	return tr.load(func() string { return readText("http://" + b.proxy.Address() + "/" + b.Name + "/" + b.fill(1)) })
}

// writes returns the job whose runs put this round's rows in the place of the bucket's.
func (b *bucket) writes(next func() (args []string)) job {
	return job{
		target: b,
		next:   func() ([]string, func(rows) rows) { return next(), only(b.tr.fresh()) },
		mayLitter: func(o outcome) bool {
			return o.wasKilled() || (o.lasts || o.name == crash.name) && strings.Contains(o.said, "could not be removed")
		},
	}
}

func newObject(tr *trial) job {
	b := tr.bucket()
	return b.writes(func() []string {
		b.begin("")
		return script("COPY (" + tr.freshQuery() + ") TO '" + b.address() + "' (FORMAT txt, file_name 't', delimiter '|')")
	})
}

func truncateObjects(tr *trial) job {
	b := tr.bucket()
	j := b.writes(func() []string {
		b.begin("out/t_old.txt")
		return script("COPY (" + tr.freshQuery() + ") TO '" + b.address() + "' (FORMAT txt, file_name 't', delimiter '|', write_mode 'truncate')")
	})
	j.excuses = admitsOldBesideNew
	return j
}

var oldMayRemain = regexp.MustCompile(`is written, but older|either all of the new object`)

func admitsOldBesideNew(o outcome) bool {
	said := o.code != 0 && oldMayRemain.MatchString(o.said)
	return o.got.equal(upserted(o.before, o.want)) && (said || o.wasKilled()) || o.isComplete() && said
}

func copyByDuckDB(tr *trial) job {
	b := tr.bucket()
	return b.writes(func() []string {
		return script("COPY (FROM read_csv('" + b.URL(b.fill(1)) + "', delim = '|', header = false, auto_detect = false, columns = {id: 'BIGINT', v: 'VARCHAR'})) " +
			"TO '" + b.URL("out/t.csv") + "' (delimiter '|', header false)")
	})
}

// exportToBucket has the even rows in one file, and the odd ones in another.
func exportToBucket(tr *trial) job {
	b, local, from := tr.bucket(), tr.parquetFile(), tr.store("src", "postgres").(*database)
	b.lines = func(content []byte) []string {
		tr.must(os.WriteFile(local.path, content, 0o666))
		return local.read(local.path)
	}
	from.set(rows{})
	from.Exec(tr, "CREATE VIEW t0 AS SELECT * FROM t WHERE id % 2 = 0; CREATE VIEW t1 AS SELECT * FROM t WHERE id % 2 = 1")
	j := b.writes(func() []string {
		from.set(tr.fresh())
		return []string{"export", "--from", "@src", "--table", "t0", "--table", "t1", "--to", b.address(), "--codec", "uncompressed"}
	})
	j.excuses = tellsWhichFilesAreNew
	return j
}

var (
	surelyNew  = regexp.MustCompile(`files (?:is|are) new \(.*?\)`)
	perhapsNew = regexp.MustCompile(`may be new \(.*?\)`)
)

func tellsWhichFilesAreNew(o outcome) bool {
	return o.code != 0 && each.Passes([]int{0, 1}, func(i int) bool {
		got, name := o.got.share(i, 2), fmt.Sprintf("t%d.parquet", i)
		isOld, isNew := got.equal(o.before.share(i, 2)), got.equal(o.want.share(i, 2))
		switch {
		case strings.Contains(surelyNew.FindString(o.said), name):
			return isNew
		case strings.Contains(perhapsNew.FindString(o.said), name), o.wasKilled():
			return isOld || isNew
		}
		return isOld
	})
}

// rejects drops this round's rows from a file, in which more good ones follow than a LIMIT reads.
func rejects(limit string) func(*trial) job {
	return func(tr *trial) job {
		b, path := tr.bucket(), filepath.Join(tr.dir, "in.txt")
		b.lines = func(content []byte) []string {
			records, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
			tr.must(err)
			return each.Map(records[1:], func(record []string) string { return record[3] })
		}
		j := b.writes(func() []string {
			tr.must(os.WriteFile(path, append(asText(tr.fresh()), strings.Repeat("0|true\n", 10_000)...), 0o666))
			return script("SELECT bool_and(v) FROM (FROM txt_read('in.txt', delimiter = '|', header = false, columns = {id: 'BIGINT', v: 'BOOLEAN'}, " +
				"on_error = 'drop', rejects = '" + b.URL("out/bad.csv") + "')" + limit + ")")
		})
		j.excuses = func(o outcome) bool { return o.isComplete() && strings.Contains(o.said, "kept in") }
		return j
	}
}

func bucketJob(tr *trial) job {
	b := tr.bucket()
	tr.must(os.WriteFile(filepath.Join(tr.dir, "job.yaml"), fmt.Appendf(nil, `job:
  content:
    reader: {name: s3reader, parameter: {bucket: %s, object: [in/0.txt], column: ["*"], fieldDelimiter: "|"}}
    writer: {name: s3writer, parameter: {bucket: %[1]s, object: out/t.txt, writeMode: truncate, fieldDelimiter: "|"}}
`, b.Name), 0o666))
	j := b.writes(func() []string {
		b.begin("out/t.txt")
		b.fill(1)
		return []string{"run", "job.yaml", "--rejects", b.URL("dirty.jsonl")}
	})
	j.failure = 2
	j.excuses = func(o outcome) bool {
		return admitsOldBesideNew(o) || o.isComplete() && strings.Contains(o.said, "the clean rows were written")
	}
	return j
}
