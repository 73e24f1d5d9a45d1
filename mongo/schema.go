package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// wholeDocument is the name, in columns, of the document itself.
const wholeDocument = "$"

// A column is a place in the documents, under a name.
type column struct {
	name    string
	path    []string // empty for the whole document
	*layout          // nil until it is inferred
}

// A schema says how documents become rows.
type schema struct {
	columns []column
	// listed says that the user chose the columns, so other fields are not missed.
	listed bool
	// extra names a last column for what the others do not hold, or is empty.
	extra     string
	tolerance tablefunc.Tolerance
	// sawAll says that a larger sample would change nothing.
	sawAll bool
	size   sampleSize
	types  []tablefunc.Column // by path
	// stores says that the rows are kept, so that a field which the sample missed would be lost.
	stores bool
	// star says that the statement selects columns that it does not name.
	star bool
	// onTrial says that every document must be inspected, unless a relay finds no need.
	onTrial bool
	// vets says that the scan can do so itself, when it starts.
	vets     bool
	spelling spelling
	source   *source // nil outside a relay
}

var (
	sampleSizeParam = tablefunc.Param{Name: "sample_size", Type: tablefunc.BigInt, Default: "2000",
		Doc: "Documents inspected for types, half from each end of a collection. -1 is all."}
	leniencyParams = tablefunc.LeniencyParams("on_mismatch")
	extraParam     = tablefunc.Param{Name: "extra", Type: tablefunc.Varchar,
		Doc: "Name of a JSON column that collects the fields that no other column holds."}

	schemaParams = slices.Concat([]tablefunc.Param{
		{Name: "columns", Doc: `Names, as '["a", "b.c"]' or a list, or names with types, as '{"a": "DECIMAL(10,2)"}' or a struct. ` +
			`A dot is a path, and $ is the whole document. By default all fields, with inferred types.`},
		typesParam, sampleSizeParam,
	}, leniencyParams, []tablefunc.Param{
		extraParam,
		{Name: "exact_json", Type: tablefunc.Boolean, Default: "false",
			Doc: `Gives JSON that FORMAT mongo writes back as it was: a small int64 is {"$numberLong": "5"}, and what cannot be spelled is an error.`},
	})
)

// inspectAll is the key, in [tablefunc.Shared], of a statement that a sample has misled.
type inspectAll struct{}

// sampledSchema returns a schema that has only the arguments sample_size and types.
func sampledSchema(args *tablefunc.Args) (*schema, error) {
	size, sizeErr := sampleSizeOf(args)
	types, err := args.Columns("types")
	return &schema{size: size, types: types}, errors.Join(sizeErr, err)
}

// newSchema returns the schema as far as the arguments and the statement settle it.
func newSchema(ctx context.Context, args *tablefunc.Args) (*schema, error) {
	s, err := sampledSchema(args)
	if err != nil {
		return nil, err
	}
	statement := tablefunc.StatementOf(ctx)
	if s.tolerance, err = tablefunc.ToleranceOf(args, "on_mismatch"); err != nil {
		return nil, err
	}
	s.listed, s.extra = args.Has("columns"), args.String("extra")
	s.stores, s.star = statement.Stores, statement.Star
	_, misled := tablefunc.Shared(ctx).Load(inspectAll{})
	noSecondTry := s.stores && s.star && !s.listed && !statement.Repeatable && s.extra == "" && !args.Has("sample_size")
	if r := relayOf(ctx); r != nil && r.studying && !misled {
		s.onTrial, noSecondTry = noSecondTry, false
	}
	if args.Bool("exact_json") {
		s.spelling = exactJSON
	}
	if misled || noSecondTry {
		s.size = sampleSize{}
	}
	if s.columns, err = columnsOf(args); err != nil {
		return nil, err
	}
	if s.types != nil && !s.needsSample() {
		return nil, errors.New("columns gives every type already, so leave types out")
	}
	return s, nil
}

func quoteJSON(s string) string { return string(gjson.AppendJSONString(nil, s)) }

// columnsOf reads the argument columns. An entry's path is its name, unless it gives a
// dotted path or a list of keys.
func columnsOf(args *tablefunc.Args) ([]column, error) {
	entries, err := args.Declarations("columns", "path")
	columns := make([]column, len(entries))
	for i, entry := range entries {
		c, path := &columns[i], entry.Keys["path"]
		declared, err := entry.Column()
		if c.name = entry.Name; err != nil {
			return nil, err
		} else if declared.Type != nil {
			c.layout = declaredLayout(declared.Type)
		}
		for _, key := range path.Elems() {
			c.path = append(c.path, key.String())
		}
		if dotted := cmp.Or(path.String(), c.name); !tablefunc.Is[tablefunc.List](path.Type()) && dotted != wholeDocument {
			c.path = strings.Split(dotted, ".")
		}
	}
	return columns, err
}

func (s *schema) needsSample() bool {
	return !s.listed || slices.ContainsFunc(s.columns, func(c column) bool { return c.layout == nil })
}

// infer settles what the arguments left open.
func (s *schema) infer(ctx context.Context, seen *sample) error {
	// A date is an instant. Only in UTC does a TIMESTAMP mean the same.
	if seen.instant = tablefunc.TimestampTZ; tablefunc.StatementOf(ctx).TimeZone == time.UTC {
		seen.instant = tablefunc.Timestamp
	}
	for _, t := range s.types {
		if err := seen.root.declare(t.Name, t.Type); err != nil {
			return fmt.Errorf("types: %w", err)
		}
	}
	if s.sawAll = seen.complete; s.listed {
		s.inferTypes(seen)
	} else {
		s.inferColumns(ctx, seen)
	}
	if renamed := slices.Compact(slices.Sorted(slices.Values(seen.renamed))); len(renamed) > 0 {
		tablefunc.Warn(ctx, "SQL names ignore case and are never empty, so it reads the key %s; columns can choose other names", prose.Some(renamed))
	}
	return nil
}

func (s *schema) inferTypes(seen *sample) {
	names := make([]string, len(s.columns))
	for i, c := range s.columns {
		if names[i] = c.name; c.layout == nil {
			s.columns[i].layout = seen.layoutOf(seen.root.at(c.path))
		}
	}
	for i, name := range tablefunc.UniqueNames(names) {
		s.columns[i].name = name
	}
}

func (s *schema) inferColumns(ctx context.Context, seen *sample) {
	keys := seen.root.keys
	if seen.root.isMap() {
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
			at := seen.root.fields[key]
			return at.total()*10 < seen.documents() && at.declared == nil && at.required == 0
		})
		s.extra = cmp.Or(s.extra, tablefunc.UniqueNames(append(slices.Clone(keys), "_extra"))[len(keys)])
		tablefunc.Warn(ctx, "the documents have too many different fields for a column each; the rest are in the JSON column %q", s.extra)
	}
	for i, name := range seen.namesOf(&seen.root, keys) {
		s.columns = append(s.columns, column{name, keys[i : i+1], seen.layoutOf(seen.root.fields[keys[i]])})
	}
	if len(keys) == 0 { // a table needs a column
		s.columns = []column{{"_id", []string{"_id"}, declaredLayout(tablefunc.Varchar)}}
	}
}

// wantsWhole reports whether a query that uses some columns means every field of the documents.
func (s *schema) wantsWhole(used []int) bool {
	return !s.listed && (s.star || s.source.carries(used) || len(used) >= len(s.columns))
}

// plan returns a plan that lacks only its way to start.
func (s *schema) plan(ctx context.Context) *tablefunc.Plan {
	// What is dropped, and what is extra, must not depend on which columns are used.
	plan := &tablefunc.Plan{WholeRows: s.tolerance.Leniency == tablefunc.DropRow || s.extra != ""}
	for _, c := range s.columns {
		plan.Columns = append(plan.Columns, tablefunc.Column{Name: c.name, Type: c.typ})
		plan.AsksFields = plan.AsksFields || c.keys != nil && !plan.WholeRows
	}
	if s.extra != "" {
		plan.Columns = append(plan.Columns, tablefunc.Column{Name: s.extra, Type: tablefunc.JSON})
	}
	s.enlist(ctx, plan)
	return plan
}
