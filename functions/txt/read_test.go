package txt

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
)

// The rows that decide the layout and the types, as the manual gives them.
const headRows, sampleRows = 128, 20480

// open returns a database whose working directory is empty.
func open(t *testing.T) *sqltest.DB {
	t.Chdir(t.TempDir())
	return sqltest.Open(t, Functions()...)
}

func put(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func content(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func from(options string) string {
	if options != "" {
		options = ", " + options
	}
	return "FROM txt_read('f'" + options + ")"
}

func schema(t *testing.T, db *sqltest.DB, query string) string {
	t.Helper()
	return strings.Join(db.Rows(t, "SELECT column_name || ' ' || column_type FROM (DESCRIBE "+query+")"), ", ")
}

func TestEverySpellingOfATableReadsTheSame(t *testing.T) {
	db := open(t)
	for name, c := range map[string]struct{ text, warning string }{
		"clean":          {text: "id,name,total,day\n1,Ann,1234.5,2024-01-31\n2,Bo,0.25,2024-02-01\n"},
		"no last break":  {text: "id,name,total,day\n1,Ann,1234.5,2024-01-31\n2,Bo,0.25,2024-02-01"},
		"mark and CRLF":  {text: "\xEF\xBB\xBFid,name,total,day\r\n1,Ann,1234.5,2024-01-31\r\n2,Bo,0.25,2024-02-01\r\n"},
		"CR":             {text: "id,name,total,day\r1,Ann,1234.5,2024-01-31\r2,Bo,0.25,2024-02-01\r"},
		"UTF-16 tabs":    {text: "\xFF\xFE" + strings.Join(strings.Split("id\tname\ttotal\tday\n1\tAnn\t1234.5\t2024/1/31\n2\tBo\t0.25\t2024/2/1\n", ""), "\x00") + "\x00"},
		"German":         {text: "id;name;total;day\n1;Ann;1.234,5;31.01.2024\n2;Bo;0,25;01.02.2024\n"},
		"American":       {text: "id,name,total,day\n1,Ann,\"1,234.50\",1/31/2024\n2,Bo,0.25,2/1/2024\n"},
		"all quoted":     {text: `"id"|"name"|"total"|"day"` + "\n" + `"1"|"Ann"|"1234.5"|"31 Jan 2024"` + "\n" + `"2"|"Bo"|"0.25"|"1 FEB 2024"`},
		"padded":         {text: "id , name, total ,day\n 1,Ann, 1234.5 , 2024-01-31\n2 ,Bo,0.25,2024-02-01 \n"},
		"spaced":         {text: "id, name, total, day\n1, Ann, 1234.5, 2024-01-31\n2, \"Bo\", 0.25, 2024-02-01\n"},
		"spaced quotes":  {text: "id,name,total,day\n1, \"Ann\" ,  \"1,234.5\",2024-01-31\n2,Bo,0.25,2024-02-01\n"},
		"ruled":          {text: "id | name | total  | day\n1  | Ann  | 1234.5 | 2024-01-31\n2  | Bo   |   0.25 | 2024-02-01\n"},
		"single quotes":  {text: "id,name,total,day\n1,'Ann','1,234.5',2024-01-31\n2,Bo,0.25,2024-02-01\n"},
		"all single":     {"'id'; 'name'; 'total'; 'day'\n'1'; 'Ann'; '1234,5'; '2024-01-31'\n'2'; 'Bo'; '0,25'; '2024-02-01'\n", "took ' for the quote"},
		"French":         {text: "id;name;total;day\n1;Ann;1\u00a0234,5;31/01/2024\n2;Bo;0,25;01/02/2024\n"},
		"narrow spaces":  {text: "id,name,total,day\n1,Ann,\"1\u202f234,500\",2024-01-31\n2,Bo,\"0,250\",2024-02-01\n"},
		"typed spaces":   {text: "id|name|total|day\n1|Ann|1 234,5|2024-01-31\n2|Bo|0,25|2024-02-01\n"},
		"Swiss":          {text: "id;name;total;day\n1;Ann;1'234.5;31.01.2024\n2;Bo;0.25;01.02.2024\n"},
		"last delimiter": {text: "id,name,total,day,\n1,Ann,1234.5,2024-01-31,\n2,Bo,0.25,2024-02-01,\n"},
		"only in rows":   {text: "id,name,total,day\n1,Ann,1234.5,2024-01-31,\n2,Bo,0.25,2024-02-01,\n"},
		"blank lines":    {text: "\n\nid,name,total,day\n\n1,Ann,1234.5,2024-01-31\n  \n2,Bo,0.25,2024-02-01\n\n"},
		"empty rows":     {"id,name,total,day\n,,,\n1,Ann,1234.5,2024-01-31\n2,Bo,0.25,2024-02-01\n,,,\n", "skipped 2 rows"},
		"title":          {"Sales\nQ1, by day\nDraft\n\nid;name;total;day\n1;Ann;1234,5;2024-01-31\n2;Bo;0,25;2024-02-01\n", "skipped 3 lines"},
		"sheet title":    {"Sales,,,\nMade,2024-03-01,,\n,,,\nid,name,total,day\n1,Ann,1234.5,2024-01-31\n2,Bo,0.25,2024-02-01\n", "skipped 2 lines"},
	} {
		t.Run(name, func(t *testing.T) {
			put(t, "f", c.text)
			if got := schema(t, db, from("")); got != "id BIGINT, name VARCHAR, total DOUBLE, day DATE" {
				t.Errorf("the columns are %s", got)
			}
			db.Want(t, from(""), "1|Ann|1234.5|2024-01-31", "2|Bo|0.25|2024-02-01")
			if got := db.Warnings(); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("warned %q, want %q", got, c.warning)
			}
		})
	}
}

func TestInferredTypesKeepEveryValue(t *testing.T) {
	db := open(t)
	for _, c := range [][3]string{
		{"02139|94105", "VARCHAR", ""},
		{"+4930123|+4930124", "VARCHAR", ""},
		{"192.168.100.200|192.168.100.201", "VARCHAR", ""},
		{"1|n/a", "VARCHAR", ""},
		{"2024-01-01|2024-02-30", "VARCHAR", ""},
		{"2024-01-01 10:00:00|2024-01-01 10:00:00+02", "VARCHAR", ""},
		{"-9223372036854775808|0", "BIGINT", ""},
		{"12345678901234567890|1", "HUGEINT", ""},
		{"1234567890123456789012345678901234567890|1", "VARCHAR", ""},
		{"9007199254740993|1.5", "DECIMAL(21,1)", "9007199254740993.0|1.5"},
		{"1234567890123456789012.25", "DECIMAL(24,2)", ""},
		{"0.1234567890123456789012", "DECIMAL(38,22)", ""},
		{"32E0134|1234567", "VARCHAR", ""},
		{"12E3|45e6", "VARCHAR", ""},
		{"1E5|7", "VARCHAR", ""},
		{"1.5|3e07", "VARCHAR", ""},
		{"1E5|2.5E10|1e+005|3E-07", "DOUBLE", "100000.0|25000000000.0|100000.0|3e-07"},
		{"1e5|7", "DOUBLE", "100000.0|7.0"},
		{"4.5|4.10|12", "DOUBLE", "4.5|4.1|12.0"},
		{"1.50|1.10|4.5", "DOUBLE", "1.5|1.1|4.5"},
		{"1\u00a0249|−12\u202f000\u202f000", "BIGINT", "1249|-12000000"},
		{"612 345 678|612 345 679", "VARCHAR", ""},
		{"012\u00a0345|1\u00a023", "VARCHAR", ""},
		{"2025-04-01T00:00:00.069866160Z|2025-04-01 02:00:00+02:00", "TIMESTAMP_NS", "2025-04-01 00:00:00.06986616|2025-04-01 00:00:00"},
		{"2025-04-01 10:00:00.5 UTC", "TIMESTAMP WITH TIME ZONE", "2025-04-01 10:00:00.5+00"},
		{"31.12.2024 10:00:00.123456789", "TIMESTAMP_NS", "2024-12-31 10:00:00.123456789"},
		{"2025-04-01T00:00:00.069866161Z|0001-01-01T00:00:00Z", "VARCHAR", ""},
		{"\u00a05|6\u00a0", "BIGINT", "5|6"},
		{"\u00a0|−", "VARCHAR", ""},
		{"10:00:00.123456789", "TIME_NS", ""},
		{"0.30000000000000004|1e-300|-inf|nan|-0.0", "DOUBLE", ""},
		{"1e999|1", "VARCHAR", ""},
		{"TRUE|false", "BOOLEAN", "true|false"},
		{"2024-01-01|infinity", "DATE", ""},
		{"2024-01-01|2024-01-01T10:00:00.5", "TIMESTAMP", "2024-01-01 00:00:00|2024-01-01 10:00:00.5"},
		{"2024-01-01 10:00:00.123456789", "TIMESTAMP_NS", ""},
		{"2024-01-01T10:00:00+02:00", "TIMESTAMP WITH TIME ZONE", "2024-01-01 08:00:00+00"},
		{"12/31/2024 1:05 PM|1/2/2024", "TIMESTAMP", "2024-12-31 13:05:00|2024-01-02 00:00:00"},
		{"10:00:00|23:59:59.5", "TIME", ""},
	} {
		put(t, "f", "v\n"+strings.ReplaceAll(c[0], "|", "\n"))
		if got := schema(t, db, from("header = true")); got != "v "+c[1] {
			t.Errorf("%s is %s, want %s", c[0], got, c[1])
		}
		if c[2] == "" {
			c[2] = c[0]
		}
		db.Want(t, from("header = true"), strings.Split(c[2], "|")...)
	}
}

// A query fails on such a value. A statement that stores its rows gets what it would have
// got had the value come first.
func TestAValueAfterTheSampleIsNeverChanged(t *testing.T) {
	db := open(t)
	for _, c := range [][]string{
		{"1", "2.75"}, {"1", "007"}, {"1", "1.000"}, {"1", "+1"}, {"1", "12345678901234567890"}, {"1", "32E0134"}, {"1", "612 345"},
		{"1", "2.5", "9007199254740993"}, {"1", "2.5", "n/a"},
		{"1.5", "9007199254740993"}, {"1.5", "007"}, {"1.5", "0.123456789012345678"}, {"1.5", "12E3"}, {"true", "1"},
		{"2024-01-01", "2024-01-01 10:00:00"}, {"2024-01-01T10:00Z", "2024-01-01T10:00"}, {"31/01/2024", "01/31/2024"},
		{"31/01/2024", "31/01/2024 10:00"}, {"2024-01-01T10:00Z", "2024-01-01T10:00:00.000000001Z"},
	} {
		usual, odd := "a,"+c[0]+"\n", "b,"+strings.Join(c[1:], "\nb,")+"\n"
		put(t, "f", "k,v\n"+usual+odd)
		want := db.Rows(t, "SELECT typeof(v), v "+from("")+" WHERE k = 'b'")
		put(t, "f", "k,v\n"+strings.Repeat(usual, sampleRows)+odd)
		db.WantError(t, "SELECT max(v) "+from(""), fmt.Sprint("f, line ", sampleRows+2), `column "v"`, `"`+c[1]+`"`, "all_varchar")
		db.Exec(t, "CREATE OR REPLACE TABLE t AS "+from(""))
		db.Want(t, "SELECT typeof(v), v FROM t WHERE k = 'b'", want...)
		db.Want(t, "SELECT count(v) FROM t WHERE k = 'a'", fmt.Sprint(sampleRows))
	}
	db.Want(t, "SELECT max(k) "+from(""), "b") // unused columns are not converted
}

// Each case has options that the message must name, and the rows that they then give.
func TestTheCureThatAMessageNamesWorks(t *testing.T) {
	db := open(t)
	for _, c := range []struct{ text, options, cure, rows string }{
		{"a,b,c\n1,2\n3,4\n", "", "on_error = 'null'", "1|2|NULL / 3|4|NULL"},
		{"a,b,c\n1,2\n3,4\n", "", "skip = 1, header = false", "1|2 / 3|4"},
		{"a,b,c\n1,2,3\n4\n", "", "on_error = 'null'", "1|2|3 / 4|NULL|NULL"},
		{"a,b\n1,2,3\n4,5,6\n", "", "skip = 1, header = false", "1|2|3 / 4|5|6"},
		{"a,b\n1,2\n3,4,5\n", "", "columns = ['*']", "1|2|NULL / 3|4|5"},
		{"a,b\n1,2\n3,4,5\n", "", "on_error = 'drop'", "1|2"},
		{"Sales\n1,2,3\n4,5,6\n", "", "skip = 1, header = false", "1|2|3 / 4|5|6"},
		{"Sales\n\nDraft\na,b\n1,2\n", "header = true, delimiter = ','", "skip = 3", "1|2"},
		{strings.Repeat("# note\n", 40) + "a;b\n1;2\n3;4\n", "", "skip = 40, delimiter = ';'", "1|2 / 3|4"},
		{"price\n1,5\n2,5\n", "", "decimal_separator = ','", "1.5 / 2.5"},
		{"a b c\n1 2 3\n", "", "delimiter = ' '", "1|2|3"},
		{"a b c\n1 2 3\n", "", "delimiter = ','", "1 2 3"},
		{"id  name  age\n 1  ann    30\n22  bo      4\n", "", "delimiter = ' '", "1|ann|30 / 22|bo|4"},
		{"a::b\n1::2\n", "", "delimiter = '::'", "1|2"},
		{"a~b\n1~2\n", "", "delimiter = '~'", "1|2"},
		{"a，b\n1，2\n", "", "delimiter = '，'", "1|2"},
		{"1|\"ab|x\n2|cd|y\n", "", "quote = ''", `1|"ab|x / 2|cd|y`},
		{"a,b\n1,\"big\" one\n", "", "quote = ''", `1|"big" one`},
		{"a,b\n1,\"say \\\"hi\\\", Bo\"\n", "", `escape = '\'`, `1|say "hi", Bo`},
		{"a,b\n1,x\\,y\n2,z\n", "", `escape = '\'`, "1|x,y / 2|z"},
		{"a,b\n1,\"c:\\\"\n", `escape = '\'`, "escape = ''", `1|c:\`},
		{"a,b\n1,'x,\\'y'\n2,z\n", "", `quote = '''', escape = '\'`, "1|x,'y / 2|z"},
		{"a,b\n" + strings.Repeat("0,x\n", headRows) + "1,'x,y'\n", "", "quote = ''''", strings.Repeat("0|x / ", headRows) + "1|x,y"},
		{"n,k\n1,\"\n2,\"\n", "", "quote = ''", `1|" / 2|"`},
		{"n,k\n1,\"\n2,\"\n", "", `quote = '"'`, "1|\n2,"},
		{"n\tk\n1\t\"big\n2\t5\"\n", "on_error = 'drop'", "quote = ''", `1|"big / 2|5"`},
		{"v;n\n1.2;1.234\n", "", "decimal_separator = '.'", "1.2|1.234"},
	} {
		put(t, "f", c.text)
		db.WantError(t, from(c.options), c.cure)
		if name, _, _ := strings.Cut(c.cure, " "); c.options != "" && !strings.HasPrefix(c.options, name) {
			c.cure += ", " + c.options
		}
		db.Want(t, from(c.cure), strings.Split(c.rows, " / ")...)
	}
}

func TestTooManyColumnsAreRefused(t *testing.T) {
	db := open(t)
	put(t, "f", strings.Repeat("a,", record.MaxFields)+"a\n")
	db.WantError(t, from(""), "limit is 16384")
}

func TestAnEndlessRecordIsRefused(t *testing.T) {
	db := open(t)
	start, filler := "a,b\n"+strings.Repeat("1,x\n", 100), strings.Repeat("x", 32<<20)
	put(t, "f", start+"2,\""+filler)
	db.WantError(t, from("on_error = 'drop'"), "line 102", "not closed within 32 MiB")
	put(t, "f", start+"2,"+filler[:3<<20]+"\n")
	db.Want(t, "SELECT max(length(b)) "+from(""), fmt.Sprint(3<<20))
}

func TestRejects(t *testing.T) {
	db := open(t)
	put(t, "f", "a,b\n1,\"p\nq\"\nx,\"r\ns\"\n2\n3,\xff\n4,\"t\"u\n5,v\n")
	read := from("columns = {'a': 'INT', 'b': 'TEXT'}, on_error = 'drop', rejects = 'bad.csv'")
	db.Want(t, "SELECT b "+read, "p\nq", "v")
	if notices := db.Notices(); len(notices) != 1 || notices[0].Dropped != 4 {
		t.Errorf("the notices are %+v", notices)
	}
	db.Want(t, "SELECT file, line, text FROM txt_read('bad.csv')", "f|4|x,\"r\ns\"", "f|6|2", `f|7|3,\xFF`, `f|8|4,"t"u`)

	put(t, "f", "a,b\n1,x\n")
	db.Exec(t, read)
	if got := content(t, "bad.csv"); got != "file,line,reason,text\n" {
		t.Errorf("a clean read left the rejects %q", got)
	}
}

func TestFilesLineUpByName(t *testing.T) {
	db := open(t)
	put(t, "d/1.csv", "")
	put(t, "d/2.csv", "id,name\n1,a\n")
	put(t, "d/3.csv", "Report\n\nNAME,id\nb,2.5\n")
	db.Exec(t, "COPY (SELECT 'c' AS name, 3 AS id) TO 'd/4.csv.zip' (FORMAT txt, header)")
	put(t, "d/e/5.csv", "id,name,more\n4,d,x\n")
	db.Want(t, "FROM txt_read('d', filename = true)", "1.0|a|d/2.csv", "2.5|b|d/3.csv", "3.0|c|d/4.csv.zip/4.csv")
	sqltest.Contains(t, db.Warnings(), "1 line of title", "d/3.csv")
	db.WantError(t, "FROM txt_read('d/**/*.csv')", "d/e/5.csv", `"more"`)
	db.WantError(t, "FROM txt_read(['d/e/5.csv', 'd/2.csv'])", "d/2.csv", `lacks the column "more"`)
	db.Want(t, "FROM txt_read('d/**', columns = ['name'])", "a", "b", "c", "d")
}

func TestCSVSpectrum(t *testing.T) {
	dir := sqltest.Corpus(t, "corpora", "csv-spectrum")
	db := open(t)
	paths, _ := filepath.Glob(filepath.Join(dir, "csvs", "*.csv"))
	if len(paths) == 0 {
		t.Fatal("the corpus is empty")
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		expected := content(t, filepath.Join(dir, "json", name+".json"))
		if name == "location_coordinates" { // upstream has another phone number, and no list
			expected = "[" + strings.Replace(expected, "1234567890", "2095257564", 1) + "]"
		}
		var got, want []map[string]string
		rows := db.Rows(t, "SELECT to_json(list(t)) FROM txt_read("+sqltext.String(path)+", all_varchar = true) t")
		if err := errors.Join(json.Unmarshal([]byte(rows[0]), &got), json.Unmarshal([]byte(expected), &want)); err != nil {
			t.Fatal(name, err)
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}
