package tablefunc

import (
	"context"
	"strings"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// A Resolved is the database that an argument or a COPY's target stands for.
type Resolved struct {
	// URL may hold a password, and must not reach SQL or a result.
	URL string
	// Name is that of the connection, or "" if the text was a URL. A source may remember the
	// schemas of a named database from one statement to the next. It keeps them by URL, since
	// the user may give the name to another.
	Name string
	// Options are those of ATTACH, if the text is the Address of a [Remote] that is attached.
	// Otherwise they are nil. A secret one reaches a function this way, and not by a view's text.
	Options *Args
	// Stored says that the name is in a view or a macro, as far as the statement's text tells. That
	// may be the work of whoever made a database file, so a source should not write for it.
	Stored bool
}

// Resolve returns the URL of the named connection if text is @name, and otherwise text. The
// URL's passwords are kept out of the function's errors and notices. Where DuckDB's
// enable_external_access is false, every name is refused.
func Resolve(ctx context.Context, text string) (Resolved, error) {
	name, ok := connections.Cut(text)
	if !ok {
		return Resolved{URL: text}, nil
	}
	c, inCall := ctx.Value(callKey{}).(*call)
	if inCall {
		if err := c.checkExternal(); err != nil {
			return Resolved{}, err
		}
		c.statement.shared.Store(reliesOnTypes{}, true) // a prepared plan would not follow the server
		if attachedAddress.MatchString(text) {
			return c.attachedAt(text)
		}
	}
	found, err := connections.Find(name)
	if err != nil {
		return Resolved{}, err
	}
	url, err := found.URL()
	if err != nil {
		return Resolved{}, err
	}
	if inCall {
		c.hide(redact.Secrets(url)...)
	}
	return Resolved{URL: url, Name: found.Name, Stored: inCall && c.isStored()}, nil
}

// isStored reports whether the call is that of a definition, or one that the statement does not show.
func (c *call) isStored() bool {
	does := c.statement.does
	return does.Defines() || does.Text != "" && !strings.Contains(strings.ToLower(does.Text), c.spec.Name)
}
