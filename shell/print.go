package shell

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A mode is a way to print results.
type mode struct {
	name, doc string
	print     func(*output, style, *tablefunc.Result) error
	separator string
}

var modes = []mode{
	{name: "duckbox", doc: "a box with types, fitted to the terminal (the default)", print: printDuckbox},
	{name: "box", doc: "every row and value in a box", print: boxFrame.print},
	{name: "table", doc: "every row and value in an ASCII box", print: tableFrame.print},
	{name: "markdown", doc: "a Markdown table", print: markdownFrame.print},
	{name: "csv", doc: "comma-separated values", print: printCSV, separator: ","},
	{name: "list", doc: "values as they are, separated by |", print: printList, separator: "|"},
	{name: "line", doc: "one value to a line", print: printLines},
	{name: "json", doc: "a JSON array of objects", print: printJSON},
	{name: "jsonlines", doc: "one JSON object to a line", print: printJSONLines},
}

func modeNames() (names []string) {
	for _, m := range modes {
		names = append(names, m.name)
	}
	return names
}

func findMode(name string) (mode, error) {
	for _, m := range modes {
		if strings.EqualFold(m.name, name) {
			return m, nil
		}
	}
	return mode{}, fmt.Errorf("there is no mode %q%s", name, near.Hint(name, modeNames()))
}

// A style is how results are to look.
type style struct {
	mode            mode
	header          bool
	null, separator string
	// maxRows and maxWidth bound a duckbox. A negative maxRows is no bound, and a
	// maxWidth of 0 is the terminal's.
	maxRows, maxWidth int
}

var defaultStyle = style{mode: modes[0], header: true, null: "NULL", maxRows: 40}

func (s *style) setMode(m mode) { s.mode, s.separator = m, m.separator }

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
	for batch, err := range r.Batches {
		if err != nil {
			return err
		}
		columns, err := convertBatch(r, batch, convert)
		if err != nil {
			return err
		}
		if err := use(columns, batch.Len()); err != nil {
			return err
		}
	}
	return nil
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

// streamRows calls add for each row, and writes what it adds to out batch by batch.
// The first batch waits for the second, so that whoever has read a short result knows that
// its statement is over. What out holds is dropped if the statement fails.
func streamRows(out *output, r *tablefunc.Result, convert converter, add func(columns []textColumn, row int)) error {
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
func (o *output) guard(start int) {
	if o.terminal {
		o.buf = append(o.buf[:start], printable(string(o.buf[start:]))...)
	}
}

func printList(out *output, s style, r *tablefunc.Result) error {
	return printSeparated(out, s, r, out.guard)
}

// needsQuotes has the bytes that the duckdb command quotes a CSV field for.
var needsQuotes = func() (table [256]bool) {
	for b := range table {
		table[b] = b < ' ' || b > '~' || b == '"' || b == '\''
	}
	return table
}()

func printCSV(out *output, s style, r *tablefunc.Result) error {
	separator := []byte(s.separator)
	special := needsQuotes
	if len(separator) > 0 {
		special[separator[0]] = true
	}
	return printSeparated(out, s, r, func(start int) {
		out.guard(start)
		field := out.buf[start:]
		quote := string(field) == s.null // text must not pass for NULL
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
func printSeparated(out *output, s style, r *tablefunc.Result, escape func(start int)) error {
	if s.header {
		for i, c := range r.Columns {
			if i > 0 {
				out.add(s.separator)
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
				out.buf = append(out.buf, s.separator...)
			}
			if c.IsNull(row) {
				out.buf = append(out.buf, s.null...)
				continue
			}
			start := len(out.buf)
			out.buf = c.appendTo(out.buf, row)
			escape(start)
		}
		out.buf = append(out.buf, '\n')
	})
}

func printLines(out *output, s style, r *tablefunc.Result) error {
	labels, width := make([]string, len(r.Columns)), 5
	for i, c := range r.Columns {
		labels[i] = printable(c.Name)
		width = max(width, widthOf(labels[i]))
	}
	for i, label := range labels {
		labels[i] = pad(label, width, right) + " = "
	}
	gap := ""
	return streamRows(out, r, textOf, func(columns []textColumn, row int) {
		out.add(gap)
		gap = "\n"
		for i, c := range columns {
			out.add(labels[i])
			if start := len(out.buf); c.IsNull(row) {
				out.add(s.null)
			} else {
				out.buf = c.appendTo(out.buf, row)
				out.guard(start)
			}
			out.add("\n")
		}
	})
}

// printPlan prints the answer to EXPLAIN, which is drawn already, in every mode.
func printPlan(out *output, r *tablefunc.Result, secrets []string) error {
	return eachBatch(r, textOf, func(columns []textColumn, rows int) error {
		for row := range rows {
			plan := strings.TrimRight(string(columns[len(columns)-1].appendTo(nil, row)), "\n") + "\n"
			if rows > 1 {
				plan = string(columns[0].appendTo(nil, row)) + "\n" + plan
			}
			if err := out.print(redact.Known(plan, secrets)); err != nil {
				return err
			}
		}
		return nil
	})
}
