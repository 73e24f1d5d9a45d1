package engine

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Remote is a source's database that SQL can name.
type Remote struct {
	Name string
	// Shown says where it is, without a password.
	Shown    string
	Attached bool
	ReadOnly bool
}

// Remotes returns the attached databases of sources, and then the named connections that
// none of them hides, if external access is on. It asks no server. With an error it returns
// as many as it knows.
func Remotes(ctx context.Context, conn *sql.Conn) ([]Remote, error) {
	attached, err := tablefunc.Attachments(conn)
	remotes := each.Map(attached, func(a tablefunc.Attachment) Remote { return Remote{a.Name, a.Shown, true, a.ReadOnly} })
	var external bool
	if failed := conn.QueryRowContext(ctx, "SELECT current_setting('enable_external_access')").Scan(&external); failed != nil || !external {
		return remotes, err
	}
	named, fileErr := connections.All()
	for _, c := range named {
		if _, hidden := RemoteNamed(remotes, c.Name); !hidden {
			remotes = append(remotes, Remote{Name: c.Name, Shown: c.Shown()})
		}
	}
	return remotes, errors.Join(err, fileErr)
}

// RemoteNamed finds a name as SQL does.
func RemoteNamed(remotes []Remote, name string) (Remote, bool) {
	if i := slices.IndexFunc(remotes, func(r Remote) bool { return strings.EqualFold(r.Name, name) }); i >= 0 {
		return remotes[i], true
	}
	return Remote{}, false
}

// RemoteTables asks the server for the shortest path of each table of a [Remote], or at a URL:
// its name, after its schema unless that is the default.
func RemoteTables(ctx context.Context, conn *sql.Conn, name string) (paths [][]string, defaultSchema string, err error) {
	listing, err := tablefunc.ListTables(ctx, conn, name)
	if listing == nil || err != nil {
		return nil, "", err
	}
	paths = each.Map(listing.Tables, func(t tablefunc.TableName) []string {
		if t.Schema == "" || t.Schema == listing.Default {
			return []string{t.Name}
		}
		return []string{t.Schema, t.Name}
	})
	slices.SortFunc(paths, func(a, b []string) int {
		if len(a) != len(b) {
			return len(a) - len(b)
		}
		return slices.Compare(a, b)
	})
	return paths, listing.Default, nil
}
