package tablefunc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

func TestParseTypeAgreesWithTheEngine(t *testing.T) {
	db := sqltest.Open(t)
	spellings := []string{
		"Double Precision", "numeric(38, 38)", "DEC(5,2,)", "timestamp with time zone[][]", "TIMESTAMP(3) WITHOUT TIME ZONE",
		"CHARACTER", "character varying(3)", "NATIONAL CHAR VARYING", "NCHAR(3)", "BIT VARYING(3)", "INTERVAL DAY TO SECOND",
		"INT ARRAY", "INT[] ARRAY[]", "system.main.int4", "INT /* whole */", "ROW(a INT,)", "MAP(INT, INT,)",
		`STRUCT(a INT, "b ""c""" MAP(TEXT, DATE[]))`, "ENUM('it''s', 'b')",
	}
	for _, name := range db.Rows(t, `SELECT DISTINCT type_name FROM duckdb_types()
		WHERE logical_type NOT IN ('UNION', 'TUPLE', 'VARIANT', 'GEOMETRY', 'TYPE', 'NULL', 'LIST', 'ARRAY', 'STRUCT', 'MAP', 'ENUM')`) {
		spellings = append(spellings, name)
		for _, suffix := range strings.Fields("(0) (1) (3) (4) (6) (7) (9) (24) (25) (5,2)") {
			if _, err := db.Try(t.Context(), "SELECT NULL::"+name+suffix); err == nil {
				spellings = append(spellings, name+suffix)
			}
		}
		spellings = append(spellings, `"`+name+`"`)
	}
	for _, text := range spellings {
		parsed, err := tf.ParseType(text)
		if err != nil {
			t.Error(err)
			continue
		}
		db.Want(t, fmt.Sprintf("SELECT typeof(NULL::%s) = typeof(NULL::%v)", text, parsed), "true")
	}
}

func TestParseTypeErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "ends too soon",
		`"INT`:                       "ends too soon",
		"VARCHR":                     "did you mean VARCHAR",
		"DECIMAL(39,0)":              "width of 1 to 38",
		"DECIMAL(3,2,1)":             "unexpected",
		"TIMESTAMP(-9)":              "expected a number",
		"STRUCT(a INT, A INT)":       "same name",
		"INT); DROP":                 "unexpected",
		"INT[3]":                     "give a list",
		"variant":                    "give VARCHAR",
		"TEXT COLLATE nocase":        "in the query",
		strings.Repeat("MAP(", 9999): "deep",
	} {
		_, err := tf.ParseType(text)
		sqltest.Contains(t, fmt.Sprint(err), want)
	}
}
