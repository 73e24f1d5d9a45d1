package plugins

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/target"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A destination is what the writers of SQL databases have in common.
type destination struct {
	columns              config.Node
	mode                 target.Mode
	ddl, preSQL, postSQL []engine.Query
}

func parseDestination(p config.Node, syntax sqllex.Syntax) destination {
	p.Ignore("batchByteSize", "emptyAsNull")
	p.Key("batchSize").AtLeast(1, 1)
	d := destination{
		columns: p.Key("column").Required(),
		mode:    target.ParseMode(p.Key("writeMode")),
		ddl:     parseQueries(p.Key("ddl"), syntax),
		preSQL:  parseQueries(p.Key("preSql"), syntax),
		postSQL: parseQueries(p.Key("postSql"), syntax),
	}
	d.columns.IsStar()
	d.columns.Texts()
	return d
}

// parseTargets returns the tables of a writer's connection.
func parseTargets(connection config.Node) []engine.Query {
	connection.Ignore("driver")
	return parseTables(connection.Key("table").Required())
}

// deal gives each table its flows: all of them to a lone table, and otherwise one each.
func deal(flows []*flow.Flow, tables []engine.Query) ([][]*flow.Flow, error) {
	switch {
	case flows == nil:
		return make([][]*flow.Flow, len(tables)), nil
	case len(tables) > 1 && len(tables) != len(flows):
		return nil, tables[0].Place.Errorf("the writer has %d tables, so the reader must have as many tables or queries, and it has %d", len(tables), len(flows))
	}
	return slices.Collect(slices.Chunk(flows, len(flows)/len(tables))), nil
}

// forTables returns the queries for each table, whose name replaces @table.
func forTables(queries []engine.Query, tables ...engine.Query) (all []engine.Query) {
	for _, table := range tables {
		all = append(all, each.Map(queries, func(q engine.Query) engine.Query {
			return engine.Query{Place: q.Place, SQL: strings.ReplaceAll(q.SQL, "@table", table.SQL)}
		})...)
	}
	return all
}

func errNoTable(name engine.Query, hint string) error {
	return name.Place.Errorf("the table %s does not exist, and must be created before the job or by the writer's ddl%s", name.SQL, hint)
}
