// Package rewrite makes a COPY of a statement that writes to a remote table, or else finds the
// statement that would do its job. It works on text alone.
package rewrite

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// Carrier is the name of a column that a format may add to the query, and that is not counted.
const Carrier = "$$"

// A Table is what a statement writes to. Its functions are called only where needed.
type Table struct {
	// Key is a column that every such table has, or "".
	Key string
	// Matches says that the COPY's format finds the table's columns itself.
	Matches bool
	// Columns returns those that an INSERT without a list fills.
	Columns func() ([]Column, error)
	// TypesOf returns the types of a query's columns, as DESCRIBE gives them.
	TypesOf func(query string) ([]string, error)
}

// A Column is one of a Table.
type Column struct {
	Name string
	Text TextUse
}

// A TextUse says what a column makes of a value that comes as text.
type TextUse int

// The uses.
const (
	// NoText is that of a column for which text is no substitute for a value of another type.
	NoText TextUse = iota
	KeepsText
	ReadsText
	// ReadsInteger may take no point, even in 3.0.
	ReadsInteger
)

// A Copy stands for a statement.
type Copy struct {
	// To returns the COPY, given its end: TO and what follows.
	To func(target string) intent.Statement
	// Empty says that it has no rows, and that the statement gives no count.
	Empty bool
	// Upserts and Skips say what becomes of a row whose Key the table has.
	Upserts, Skips bool
	Key, NotNull   []string
	// Columns and ByPosition are for a Table that Matches.
	Columns    []string
	ByPosition bool
	// Fit, if set, takes the names of the query's columns, and returns the table's or refuses them.
	Fit func(names []string) ([]string, error)

	aliases []string // that the COPY gives the query's columns, or nil
}

// An Error refuses a statement. Other errors are those of a Table's functions.
type Error struct {
	Err error
	// ForServer says that the server could run the statement itself.
	ForServer bool
}

func (e *Error) Error() string { return e.Err.Error() }

func refuse(format string, args ...any) error { return &Error{Err: fmt.Errorf(format, args...)} }
func leaveToServer(err error) error           { return &Error{Err: err, ForServer: true} }

// AsCopy takes an INSERT, a CREATE TABLE, a COPY FROM or a TRUNCATE that DuckDB has parsed.
func AsCopy(w *intent.Write, t Table) (*Copy, error) {
	switch w.Verb {
	case intent.InsertInto:
		return t.insert(w)
	case intent.CreateTable:
		return create(w)
	case intent.CopyFrom:
		return t.load(w)
	}
	return t.truncate(w)
}

func create(w *intent.Write) (*Copy, error) {
	if rows := w.Created(); rows != nil {
		return copyRows(rows, rows.Columns), nil
	}
	d, err := w.Defined()
	if err != nil {
		return nil, leaveToServer(err)
	}
	return &Copy{To: copying(w, d.Query), Empty: true, Key: d.Key, NotNull: d.NotNull}, nil
}

func (t Table) truncate(w *intent.Write) (*Copy, error) {
	column := "nothing" // a COPY of no rows still needs one
	if t.Matches {
		columns, err := t.Columns()
		if err != nil {
			return nil, err
		}
		if len(columns) > 0 {
			column = columns[0].Name
		}
	}
	return &Copy{To: copying(w, "SELECT NULL AS "+sqltext.Name(column)+" LIMIT 0"), Empty: true}, nil
}

func copying(w *intent.Write, query string) func(target string) intent.Statement {
	return func(target string) intent.Statement { return w.Becomes("COPY (" + query + ") " + target) }
}

func copyRows(rows *intent.Rows, aliases []string) *Copy {
	return &Copy{aliases: aliases, To: func(target string) intent.Statement { return rows.Copy(aliases, target) }}
}

var tooFew = regexp.MustCompile(`table "` + intent.RowsAlias + `" has (\d+) columns available but \d+ columns specified`)

// Reword makes DuckDB's error about the COPY one about the user's statement, which label names.
func (c *Copy) Reword(message, label string) string {
	found := tooFew.FindStringSubmatch(message)
	if found == nil {
		return message
	}
	given, _ := strconv.Atoi(found[1]) // it is made of digits
	return strings.Replace(message, found[0], label+": "+wrongCount(given, c.aliases).Error(), 1)
}

func wrongCount(given int, names []string) error {
	return refuse("each row has %s, for %s (%s): list the columns that it gives after the table's name",
		prose.Count(given, "value"), prose.Count(len(names), "column"), prose.Shorten(strings.Join(names, ", "), 200))
}

// Find returns the place of a name, or else of one that differs only in letter case, or -1.
func Find(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
