package complete

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A relation is a table or a view.
type relation struct {
	database, schema, name string
	// visible says that the name alone finds it, and inDefault that it does after the database's.
	visible, inDefault bool
	// create makes a temporary view again.
	create string
	isView bool
	// readsPipe marks a view that cannot be bound without taking its rows from the user.
	readsPipe bool
}

// within reports whether qualifiers, such as a database's name, lead to r.
func (r relation) within(qualifiers []string) bool {
	is := func(names ...string) bool { return slices.EqualFunc(qualifiers, names, strings.EqualFold) }
	return is() && r.visible || is(r.schema) || is(r.database) || is(r.database, r.schema)
}

// localNames are those that take no server to learn.
type localNames struct {
	relations []relation
	remotes   []engine.Remote
	// The user's search path, and the database and the schema at its start.
	searchPath, database, schema string
}

// local asks the user's own connection, which alone sees its temporary tables.
// That query is never cancelled midway, which would end an open transaction.
func (c *Catalog) local() localNames {
	if c.localNames == nil {
		c.localNames = start(c, func() (found localNames) {
			found.remotes, _ = engine.Remotes(c.ctx, c.db.Conn)
			rows, _ := engine.Texts(c.ctx, c.db.Conn, "SELECT current_setting('search_path'), current_database(), current_schema()")
			for _, row := range rows {
				found.searchPath, found.database, found.schema = row[0], row[1], row[2]
			}
			rows, _ = engine.Texts(c.ctx, c.db.Conn, `
				SELECT database_name, schema_name, name, path = name,
					if(database_name = 'temp' AND kind = 'view', sql, ''), kind = 'view', if(kind = 'view', sql, '')
				FROM (`+engine.LocalRelations(found.remotes)+`)`)
			found.relations = each.Map(rows, func(row []string) relation {
				return relation{row[0], row[1], row[2], row[3] == "true", row[1] == "main", row[4], row[5] == "true", script.NamesPipe(row[6])}
			})
			return found
		})
	}
	return c.localNames.get(c)
}

// remoteOf returns the source's database that qualifiers name, or else the one that is in USE.
func (l localNames) remoteOf(qualifiers []string) (engine.Remote, bool) {
	if len(qualifiers) > 0 {
		if remote, ok := engine.RemoteNamed(l.remotes, qualifiers[0]); ok {
			return remote, true
		}
		if slices.ContainsFunc(l.relations, func(r relation) bool { return r.within(qualifiers) }) {
			return engine.Remote{}, false
		}
	}
	remote, ok := engine.RemoteNamed(l.remotes, l.database)
	return remote, ok && remote.Attached
}

// relations returns the local ones, and those of the one server that qualifiers may lead to.
func (c *Catalog) relations(qualifiers []string) []relation {
	local := c.local()
	remote, ok := local.remoteOf(qualifiers)
	if !ok {
		return local.relations
	}
	if c.remoteLists[remote.Name] == nil {
		c.remoteLists[remote.Name] = aside(c, func(ctx context.Context, conn *sql.Conn) []relation {
			paths, defaultSchema, _ := engine.RemoteTables(ctx, conn, remote.Name)
			return each.Map(paths, func(path []string) relation {
				r := relation{database: remote.Name, schema: defaultSchema, name: path[len(path)-1], inDefault: len(path) == 1}
				if !r.inDefault {
					r.schema = path[0]
				}
				r.visible = local.database == r.database && (local.schema == r.schema || local.schema == "main" && r.inDefault)
				return r
			})
		})
	}
	return slices.Concat(local.relations, c.remoteLists[remote.Name].get(c))
}

// columns returns the columns of a source.
func (c *Catalog) columns(s source) []tablefunc.Column {
	r, local := relation{isView: true}, c.local()
	if s.path != nil {
		known, last := local.relations, len(s.path)-1
		i := slices.IndexFunc(known, func(r relation) bool { return strings.EqualFold(r.name, s.path[last]) && r.within(s.path[:last]) })
		switch _, isRemote := local.remoteOf(s.path[:last]); {
		case i < 0 && isRemote && !script.NamesPipe("FROM "+sqltext.String(strings.Join(s.path, "."))):
		case i < 0, known[i].isView && slices.ContainsFunc(known, func(r relation) bool { return r.readsPipe }): // perhaps through another view
			return nil
		default:
			r = known[i]
			s.path = []string{r.database, r.schema, r.name}
		}
		s.sql = each.Join(s.path, ".", sqltext.Name)
	} else if script.NamesPipe("FROM " + s.sql) {
		return nil
	}
	if c.columnLists[s.sql] == nil {
		if r.isView {
			c.columnLists[s.sql] = aside(c, func(ctx context.Context, conn *sql.Conn) []tablefunc.Column {
				_, _ = engine.Texts(ctx, conn, "SET search_path = "+sqltext.String(local.searchPath)+";"+r.create) // if this matters, the next step fails
				return describe(ctx, conn, s.sql)
			})
		} else {
			c.columnLists[s.sql] = start(c, func() []tablefunc.Column { return describe(c.ctx, c.db.Conn, s.sql) })
		}
	}
	return c.columnLists[s.sql].get(c)
}

// describe binds a source and reads no row of it.
func describe(ctx context.Context, conn *sql.Conn, source string) (columns []tablefunc.Column) {
	rows, _ := engine.Texts(ctx, conn, "DESCRIBE FROM "+source)
	for _, row := range rows {
		kind, _ := tablefunc.ParseType(row[1]) // it serves only to offer a struct's fields
		columns = append(columns, tablefunc.Column{Name: row[0], Type: kind})
	}
	return columns
}
