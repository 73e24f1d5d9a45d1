package plugins

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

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
	server := parseMongoServer(p)
	collection, list := server.connection.Key("collection").Required(), p.Key("column").Required()
	if strings.Contains(collection.Text(), ",") {
		collection.Fail("must be one name, or a range such as logs_[0-3]")
	}
	r := mongoSelection{ends: j, server: server, filter: cmp.Or(p.Key("query").Resolved().Document(), "{}"), whole: list.IsStar()}
	j.givesDocuments = r.whole
	for _, n := range list.List() {
		if n.Value.IsObject() { // as DataX writes it
			n.Ignore("type")
			n = n.Key("name")
		}
		column := n.Required().Text()
		if _, _, constant := mongoConstant(column); !constant && !slices.Contains(r.paths, column) {
			r.paths = append(r.paths, column)
		}
		r.columns = append(r.columns, column)
	}
	if len(r.paths) == 0 {
		r.paths = []string{"_id"}
	}
	collections := expandRange(collection, collection.Text())

	return func(e *Env) ([]*flow.Flow, error) {
		flows, err := each.Try(collections, func(name string) (*flow.Flow, error) { return r.read(e, name) })
		return flows, p.Wrap(err)
	}
}

type mongoSelection struct {
	ends           *Ends
	server         mongoServer
	filter         string
	whole          bool
	columns, paths []string
}

func (r mongoSelection) query(collection, columns string) string {
	args := []string{sqltext.String(collection), sqltext.String(r.filter), "uri = " + sqltext.String(r.server.uri.String())}
	args = gen.AppendText(gen.AppendText(args, "username =", r.server.username), "password =", r.server.password)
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
	f.Row = each.Map(r.columns, func(column string) flow.Value {
		if text, k, ok := mongoConstant(column); ok {
			return f.Constant(text, k)
		}
		i := slices.Index(r.paths, column)
		v := found[i]
		if v.Kind = flow.KindOf(sampled[i].Type); v.Kind != flow.Timestamp {
			return v
		}
		instant := flow.Value{SQL: f.Let("%s(%s || 'Z')", e.Compiler.Parser(tablefunc.Varchar, tablefunc.TimestampTZ), v), Type: tablefunc.TimestampTZ, Kind: flow.Date}
		f.DirtyIfLost(v, instant.SQL, fmt.Sprintf("the field %q is not a date, as it is in other documents", column))
		return instant
	})
	return f, nil
}

// A mongoServer is the connection of a MongoDB reader or writer.
type mongoServer struct {
	connection         config.Node
	uri                url.URL
	username, password string
}

func parseMongoServer(p config.Node) mongoServer {
	connection := p.Key("connection").Required().Only("put each in a job file of its own")
	connection.Ignore("driver")
	hosts := each.Map(connection.Key("address").Required().List(), func(n config.Node) string {
		host := strings.TrimSpace(n.Required().Text())
		if strings.ContainsAny(host, "/@?#, ") {
			n.Fail("must be host:port")
		}
		return host
	})
	database := connection.Key("database").Required().Text()
	m := mongoServer{connection: connection, uri: url.URL{Scheme: "mongodb", Host: strings.Join(hosts, ","), Path: "/" + database}}
	username, password, authDB := p.Key("username").Text(), p.Key("password").Password(), connection.Key("authDb").Or(p.Key("authDb")).Text()
	if username != "" && password != "" {
		m.username, m.password = username, password
		m.uri.RawQuery = url.Values{"authSource": {cmp.Or(authDB, database)}}.Encode()
	}
	return m
}
