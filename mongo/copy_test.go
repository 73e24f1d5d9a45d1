package mongo_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/mongotest"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

func copyTo(query, options string) string {
	return "COPY (" + query + ") TO (getvariable('uri')) (FORMAT mongo, collection " + options + ")"
}

func TestReadWriteRead(t *testing.T) {
	f := open(t)
	const doc = `{"_id": {"$oid": "650000000000000000000001"}, "i": 1, "l": 9007199254740993, "d": 0.1, "m": {"$numberDecimal": "-12345678901234567890.10"},
		"s": "é", "b": true, "t": {"$date": "1960-01-01T00:00:00.001Z"}, "u": ` + uuid + `, "x": {"$binary": {"base64": "AP8=", "subType": "00"}},
		"a.b": null, "items": [{"ref": {"$oid": "650000000000000000000002"}, "tags": []}], "mixed": [1, "a", {"$numberDecimal": "1.0"}, {"$minKey": 1}, 2.0]}`
	f.insert("c", doc)
	f.want(copyTo("FROM @c", "'d'"), "1")
	batch := func(name string) string {
		return server.Run(t, f.database, `{"find": "`+name+`"}`).Lookup("cursor", "firstBatch").String()
	}
	if batch("c") != batch("d") {
		t.Errorf("read %s\nwrote %s", batch("c"), batch("d"))
	}
	f.want(copyTo("FROM @c[[columns = {'$': 'JSON'}]]", "'whole'"), "1")
	if batch("c") != batch("whole") {
		t.Errorf("read %s\nwrote %s", batch("c"), batch("whole"))
	}
}

func TestOtherTypesAreWrittenExactly(t *testing.T) {
	f := open(t)
	f.want(copyTo(`SELECT NULL _id, 18446744073709551615::UBIGINT u, 5::HUGEINT h, 7::UHUGEINT uh, '1e30'::DECIMAL(38,7) wide, DATE '2024-01-02' d, TIME '01:02:03' t,
		'b'::ENUM('a', 'b') e, MAP {1: [2]::INT[1]} m, '{"n": 12345678901234567890}'::JSON j, NULL n`, "'c'"), "1")
	f.want("SELECT * EXCLUDE (_id, wide), wide = '1e30'::DECIMAL(38,7) FROM @c", "18446744073709551615|5|7|2024-01-02 00:00:00|01:02:03|b|{'1': [2]}|{'n': 12345678901234567890}|NULL|true")
	for query, want := range map[string]string{
		"SELECT {t: TIMESTAMP '2024-01-01 00:00:00.0001'} o":          `column "o.t"`,
		"SELECT 'infinity'::DATE d":                                   "no infinite date",
		"SELECT 12345678901234567890123456789012345::DECIMAL(38,0) m": "34 digits",
		"SELECT repeat('x', 17000000) s":                              "at most 16 MiB",
		"SELECT MAP {chr(0): 1} m":                                    "holds a NUL",
	} {
		f.wantError(copyTo(query, "'c'"), want)
	}
	f.wantError(copyTo("SELECT 'xyz' _id", "'c', object_ids '_id'"), "24 hex digits")
	f.wantError(copyTo("SELECT 'a' _id", "'c', object_ids 'id'"), `did you mean "_id"`)
}

func TestUpserts(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": 1, "k": "a", "old": true}`, `{"_id": 2, "k": "b", "old": true}`)
	f.want(copyTo("FROM (VALUES ('a', 1), ('c', 2), ('a', 3)) t(k, v)", "'c', write_mode 'update', key 'k'"), "3")
	f.want(copyTo("SELECT 2 _id, 'B' k", "'c', write_mode 'replace'"), "1")
	f.want("SELECT k, old, v FROM @c", "a|true|3", "B|NULL|NULL", "c|NULL|2")

	// Keys that look like operators or patterns match only themselves.
	for _, key := range []string{`'{"$ne": null}'`, `'{"$regularExpression": {"pattern": ".", "options": ""}}'::JSON`, `{'$gt': ''}`} {
		_, _ = f.Try(t.Context(), copyTo("SELECT "+key+" k, 9 v", "'c', write_mode 'update', key 'k'")) // the server may refuse it
		f.want("SELECT v FROM @c[[columns = {k: 'VARCHAR', v: 'INT'}]] WHERE k IN ('a', 'B', 'c')", "3", "NULL", "2")
	}
	f.wantError(copyTo("SELECT NULL k", "'c', write_mode 'update', key 'k'"), `the key "k" is NULL`)
	f.wantError(copyTo("SELECT 1 k", "'c', write_mode 'replace'"), `the key "_id" is not a column`)
	f.wantError(copyTo(`SELECT 1 "$where"`, "'c', write_mode 'replace', key '$where'"), "is not a column")
	f.wantError(copyTo(`SELECT 1 _id, 2 "a.b"`, "'c', write_mode 'update'"), "as a path or an operator")
}

func TestFailureSaysWhatWasWritten(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": 5000}`)
	f.wantError(copyTo("SELECT range _id FROM range(20000)", "'c'"), "refused row 5001", "duplicate key", `5000 documents had been written to "c"`)
	f.want("SELECT count(*) FROM @c", "5001")

	f.Notices()
	f.wantError(copyTo("SELECT if(range < 9000, range, error('stop')) _id FROM range(20000)", "'d'"), "stop")
	warnings := f.Warnings()
	sqltest.Contains(t, warnings, "did not finish; "+f.Rows(t, f.sql("SELECT count(*) FROM @d"))[0]+" documents had been written")
}

func TestUnorderedInsertsAreCountedExactly(t *testing.T) {
	f := open(t)
	f.insert("c", `{"_id": 5000}`, `{"_id": 5100}`)
	f.wantError(copyTo("SELECT range _id FROM range(20000)", "'c', ordered false"), "refused row 5001", "duplicate key", "6142 documents had been written")
	f.want("SELECT count(*) FROM @c", "6144")
	f.wantError(copyTo("SELECT 1 _id", "'c', ordered false, write_mode 'replace'"), "needs the write_mode 'insert'")
}

func TestTheFirstFailureIsNotLost(t *testing.T) {
	f := open(t)
	const rows = "SELECT if(range = %d, 0, range) _id, if(range = 4200, %s, NULL)::DATE d FROM range(10000)"
	f.wantError(copyTo(fmt.Sprintf(rows, 0, "'infinity'"), "'a'"), `row 4201: column "d"`, "4096 documents")
	f.wantError(copyTo(fmt.Sprintf(rows, 2100, "'infinity'"), "'b'"), "refused row 2101", "2100 documents")
	f.wantError(copyTo(fmt.Sprintf(rows, 2100, "error('stop')"), "'c'"), "stop")
	sqltest.Contains(t, f.Warnings(), "refused row 2101", "2100 documents")
}

func TestUnacknowledgedWritesGetAWarning(t *testing.T) {
	f := open(t)
	f.Exec(t, "SET VARIABLE uri = getvariable('uri') || '&w=0'")
	f.want(copyTo("SELECT 1 _id", "'c'"), "1")
	sqltest.Contains(t, f.Warnings(), "w=0")
}

func TestWritingWhatIsBeingRead(t *testing.T) {
	f := open(t)
	f.fill("c", 12000)
	f.run(`{"createIndexes": "c", "indexes": [{"key": {"v": 1}, "name": "v"}]}`)
	f.run(`{"create": "view", "viewOn": "c", "pipeline": []}`)
	f.want(copyTo("SELECT _id, v + 20000 v, pad FROM @c WHERE v >= 0", "'c', write_mode 'update'"), "12000")
	f.want(copyTo("SELECT _id + 12000 _id, v, pad FROM @view", "'c'"), "12000")
	f.want("SELECT count(*), max(v) FROM @c", "24000|31999")
}

func TestKeyThatIsAnObjectIDOnTheServer(t *testing.T) {
	f := open(t)
	f.insert("c", `{"v": 1}`)
	for _, mode := range []string{"update", "replace"} {
		f.wantError(copyTo("SELECT lower(_id) _id, v + 1 v FROM @c", "'c', write_mode '"+mode+"'"), "add it to object_ids", "0 documents")
		f.want(copyTo("SELECT lower(_id) _id, v + 1 v FROM @c", "'c', write_mode '"+mode+"', object_ids '_id'"), "1")
		f.want(copyTo("SELECT _id, v + 1 v FROM @c", "'c', write_mode '"+mode+"'"), "1")
	}
	f.want("SELECT v FROM @c", "5")
}

func TestNumbersInJSONKeepTheirDigits(t *testing.T) {
	f := open(t)
	f.want(copyTo(`SELECT '12345678901234567.89'::JSON j, 12345678901234567.89::VARIANT v, union_value(d := 12345678901234567.89) u, '[0.10, 1e300, -0.0]'::JSON d`, "'c'"), "1")
	f.want("SELECT j, v, u.d, d FROM @c", "12345678901234567.89|12345678901234567.89|12345678901234567.89|[0.1, 1e+300, -0.0]")
	f.wantError(copyTo("SELECT '0.12345678901234567890123456789012345'::JSON j", "'c'"), `column "j"`)
}

func TestKeysMatchOnlyEqualValues(t *testing.T) {
	others := []string{`{"_id": 1, "n": 1, "k": [8, 9], "o": [{"k": 8}]}`, `{"_id": 2, "n": 2, "k": [[8], 1], "o": {"k": [8]}}`}
	for _, mode := range []string{"replace", "update"} {
		for key, field := range map[string]string{"k": `"k": 8`, "o.k": `"o": {"k": 8}`} {
			f := open(t)
			f.insert("c", append(others, `{"_id": 3, "n": 0, `+field+`}`, `{"_id": 4, "n": 0, `+field+`}`)...)
			f.want(copyTo(`SELECT '{"n": 3, `+field+`}'::JSON "$"`, "'c', write_mode '"+mode+"', key '"+key+"'"), "1")
			f.wantBytes(mode+" by "+key, f.stored("c"), f.documents(append(others, `{"_id": 3, "n": 3, `+field+`}`, `{"_id": 4, "n": 3, `+field+`}`)...))
			f.want(copyTo("SELECT 5 _id, [8] k, 5 n", "'c', write_mode '"+mode+"', key 'k'"), "1")
			f.wantBytes(mode+" by an array", f.stored("c")[4:], f.documents(`{"_id": 5, "k": [8], "n": 5}`))
		}
	}
}

func TestTheAdviceForMicrosecondsWorks(t *testing.T) {
	f := open(t)
	const advice = "date_trunc('millisecond', now())"
	f.wantError(copyTo("SELECT TIMESTAMPTZ '2024-01-01 00:00:00.0001' t", "'c'"), advice)
	f.want(copyTo("SELECT "+advice+" t", "'c'"), "1")
}

func TestDryRun(t *testing.T) {
	f := open(t)
	f.run(`{"create": "view", "viewOn": "other", "pipeline": []}`)
	f.run(`{"createUser": "reader", "pwd": "p", "roles": ["read"]}`)
	for _, mode := range []string{"insert", "replace"} {
		options := ", dry_run true, write_mode '" + mode + "'"
		f.want(copyTo("SELECT 1 _id", "'c'"+options), "1")
		f.wantError(copyTo("SELECT [1] _id", "'c'"+options), "no array as _id")
		f.wantError(copyTo(`SELECT 1 _id, (repeat('[', 190) || repeat(']', 190))::JSON j`, "'c'"+options), "180 levels")
		f.wantError(copyTo("SELECT 1 _id", "'view'"+options), "view")
		f.WantError(t, "COPY (SELECT 1 _id) TO 'mongodb://reader:p@"+server.Address()+"/"+f.database+"' (FORMAT mongo, collection 'c'"+options+")", "refused access")
	}
	f.want("SELECT count(*) FROM mongo_collections(uri = getvariable('uri')) t WHERE t::VARCHAR LIKE '%: c,%'", "0")
}

// With no folder for temporary files, a COPY fails just if it holds its documents back.
func TestOnlyACopyOfItsOwnTargetIsHeldBack(t *testing.T) {
	other, err := mongotest.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer other.Stop()
	f, dir := open(t), t.TempDir()
	f.fill("c", 3)
	f.insert("one", `{"_id": 1}`)
	f.run(`{"create": "view", "viewOn": "c", "pipeline": []}`)
	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	f.Exec(t, "SET VARIABLE respelled = replace(getvariable('uri'), '127.0.0.1', 'localhost')")
	for _, source := range []string{
		"@c", "@view", "mongo_query('c', '{}', uri = getvariable('respelled'))",
		`mongo_aggregate('one', '[{$unionWith: "c"}]', uri = getvariable('uri'))`,
		`mongo_aggregate('one', '[{$lookup: {from: "c", pipeline: [], as: "v"}}]', uri = getvariable('uri'))`,
	} {
		statement := f.sql(copyTo("SELECT v FROM "+source, "'c'"))
		f.wantError(statement, "missing")
		f.Exec(t, "PREPARE p AS "+statement)
		f.wantError("EXECUTE p", "missing")
		stmt, err := f.Conn.PrepareContext(t.Context(), statement)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := stmt.ExecContext(t.Context()); err == nil || !strings.Contains(err.Error(), "missing") {
			t.Errorf("%s: %v", statement, err)
		}
		_ = stmt.Close()
	}
	f.want("COPY (FROM @c) TO "+sqltext.String(other.URI(f.database))+" (FORMAT mongo, collection 'c')", "3")
}

func TestPreparedCopyOfItsOwnTarget(t *testing.T) {
	f := open(t)
	f.fill("c", 12000)
	f.Exec(t, f.sql("PREPARE p AS "+copyTo("SELECT v, pad FROM @c", "'c'")))
	f.want("EXECUTE p", "12000")
	f.want("EXECUTE p", "24000")
}
