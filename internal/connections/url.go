package connections

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/internal/redact"
)

var (
	scheme = regexp.MustCompile(`^[A-Za-z][\w+]*:`)
	// fileScheme is all that comes before the path in the URL of a database file.
	fileScheme = regexp.MustCompile(`(?i)^(?:jdbc:)?(?:sqlite3?|duckdb)(?:\+\w+)?:(?:file:)?`)
	// notRelative begins a path that means the same in every folder, or may once it is expanded.
	notRelative = regexp.MustCompile(`^(?:$|/|~/|:?memory:|\$\{)`)
	variable    = regexp.MustCompile(`\$\{(?:([A-Za-z_]\w*)\})?`)
	// beforeHosts and afterLogin match what surrounds a variable that stands for hosts.
	beforeHosts = regexp.MustCompile(`(?://|@|,)$`)
	afterLogin  = regexp.MustCompile(`^[^@/?]*(?:[/?]|$)`)

	errNoScheme = errors.New("the URL has no scheme: write mongodb://host/database, postgres://user@host/database, mysql://user@host/database or sqlite:PATH")
)

// URL returns the URL to connect to, password and all.
func (c Connection) URL() (string, error) {
	if c.Variable != "" {
		if !scheme.MatchString(c.written) {
			return "", fmt.Errorf("%s: %w", c.Variable, errNoScheme)
		}
		return c.written, c.checkVariable()
	}
	expanded, err := expand(c.written)
	if err == nil && !scheme.MatchString(expanded) {
		err = errNoScheme
	}
	if err != nil {
		return "", fmt.Errorf("connection %q: %w", c.Name, err)
	}
	path, err := Path()
	return anchored(expanded, filepath.Dir(path)), err
}

// Shown returns the URL as it is written, without its passwords.
func (c Connection) Shown() string {
	if !scheme.MatchString(c.written) && (strings.ContainsAny(c.written, ":=") || c.Variable != "") {
		return variable.FindString(c.written) + redact.Mask // without its start, nobody can tell what is a password
	}
	return redact.Text(c.written)
}

// checkURL finds the mistakes that show before variables are expanded.
func checkURL(written string) error {
	if !scheme.MatchString(written) && !strings.HasPrefix(written, "${") {
		return errNoScheme
	}
	if strings.ContainsAny(written, "\r\n") {
		return errors.New("the URL has a line break")
	}
	return nil
}

// expand puts in the values of variables. In the URL of a server each stays text, whatever it holds.
func expand(written string) (string, error) {
	var expanded strings.Builder
	done := 0
	for _, at := range variable.FindAllStringSubmatchIndex(written, -1) {
		if at[2] < 0 {
			return "", errors.New("a variable is written ${NAME}; in a password, write ${ as %24{")
		}
		value, ok := os.LookupEnv(written[at[2]:at[3]])
		if !ok {
			return "", fmt.Errorf("its URL needs the variable %s, which is not set", written[at[2]:at[3]])
		}
		expanded.WriteString(written[done:at[0]])
		switch before := expanded.String(); {
		case before == "", fileScheme.MatchString(before): // a whole URL, or a path
		case beforeHosts.MatchString(before) && afterLogin.MatchString(written[at[1]:]) && strings.Count(before, "/") == 2:
			value = strings.NewReplacer("%3A", ":", "%2C", ",", "%5B", "[", "%5D", "]").Replace(escape(value))
		default:
			value = escape(value)
		}
		expanded.WriteString(value)
		done = at[1]
	}
	return expanded.String() + written[done:], nil
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// anchored makes the relative path of a database file begin at dir.
func anchored(url, dir string) string {
	prefix := fileScheme.FindString(url)
	if path := url[len(prefix):]; prefix != "" && !notRelative.MatchString(path) && !filepath.IsAbs(path) {
		// Join would take .. for text, and clean the options too.
		return prefix + dir + string(filepath.Separator) + strings.TrimPrefix(path, "./")
	}
	return url
}
