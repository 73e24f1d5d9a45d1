package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// What holds for every server.
const (
	ConnectTimeout = 15 * time.Second
	// CancelTimeout is how long a server has to take note that its query is cancelled.
	CancelTimeout = 2 * time.Second
	// ReadBuffer saves system calls where the drivers would read a few kilobytes at a time.
	ReadBuffer = 128 << 10
)

// A Source says how to reach a database. It looks at files and the environment anew for each
// session, and holds nothing open unless it is [Source.Keeping]. It is a [tablefunc.Pool].
type Source struct {
	product *Product
	connect func(context.Context) (Conn, error)
	secrets []string
	pool    *pool
	tables  sync.Map // has the *Query of each table that has been described, by its quoted name
}

// A Login takes the place of a URL's user name and password, where it is not empty.
type Login struct{ User, Password string }

// An Address is a URL in parts.
type Address struct {
	Scheme string
	JDBC   bool
	// Rest is all that follows the scheme's colon.
	Rest string
	// The others are those of a server.
	Login
	Hosts, Database string
	Options         url.Values
}

const hostAndPort = `(?:\[[^\]]*\]|[^:/,@]*)(?::\d+)?`

var (
	// A driver may follow the scheme, as in postgresql+psycopg2.
	urlScheme    = regexp.MustCompile(`(?is)^(jdbc:)?([a-z0-9]+)(?:\+\w+)?:(.*)$`)
	startOfQuery = regexp.MustCompile(`\?[\w.-]+(?:[=&]|$)`)
	// location matches a URL from its slashes to its options, if its ports are numbers.
	location = regexp.MustCompile(`^(?:.*@)?` + hostAndPort + `(?:,` + hostAndPort + `)*(?:/[^@]*)?$`)
)

// NewSource returns the source that a URL of one of the products names.
func NewSource(text string, login Login, products ...*Product) (*Source, error) {
	var schemes, forms []string
	a := ParseURL(text, login)
	for _, p := range products {
		if slices.Contains(p.Schemes, a.Scheme) {
			s := &Source{product: p, secrets: redact.Secrets(text)}
			s.connect = func(ctx context.Context) (Conn, error) { return p.Connect(ctx, ParseURL(text, login)) }
			if p.Server {
				s.secrets = append(s.secrets, a.Password)
			}
			return s, nil
		}
		if schemes, forms = append(schemes, p.Schemes...), append(forms, p.Schemes[0]+":PATH"); p.Server {
			forms[len(forms)-1] = p.Schemes[0] + "://user@host/database"
		}
	}
	advice := strings.Join(forms[:len(forms)-1], ", ") + " or " + forms[len(forms)-1]
	if a.Scheme == "" {
		return nil, errors.New("the URL has no scheme: write " + advice)
	}
	if meant, ok := prose.Nearest(a.Scheme, schemes); ok {
		return nil, fmt.Errorf("unknown URL scheme %q; did you mean %q?", a.Scheme, meant)
	}
	return nil, fmt.Errorf("unknown URL scheme %q: write %s", a.Scheme, advice)
}

// Lend returns a source that borrows connections from a program's own database.
func (p *Product) Lend(db *sql.DB) *Source {
	return &Source{product: p, connect: func(ctx context.Context) (Conn, error) { return p.Borrow(ctx, db) }}
}

// Secrets returns the source's passwords.
func (s *Source) Secrets() []string { return s.secrets }

// Redact returns err without the source's passwords, for use outside a table function.
func (s *Source) Redact(err error) error {
	if err == nil {
		return nil
	}
	return redact.Error(err, redact.Known(err.Error(), s.secrets))
}

// ParseURL reads scheme://user:password@hosts/database?options. It is more forgiving than
// url.Parse, since people paste passwords unescaped and JDBC has lists of hosts.
func ParseURL(text string, login Login) *Address {
	a := &Address{Login: login, Options: url.Values{}}
	if parts := urlScheme.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
		a.JDBC, a.Scheme, a.Rest = parts[1] != "", strings.ToLower(parts[2]), parts[3]
	}
	rest, hasHost := strings.CutPrefix(a.Rest, "//")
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
	if a.Database = strings.TrimSuffix(rest, "?"); hasHost {
		a.Hosts, a.Database, _ = strings.Cut(a.Database, "/")
	}
	a.Database = unescape(a.Database)
	for option := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(option, "="); name != "" {
			if a.JDBC {
				value = strings.ReplaceAll(value, "+", " ")
			}
			a.Options.Set(name, unescape(value))
		}
	}
	a.User = cmp.Or(a.User, a.Take("user"), unescape(inURL.User))
	a.Password = cmp.Or(a.Password, a.Take("password"), unescape(inURL.Password))
	return a
}

// Has reports whether an option is given, in any letter case.
func (a *Address) Has(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a.Options)), func(given string) bool { return strings.EqualFold(given, name) })
}

// Take removes an option, in any letter case, and returns its value.
func (a *Address) Take(name string) (value string) {
	for given := range a.Options {
		if strings.EqualFold(given, name) {
			value = a.Options.Get(given)
			a.Options.Del(given)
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

// FilePath returns the path in the URL of a file. Several slashes at its start are one.
func FilePath(text string) string {
	if strings.HasPrefix(text, "//") {
		return "/" + strings.TrimLeft(text, "/")
	}
	return text
}

// ExistingFile returns the absolute path of a database, which must not be created by a typo.
func ExistingFile(name string) (string, error) {
	if name == "" {
		return "", errors.New("the URL names no file")
	}
	name = files.ExpandHome(name)
	if _, err := os.Stat(name); err != nil {
		return "", fmt.Errorf("cannot open %s: %w", name, errors.Unwrap(err))
	}
	return filepath.Abs(name)
}
