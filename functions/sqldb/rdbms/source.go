// Package rdbms reads SQL databases into vectors, for the sql_ functions and for export.
//
// A [Source] opens a [Session], which describes a [Query] without running it and then
// reads it through a [Reader]. What differs between products is in one dialect each.
package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/redact"
)

const (
	connectTimeout = 15 * time.Second
	// cancelTimeout is how long a server has to take note that its query is cancelled.
	cancelTimeout = 2 * time.Second
)

// A Source says how to reach a database. It holds nothing open.
type Source struct {
	dialect *dialect
	connect func(context.Context) (conn, error)
	secrets []string
}

// A Login takes the place of a URL's user name and password, where it is not empty.
type Login struct{ User, Password string }

// An address is a URL in parts.
type address struct {
	dialect *dialect
	scheme  string
	jdbc    bool
	// rest is all that follows the scheme's colon.
	rest string
	// The others are those of a server.
	Login
	hosts, database string
	options         url.Values
}

const hostAndPort = `(?:\[[^\]]*\]|[^:/,@]*)(?::\d+)?`

var (
	// A driver may follow the scheme, as in postgresql+psycopg2.
	urlScheme    = regexp.MustCompile(`(?is)^(jdbc:)?([a-z0-9]+)(?:\+\w+)?:(.*)$`)
	startOfQuery = regexp.MustCompile(`\?[\w.-]+(?:[=&]|$)`)
	// location matches a URL from its slashes to its options, if its ports are numbers.
	location = regexp.MustCompile(`^(?:.*@)?` + hostAndPort + `(?:,` + hostAndPort + `)*(?:/[^@]*)?$`)
)

// FromURL returns the source that a URL names.
func FromURL(text string, login Login) (*Source, error) {
	const forms = "postgres://user@host/database, mysql://user@host/database, sqlite:PATH or duckdb:PATH"
	parts := urlScheme.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, errors.New("the URL has no scheme: write " + forms)
	}
	scheme := strings.ToLower(parts[2])
	i := slices.IndexFunc(dialects, func(d *dialect) bool { return slices.Contains(d.schemes, scheme) })
	if i < 0 {
		if meant, ok := near.Name(scheme, []string{"postgresql", "postgres", "mysql", "mariadb", "sqlite", "duckdb"}); ok {
			return nil, fmt.Errorf("unknown URL scheme %q; did you mean %q?", scheme, meant)
		}
		return nil, fmt.Errorf("unknown URL scheme %q: write %s", scheme, forms)
	}
	a := &address{dialect: dialects[i], scheme: scheme, jdbc: parts[1] != "", rest: parts[3], Login: login}
	connect, err := dialects[i].connector(a)
	s := &Source{dialects[i], connect, append(redact.Secrets(text), a.Password)}
	return s, s.Redact(err)
}

// FromDB returns a source that borrows connections from a program's own database.
func FromDB(db *sql.DB) *Source {
	d := standard
	for _, known := range dialects {
		if slices.Contains(known.drivers, strings.TrimPrefix(fmt.Sprintf("%T", db.Driver()), "*")) {
			d = known
		}
	}
	return &Source{dialect: d, connect: func(ctx context.Context) (conn, error) {
		c, err := borrow(ctx, db, d)
		switch {
		case err == nil && d == postgres:
			return borrowPostgres(ctx, c)
		case err == nil && d == mysql:
			return adoptMySQL(ctx, c)
		}
		return c, err
	}}
}

// Redact returns err without the source's password.
func (s *Source) Redact(err error) error {
	if err == nil {
		return nil
	}
	return redact.Error(err, redact.Known(err.Error(), s.secrets))
}

// splitServer reads //user:password@hosts/database?options. It is more forgiving than
// url.Parse, since people paste passwords unescaped and JDBC has lists of hosts.
func (a *address) splitServer() {
	rest, hasHost := strings.CutPrefix(a.rest, "//")
	query := ""
	for _, at := range startOfQuery.FindAllStringIndex(rest, -1) {
		// Otherwise the question mark is inside a password.
		if before, after := rest[:at[0]], rest[at[0]+1:]; location.MatchString(before) || !strings.Contains(after, "@") {
			rest, query = before, after
			break
		}
	}
	var inURL Login
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		inURL.User, inURL.Password, _ = strings.Cut(rest[:at], ":")
		rest = rest[at+1:]
	}
	if a.database = strings.TrimSuffix(rest, "?"); hasHost {
		a.hosts, a.database, _ = strings.Cut(a.database, "/")
	}
	a.database, a.options = unescape(a.database), url.Values{}
	for option := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(option, "="); name != "" {
			if a.jdbc {
				value = strings.ReplaceAll(value, "+", " ")
			}
			a.options.Set(name, unescape(value))
		}
	}
	a.User = cmp.Or(a.User, a.take("user"), unescape(inURL.User))
	a.Password = cmp.Or(a.Password, a.take("password"), unescape(inURL.Password))
}

// has reports whether an option is given, in any letter case.
func (a *address) has(name string) bool {
	for given := range a.options {
		if strings.EqualFold(given, name) {
			return true
		}
	}
	return false
}

// take removes an option, in any letter case, and returns its value.
func (a *address) take(name string) (value string) {
	for given := range a.options {
		if strings.EqualFold(given, name) {
			value = a.options.Get(given)
			a.options.Del(given)
		}
	}
	return value
}

// unescape leaves a text alone whose % begins no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// filePath returns the path in the URL of a file. Several slashes at its start are one.
func filePath(text string) string {
	if strings.HasPrefix(text, "//") {
		return "/" + strings.TrimLeft(text, "/")
	}
	return text
}

// existingFile returns the absolute path of a database, which must not be created by a typo.
func existingFile(name string) (string, error) {
	if name == "" {
		return "", errors.New("the URL names no file")
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		name = filepath.Join(home, rest)
	}
	if _, err := os.Stat(name); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", name, errors.Unwrap(err))
	}
	return filepath.Abs(name)
}
