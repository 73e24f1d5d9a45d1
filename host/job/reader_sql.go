package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A dialect is what a job must know of a database that sql_query reads.
type dialect struct {
	prefixes []string
	hasLogin bool
	// quote quotes a bare name without changing its meaning.
	quote func(string) string
	// loose reports whether a column of a type may hold what the type cannot.
	loose func(tablefunc.Type) bool
	// options are further ones for sql_query.
	options []string
	// zone is nil where sessions have none.
	zone func(*session, asker) (sessionZone, error)
}

func backticks(name string) string { return "`" + name + "`" }

var (
	postgresql = dialect{
		prefixes: []string{"jdbc:postgresql:"}, hasLogin: true, zone: postgresZone,
		quote: func(name string) string { return sqltext.Name(strings.ToLower(name)) },
		// A numeric may be NaN, or have any number of digits.
		loose: func(t tablefunc.Type) bool { _, ok := t.(tablefunc.Decimal); return ok },
	}
	mysql = dialect{
		prefixes: []string{"jdbc:mysql:", "jdbc:mariadb:"}, hasLogin: true, zone: mysqlZone,
		options: []string{"geometry_type = 'VARCHAR'"},
		quote:   backticks,
		// A date may be 0000-00-00, and a time 838:59:59. A TIMESTAMP as text would lack its zone.
		loose: func(t tablefunc.Type) bool { return isTemporal(t) && t != tablefunc.TimestampTZ },
	}
	sqlite = dialect{
		prefixes: []string{"jdbc:sqlite:"},
		quote:    backticks, // it would take an unknown name in double quotes as a string
		loose:    func(t tablefunc.Type) bool { return t != tablefunc.Blob },
		options:  []string{"sample_size = -1"}, // else a late value of an expression would be dirty
	}
)

// choosesZone matches a URL or a session statement that gives the session a zone of its own.
var choosesZone = regexp.MustCompile(`(?i)\btime_zone\s*(=|:=|%3D)|-c(\s|\+|%20)*timezone`)

func sqlReader(d dialect) plugin[reader] {
	return func(_ *Job, p node) reader {
		connection := p.key("connection").required().only("Addax reads the first; put each in a job file of its own")
		sel := parseSelection(p, connection, d.quote)
		url := d.parseURL(connection.key("jdbcUrl").required())

		var options []string
		if username, password := p.key("username").text(), p.key("password").password(); d.hasLogin {
			options = appendText(appendText(options, "username =", username), "password =", password)
		}
		calling := func(options ...string) func(query, ...string) string {
			return func(q query, more ...string) string {
				text := strings.TrimSuffix(strings.TrimSpace(q.sql), ";")
				return "FROM " + call("sql_query", slices.Concat([]string{sqltext.String(url), sqltext.String(text)}, options, more)...)
			}
		}

		return func(s *session) (flows []*flow, err error) {
			setup, zone := each(sel.onConnect, func(q query) string { return q.sql }), sessionZone{}
			if d.zone != nil && !choosesZone.MatchString(url+" "+commas(setup)) {
				ask := func(sql string) ([][]string, error) { return s.lookUp(calling(options...)(query{sql: sql})) }
				if zone, err = d.zone(s, ask); err != nil {
					return nil, connection.wrap(err)
				}
			}
			if zone.statement != "" {
				setup = slices.Insert(setup, 0, zone.statement)
			}
			all := slices.Concat(options, d.options)
			if len(setup) > 0 {
				all = append(all, "session = "+stringList(setup))
			}
			from := calling(all...)
			for _, q := range slices.Concat(sel.preSQL, sel.queries) {
				if zone.check == nil {
					break
				}
				if err := zone.check(q.sql); err != nil {
					return nil, q.place.wrap(err)
				}
			}
			for _, q := range sel.preSQL {
				if _, err := s.change(from(q)); err != nil {
					s.warn(q.place.wrap(err).Error()) // as in Addax, it cannot fail the job
				}
			}
			for _, q := range sel.queries {
				f, err := d.read(s, sel, q, from)
				if err != nil {
					return nil, err
				}
				flows = append(flows, f)
			}
			return flows, nil
		}
	}
}

// read takes the columns whose values may not fit their declared type as text. Such a
// value then makes one row dirty, where it would fail the scan.
func (d dialect) read(s *session, sel selection, q query, from func(query, ...string) string) (*flow, error) {
	declared, err := s.describe(from(q))
	if err != nil {
		return nil, q.place.wrap(err)
	}
	columns, asText := slices.Clone(declared), []string(nil)
	for i, c := range declared {
		if d.loose(c.Type) {
			columns[i].Type, asText = tablefunc.Varchar, append(asText, sqltext.String(c.Name)+": 'VARCHAR'")
		}
	}
	query := from(q)
	if asText != nil {
		query = from(q, "types = {"+commas(asText)+"}")
	}
	f := s.newFlow(query, columns)
	kept, err := sel.exclude(f, columns)
	for i, position := range kept {
		if c := declared[position]; kindOf(c.Type) == kindDouble {
			f.row[i].kind = kindDouble // its text has every digit
		} else {
			f.row[i] = f.convert(f.row[i], c.Type, "the column "+sqltext.Name(c.Name))
		}
	}
	return f, err
}

// parseURL returns the first URL of a list, as Addax does.
func (d dialect) parseURL(n node) string {
	urls := n.list()
	if len(urls) == 0 {
		return ""
	}
	if len(urls) > 1 {
		n.warn("only the first URL is used")
	}
	url := strings.TrimSpace(urls[0].text())
	n.doc.secrets = append(n.doc.secrets, redact.Secrets(url)...)
	for _, prefix := range d.prefixes {
		if strings.HasPrefix(url, prefix) {
			return url
		}
	}
	urls[0].fail("must begin with %s", d.prefixes[0])
	return ""
}

// appendText adds an option whose value is text, unless that is empty.
func appendText(options []string, name, text string) []string {
	if text == "" {
		return options
	}
	return append(options, name+" "+sqltext.String(text))
}
