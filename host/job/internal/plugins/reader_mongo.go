package plugins

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var numberConstant = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// mongoConstant returns a column such as 'text' or 12.5 as the constant that it is.
func mongoConstant(column string) (text string, k flow.Kind, ok bool) {
	switch {
	case len(column) > 1 && column[0] == '\'' && column[len(column)-1] == '\'':
		return column[1 : len(column)-1], flow.String, true
	case !numberConstant.MatchString(column):
		return "", 0, false
	case strings.Contains(column, "."):
		return column, flow.Double, true
	}
	return column, flow.Long, true
}

func mongoReader(j *Ends, p config.Node) Reader {
	p.Ignore("fetchSize")
	list := p.Key("column").Required()
	r := mongoSelection{ends: j, filter: cmp.Or(p.Key("query").Resolved().Document(), "{}"), whole: list.IsStar()}
	j.givesDocuments = r.whole
	for _, n := range list.List() {
		column := parseMongoColumn(n)
		if _, _, constant := mongoConstant(column.name); !constant && !slices.Contains(r.paths, column.name) {
			r.paths = append(r.paths, column.name)
		}
		r.columns = append(r.columns, column)
	}
	if len(r.paths) == 0 {
		r.paths = []string{"_id"}
	}
	return readAll(mongoConnection(p), func(connection config.Node) Reader {
		r := r
		r.server = parseMongoServer(p, connection)
		collection := r.server.collection
		if strings.Contains(collection.Text(), ",") {
			collection.Fail("must be one name, or a range such as logs_[0-3]")
		}
		collections := expandRange(collection, collection.Text())
		return func(e *Env) ([]*flow.Flow, error) {
			flows, err := each.Try(collections, func(name string) (*flow.Flow, error) { return r.read(e, name) })
			return flows, p.Wrap(err)
		}
	})
}

// A mongoColumn is a path or a constant. With a splitter, an array becomes its items with that between them.
type mongoColumn struct{ name, splitter string }

func parseMongoColumn(n config.Node) mongoColumn {
	if !n.Value.IsObject() {
		return mongoColumn{name: n.Required().Text()}
	}
	column := mongoColumn{name: n.Key("name").Required().Text()}
	// DataX's manual has the other spelling.
	if splitter := n.Key("splitter").Or(n.Key("spliter")).Text(); strings.HasSuffix(strings.ToLower(n.Key("type").Text()), "array") {
		column.splitter = splitter
	}
	return column
}

// join returns the items of a JSON array as one text. Any other value stays as it is.
func (c mongoColumn) join(f *flow.Flow, v flow.Value) flow.Value {
	function := f.Compiler.TextScalar(fmt.Sprintf("join with %q", c.splitter), tablefunc.Varchar, tablefunc.Varchar, func(out *tablefunc.Vector, row int, text []byte) error {
		array := gjson.ParseBytes(text)
		if !array.IsArray() || !gjson.ValidBytes(text) {
			return out.SetText(row, text)
		}
		items := array.Array()
		if slices.ContainsFunc(items, func(item gjson.Result) bool { return item.Type == gjson.Null }) {
			return flow.ErrUnfit
		}
		return out.SetString(row, each.Join(items, c.splitter, func(item gjson.Result) string {
			if item.Type == gjson.String {
				return item.Str
			}
			return cmp.Or(item.Get("$oid").Str, item.Get("$numberDecimal").Str, item.Raw)
		}))
	})
	joined := flow.Text(f.Let("%s(%s)", function, v))
	f.DirtyIfLost(v, joined.SQL, fmt.Sprintf("the array %q holds a null, which cannot be joined", c.name))
	return joined
}

type mongoSelection struct {
	ends    *Ends
	server  mongoServer
	filter  string
	whole   bool
	columns []mongoColumn
	paths   []string
}

func (r mongoSelection) query(collection, columns string) string {
	args := []string{sqltext.String(collection), sqltext.String(r.filter), "uri = " + sqltext.String(r.server.uri)}
	args = append(args, r.server.options(" =")...)
	if r.ends.jsonToMongo && !r.ends.keepsBSON() {
		args = append(args, "exact_json = true")
	}
	return "FROM " + gen.Call("mongo_query", gen.AppendText(args, "columns =", columns)...)
}

// read takes the fields as text, which holds any value, so that a field whose type
// changes in mid-collection loses nothing. A sample says how Addax would see them.
func (r mongoSelection) read(e *Env, collection string) (*flow.Flow, error) {
	if r.ends.keepsBSON() {
		f, err := e.read(r.query(collection, `{"$": "JSON", "bson": {"type": "BLOB", "path": "$"}}`))
		if err == nil {
			f.Row, f.Shown = f.Row[:1], f.Shown[:1]
		}
		return f, err
	} else if r.whole {
		return e.read(r.query(collection, `{"$": "JSON"}`))
	}
	sampled, err := e.DB.Describe(r.query(collection, "["+each.Join(r.paths, ", ", gen.JSON)+"]"))
	if err != nil {
		return nil, err
	}
	declared, types := slices.Clone(sampled), make([]string, len(r.paths))
	for i, path := range r.paths {
		if declared[i].Type != tablefunc.Blob {
			declared[i].Type = tablefunc.Varchar
		}
		types[i] = fmt.Sprintf(`%s: "%v"`, gen.JSON(path), declared[i].Type)
	}
	f := e.Compiler.NewFlow(r.query(collection, "{"+gen.Commas(types)+"}"), declared)
	found := f.Row
	f.Row = each.Map(r.columns, func(column mongoColumn) flow.Value {
		if text, k, ok := mongoConstant(column.name); ok {
			return f.Constant(text, k)
		}
		i := slices.Index(r.paths, column.name)
		v := found[i]
		if column.splitter != "" && v.Type == tablefunc.Varchar {
			return column.join(f, v)
		}
		if v.Kind = flow.KindOf(sampled[i].Type); v.Kind != flow.Timestamp {
			return v
		}
		instant := flow.Value{SQL: f.Let("%s(%s || 'Z')", e.Compiler.Parser(tablefunc.Varchar, tablefunc.TimestampTZ), v), Type: tablefunc.TimestampTZ, Kind: flow.Date}
		f.DirtyIfLost(v, instant.SQL, fmt.Sprintf("the field %q is not a date, as it is in other documents", column.name))
		return instant
	})
	return f, nil
}
