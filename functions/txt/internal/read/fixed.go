package read

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/functions/txt/internal/sniff"
	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// This file has what fixed widths add to a read: their options, and the checks of their lines.

var (
	delimitedOptions = []string{"delimiter", "quote", "escape"}
	fixedOptions     = []string{"width_unit", "line_ends"}
)

// parseWidths replaces the plan's syntax, if the call has widths.
func (p *plan) parseWidths(args *tablefunc.Args) error {
	if !args.Has("widths") {
		if i := slices.IndexFunc(fixedOptions, args.Has); i >= 0 {
			return fmt.Errorf("%s is for fixed-width text, and needs widths", fixedOptions[i])
		}
		return nil
	}
	if i := slices.IndexFunc(delimitedOptions, args.Has); i >= 0 {
		return fmt.Errorf("widths cannot go with %s: fields of fixed width have none, and a negative width passes over what stands between them", delimitedOptions[i])
	}
	widths, err := each.Try(args.Strings("widths"), strconv.Atoi)
	if err != nil {
		return fmt.Errorf("widths must be whole numbers, such as [5, 12, 8]: %w", err)
	}
	unit, inBytes := record.Unit(record.Characters), bytesOf(p.charset)
	switch {
	case args.String("width_unit") == "bytes":
		if unit = inBytes; unit == nil {
			return fmt.Errorf("a character of %v has no fixed number of bytes, so width_unit must be 'characters'", p.charset)
		}
	case !args.Has("width_unit"):
		p.Bytes = inBytes
	}
	p.Syntax = record.Syntax{Quote: record.None, Escape: record.None}
	p.WidthsMeant, p.unbroken = args.Has("header") && args.Has("skip"), !args.Bool("line_ends")
	p.Ruler, err = record.NewRuler(widths, unit)
	return err
}

// bytesOf returns the unit that counts an encoding's bytes, or nil if that shifts between
// states. Lines have been decoded by the time that they are split, so it encodes anew.
func bytesOf(encoding coding.Encoding) record.Unit {
	size := func(text string) int {
		encoded, err := encoding.Encode(nil, []byte(text))
		if err != nil {
			return 0
		}
		return len(encoded)
	}
	if size("一一") != 2*size("一") {
		return nil
	}
	known := new([1 << 16]atomic.Int32)
	return func(char rune) int {
		if int(char) >= len(known) {
			return size(string(char))
		}
		if known[char].Load() == 0 {
			known[char].Store(int32(size(string(char))))
		}
		return int(known[char].Load())
	}
}

// isDecoration reports whether the cursor's line is a rule, a footer, or the header of a further page.
func (c *cursor) isDecoration() bool {
	line := c.data[c.start:c.end]
	if !sniff.IsDecoration(line) && (c.pageHeader == nil || !bytes.Equal(bytes.TrimSpace(line), c.pageHeader)) {
		return false
	}
	if c.report != nil {
		c.report.decoration.add(1, c.sighted())
	}
	return true
}

// checkFixed is check for what only a line of fixed widths can have.
func (c *cursor) checkFixed() *record.Fault {
	p := c.plan
	if c.Flaw != record.Flawless {
		return p.Ruler.Fault(c.Flaw, c.text())
	}
	if c.Wide {
		if problem := p.UnitFault(record.Visible(c.text())); problem != nil {
			return problem
		}
	}
	if field := c.Unfinished - 1; 0 <= field && field < len(p.Flush) && p.Flush[field] && c.report != nil {
		c.report.unfinished.add(1, c.sighted())
	}
	return nil
}
