package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// An sqlConnection is one connection of an SQL reader or writer, as the job has it.
type sqlConnection struct {
	*rdbms.Product
	place config.Node
	// urls are alternatives.
	urls      []config.Node
	login     rdbms.Login
	onConnect []engine.Query
}

func parseSQLConnection(product *rdbms.Product, p, connection config.Node) sqlConnection {
	c := sqlConnection{Product: product, place: connection, urls: connection.Key("jdbcUrl").Required().List(), onConnect: parseQueries(p.Key("session"), product.Syntax)}
	for _, n := range c.urls {
		url := strings.TrimSpace(n.Required().Text())
		if _, named := connections.Cut(url); !named {
			if _, err := product.CutJDBC(url); err != nil {
				n.Fail("%w", err)
			}
		}
	}
	if login := (rdbms.Login{User: p.Key("username").Text(), Password: p.Key("password").Password()}); product.Server {
		c.login = login
	}
	return c
}

// An sqlDatabase is how a run's statements reach a database.
type sqlDatabase struct {
	*rdbms.Product
	place config.Node
	// url is as the job has it, and may be a connection's name. The address is what it stands for.
	url     string
	address *rdbms.Address
	login   rdbms.Login
	session []string
	// checkZone refuses queries whose meaning the session's zone would change.
	checkZone func(query string) error
	identity  identity // once it is needed
}

// open chooses the first URL that connects, and puts the session in the job's zone.
func (c sqlConnection) open(e *Env) (*sqlDatabase, error) {
	var failures []error
	for _, n := range c.urls {
		d, err := c.at(e, n)
		if err == nil && len(c.urls) > 1 {
			_, err = e.DB.LookUp(d.from("SELECT 1"))
		}
		if err != nil {
			failures = append(failures, n.Wrap(err))
			continue
		}
		for _, failure := range failures {
			e.DB.Warn(fmt.Errorf("%w\nA later URL is used", failure))
		}
		return d, c.place.Wrap(d.setUp(e, c.onConnect))
	}
	return nil, errors.Join(failures...)
}

func (c sqlConnection) at(e *Env, n config.Node) (*sqlDatabase, error) {
	d := &sqlDatabase{Product: c.Product, place: c.place, url: strings.TrimSpace(n.Text()), login: c.login}
	resolved, err := connections.Resolve(d.url)
	if err != nil {
		return nil, err
	}
	if d.address = rdbms.ParseURL(resolved, c.login); !slices.Contains(c.Schemes, d.address.Scheme) {
		return nil, fmt.Errorf("%s is not a %s database", d.url, c.Name)
	}
	if !c.Server {
		return d, e.Spare(d.file())
	}
	return d, nil
}

// file returns the path of a database that is no server.
func (d *sqlDatabase) file() string {
	path, _, _ := strings.Cut(rdbms.FilePath(strings.TrimPrefix(d.address.Rest, "file:")), "?")
	return files.ExpandHome(path)
}

// missing reports whether the database is a file that does not exist.
func (d *sqlDatabase) missing() bool {
	if d.Server || d.file() == ":memory:" {
		return false
	}
	_, err := os.Stat(d.file())
	return errors.Is(err, fs.ErrNotExist)
}

func (d *sqlDatabase) setUp(e *Env, onConnect []engine.Query) (err error) {
	session := each.Map(onConnect, func(q engine.Query) string { return q.SQL })
	var zone rdbms.SessionZone
	if d.Job.Zone != nil {
		wanted := rdbms.JobZone{Location: e.Compiler.Calendar.Zone, Given: d.address.Rest + " " + gen.Commas(session)}
		wanted.Ask = func(query string) ([][]string, error) { return e.DB.LookUp(d.from(query)) }
		if wanted.Name, err = e.DB.Setting("TimeZone"); err == nil {
			zone, err = d.Job.Zone(wanted)
		}
	}
	if zone.Statement != "" {
		session = slices.Insert(session, 0, zone.Statement)
	}
	d.session, d.checkZone = session, zone.Check
	return err
}

func (d *sqlDatabase) check(queries ...engine.Query) error {
	for i := 0; i < len(queries) && d.checkZone != nil; i++ {
		if err := d.checkZone(queries[i].SQL); err != nil {
			return queries[i].Place.Wrap(err)
		}
	}
	return nil
}

// options returns the login and the session, with sign after each name.
func (d *sqlDatabase) options(sign string) []string {
	options := gen.AppendText(gen.AppendText(nil, "username"+sign, d.login.User), "password"+sign, d.login.Password)
	if len(d.session) > 0 {
		options = append(options, "session"+sign+" "+gen.Strings(d.session))
	}
	return options
}

func (d *sqlDatabase) arguments(positional ...string) []string {
	return append(each.Map(append([]string{d.url}, positional...), sqltext.String), d.options(" =")...)
}

// from returns the DuckDB query that runs a statement of the database.
func (d *sqlDatabase) from(statement string, more ...string) string {
	return "FROM " + gen.Call("sql_query", append(d.arguments(strings.TrimSuffix(strings.TrimSpace(statement), ";")), more...)...)
}

// nameOf returns the parts of a table's name, as the database would read them in a statement.
func (d *sqlDatabase) nameOf(table engine.Query) []string {
	syntax := d.Syntax
	syntax.LikeMySQL = false // so that "t" is a name, as under ANSI_QUOTES
	return each.Map(syntax.Code(table.SQL).Split("."), func(part sqllex.Tokens) string {
		if part.At(0).Kind == sqllex.QuotedName && len(part) == 1 {
			return part[0].Value()
		} else if len(part) == 0 {
			return ""
		}
		return d.Fold(part.In(table.SQL))
	})
}

// spellName returns a name as the option table_name takes it.
func spellName(parts []string) string {
	return each.Join(parts, ".", func(part string) string {
		if bareName.MatchString(part) {
			return part
		}
		return sqltext.Name(part)
	})
}
