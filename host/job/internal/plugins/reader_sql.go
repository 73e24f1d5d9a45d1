package plugins

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A product is what a job must know of a database that sql_query reads.
type product struct {
	*dialect.Dialect
	hasLogin bool
	// loose reports whether a column of a type may hold what the type cannot.
	loose func(tablefunc.Type) bool
	// options are further ones for sql_query.
	options []string
	// zone is nil where sessions have none.
	zone func(*Env, asker) (sessionZone, error)
}

var (
	postgresql = product{
		Dialect: dialect.Postgres, hasLogin: true, zone: postgresZone,
		// A numeric may be NaN, or have any number of digits.
		loose: tablefunc.Is[tablefunc.Decimal],
	}
	mysql = product{
		Dialect: dialect.MySQL, hasLogin: true, zone: mysqlZone,
		options: []string{"geometry_type = 'VARCHAR'"},
		// A date may be 0000-00-00, and a time 838:59:59. A TIMESTAMP as text would lack its zone.
		loose: func(t tablefunc.Type) bool { return flow.IsTemporal(t) && t != tablefunc.TimestampTZ },
	}
	sqlite = product{
		Dialect: dialect.SQLite,
		loose:   func(t tablefunc.Type) bool { return t != tablefunc.Blob },
		options: []string{"sample_size = -1"}, // else a late value of an expression would be dirty
	}
)

// choosesZone matches a URL or a session statement that gives the session a zone of its own.
var choosesZone = regexp.MustCompile(`(?i)\btime_zone\s*(=|:=|%3D)|-c(\s|\+|%20)*timezone`)

func sqlReader(d product) plugin[Reader] {
	return func(j *Ends, p config.Node) Reader {
		connection := p.Key("connection").Required().Only("Addax reads the first; put each in a job file of its own")
		sel := parseSelection(j, p, connection, d.Dialect)
		url := d.parseURL(connection.Key("jdbcUrl").Required())

		var options []string
		if username, password := p.Key("username").Text(), p.Key("password").Password(); d.hasLogin {
			options = gen.AppendText(gen.AppendText(options, "username =", username), "password =", password)
		}
		calling := func(options ...string) func(engine.Query, ...string) string {
			return func(q engine.Query, more ...string) string {
				text := strings.TrimSuffix(strings.TrimSpace(q.SQL), ";")
				return "FROM " + gen.Call("sql_query", slices.Concat([]string{sqltext.String(url), sqltext.String(text)}, options, more)...)
			}
		}

		return func(e *Env) (flows []*flow.Flow, err error) {
			setup, zone := gen.Each(sel.onConnect, func(q engine.Query) string { return q.SQL }), sessionZone{}
			if d.zone != nil && !choosesZone.MatchString(url+" "+gen.Commas(setup)) {
				ask := func(sql string) ([][]string, error) { return e.DB.LookUp(calling(options...)(engine.Query{SQL: sql})) }
				if zone, err = d.zone(e, ask); err != nil {
					return nil, connection.Wrap(err)
				}
			}
			if zone.statement != "" {
				setup = slices.Insert(setup, 0, zone.statement)
			}
			all := slices.Concat(options, d.options)
			if len(setup) > 0 {
				all = append(all, "session = "+gen.Strings(setup))
			}
			from := calling(all...)
			for _, q := range slices.Concat(sel.preSQL, sel.queries) {
				if zone.check == nil {
					break
				}
				if err := zone.check(q.SQL); err != nil {
					return nil, q.Place.Wrap(err)
				}
			}
			for _, q := range sel.preSQL {
				if err := e.DB.Change(from(q)); err != nil {
					e.DB.Warn(q.Place.Wrap(err)) // as in Addax, it cannot fail the job
				}
			}
			for _, q := range sel.queries {
				f, err := d.read(e, sel, q, from)
				if err != nil {
					return nil, err
				}
				flows = append(flows, f)
			}
			return flows, nil
		}
	}
}

// read takes the columns whose values may not fit their declared type as text. Such a
// value then makes one row dirty, where it would fail the scan.
func (d product) read(e *Env, sel selection, q engine.Query, from func(engine.Query, ...string) string) (*flow.Flow, error) {
	declared, err := e.DB.Describe(from(q))
	if err != nil {
		return nil, q.Place.Wrap(err)
	}
	columns, asText := slices.Clone(declared), []string(nil)
	for i, c := range declared {
		if d.loose(c.Type) {
			columns[i].Type, asText = tablefunc.Varchar, append(asText, sqltext.String(c.Name)+": 'VARCHAR'")
		}
	}
	query := from(q)
	if asText != nil {
		query = from(q, "types = {"+gen.Commas(asText)+"}")
	}
	f := e.Compiler.NewFlow(query, columns)
	kept, err := sel.exclude(f, columns)
	for i, position := range kept {
		if c := declared[position]; flow.KindOf(c.Type) == flow.Double {
			f.Row[i].Kind = flow.Double // its text has every digit
		} else {
			f.Row[i] = f.Convert(f.Row[i], c.Type, "the column "+sqltext.Name(c.Name))
		}
	}
	return f, err
}

// parseURL returns the first URL of a list, as Addax does.
func (d product) parseURL(n config.Node) string {
	urls := n.List()
	if len(urls) == 0 {
		return ""
	}
	if len(urls) > 1 {
		n.Warn("only the first URL is used")
	}
	url := strings.TrimSpace(urls[0].Text())
	if _, err := d.CutJDBC(url); err != nil {
		urls[0].Fail("%w", err)
	}
	return url
}
