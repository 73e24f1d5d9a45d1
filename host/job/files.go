package job

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A fileSet is what the readers of files have in common.
type fileSet struct {
	path               node
	encoding, compress string
}

func parseFileSet(p node) fileSet {
	for _, path := range p.key("path").required().list() {
		path.required().text()
	}
	return fileSet{p.key("path"), p.key("encoding").encoding(), p.key("compress").codec()}
}

func (n node) encoding() string {
	if n.blank() {
		return ""
	}
	if _, err := files.EncodingNamed(n.text()); err != nil {
		n.fail("%w", err)
	}
	return n.text()
}

func (n node) codec() string {
	if n.blank() {
		return ""
	}
	if _, err := files.CodecNamed(n.text()); err != nil {
		n.fail("%w", err)
	}
	return n.text()
}

// existing returns the paths that name any file. As in Addax, the others only warn.
func (set fileSet) existing(s *session) (paths []string, err error) {
	for _, n := range set.path.list() {
		switch found, err := files.Find(n.text()); {
		case err == nil:
			if err := s.spare(each(found.Sources, func(f *files.Source) string { return f.Name })...); err != nil {
				return nil, n.wrap(err)
			}
			paths = append(paths, n.text())
		case !errors.Is(err, fs.ErrNotExist) || len(set.path.list()) == 1:
			return nil, n.wrap(err)
		default:
			s.warn(n.wrap(err).Error())
		}
	}
	if len(paths) == 0 {
		return nil, set.path.errorf("there is no file to read")
	}
	return paths, nil
}

// A field is a column of a file reader: a constant, or what its index finds.
type field struct {
	place           node
	index, constant node
	kind            kind
	pattern         *datepattern.Pattern
	// ifEmpty is the cure, if the reader has one, for an empty field that is not text.
	ifEmpty string
}

func parseField(n node) field {
	n.key("value").text()
	return field{place: n, index: n.key("index"), constant: n.key("value"), kind: n.key("type").required().kind(), pattern: n.key("format").pattern()}
}

func (c field) isConstant() bool { return c.constant.given() }

func (c field) checkOneOf(located bool) {
	if located == c.isConstant() {
		c.place.fail("needs either an index or a value")
	}
}

// parseFields makes a row of the fields. The flow has the text of each that is no constant.
func (f *flow) parseFields(fields []field) {
	found := f.row
	f.row = nil
	for i, c := range fields {
		var text value
		if c.isConstant() {
			text = f.constant(c.constant.text(), kindString)
		} else {
			text, found = found[0], found[1:]
		}
		f.row = append(f.row, c.parse(f, text, i))
	}
}

// parse returns text as the field's type. A row where it is none is dirty.
func (c field) parse(f *flow, text value, position int) value {
	v, expected := value{kind: c.kind}, ""
	switch c.kind {
	case kindString:
		return text
	case kindLong:
		v.typ, expected = tablefunc.HugeInt, "a whole number"
	case kindDouble:
		v.typ, expected = tablefunc.Double, "a number"
	case kindBool:
		v.typ, expected = tablefunc.Boolean, "true or false"
	case kindBytes:
		v.typ, expected = tablefunc.Blob, "bytes"
	case kindDate, kindTimestamp:
		v.typ, expected = tablefunc.Timestamp, "a date such as 2024-12-31 or 2024-12-31 23:59:59, and the column has no format"
	}
	switch {
	case isTemporal(v.typ) && c.pattern != nil:
		var function string
		function, v.typ = f.s.dateParser(c.pattern)
		v.sql, expected = f.let("%s(%s)", function, text), "a date in the form "+c.pattern.String()
	case c.kind == kindDouble:
		// The text goes on, so it may have more digits than a DOUBLE.
		v.sql = f.let("%s(%s)", f.s.textScalar("as a number", text.typ, v.typ, (*tablefunc.Vector).SetText), text)
	default:
		v.sql = f.exactly(text, v.typ)
	}
	reason := f.reason(fmt.Sprintf("column %d is not %s", position, expected), text)
	if c.ifEmpty != "" {
		reason = call("if", text.sql+" = ''", f.reason(fmt.Sprintf("column %d is empty (%s)", position, c.ifEmpty)), reason)
	}
	f.addRule(isLost(text, v.sql), reason)
	if c.kind == kindDouble {
		return value{text.sql, text.typ, kindDouble}
	}
	return v
}
