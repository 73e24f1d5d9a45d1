package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// getenv is the shell's own, as it is the duckdb command's: a program that embeds the
// host may not want its environment within reach of SQL.
var getenv = &tablefunc.Scalar{
	Spec: tablefunc.Spec{
		Name: "getenv",
		Doc: "Returns an environment variable, or an empty string if it is not set. " +
			"It keeps passwords out of statements. Only the gadwall command has it.",
		Params:   []tablefunc.Param{{Name: "name", Type: tablefunc.Varchar, Doc: "The name of the variable."}},
		Examples: []string{"SELECT getenv('HOME');"},
		External: true,
	},
	Returns: tablefunc.Varchar,
	Call: func(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
		for row := range in.Len() {
			if names := in.Column(0); !names.IsNull(row) {
				if err := out.SetString(row, os.Getenv(names.Text(row))); err != nil {
					return fmt.Errorf("%s is not UTF-8 text", names.Text(row)) // err would quote it
				}
			}
		}
		return nil
	},
}

// Functions returns the functions that the command adds to DuckDB: by name, formats last.
// They are for reading; each database gets a set of its own.
var Functions = sync.OnceValue(func() []tablefunc.Function {
	all := append(host.Functions(), getenv)
	slices.SortFunc(all, func(a, b tablefunc.Function) int { return cmp.Compare(a.Describe().Name, b.Describe().Name) })
	calls := slices.DeleteFunc(slices.Clone(all), IsFormat)
	return append(calls, slices.DeleteFunc(all, func(f tablefunc.Function) bool { return !IsFormat(f) })...)
})

// IsFormat reports whether f is a format of COPY, and not something to call.
func IsFormat(f tablefunc.Function) bool {
	_, ok := f.(*tablefunc.Format)
	return ok
}
