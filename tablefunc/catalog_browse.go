package tablefunc

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/connections"
)

// An Attachment is a catalog of DuckDB that stands for a source's database.
type Attachment struct {
	Name string
	// Shown is the @name that was attached, or the URL without its passwords.
	Shown    string
	ReadOnly bool
}

// Attachments returns those of the connection's database, by name. It asks no server.
func Attachments(conn *sql.Conn) (all []Attachment, err error) {
	err = conn.Raw(func(raw any) error {
		c, err := adopt(raw)
		if err != nil {
			return err
		}
		for _, a := range c.connector.db.attachments.current() {
			all = append(all, Attachment{a.name, a.shown, a.readOnly})
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Attachment) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

// ListTables asks the server for the tables of an attached catalog or a named connection. It
// also takes a URL, and @name for the connection whatever else has that name. It attaches
// nothing. It returns nil for a name that is none of these, or that a local catalog or schema has.
func ListTables(ctx context.Context, conn *sql.Conn, name string) (listing *Listing, err error) {
	err = conn.Raw(func(raw any) (err error) {
		c, err := adopt(raw)
		if err != nil {
			return err
		}
		s := c.newStatement(ctx, c.newMemory(request{}, nil))
		defer func() { err = errors.Join(err, s.end()) }()
		l := c.lookup(s)
		r, err := l.database(name)
		if r == nil || err != nil {
			return err
		}
		d, err := r.list(l.session)
		if err == nil {
			listing = &Listing{slices.Clone(d.Tables), d.Default, slices.Clone(d.schemas.names)}
		}
		return err
	})
	return listing, err
}

func (l lookup) database(name string) (*remoteDB, error) {
	if a := l.db.attachments.named(name); a != nil {
		return &a.remoteDB, nil
	}
	if _, named := connections.Cut(name); !named && !strings.Contains(name, ":") {
		return l.connection(name)
	}
	var resolved Resolved
	if err := l.call(&Spec{Name: "ListTables"}, func(c *call) (err error) {
		resolved, err = Resolve(c.ctx, name)
		return err
	}); err != nil {
		return nil, errors.Unwrap(err)
	}
	return l.db.newRemote(nameIn(name), name, resolved.URL)
}
