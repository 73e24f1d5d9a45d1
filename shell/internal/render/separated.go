package render

import (
	"bytes"

	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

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
	labels, width := make([]string, len(r.Columns)), 5
	for i, c := range r.Columns {
		labels[i] = tty.Printable(c.Name)
		width = max(width, tty.Width(labels[i]))
	}
	for i, label := range labels {
		labels[i] = tty.Pad(label, width, tty.Right) + " = "
	}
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
