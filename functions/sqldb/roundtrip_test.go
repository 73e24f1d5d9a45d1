package sqldb_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

var tripSeed = flag.Uint64("seed", 1, "the seed of the values that make round trips")

const tripRows = 40

var writable = []string{"postgres", "mysql", "sqlite"}

// copyTo returns the statement that writes a query to a table.
func (r *remote) copyTo(table, query string, options ...string) string {
	options = append([]string{"FORMAT sql", "table_name " + sqltext.String(table)}, options...)
	return fmt.Sprintf("COPY (%s) TO %s (%s)", query, sqltext.String(r.url), strings.Join(options, ", "))
}

// clientRows returns what the database's own client prints, under default settings.
func (r *remote) clientRows(t *testing.T, query string) (rows [][]string) {
	t.Helper()
	var client *exec.Cmd
	program, err := tools.Find("sqlite3", "sqlite")
	if r.server == nil {
		client = exec.Command(program, "-bail", "-tabs", "-nullvalue", "NULL", strings.TrimPrefix(r.url, "sqlite:"))
	} else if client, err = (&dbtest.Database{Server: r.server.Server, Name: r.server.Name, User: dbtest.User}).Client(); err == nil && r.product == "mysql" {
		client.Args, query = append(client.Args, "--skip-column-names"), "SET time_zone = '+00:00';"+query
	} else if err == nil {
		client.Args = append(client.Args, "--no-align", "--tuples-only", "--field-separator=\t", "--pset=null=NULL")
	}
	if err != nil {
		t.Fatal(err)
	}
	var messages strings.Builder
	client.Stdin, client.Stderr = strings.NewReader(query), &messages
	output, err := client.Output()
	if err != nil {
		t.Fatalf("%.500s\nfailed: %v\n%s", query, err, &messages)
	}
	for line := range strings.Lines(string(output)) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}

// A draw returns a random constant.
type draw func(*rand.Rand) string

func oneOf(constants ...string) draw {
	return func(r *rand.Rand) string { return constants[r.IntN(len(constants))] }
}

// or gives one of the edges now and then.
func (d draw) or(edges ...string) draw {
	return func(r *rand.Rand) string {
		if r.IntN(4) == 0 {
			return oneOf(edges...)(r)
		}
		return d(r)
	}
}

// in puts some constants in the places of a format.
func (d draw) in(format string) draw {
	return func(r *rand.Rand) string {
		constants := make([]any, strings.Count(format, "%s"))
		for i := range constants {
			constants[i] = d(r)
		}
		return fmt.Sprintf(format, constants...)
	}
}

func (d draw) quoted() draw { return func(r *rand.Rand) string { return sqltext.String(d(r)) } }

func strung(least, most int, parts ...string) draw {
	return func(r *rand.Rand) (text string) {
		for range least + r.IntN(most-least+1) {
			text += oneOf(parts...)(r)
		}
		return text
	}
}

func runOf(least, most int, letters string) draw {
	return strung(least, most, strings.Split(letters, "")...)
}

func between(least, most int64) draw {
	return draw(func(r *rand.Rand) string { return fmt.Sprint(least + int64(r.Uint64N(uint64(most-least)))) }).or(fmt.Sprint(least), fmt.Sprint(most))
}

func decimals(whole, scale int) draw {
	return func(r *rand.Rand) string {
		const digits = "000123456789999"
		return "'" + oneOf("", "-")(r) + "0" + runOf(0, whole, digits)(r) + strings.TrimSuffix("."+runOf(0, scale, digits)(r), ".") + "'"
	}
}

func floats(bits int) draw {
	return func(r *rand.Rand) string {
		return "'" + strconv.FormatFloat(math.Ldexp(r.Float64()-0.5, r.IntN(bits*bits/4-4)*(1-2*r.IntN(2))/2), 'e', -1, bits) + "'"
	}
}

func moments(layout string, firstYear, lastYear int) draw {
	first, end := time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	return func(r *rand.Rand) string {
		return "'" + time.UnixMicro(first+r.Int64N(end-first)).UTC().Format(layout) + "'"
	}
}

const microseconds = time.DateTime + ".999999"

var (
	awkward = []string{"a", "A", " ", "'", `"`, `\`, `\N`, `\.`, "\t", "\n", "\r", ",", "{", "}", "NULL", "é", "中", "😀", "%", "?", "$1", "\x1a", "0"}

	anyText     = strung(0, 6, awkward...).quoted()
	anyHex      = strung(0, 6, "00", "ff", "5c", "27", "0a", "80", "41")
	anyBoolean  = oneOf("true", "false")
	anyBigint   = between(math.MinInt64, math.MaxInt64).quoted()
	anyDate     = moments(time.DateOnly, 1, 9999)
	anyTime     = moments("15:04:05.999999", 2000, 2000)
	anyClock    = moments(microseconds, 1, 9999)
	anyInstant  = moments(microseconds+"+00:00", 1, 9999).or("'2024-11-03 05:30:00+00:00'", "'2024-11-03 06:30:00+00:00'")
	anyUUID     = runOf(4, 4, "0189af").in("'%s%s-%s-4000-8000-%s%s%s'")
	anyInterval = between(-99999, 99999).in("'%s months %s days %s minutes %s microseconds'")
	anyJSON     = oneOf(`'{"b": [1, 2.5, null], "a": "\"\\é"}'`, `'null'`, `'"text"'`, `'[]'`, `'7'`)
)

// A trip is a type, and values of it.
type trip struct {
	typ   string
	value draw
}

// ownTrips have the types of each database. Those of PostgreSQL's first list travel in binary.
var ownTrips = map[string][][]trip{
	"postgres": {{
		{"boolean", anyBoolean}, {"smallint", between(-32768, 32767).quoted()}, {"integer", between(math.MinInt32, math.MaxInt32).quoted()},
		{"bigint", anyBigint}, {"oid", between(0, math.MaxUint32)},
		{"real", floats(32).or("'NaN'", "'-0'", "'1e-45'")}, {"float8", floats(64).or("'-Infinity'", "'Infinity'", "'5e-324'")},
		{"numeric(8,2)", decimals(6, 2)}, {"numeric(38,11)", decimals(27, 11)}, {"numeric(2,4)", runOf(2, 2, "019").in("0.00%s")},
		{"numeric(3,-2)", between(-999, 999).in("%s00")}, {"numeric(90,40)", decimals(50, 40).or("'NaN'")}, {"numeric", decimals(20, 18)},
		{"price", decimals(3, 2)}, {"money", decimals(16, 2).or("'-92233720368547758.08'")},
		{"text", anyText}, {"varchar(24)", anyText}, {"char(24)", anyText}, {"name", anyText}, {"bytea", anyHex.in(`'\x%s'`)},
		{"date", anyDate.or("'4714-11-24 BC'", "'0001-02-29 BC'", "'5874897-12-31'", "'infinity'", "'-infinity'")},
		{"time", anyTime.or("'24:00'")}, {"timetz", oneOf("'01:02:03.000004+05:30'", "'24:00-15:59'", "'00:00+00:00:01'")},
		{"timestamp", anyClock.or("'0044-03-15 12:00:00.5 BC'", "'290000-01-01'", "'infinity'")}, {"timestamp(3)", anyClock},
		{"timestamptz", anyInstant.or("'0044-03-15 12:00+00 BC'", "'-infinity'")},
		{"interval", anyInterval}, {"interval day to minute", anyInterval}, {"uuid", anyUUID},
		{"json", anyJSON.or(`' {"a": 1, "a": "\u0000"}'`)}, {"jsonb", anyJSON.or("'1.000000000000000000001'")}, {"mood", oneOf("'ok'", `'so, "so"'`)},
		{"bit(11)", runOf(11, 11, "01").quoted()}, {"varbit", runOf(0, 20, "01").quoted()},
		{"int[]", between(-9, 9).or("NULL").in("'{%s,%s}'").or("'{}'")}, {"text[]", anyText.or("NULL").in("ARRAY[%s, %s]")},
		{"price[]", decimals(3, 2).in("ARRAY[%s]::price[]")}, {"mood[]", oneOf(`'{"so, \"so\"",NULL,ok}'`)}, {"bytea[]", anyHex.in(`ARRAY['\x%s'::bytea]`)},
		{"timestamptz[]", anyInstant.in("ARRAY[%s::timestamptz]")}, {"jsonb[]", anyJSON.in("ARRAY[%s::jsonb]")}, {"money[]", decimals(9, 2).in("ARRAY[%s::money]")},
	}, {
		{"inet", between(0, 255).in("'10.%s.0.%s/8'")}, {"cidr", oneOf("'::/0'")}, {"macaddr", oneOf("'08:00:2b:01:02:03'")}, {`"char"`, oneOf("'a'", "''")},
		{"int4range", between(1, 9).in("'[-%s,%s]'").or("'empty'")}, {"daterange", anyDate.in("daterange(%s, NULL)")},
		{"tstzrange", anyInstant.in("tstzrange(NULL, %s)")}, {"point", floats(64).in("point(%s, %s)")}, {"box[]", oneOf("'{(1,1),(0,0);(2,2),(1,1)}'")},
		{"pair", anyText.in("ROW(1.5, %s)")}, {"pair[]", anyText.in("ARRAY[ROW(NULL, %s)::pair]")}, {"tsvector", oneOf("'a:1 b'")}, {"xml", oneOf("'<a>&lt;</a>'")},
	}},
	"mysql": {{
		{"tinyint(1)", between(-128, 127)}, {"tinyint unsigned", between(0, 255)}, {"smallint", between(-32768, 32767)}, {"mediumint", between(-1<<23, 1<<23-1)},
		{"int unsigned", between(0, math.MaxUint32)}, {"bigint", anyBigint}, {"bigint unsigned", between(0, math.MaxInt64).or("18446744073709551615")},
		{"float", floats(32)}, {"double", floats(64)}, {"double(9,3)", decimals(6, 3)}, {"decimal(22,10)", decimals(12, 10)}, {"decimal(65,30)", decimals(35, 30)},
		{"bit(12)", between(0, 4095)}, {"bit(64)", between(0, math.MaxInt64).or("18446744073709551615")}, {"year", between(1901, 2155).or("0")},
		{"varchar(24)", anyText}, {"char(24)", anyText}, {"longtext", anyText}, {"text character set latin1", runOf(0, 5, `aé'\`).quoted()},
		{"enum('a','b','1')", oneOf("'a'", "'b'", "'1'")}, {"set('a','b')", oneOf("''", "'a'", "'a,b'")},
		{"binary(6)", anyHex.in("x'%s'")}, {"varbinary(6)", anyHex.in("x'%s'")}, {"blob", anyHex.in("x'%s'")}, {"json", anyJSON},
		{"date", anyDate}, {"time(6)", anyTime}, {"datetime", moments(time.DateTime, 1, 9999)}, {"datetime(6)", anyClock},
		{"timestamp(6) null", moments(microseconds, 1971, 2037).or("'2024-11-03 05:30'", "'2024-11-03 06:30'")},
		{"point", between(-9, 9).in("point(%s, %s)")},
	}},
	"sqlite": {{
		{"integer", anyBigint}, {"real", floats(64).or("9e999")}, {"decimal(15,5)", decimals(10, 5)}, {"numeric", decimals(9, 6)}, {"boolean", anyBoolean},
		{"text", anyText}, {"varchar(24)", anyText}, {"blob", anyHex.in("x'%s'")}, {"uuid", anyUUID}, {"json", anyJSON},
		{"date", anyDate}, {"time", anyTime}, {"datetime", anyClock}, {"", anyText},
	}},
}

func drawRows(random *rand.Rand, trips []trip, format func(trip, string) string) string {
	rows := make([]string, tripRows)
	for n := range rows {
		rows[n] = fmt.Sprint("(", n)
		for _, c := range trips {
			value := "NULL"
			if random.IntN(8) > 0 {
				value = c.value(random)
			}
			rows[n] += ", " + format(c, value)
		}
		rows[n] += ")"
	}
	return strings.Join(rows, ", ")
}

// inHex returns the SQL for all that a column holds, as hexadecimal text.
func inHex(product, column, typ string) string {
	switch typ = strings.ToLower(typ); {
	case product == "postgres" && typ == "numeric": // which is read with 18 decimals
		return inHex(product, "trim_scale("+column+")", "")
	case product == "postgres" && typ != "blob":
		return "encode(convert_to(" + column + "::text, 'UTF8'), 'hex')"
	case product == "postgres":
		return "encode(" + column + ", 'hex')"
	case product == "mysql" && typ == "float": // which shows 6 digits
		return inHex(product, column+" + 0e0", "")
	case product == "mysql":
		return "hex(concat(" + column + "))"
	case typ == "real" || typ == "float" || typ == "double":
		return fmt.Sprintf("iif(%s IS NULL, NULL, hex(ieee754_mantissa(%[1]s) || ' ' || ieee754_exponent(%[1]s)))", column)
	}
	return fmt.Sprintf("iif(%s IS NULL, NULL, hex(%[1]s))", column)
}

func TestEachOfADatabasesTypesMakesARoundTrip(t *testing.T) {
	each(t, writable, func(t *testing.T, r *remote) {
		if r.product == "postgres" {
			r.run(t, `CREATE TYPE mood AS ENUM ('ok', 'so, "so"'); CREATE DOMAIN price AS numeric(5,2); CREATE TYPE pair AS (a price, b text)`)
		}
		random := rand.New(rand.NewPCG(*tripSeed, 0))
		var trips []trip
		for round, more := range ownTrips[r.product] {
			trips = append(trips, more...)
			columns, shown := "n int PRIMARY KEY", "n"
			for i, c := range trips {
				columns += fmt.Sprintf(", c%d %s", i, c.typ)
				if shown += ", " + inHex(r.product, fmt.Sprint("c", i), c.typ); r.product == "sqlite" {
					shown += fmt.Sprintf(" || typeof(c%d)", i)
				}
			}
			from, to := fmt.Sprint("a", round), fmt.Sprint("b", round)
			r.run(t, fmt.Sprintf("CREATE TABLE %s (%s); CREATE TABLE %s (%[2]s); INSERT INTO %[1]s VALUES %[4]s",
				from, columns, to, drawRows(random, trips, func(_ trip, value string) string { return value })))
			// Some rows are inserted, some are updated, and some may be dropped.
			r.Exec(t, r.copyTo(to, "FROM "+r.scan(from)+" WHERE n % 4 = 0"))
			r.Exec(t, r.copyTo(to, "SELECT n FROM "+r.scan(from)+" WHERE n % 4 = 1"))
			r.Exec(t, r.copyTo(to, "FROM "+r.scan(from)+" WHERE n % 4 IN (1, 2)", "write_mode 'update'"))
			r.Exec(t, r.copyTo(to, "FROM "+r.scan(from)+" WHERE n % 4 = 3", "on_error 'drop'"))
			rows := r.clientRows(t, fmt.Sprintf("SELECT %s FROM %s ORDER BY n; SELECT %[1]s FROM %[3]s ORDER BY n;", shown, from, to))
			if len(rows) != 2*tripRows {
				t.Fatalf("-seed %d: the tables have %d rows: %s", *tripSeed, len(rows), r.Warnings())
			}
			for n, want := range rows[:tripRows] {
				for i, c := range trips {
					if got := rows[tripRows+n][i+1]; got != want[i+1] {
						t.Errorf("-seed %d: row %d of %s is %s, want %s", *tripSeed, n, c.typ, got, want[i+1])
					}
				}
			}
		}
	})
}

// duckTrips have DuckDB's types, with the values that every database can hold.
var duckTrips = []trip{
	{"BOOLEAN", anyBoolean}, {"TINYINT", between(-128, 127).quoted()}, {"SMALLINT", between(-32768, 32767).quoted()},
	{"INTEGER", between(math.MinInt32, math.MaxInt32).quoted()}, {"BIGINT", anyBigint},
	{"HUGEINT", decimals(38, 0).or("'-170141183460469231731687303715884105728'")},
	{"UTINYINT", between(0, 255)}, {"USMALLINT", between(0, 65535)}, {"UINTEGER", between(0, math.MaxUint32)},
	{"UBIGINT", between(0, math.MaxInt64).or("18446744073709551615")}, {"UHUGEINT", between(0, 9).or("'340282366920938463463374607431768211455'")},
	{"BIGNUM", decimals(90, 0)}, {"FLOAT", floats(32)}, {"DOUBLE", floats(64)},
	{"DECIMAL(4,4)", decimals(0, 4)}, {"DECIMAL(15,3)", decimals(12, 3)}, {"DECIMAL(18,6)", decimals(12, 6)}, {"DECIMAL(38,19)", decimals(19, 19)},
	{"VARCHAR", anyText.or("repeat('é', 70000)", "'007'")}, {"ENUM('a', 'b c')", oneOf("'a'", "'b c'")}, {"BLOB", anyHex.in("unhex('%s')")},
	{"BIT", runOf(1, 70, "01").quoted()}, {"UUID", anyUUID}, {"JSON", anyJSON},
	{"DATE", anyDate}, {"TIME", anyTime}, {"TIME_NS", anyTime}, {"TIMETZ", anyTime.in("(%s || '-03:30')")},
	{"TIMESTAMP", anyClock}, {"TIMESTAMP_S", moments(time.DateTime, 1, 9999)}, {"TIMESTAMP_MS", moments(time.DateTime+".999", 1, 9999)},
	{"TIMESTAMP_NS", moments(microseconds, 1700, 2200)}, {"TIMESTAMPTZ", anyInstant}, {"INTERVAL", anyInterval},
	{"VARCHAR[]", anyText.or("NULL").in("[%s, %s]").or("[]")}, {"DOUBLE[2]", floats(64).in("[%s, %s]")}, {"DECIMAL(38,19)[]", decimals(19, 19).in("[%s]")},
	{"TIMESTAMPTZ[]", anyInstant.in("[%s]")}, {"INTEGER[][]", between(0, 9).in("[[%s], [], NULL, [%s, %s]]")},
	{`STRUCT("a b" VARCHAR, d DATE)`, anyText.in("(%s, '2024-02-29')")}, {"MAP(VARCHAR, BIGINT)", anyBigint.in("MAP {'a': %s}")},
}

func TestEachOfDuckDBsTypesGetsAColumnThatHoldsIt(t *testing.T) {
	each(t, writable, func(t *testing.T, r *remote) {
		columns, shown := "n", "n"
		for i, c := range duckTrips {
			column := fmt.Sprint("c", i)
			if columns += ", " + column; r.product == "postgres" && strings.HasSuffix(c.typ, "]") {
				column = "to_json(" + column + ")"
			}
			shown += ", " + inHex(r.product, column, c.typ)
		}
		values := drawRows(rand.New(rand.NewPCG(*tripSeed, 1)), duckTrips, func(c trip, value string) string { return value + "::" + c.typ })
		r.Exec(t, fmt.Sprintf("SET TimeZone = 'Asia/Kolkata'; CREATE TABLE given AS FROM (VALUES %s) v(%s)", values, columns))
		r.Exec(t, r.copyTo("made", "FROM given WHERE n % 2 = 0"))
		r.Exec(t, r.copyTo("made", "FROM given WHERE n % 2 = 1"))

		var printed []string
		for _, row := range r.clientRows(t, "SELECT "+shown+" FROM made;") {
			printed = append(printed, strings.ReplaceAll("('"+strings.Join(row, "', '")+"')", "'NULL'", "NULL"))
		}
		r.Exec(t, fmt.Sprintf("SET TimeZone = 'UTC'; CREATE TABLE printed AS FROM (VALUES %s) v(%s)", strings.Join(printed, ", "), columns))
		r.Want(t, "SELECT count(DISTINCT n) FROM printed", fmt.Sprint(tripRows))
		for i, c := range duckTrips {
			given, got := fmt.Sprint("g.c", i), fmt.Sprintf("decode(unhex(p.c%d))", i)
			switch {
			case c.typ == "BLOB":
				got = fmt.Sprintf("unhex(p.c%d)", i)
			case c.typ == "INTERVAL":
				given, got = given+"::VARCHAR", "replace("+got+", '+', '')::INTERVAL::VARCHAR"
			case c.typ == "JSON": // whose spaces and order MySQL changes
				const characters = "list_sort(split(replace(%s, ' ', ''), ''))"
				given, got = fmt.Sprintf(characters, given), fmt.Sprintf(characters, got)
			case r.product == "sqlite" && (c.typ == "FLOAT" || c.typ == "DOUBLE"):
				got = fmt.Sprintf("split_part(%s, ' ', 1)::BIGINT * 2 ** split_part(%[1]s, ' ', 2)::INT", got)
			case strings.HasSuffix(c.typ, "]"), strings.HasPrefix(c.typ, "STRUCT"), strings.HasPrefix(c.typ, "MAP"):
				got += "::JSON::" + c.typ
			default:
				got += "::" + c.typ
			}
			r.Want(t, fmt.Sprintf("SELECT %s, %s FROM given g JOIN printed p ON g.n = p.n::INT WHERE (%[1]s) IS DISTINCT FROM (%[2]s) -- %s, -seed %d", given, got, c.typ, *tripSeed))
		}
	})
}
