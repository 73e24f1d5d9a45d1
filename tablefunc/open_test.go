package tablefunc_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// An upgrade of DuckDB fails here until capi.h has been checked against it.
func TestEngineHasAPIv2(t *testing.T) {
	if !capi.HasV2() {
		t.Fatal("the linked DuckDB is not among the tested versions")
	}
}

func TestConditions(t *testing.T) {
	var p probe
	db := sqltest.Open(t, p.functions()...)
	for where, want := range map[string]string{
		"i = 3":                             "[#0 = 3]",
		"3 < i AND s <> 'x'":                "[#0 > 3 #1 <> x]",
		"i > 2 AND i < 4":                   "[#0 >= 2 #0 <= 4]",
		"i IN (1, 5, 9)":                    "[#0 IN 1, 5, 9]",
		"i NOT IN (1, 5, 9)":                "[#0 NOT IN 1, 5, 9]",
		"s IS NULL":                         "[#1 IS NULL]",
		"s LIKE 'r.w%'":                     "[#1 ^@ r.w]",
		"s = 'a' || chr(0) || 'b'":          "[#1 = a\x00b]",
		"o.EVEN":                            "[#2.even = true]",
		"NOT o.even":                        "[#2.even = false]",
		"i = 1 OR s = 'x' AND len(s) = 1":   "[(#0 = 1 OR (#1 = x))]",
		"i = 1 OR len(s) = 1":               "[]",
		"i = 1.5":                           "[#0 >= 2 #0 < 2]",
		"s COLLATE nocase = 'ROW 1'":        "[]",
		"s COLLATE nocase IN ('A', 'B')":    "[]",
		"s COLLATE nocase LIKE 'ROW%'":      "[]",
		"NOT (i BETWEEN 1 AND 2 AND s > s)": "[]",
	} {
		db.Exec(t, "FROM numbers(9) WHERE "+where)
		if got := fmt.Sprint(p.request.Load().Where); got != want {
			t.Errorf("WHERE %s gave %q, want %q", where, got, want)
		}
	}
}

func TestBindRunsOncePerStatement(t *testing.T) {
	var p probe
	db := sqltest.Open(t, p.functions()...)
	const query = "SELECT count(*) FROM numbers(3) a, numbers(3) b"
	_, err := db.Conn.ExecContext(t.Context(), query)
	check(t, err)
	db.Exec(t, query)
	_, err = db.Conn.ExecContext(t.Context(), query+";"+query)
	check(t, err)
	if p.binds.Load() != 4 {
		t.Errorf("4 statements bound %d times", p.binds.Load())
	}
}

func TestErrorsKeepTheirCauseAndHideSecrets(t *testing.T) {
	var p probe
	db := sqltest.Open(t, p.functions()...)
	_, err := db.Conn.ExecContext(t.Context(), "FROM numbers(9999, fault = 'fill')")
	if !errors.Is(err, errBroken) || !errors.As(err, new(*duckdb.Error)) {
		t.Errorf("%v lost its causes", err)
	}
	for pad := range 40 {
		for _, query := range []string{
			"FROM numbers(1, api_key = 'hunter2-hunter2',%s nope = 1)",
			"SELECT 'mongodb://u:hunter2-hunter2@h',%s nope FROM numbers(1, fault = 'a long text that gets cut off, somewhere in the excerpt')",
			"FROM numbers(1, password := 'hunter2-hunter2'%s oops)",
			"FROM numbers(1,%s password = 'hunter2-hunter2",
		} {
			_, err := db.Conn.ExecContext(t.Context(), fmt.Sprintf(query, strings.Repeat("  ", pad)))
			if err == nil || strings.Contains(err.Error(), "hunt") || strings.Contains(err.Error(), "ter2") {
				t.Errorf("%s gave %v", query, err)
			}
		}
	}
}

func TestOtherDatabasesGetNoFunctions(t *testing.T) {
	var p probe
	sqltest.Open(t, p.functions()...)
	pool, err := sql.Open("duckdb", "")
	check(t, err)
	sqltest.Wrap(t, pool).WantError(t, "FROM numbers(1)", "does not exist")
}

func TestFileOpenedTwice(t *testing.T) {
	var p probe
	config := tf.Config{Path: filepath.Join(t.TempDir(), "a b.duckdb"), Functions: p.functions()}
	first, err := tf.Open(config)
	check(t, err)
	sqltest.Wrap(t, first).Exec(t, "CREATE VIEW v AS FROM numbers(3)")
	config.Functions = append(config.Functions, shout())
	second, err := tf.Open(config)
	check(t, err)
	db := sqltest.Wrap(t, second)
	db.Want(t, "SELECT shout(s) FROM v WHERE i = 1", "ROW 1")

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-p.waiting; cancel() }()
	if _, err := db.Try(ctx, "FROM numbers(9999, fault = 'wait')"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestProgress(t *testing.T) {
	var p probe
	db := sqltest.Open(t, p.functions()...)
	db.Exec(t, "SET enable_progress_bar = true; SET enable_progress_bar_print = false")
	ctx, cancel := context.WithCancel(t.Context())
	ctx = tf.WithObserver(ctx, tf.Observer{Progress: func(now tf.Progress) {
		if now.Rows == tf.ChunkRows {
			cancel()
		}
	}})
	if _, err := db.Try(ctx, "SELECT count(*) FROM numbers(4096, fault = 'wait')"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func shout() *tf.Scalar {
	return &tf.Scalar{
		Spec:    tf.Spec{Name: "shout", Params: []tf.Param{{Name: "text", Type: tf.Varchar}}},
		Returns: tf.Varchar,
		Call: func(_ context.Context, in *tf.Batch, out *tf.Vector) (err error) {
			for row := range in.Len() {
				if !in.Column(0).IsNull(row) {
					err = errors.Join(err, out.SetString(row, strings.ToUpper(in.Column(0).Text(row))))
				}
			}
			return err
		},
	}
}

func TestScalar(t *testing.T) {
	bothRoutes(t, func() []tf.Function { return []tf.Function{shout()} }, func(t *testing.T, db *sqltest.DB) {
		db.Want(t, "SELECT shout('a text past twelve bytes'), shout(NULL)", "A TEXT PAST TWELVE BYTES|NULL")
		db.Want(t, "SELECT count(*) FROM range(5000) t(i) WHERE shout('number and text ' || i) = 'NUMBER AND TEXT ' || i", "5000")
	})
}

// lines is a COPY format that writes its first column to a file.
type lines struct {
	file    *os.File
	options string
	events  []string
}

func (l *lines) format() *tf.Format {
	return &tf.Format{
		Spec: tf.Spec{Name: "lines", Named: []tf.Param{{Name: "flag", Type: tf.Boolean}, {Name: "names", Type: tf.List{Elem: tf.Varchar}}}},
		Bind: func(_ context.Context, target tf.Target) (*tf.CopyPlan, error) {
			l.options = fmt.Sprint(target.Columns, target.Options.Bool("flag"), target.Options.Strings("names"))
			return &tf.CopyPlan{Open: func(_ context.Context, path string) (_ tf.Sink, err error) {
				l.file, err = os.Create(path)
				l.events = nil
				return l, err
			}}, nil
		},
	}
}

func (l *lines) Prepare(_ context.Context, rows *tf.Batch) (func() error, error) {
	text, err := rows.Column(0).Cast(tf.Varchar)
	if err != nil {
		return nil, err
	}
	var out []byte
	for row := range rows.Len() {
		out = append(text.AppendText(out, row), '\n')
	}
	return func() error { _, err := l.file.Write(out); return err }, nil
}

func (l *lines) Commit(context.Context) error { l.events = append(l.events, "commit"); return nil }
func (l *lines) Close() error                 { l.events = append(l.events, "close"); return l.file.Close() }

func TestFormat(t *testing.T) {
	var l lines
	db := sqltest.Open(t, l.format())
	path := filepath.Join(t.TempDir(), "out")
	copyTo := func(query, options string) string {
		return fmt.Sprintf("COPY (%s) TO '%s' (FORMAT lines%s)", query, path, options)
	}
	db.Exec(t, "SET threads = 4; CREATE TABLE t AS SELECT range i FROM range(400000)")
	db.Want(t, copyTo("FROM t", ", FLAG, names ('a', 'b')"), "400000")
	db.Want(t, "SELECT count(*) FROM t POSITIONAL JOIN read_csv('"+path+"') f WHERE i = column0", "400000")
	if got := fmt.Sprint(l.options, l.events); got != "[{i BIGINT}] true [a b][commit close]" {
		t.Error(got)
	}

	db.WantError(t, copyTo("SELECT NULL", ", names ['c']"), "lines: panic", "NULL")
	if got := fmt.Sprint(l.events); got != "[close]" || !strings.HasSuffix(l.options, "[c]") {
		t.Error(got, l.options)
	}
	db.Want(t, "SELECT count(*) FROM read_csv('"+path+"')", "400000")
	db.WantError(t, copyTo("SELECT 1", ", nmes 'x'"), `unknown option "nmes"; did you mean "names"?`)

	db.Exec(t, "SET TimeZone = 'Asia/Tokyo';"+copyTo("SELECT [to_timestamp(0)]", ""))
	db.Want(t, "SELECT content FROM read_text('"+path+"')", "['1970-01-01 09:00:00+09']\n")
	if err := tf.Register(db.Conn, l.format()); err == nil {
		t.Error("Register took a format")
	}
}

func TestExec(t *testing.T) {
	db := sqltest.Open(t, tf.FromSeq(tf.Spec{Name: "setup"}, func(ctx context.Context, _ *tf.Args) iter.Seq2[struct{ Done bool }, error] {
		return func(yield func(struct{ Done bool }, error) bool) {
			yield(struct{ Done bool }{true}, tf.Exec(ctx, "ATTACH ':memory:' AS other; CREATE VIEW other.v AS SELECT 7"))
		}
	}))
	db.Want(t, "CALL setup(); FROM other.v", "7")
}
