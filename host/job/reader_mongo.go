package job

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var numberConstant = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// mongoConstant returns a column such as 'text' or 12.5 as the constant that it is.
func mongoConstant(column string) (text string, k kind, ok bool) {
	switch {
	case len(column) > 1 && column[0] == '\'' && column[len(column)-1] == '\'':
		return column[1 : len(column)-1], kindString, true
	case !numberConstant.MatchString(column):
		return "", 0, false
	case strings.Contains(column, "."):
		return column, kindDouble, true
	}
	return column, kindLong, true
}

func mongoReader(_ *Job, p node) reader {
	p.ignore("fetchSize")
	server := parseMongoServer(p)
	collection, list := server.connection.key("collection").required(), p.key("column").required()
	if strings.Contains(collection.text(), ",") {
		collection.fail("must be one name, or a range such as logs_[0-3]")
	}
	r := mongoSelection{server: server, filter: cmp.Or(p.key("query").resolved().document(), "{}"), whole: list.isStar()}
	for _, n := range list.list() {
		if n.value.IsObject() { // as DataX writes it
			n.ignore("type")
			n = n.key("name")
		}
		column := n.required().text()
		if _, _, constant := mongoConstant(column); !constant && !slices.Contains(r.paths, column) {
			r.paths = append(r.paths, column)
		}
		r.columns = append(r.columns, column)
	}
	if len(r.paths) == 0 {
		r.paths = []string{"_id"}
	}
	collections := expandRange(collection, collection.text())

	return func(s *session) (flows []*flow, err error) {
		r := r
		r.exact = s.job.jsonToMongo
		for _, name := range collections {
			f, err := r.read(s, name)
			if err != nil {
				return nil, p.wrap(err)
			}
			flows = append(flows, f)
		}
		return flows, nil
	}
}

type mongoSelection struct {
	server         mongoServer
	filter         string
	whole, exact   bool
	columns, paths []string
}

func (r mongoSelection) query(collection, columns string) string {
	args := []string{sqltext.String(collection), sqltext.String(r.filter), "uri = " + sqltext.String(r.server.uri.String())}
	args = appendText(appendText(args, "username =", r.server.username), "password =", r.server.password)
	if r.exact {
		args = append(args, "exact_json = true")
	}
	return "FROM " + call("mongo_query", appendText(args, "columns =", columns)...)
}

// read takes the fields as text, which holds any value, so that a field whose type
// changes in mid-collection loses nothing. A sample says how Addax would see them.
func (r mongoSelection) read(s *session, collection string) (*flow, error) {
	if r.whole {
		return s.read(r.query(collection, `{"$": "JSON"}`))
	}
	sampled, err := s.describe(r.query(collection, "["+commas(each(r.paths, quoteJSON))+"]"))
	if err != nil {
		return nil, err
	}
	declared, types := slices.Clone(sampled), make([]string, len(r.paths))
	for i, path := range r.paths {
		if declared[i].Type != tablefunc.Blob {
			declared[i].Type = tablefunc.Varchar
		}
		types[i] = fmt.Sprintf(`%s: "%v"`, quoteJSON(path), declared[i].Type)
	}
	f := s.newFlow(r.query(collection, "{"+commas(types)+"}"), declared)
	found := f.row
	f.row = each(r.columns, func(column string) value {
		if text, k, ok := mongoConstant(column); ok {
			return f.constant(text, k)
		}
		i := slices.Index(r.paths, column)
		v := found[i]
		if v.kind = kindOf(sampled[i].Type); v.kind != kindTimestamp {
			return v
		}
		instant := value{f.let("%s(%s || 'Z')", s.parser(tablefunc.Varchar, tablefunc.TimestampTZ), v), tablefunc.TimestampTZ, kindDate}
		f.dirtyIfLost(v, instant.sql, fmt.Sprintf("the field %q is not a date, as it is in other documents", column))
		return instant
	})
	return f, nil
}
