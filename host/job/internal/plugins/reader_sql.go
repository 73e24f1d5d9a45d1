package plugins

import (
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An sqlSource is a database that sql_query reads.
type sqlSource struct {
	connection sqlConnection
	selection
}

func sqlReader(product *rdbms.Product) plugin[Reader] {
	return func(j *Ends, p config.Node) Reader {
		p.Key("password").Password() // even if there is no connection
		return readAll(p.Key("connection").Required(), func(connection config.Node) Reader {
			return sqlSource{parseSQLConnection(product, p, connection), parseSelection(j, p, connection, product.Dialect)}.flows
		})
	}
}

func (s sqlSource) flows(e *Env) ([]*flow.Flow, error) {
	if e.reads == nil {
		e.reads = map[*flow.Flow]*sqlRead{}
	}
	d, err := s.connection.open(e)
	if err != nil {
		return nil, err
	}
	if err := d.check(slices.Concat(s.preSQL, s.queries)...); err != nil {
		return nil, err
	}
	for _, q := range s.preSQL {
		if err := e.DB.Change(d.from(q.SQL)); err != nil {
			e.DB.Warn(q.Place.Wrap(err)) // as in Addax, it cannot fail the job
		}
	}
	return each.Try(s.queries, func(q engine.Query) (*flow.Flow, error) { return s.read(e, d, q) })
}

// read takes the columns whose values may not fit their declared type as text. Such a
// value then makes one row dirty, where it would fail the scan.
func (s sqlSource) read(e *Env, d *sqlDatabase, q engine.Query) (*flow.Flow, error) {
	options := slices.Clip(d.Job.Options)
	declared, err := e.DB.Describe(d.from(q.SQL, options...))
	if err != nil {
		return nil, q.Place.Wrap(err)
	}
	columns, asText := slices.Clone(declared), []string(nil)
	for i, c := range declared {
		if d.Job.Loose(c.Type) {
			columns[i].Type, asText = tablefunc.Varchar, append(asText, sqltext.String(c.Name)+": 'VARCHAR'")
		}
	}
	if asText != nil {
		options = append(options, "types = {"+gen.Commas(asText)+"}")
	}
	f := e.Compiler.NewFlow(d.from(q.SQL, options...), columns)
	e.reads[f] = &sqlRead{tableQuery: tableQuery{q, s.ownSQL}, db: d, options: options}
	kept, err := s.exclude(f, columns)
	for i, position := range kept {
		if c := declared[position]; flow.KindOf(c.Type) == flow.Double {
			f.Row[i].Kind = flow.Double // its text has every digit
		} else {
			if v := f.Row[i]; c.Type == tablefunc.Boolean && v.Type == tablefunc.Varchar { // as SQLite stores one
				f.Row[i] = flow.Text(f.Let("CASE %s WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE %[1]s END", v))
			}
			f.Row[i] = f.Convert(f.Row[i], c.Type, "the column "+sqltext.Name(c.Name))
		}
	}
	return f, err
}
