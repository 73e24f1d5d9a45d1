package plugins

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An sqlSource is a database that sql_query reads.
type sqlSource struct {
	*rdbms.Product
	selection
	url string
	// options are those of sql_query.
	options []string
}

func sqlReader(product *rdbms.Product) plugin[Reader] {
	return func(j *Ends, p config.Node) Reader {
		connection := p.Key("connection").Required().Only("Addax reads the first; put each in a job file of its own")
		s := sqlSource{Product: product, selection: parseSelection(j, p, connection, product.Dialect)}
		if urls := connection.Key("jdbcUrl").Required(); len(urls.List()) > 0 {
			first := urls.List()[0]
			s.url = strings.TrimSpace(first.Text())
			if _, err := s.CutJDBC(s.url); err != nil {
				first.Fail("%w", err)
			} else if len(urls.List()) > 1 {
				urls.Warn("only the first URL is used")
			}
		}
		if username, password := p.Key("username").Text(), p.Key("password").Password(); s.Server {
			s.options = gen.AppendText(gen.AppendText(nil, "username =", username), "password =", password)
		}
		return func(e *Env) ([]*flow.Flow, error) { return s.flows(e, connection) }
	}
}

func (s sqlSource) from(query string, more ...string) string {
	query = strings.TrimSuffix(strings.TrimSpace(query), ";")
	return "FROM " + gen.Call("sql_query", slices.Concat([]string{sqltext.String(s.url), sqltext.String(query)}, s.options, more)...)
}

func (s sqlSource) flows(e *Env, connection config.Node) (flows []*flow.Flow, err error) {
	setup := gen.Each(s.onConnect, func(q engine.Query) string { return q.SQL })
	var zone rdbms.SessionZone
	if s.Job.Zone != nil {
		wanted := rdbms.JobZone{Location: e.Compiler.Calendar.Zone, Given: s.url + " " + gen.Commas(setup)}
		wanted.Ask = func(query string) ([][]string, error) { return e.DB.LookUp(s.from(query)) }
		if wanted.Name, err = e.DB.Setting("TimeZone"); err == nil {
			zone, err = s.Job.Zone(wanted)
		}
		if err != nil {
			return nil, connection.Wrap(err)
		}
	}
	if zone.Check != nil {
		for _, q := range slices.Concat(s.preSQL, s.queries) {
			if err := zone.Check(q.SQL); err != nil {
				return nil, q.Place.Wrap(err)
			}
		}
	}
	if zone.Statement != "" {
		setup = slices.Insert(setup, 0, zone.Statement)
	}
	if s.options = slices.Concat(s.options, s.Job.Options); len(setup) > 0 {
		s.options = append(s.options, "session = "+gen.Strings(setup))
	}
	for _, q := range s.preSQL {
		if err := e.DB.Change(s.from(q.SQL)); err != nil {
			e.DB.Warn(q.Place.Wrap(err)) // as in Addax, it cannot fail the job
		}
	}
	for _, q := range s.queries {
		f, err := s.read(e, q)
		if err != nil {
			return nil, err
		}
		flows = append(flows, f)
	}
	return flows, nil
}

// read takes the columns whose values may not fit their declared type as text. Such a
// value then makes one row dirty, where it would fail the scan.
func (s sqlSource) read(e *Env, q engine.Query) (*flow.Flow, error) {
	declared, err := e.DB.Describe(s.from(q.SQL))
	if err != nil {
		return nil, q.Place.Wrap(err)
	}
	columns, asText := slices.Clone(declared), []string(nil)
	for i, c := range declared {
		if s.Job.Loose(c.Type) {
			columns[i].Type, asText = tablefunc.Varchar, append(asText, sqltext.String(c.Name)+": 'VARCHAR'")
		}
	}
	query := s.from(q.SQL)
	if asText != nil {
		query = s.from(q.SQL, "types = {"+gen.Commas(asText)+"}")
	}
	f := e.Compiler.NewFlow(query, columns)
	kept, err := s.exclude(f, columns)
	for i, position := range kept {
		if c := declared[position]; flow.KindOf(c.Type) == flow.Double {
			f.Row[i].Kind = flow.Double // its text has every digit
		} else {
			f.Row[i] = f.Convert(f.Row[i], c.Type, "the column "+sqltext.Name(c.Name))
		}
	}
	return f, err
}
