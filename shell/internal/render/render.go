// Package render prints results as the duckdb command does, in boxes, CSV, JSON and other
// modes. Rows stream through buffers of a fixed size, to a stream or to a file.
package render

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Mode is a way to print results.
type Mode struct {
	Name, Doc string
	print     func(*Output, Style, *tablefunc.Result) error
	separator string
}

// Modes are all the modes, the default first.
var Modes = []Mode{
	{Name: "duckbox", Doc: "a box with types, fitted to the terminal (the default)", print: printDuckbox},
	{Name: "box", Doc: "every row and value in a box", print: boxFrame.print},
	{Name: "table", Doc: "every row and value in an ASCII box", print: tableFrame.print},
	{Name: "markdown", Doc: "a Markdown table", print: markdownFrame.print},
	{Name: "csv", Doc: "comma-separated values", print: printCSV, separator: ","},
	{Name: "list", Doc: "values as they are, separated by |", print: printList, separator: "|"},
	{Name: "line", Doc: "one value to a line", print: printLines},
	{Name: "json", Doc: "a JSON array of objects", print: printJSON},
	{Name: "jsonlines", Doc: "one JSON object to a line", print: printJSONLines},
}

// ModeNames returns the names of the modes.
func ModeNames() []string { return each.Map(Modes, func(m Mode) string { return m.Name }) }

// FindMode returns a mode by its name in any letter case.
func FindMode(name string) (Mode, error) {
	for _, m := range Modes {
		if strings.EqualFold(m.Name, name) {
			return m, nil
		}
	}
	return Mode{}, fmt.Errorf("there is no mode %q%s", name, prose.Hint(name, ModeNames()))
}

// A Style is how results are to look.
type Style struct {
	Mode            Mode
	Header          bool
	Null, Separator string
	// MaxRows and MaxWidth bound a duckbox. A negative MaxRows is no bound, and a
	// MaxWidth of 0 is the terminal's.
	MaxRows, MaxWidth int
}

// DefaultStyle is the style that no flag has changed.
var DefaultStyle = Style{Mode: Modes[0], Header: true, Null: "NULL", MaxRows: 40}

// SetMode also resets the separator.
func (s *Style) SetMode(m Mode) { s.Mode, s.Separator = m, m.separator }

// Print prints the rows of r.
func (s Style) Print(out *Output, r *tablefunc.Result) error { return s.Mode.print(out, s, r) }

// A textColumn is a column of a batch, ready to be printed.
type textColumn struct {
	*tablefunc.Values
	// appendTo appends a value that is not NULL.
	appendTo func(dst []byte, row int) []byte
}

// A converter says how values are spelled.
type converter func(*tablefunc.Values) (textColumn, error)

// textOf leaves it to DuckDB to spell values, except where there is only one way.
func textOf(v *tablefunc.Values) (textColumn, error) {
	switch v.Type() {
	case tablefunc.Varchar, tablefunc.JSON:
		return textColumn{v, v.AppendText}, nil
	case tablefunc.Boolean:
		return textColumn{v, func(dst []byte, row int) []byte { return strconv.AppendBool(dst, v.Bool(row)) }}, nil
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer, tablefunc.BigInt:
		return textColumn{v, func(dst []byte, row int) []byte { return strconv.AppendInt(dst, v.Int(row), 10) }}, nil
	}
	text, err := v.Cast(tablefunc.Varchar)
	if err != nil {
		return textColumn{}, err
	}
	return textColumn{text, text.AppendText}, nil
}

// eachBatch calls use with the columns of each batch of r, as convert renders them.
func eachBatch(r *tablefunc.Result, convert converter, use func(columns []textColumn, rows int) error) error {
	return each.Drain(r.Batches, func(batch *tablefunc.Batch) error {
		columns, err := convertBatch(r, batch, convert)
		if err != nil {
			return err
		}
		return use(columns, batch.Len())
	})
}

func convertBatch(r *tablefunc.Result, batch *tablefunc.Batch, convert converter) (columns []textColumn, err error) {
	columns = make([]textColumn, len(r.Columns))
	for i := range columns {
		if columns[i], err = convert(batch.Column(i)); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.Columns[i].Name, err)
		}
	}
	return columns, nil
}

// Texts returns the rows of a short result of text, such as a plan.
func Texts(r *tablefunc.Result) (all [][]string, err error) {
	err = eachBatch(r, textOf, func(columns []textColumn, rows int) error {
		for row := range rows {
			all = append(all, each.Map(columns, func(c textColumn) string { return c.Text(row) }))
		}
		return nil
	})
	return all, err
}

// streamRows calls add for each row, and writes what it adds to out batch by batch.
// The first batch waits for the second, so that whoever has read a short result knows that
// its statement is over. What out holds is dropped if the statement fails.
func streamRows(out *Output, r *tablefunc.Result, convert converter, add func(columns []textColumn, row int)) error {
	batches := 0
	err := eachBatch(r, convert, func(columns []textColumn, rows int) error {
		for row := range rows {
			add(columns, row)
			if err := out.flushIfFull(); err != nil {
				return err
			}
		}
		if batches++; batches == 1 {
			return nil
		}
		return out.flush()
	})
	if err != nil {
		out.buf = out.buf[:0]
		return err
	}
	return out.flush()
}

// guard makes what was added to out since start printable, if out is a terminal.
func (o *Output) guard(start int) {
	if o.terminal {
		o.buf = append(o.buf[:start], tty.Printable(string(o.buf[start:]))...)
	}
}

func printList(out *Output, s Style, r *tablefunc.Result) error {
	return printSeparated(out, s, r, out.guard)
}

// needsQuotes has the bytes that the duckdb command quotes a CSV field for.
var needsQuotes = func() (table [256]bool) {
	for b := range table {
		table[b] = b < ' ' || b > '~' || b == '"' || b == '\''
	}
	return table
}()

func printCSV(out *Output, s Style, r *tablefunc.Result) error {
	separator := []byte(s.Separator)
	special := needsQuotes
	if len(separator) > 0 {
		special[separator[0]] = true
	}
	return printSeparated(out, s, r, func(start int) {
		out.guard(start)
		field := out.buf[start:]
		quote := string(field) == s.Null // text must not pass for NULL
		for _, b := range field {
			quote = quote || special[b]
		}
		if quote {
			doubled := bytes.ReplaceAll(field, []byte(`"`), []byte(`""`))
			out.buf = append(append(append(out.buf[:start], '"'), doubled...), '"')
		}
	})
}

// printSeparated prints a line for each row. It calls escape with the offset of each
// value that it has just added.
func printSeparated(out *Output, s Style, r *tablefunc.Result, escape func(start int)) error {
	if s.Header {
		for i, c := range r.Columns {
			if i > 0 {
				out.add(s.Separator)
			}
			start := len(out.buf)
			out.add(c.Name)
			escape(start)
		}
		out.add("\n")
	}
	return streamRows(out, r, textOf, func(columns []textColumn, row int) {
		for i, c := range columns {
			if i > 0 {
				out.buf = append(out.buf, s.Separator...)
			}
			if c.IsNull(row) {
				out.buf = append(out.buf, s.Null...)
				continue
			}
			start := len(out.buf)
			out.buf = c.appendTo(out.buf, row)
			escape(start)
		}
		out.buf = append(out.buf, '\n')
	})
}

func printLines(out *Output, s Style, r *tablefunc.Result) error {
	width := 5
	for _, c := range r.Columns {
		width = max(width, tty.Width(tty.Printable(c.Name)))
	}
	labels := each.Map(r.Columns, func(c tablefunc.Column) string { return tty.Pad(tty.Printable(c.Name), width, tty.Right) + " = " })
	gap := ""
	return streamRows(out, r, textOf, func(columns []textColumn, row int) {
		out.add(gap)
		gap = "\n"
		for i, c := range columns {
			out.add(labels[i])
			if start := len(out.buf); c.IsNull(row) {
				out.add(s.Null)
			} else {
				out.buf = c.appendTo(out.buf, row)
				out.guard(start)
			}
			out.add("\n")
		}
	})
}
