package side

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/mongo"
)

// An Identity tells one database from all others, whatever its URL, login or @name. It holds no password.
type Identity struct {
	// Database has the kind and the name of the database, or the path of its file.
	Database string
	// Marks are what a server is known by. A restart or an election keeps at least one.
	Marks []string
}

const marksBegin = " at "

func (id Identity) String() string {
	if len(id.Marks) == 0 {
		return id.Database
	}
	return id.Database + marksBegin + strings.Join(id.Marks, ", ")
}

// Is reports whether a text from String names this database.
func (id Identity) Is(text string) bool {
	marks, ok := strings.CutPrefix(text, id.Database+marksBegin)
	return text == id.String() || ok && slices.ContainsFunc(strings.Split(marks, ", "), func(mark string) bool { return slices.Contains(id.Marks, mark) })
}

// Identity asks an open side who it is.
func (s *Side) Identity(ctx context.Context) (id Identity, err error) {
	if s.Path() != "" {
		return Identity{Database: string(s.Kind) + " " + files.Canonical(s.Path())}, nil
	}
	database, hosts := s.Default, s.hosts()
	var rows [][]string
	switch s.Kind {
	case Postgres: // its standbys have the same identifier
		const allowed = "SELECT current_database()::text, has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')::int"
		if rows, err = s.Ask(ctx, allowed); err != nil {
			return id, err
		}
		if database = rows[0][0]; rows[0][1] == "1" {
			hosts = nil
			rows, err = s.Ask(ctx, "SELECT 'system', system_identifier FROM pg_catalog.pg_control_system()")
		} else {
			rows = nil
		}
	case Mongo:
		var servers mongo.Identity
		if servers, err = s.Deployment(ctx); servers.Mark != "" {
			if servers.HasStreams { // whose mark outlasts a restart
				hosts = withoutTunnels(hosts)
			}
			hosts = append(hosts, servers.Mark)
		}
	case MySQL: // the server that takes over has another, so its address counts too
		rows, err = s.Ask(ctx, "SHOW VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid', 'group_replication_group_name') AND Value <> ''")
		if slices.ContainsFunc(rows, func(row []string) bool { return row[0] == "server_uuid" }) {
			hosts = withoutTunnels(hosts)
		}
	}
	marks := slices.Concat(hosts, each.Map(rows, func(row []string) string { return row[0] + " " + row[1] }))
	return Identity{strings.TrimSpace(string(s.Kind) + " " + database), slices.Compact(slices.Sorted(slices.Values(marks)))}, err
}

// withoutTunnels leaves out the addresses that may lead to another server each time.
func withoutTunnels(hosts []string) []string {
	return each.Where(hosts, func(host string) bool { return !strings.HasPrefix(host, "localhost:") })
}

var defaultPorts = map[Kind]string{Postgres: "5432", MySQL: "3306", Mongo: "27017"}

// hosts returns those of the URL, each in one spelling.
func (s *Side) hosts() []string {
	return each.Map(strings.Split(strings.ToLower(rdbms.ParseURL(s.URL, rdbms.Login{}).Hosts), ","), func(address string) string {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host = strings.Trim(address, "[]")
		}
		if host == "" || host == "127.0.0.1" || host == "::1" {
			host = "localhost"
		}
		return net.JoinHostPort(host, cmp.Or(port, defaultPorts[s.Kind]))
	})
}

// SharesTables reports whether a schema and a name mean the same table in two open sides.
func (s *Side) SharesTables(ctx context.Context, other *Side) (bool, error) {
	if s.Path() != "" && other.Path() != "" {
		return files.Same(s.Path(), other.Path()), nil
	}
	i := slices.IndexFunc(products.All, func(p *rdbms.Product) bool { return p.Dialect == s.Dialect })
	if s.Kind != other.Kind || i < 0 {
		return false, nil
	}
	answers, err := each.Try([]*Side{s, other}, func(s *Side) ([][]string, error) { return s.Ask(ctx, products.All[i].Job.Identity) })
	return err == nil && answers[0][0][0] == answers[1][0][0], err
}
