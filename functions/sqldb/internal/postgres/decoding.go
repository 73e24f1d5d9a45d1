package postgres

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// The plugin test_decoding writes a line for each change:
//
//	table public.t: INSERT: id[integer]:1 "A b"[text[]]:'{it''s}' c[text]:null
//	table public.t: UPDATE: old-key: id[integer]:1 new-tuple: id[integer]:2 c[text]:unchanged-toast-datum
//	table public.t: DELETE: (no-tuple-data)
//	table public.t, public.u: TRUNCATE: cascade

// A Field is a column with the server's text of its value, which is nil for NULL.
type Field struct{ Column, Text []byte }

// A LoggedTable is a table under the name that it had when it was changed.
type LoggedTable struct{ Schema, Name string }

// An entry is a parsed line. A row that the line does not have is nil.
type entry struct {
	tables         []LoggedTable
	operation      string
	oldRow, newRow []Field
}

var errUnparsed = errors.New("the slot has given a line that is not in the format of test_decoding")

// A line is the rest of one that is being parsed.
type line struct {
	rest   []byte
	broken bool
}

// parseEntry returns fields that share the bytes of text.
func parseEntry(text []byte) (e entry, err error) {
	l := &line{rest: text}
	l.expect("table ")
	for more := true; more; more = l.take(", ") {
		schema := l.name()
		l.expect(".")
		e.tables = append(e.tables, LoggedTable{string(schema), string(l.name())})
	}
	switch {
	case l.take(": INSERT:"):
		e.operation, e.newRow = "insert", l.row(nil)
	case l.take(": UPDATE:"):
		if l.take(" old-key:") {
			e.oldRow = l.row(nil)
			l.expect(beforeNewRow)
		}
		e.operation, e.newRow = "update", l.row(e.oldRow)
	case l.take(": DELETE:"):
		e.operation, e.oldRow = "delete", l.row(nil)
	case l.take(": TRUNCATE:"):
		e.operation, l.rest = "truncate", nil
	}
	if l.broken || e.operation == "" || len(l.rest) > 0 {
		return entry{}, fmt.Errorf("%w: %q", errUnparsed, prose.Shorten(string(text), 80))
	}
	return e, nil
}

const beforeNewRow = " new-tuple:"

func (l *line) at(text string) bool {
	return len(l.rest) >= len(text) && string(l.rest[:len(text)]) == text
}

func (l *line) take(text string) (found bool) {
	if found = l.at(text); found {
		l.rest = l.rest[len(text):]
	}
	return found
}

func (l *line) expect(text string) {
	if !l.take(text) {
		l.rest, l.broken = nil, true
	}
}

// until takes all before the first of some characters.
func (l *line) until(stops string) (text []byte) {
	end := bytes.IndexAny(l.rest, stops)
	if end < 0 {
		end = len(l.rest)
	}
	text, l.rest = l.rest[:end], l.rest[end:]
	return text
}

// quoted takes the rest of a text in which the quote is doubled.
func (l *line) quoted(quote string) []byte {
	text := l.until(quote)
	text = text[:len(text):len(text)] // so that append copies it
	for l.expect(quote); l.take(quote); l.expect(quote) {
		text = append(append(text, quote...), l.until(quote)...)
	}
	return text
}

func (l *line) name() []byte {
	if l.take(`"`) {
		return l.quoted(`"`)
	}
	return l.until(".,:[")
}

// row leaves out a value that an update has not logged again, unless the old row has it.
func (l *line) row(old []Field) []Field {
	if l.take(" (no-tuple-data)") {
		return nil
	}
	fields := make([]Field, 0, 8)
	for !l.at(beforeNewRow) && l.take(" ") {
		f := Field{Column: l.name()}
		l.skipType()
		switch {
		case l.take("unchanged-toast-datum"):
			for _, was := range old {
				if bytes.Equal(was.Column, f.Column) {
					fields = append(fields, was)
				}
			}
			continue
		case l.take("'"), l.take("B'"):
			f.Text = l.quoted("'")
		case !l.take("null"):
			f.Text = l.until(" ")
		}
		fields = append(fields, f)
	}
	return fields
}

// skipType passes a name in brackets, which has a colon only within quotes.
func (l *line) skipType() {
	l.expect("[")
	for l.until(`":`); l.take(`"`); l.until(`":`) {
		l.quoted(`"`)
	}
	l.expect(":")
}
