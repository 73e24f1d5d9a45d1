package tablefunc_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	tf "github.com/gadwall-db/gadwall/tablefunc"
)

func echo() []tf.Function {
	type row struct{ Text string }
	return []tf.Function{tf.FromSeq(tf.Spec{
		Name:   "echo",
		Params: []tf.Param{{Name: "show", Type: tf.Varchar}},
		Named: []tf.Param{
			{Name: "port", Type: tf.USmallInt, Default: "27017"},
			{Name: "flag", Type: tf.Boolean},
			{Name: "ratio", Type: tf.Double},
			{Name: "mode", Type: tf.Enum{"error", "nonConflict"}},
			{Name: "names", Type: tf.List{Elem: tf.Varchar}},
			{Name: "point", Type: tf.Struct{{Name: "x", Type: tf.Integer}, {Name: "y", Type: tf.Integer}}},
			{Name: "free"},
			{Name: "pin", Type: tf.Integer, Secret: true},
		},
	}, func(_ context.Context, args *tf.Args) iter.Seq2[row, error] {
		name := args.String("show")
		text := fmt.Sprintf("%v %q %d %v %v %v", args.Has(name), args.String(name), args.Int(name), args.Float(name), args.Bool(name), args.Strings(name))
		for field, v := range args.Value(name).Fields() {
			text += fmt.Sprintf(" %s=%v", field, v)
		}
		return func(yield func(row, error) bool) { yield(row{text}, nil) }
	})}
}

func TestArguments(t *testing.T) {
	bothRoutes(t, echo, func(t *testing.T, db *sqltest.DB) {
		for call, want := range map[string]string{
			"'port'":                              `false "27017" 27017`,
			"'port', PORT := '80'":                `true "80" 80`,
			"'flag'":                              `false "" 0 0 false`,
			"'flag', flag => 1":                   `true "true" 0 0 true`,
			"'ratio', ratio = 0.25":               `0.25 false`,
			"'mode', mode = 'NONCONFLICT'":        `"nonConflict"`,
			"'names', names = ['a', 'b']":         `[a b]`,
			"'names', names = 'a'":                `[a]`,
			"'point', point = {y: 2, x: '1'}":     `x=1 y=2`,
			"'free', free = {a: [1], b: 'c'}":     `a=[1] b=c`,
			"'free', free = MAP {'k': 'v'}":       `k=v`,
			"'free', free = 'a' || chr(0) || 1":   `"a\x001"`,
			"'free', free = '\\xFF\\x00'::BLOB":   `"\xff\x00"`,
			"'free', free = -9223372036854775808": ` -9223372036854775808 `,
		} {
			sqltest.Contains(t, db.Rows(t, "FROM echo("+call+")")[0], want)
		}
		for call, want := range map[string]string{
			"port = 80.5":              `port: expected USMALLINT, not the DECIMAL(3,1) "80.5"`,
			"port = 70000":             "port: expected USMALLINT",
			"port = getvariable('no')": "port is NULL",
			"flag = 'maybe'":           "flag: expected BOOLEAN",
			"mode = 'x'":               "not one of error, nonConflict",
			"names = ['a', NULL]":      "holds a NULL",
			"point = {z: 1}":           `no field "z"`,
			"pin = 'abc'":              "pin must be INTEGER",
			"prot = 1":                 "prot",
		} {
			db.WantError(t, "FROM echo('port', "+call+")", want)
		}
		db.WantError(t, "FROM echo(NULL)", "show is NULL")
		sqltest.Contains(t, fmt.Sprint(tf.Register(db.Conn, echo()...)), "already has a function echo")
		db.WantError(t, "FROM echo('undeclared')", `no parameter "undeclared"`)
	})
}

func TestBadDeclarations(t *testing.T) {
	bind := func(context.Context, *tf.Args) (*tf.Plan, error) { return nil, nil }
	for want, f := range map[string]*tf.Table{
		"lower-case":      {Spec: tf.Spec{Name: "a b"}, Bind: bind},
		"callback is nil": {Spec: tf.Spec{Name: "f"}},
		"same name":       {Spec: tf.Spec{Name: "f", Params: []tf.Param{{Name: "p"}}, Named: []tf.Param{{Name: "p"}}}, Bind: bind},
		"default of p":    {Spec: tf.Spec{Name: "f", Named: []tf.Param{{Name: "p", Type: tf.Integer, Default: "x"}}}, Bind: bind},
	} {
		_, err := tf.Open(tf.Config{Functions: []tf.Function{f}})
		sqltest.Contains(t, fmt.Sprint(err), want)
	}
}

func TestUniqueNames(t *testing.T) {
	got := tf.UniqueNames([]string{"Name", "name", "", "name_1", "NAME"})
	if want := []string{"Name", "name_2", "column2", "name_1", "NAME_3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
