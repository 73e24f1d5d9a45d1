package tablefunc_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

// requests has the function asked, which gives no rows and keeps what it was asked for.
type requests struct {
	last tf.Request
	note string
}

func (r *requests) functions() []tf.Function {
	columns := []tf.Column{{Name: "i", Type: tf.BigInt}, {Name: "instant", Type: tf.TimestampTZ}, {Name: "local", Type: tf.Timestamp}}
	return []tf.Function{&tf.Table{
		Spec: tf.Spec{Name: "asked", Params: []tf.Param{{Name: "note", Type: tf.Varchar, Default: "none", Optional: true}}},
		Bind: func(_ context.Context, args *tf.Args) (*tf.Plan, error) {
			return &tf.Plan{Columns: columns, Init: func(_ context.Context, req tf.Request) (*tf.Scan, error) {
				r.last, r.note = req, args.String("note")
				return tf.Serial(tf.FillFunc(func(context.Context, *tf.Chunk) (int, error) { return 0, nil })), nil
			}}, nil
		},
	}}
}

func TestOptionalPositionalParameter(t *testing.T) {
	var r requests
	db := sqltest.Open(t, r.functions()...)
	for call, want := range map[string]string{"asked()": "none", "asked('x')": "x"} {
		if db.Exec(t, "FROM "+call); r.note != want {
			t.Errorf("%s got %q", call, r.note)
		}
	}
}

// This guards the layout of the engine's IN. Through the API alone it would take minutes.
func TestLongList(t *testing.T) {
	var r requests
	db := sqltest.Open(t, r.functions()...)
	db.Exec(t, "SET VARIABLE keys = range(0, 300000, 3); FROM asked() WHERE i IN getvariable('keys')")
	if keys := r.last.Where[0].Values; len(keys) != 100000 || keys[0].String() != "0" || keys[99999].String() != "299997" {
		t.Errorf("got %d keys", len(keys))
	}
}

func TestConditionsAcrossZones(t *testing.T) {
	var r requests
	db := sqltest.Open(t, r.functions()...)
	db.Exec(t, "SET TimeZone = 'Europe/Berlin'")
	for where, want := range map[string]string{
		"instant::DATE = '2024-03-15'":                  "[#1 >= 2024-03-14 08:00:00+00 #1 <= 2024-03-16 16:00:00+00]",
		"instant::DATE < '2024-03-15'":                  "[#1 <= 2024-03-15 16:00:00+00]",
		"instant::TIMESTAMP > '2024-03-15 20:00'":       "[#1 >= 2024-03-15 04:00:00+00]",
		"local <= TIMESTAMPTZ '2024-03-15 01:00:00+01'": "[#2 <= 2024-03-15 16:00:00]",
		"instant::DATE <> '2024-03-15'":                 "[]",
		"instant::DATE < 'infinity'":                    "[]",
		"instant::VARCHAR = '2024-03-15'":               "[]",
	} {
		if db.Exec(t, "FROM asked() WHERE "+where); fmt.Sprint(r.last.Where) != want {
			t.Errorf("%s gave %v", where, r.last.Where)
		}
	}
	if db.Exec(t, "SET Calendar = 'buddhist'; FROM asked() WHERE instant::DATE = '2567-03-15'"); r.last.Where != nil {
		t.Errorf("another calendar gave %v", r.last.Where)
	}
}
