package tablefunc

import (
	"context"
	"database/sql"
	"errors"
)

// WantsFresh reports whether a remembered schema that is out of date would show: the statement
// only describes tables, or it is in a transaction, where it cannot be bound again. A source to
// which a look costs little should then take one.
func WantsFresh(ctx context.Context) bool { return false }

// An AttachedTable is a table, and the schema and name that its view has.
type AttachedTable struct{ Table, View TableName }

// Attach does from within a scan what ATTACH does, also in an extension.
func (c *Catalog) Attach(ctx context.Context, url, name string, options map[string]string) ([]AttachedTable, error) {
	return nil, errors.ErrUnsupported
}

// An Attachment is a catalog of DuckDB that stands for a source's database.
type Attachment struct {
	Name string
	// Shown is the @name that was attached, or the URL without its passwords.
	Shown    string
	ReadOnly bool
}

// Attachments returns those of the connection's database. It asks no server.
func Attachments(conn *sql.Conn) ([]Attachment, error) { return nil, errors.ErrUnsupported }

// ListTables asks the server for the tables of an attached catalog or a named connection. Without
// attaching it, it takes @name for the connection, whatever else has that name, and a URL.
// It returns nil for a name that is neither, or that a local catalog or schema has.
func ListTables(ctx context.Context, conn *sql.Conn, name string) (*Listing, error) {
	return nil, errors.ErrUnsupported
}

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
}

// remoteTable returns the table that a statement means by a name of one to three parts, or nil
// if that is DuckDB's business. If creates is set, a name without a catalog means the current
// schema, whatever the search path holds. It lists the server's tables, as a call of s.
func (c *conn) remoteTable(s *statement, parts []string, creates bool) (*remoteTable, error) {
	return nil, nil
}

// within runs a callback of the table's catalog, such as Drop, as a call of s.
func (t *remoteTable) within(s *statement, do func(context.Context) error) error {
	return errors.ErrUnsupported
}
