package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A remoteTable is a table of an attached catalog or a named connection.
type remoteTable struct {
	catalog *Catalog
	remote  Remote
	// database is the name of the catalog or the connection.
	database string
	// name is the server's spelling, or if the table does not exist, the statement's.
	name             TableName
	exists, readOnly bool
	// missing is the error for a table that does not exist, with the near name.
	missing error

	of *remoteDB
	in session
}

// remoteTable returns the table that a statement means by a name of one to three parts, or nil
// if that is DuckDB's business. If creates is set, a name without a catalog means the current
// schema, whatever the search path holds. It lists the server's tables, as a call of s.
func (c *conn) remoteTable(s *statement, name []string, creates bool) (first *remoteTable, _ error) {
	if len(name) < 2 && len(c.connector.db.attachments.current()) == 0 {
		return nil, nil
	}
	l := c.lookup(s)
	places, err := l.places(name)
	if err != nil || len(places) == 0 {
		return nil, err
	}
	local := false
	if len(name) == 1 {
		places, local = l.beforeLocal(name[0], creates)
	} else if err := l.checkUnambiguous(name); err != nil {
		return nil, err
	}
	for _, p := range places {
		d, err := p.list(l.session)
		t := &remoteTable{catalog: p.catalog, remote: p.Remote, database: p.name, readOnly: p.readOnly, of: p.remoteDB, in: l.session}
		if creates && errors.Is(err, fs.ErrNotExist) { // the database is a file, which the write makes
			t.name = p.table
			return t, nil
		} else if err != nil {
			return nil, err
		}
		if t.name, t.missing = d.find(p.table); t.missing != nil && !errors.Is(t.missing, ErrNoTable) {
			return nil, t.missing
		}
		if d.schemasFor(p.table.Schema) == nil { // which the server may have all the same
			if _, err := p.bind(l.session, p.table, nil); err == nil {
				t.missing = nil
			} else if !errors.Is(err, ErrNoTable) {
				return nil, err
			}
		}
		if t.exists = t.missing == nil; t.exists || creates {
			return t, nil
		}
		if first == nil && !local {
			first = t
		}
	}
	return first, nil
}

// beforeLocal returns the places on the search path that come before a local table of that name,
// and whether there is one.
func (l lookup) beforeLocal(table string, creates bool) (places []place, local bool) {
	homes, err := l.ask(fmt.Sprintf(`SELECT lower(database_name || '.' || schema_name) FROM (
		SELECT database_name, schema_name, table_name FROM system.main.duckdb_tables() UNION ALL
		SELECT database_name, schema_name, view_name FROM system.main.duckdb_views()) WHERE lower(table_name) = lower(%s)`, sqltext.String(table)))
	if err != nil || !creates && slices.Contains(homes, "temp.main") {
		return nil, true
	}
	for _, entry := range l.path {
		if p, ok := l.onPath(entry, table); ok {
			places = append(places, p)
		} else if creates || slices.Contains(homes, strings.ToLower(entry.catalog+"."+entry.schema)) {
			return places, true
		}
	}
	return places, false
}

// within runs a callback of the table's catalog, such as Drop, as a call of s.
func (t *remoteTable) within(s *statement, do func(context.Context) error) error {
	return t.of.call(session{t.in.db, s, t.in.caller}, do)
}
