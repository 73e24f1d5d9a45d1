// Package connections keeps the user's names for databases: those of the connections file, and
// those of the environment, which win. Each call reads both anew, so a running process sees an edit.
// No error of this package holds a password.
package connections

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// VariablePrefix and a name make the variable that defines a connection.
const VariablePrefix = "GADWALL_CONNECTION_"

// ErrUnknown matches the error for a name that nothing defines.
var ErrUnknown = errors.New("no connection is named")

// A Connection is a name for a URL.
type Connection struct {
	Name string
	// Variable is the one that defines it, or "" if the file does.
	Variable string

	written string
	line    int    // in the file
	comment string // at the end of that line
}

// Cut returns the name in a text of the form @name.
func Cut(text string) (name string, ok bool) { return strings.CutPrefix(strings.TrimSpace(text), "@") }

// Resolve returns the URL that @name stands for, and any other text as it is. A table function
// or a format calls tablefunc.Resolve instead.
func Resolve(text string) (url string, err error) {
	name, ok := Cut(text)
	if !ok {
		return text, nil
	}
	c, err := Find(name)
	if err != nil {
		return "", err
	}
	return c.URL()
}

// Find returns the connection of a name, in any letter case. A mistake in the file does not
// spoil one that the environment defines.
func Find(name string) (Connection, error) {
	if c, ok := named(inEnvironment(), name); ok {
		return c, c.checkVariable()
	}
	all, err := All()
	if err != nil {
		return Connection{}, err
	}
	if c, ok := named(all, name); ok {
		return c, nil
	}
	return Connection{}, unknown(name, all)
}

// All returns the connections in the order of their names. With the file's error it returns
// those of the environment.
func All() ([]Connection, error) {
	f, err := load()
	all := slices.Concat(inEnvironment(), f.connections)
	slices.SortStableFunc(all, func(a, b Connection) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return slices.CompactFunc(all, func(a, b Connection) bool { return strings.EqualFold(a.Name, b.Name) }), err
}

func named(all []Connection, name string) (Connection, bool) {
	for _, c := range all {
		if strings.EqualFold(c.Name, name) {
			return c, true
		}
	}
	return Connection{}, false
}

func unknown(name string, all []Connection) error {
	if !identifier.MatchString(name) { // it may be a URL
		return fmt.Errorf("%w so: %w", ErrUnknown, checkName(name))
	}
	hint := prose.Hint(name, each.Map(all, func(c Connection) string { return c.Name }))
	if hint == "" {
		hint = "; add it with: gadwall connections add " + name
	}
	return fmt.Errorf("%w %q%s", ErrUnknown, name, hint)
}

// inEnvironment puts a variable in capitals before one that differs only in case.
func inEnvironment() (all []Connection) {
	for _, entry := range os.Environ() {
		if rest, ok := strings.CutPrefix(entry, VariablePrefix); ok {
			if name, url, _ := strings.Cut(rest, "="); strings.TrimSpace(url) != "" {
				all = append(all, Connection{Name: strings.ToLower(name), Variable: VariablePrefix + name, written: strings.TrimSpace(url)})
			}
		}
	}
	slices.SortFunc(all, func(a, b Connection) int { return strings.Compare(a.Variable, b.Variable) })
	return all
}

func (c Connection) checkVariable() error {
	if err := checkAny(c.Name); err != nil {
		return fmt.Errorf("%s: %w", c.Variable, err)
	}
	return nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ownNames are DuckDB's catalogs and schemas, which would hide a connection.
var ownNames = []string{"main", "memory", "temp", "system", "information_schema", "pg_catalog"}

// checkAny refuses a name that SQL or a variable could not hold.
func checkAny(name string) error {
	switch {
	case !identifier.MatchString(name):
		return errors.New("a name has only the letters A to Z, digits and _, and begins with no digit")
	case slices.Contains(ownNames, strings.ToLower(name)):
		return fmt.Errorf("%q is a catalog or a schema of DuckDB's own: choose another name", name)
	}
	return nil
}

// checkName refuses a name that the file cannot give to a connection.
func checkName(name string) error {
	if strings.EqualFold(name, versionKey) {
		return fmt.Errorf("%q is the key of the file's format: choose another name", name)
	}
	return checkAny(name)
}
