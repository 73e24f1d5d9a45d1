package rdbms

import (
	"bytes"
	"cmp"
	"encoding/hex"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// textDecoder reads PostgreSQL's text format into a vector of type t.
func (w wireType) textDecoder(t tablefunc.Type) decoder {
	element := w.text
	if element == nil || w.delimiter != "" && !isList(t) {
		element = setText
	}
	if !isList(t) {
		return element
	}
	return func(v *tablefunc.Vector, row int, text []byte) error {
		if bytes.HasPrefix(text, []byte("[")) {
			return errLowerBound
		}
		p := arrayParser{text, cmp.Or(w.delimiter, ",")[0], element}
		if err := p.list(v, row); err != nil || len(p.rest) == 0 {
			return err
		}
		return errNoArray
	}
}

// setUnpadded stores a char(n), whose spaces at the end the server too ignores.
func setUnpadded(v *tablefunc.Vector, row int, text []byte) error {
	return setText(v, row, bytes.TrimRight(text, " "))
}

func setBytea(v *tablefunc.Vector, row int, text []byte) error {
	if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex && v.Type() == tablefunc.Blob {
		blob, err := hex.AppendDecode(nil, digits)
		if err != nil {
			return errMalformed
		}
		return v.SetText(row, blob)
	}
	return setText(v, row, text)
}

const errNoArray = unfit("it is not an array")

// An arrayParser reads an array as PostgreSQL writes it: {a,"b c",NULL}.
type arrayParser struct {
	rest      []byte
	delimiter byte
	set       decoder
}

func (p *arrayParser) accept(c byte) bool {
	found := len(p.rest) > 0 && p.rest[0] == c
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *arrayParser) list(v *tablefunc.Vector, row int) error {
	if !p.accept('{') {
		return errNoArray
	}
	if err := v.SetList(row); err != nil || p.accept('}') {
		return err
	}
	for more := true; more; more = p.accept(p.delimiter) {
		if err := p.element(v.Elem(), v.Append()); err != nil {
			return err
		}
	}
	if !p.accept('}') {
		return errNoArray
	}
	return nil
}

func (p *arrayParser) element(v *tablefunc.Vector, row int) error {
	if nested := isList(v.Type()); nested != bytes.HasPrefix(p.rest, []byte("{")) {
		return errDimensions
	} else if nested {
		return p.list(v, row)
	}
	if !p.accept('"') {
		end := 0
		for end < len(p.rest) && p.rest[end] != p.delimiter && p.rest[end] != '}' {
			end++
		}
		text := p.rest[:end]
		if p.rest = p.rest[end:]; string(text) == "NULL" {
			return nil
		}
		return p.set(v, row, text)
	}
	var text []byte
	for !p.accept('"') {
		if p.accept('\\'); len(p.rest) == 0 {
			return errNoArray
		}
		text, p.rest = append(text, p.rest[0]), p.rest[1:]
	}
	return p.set(v, row, text)
}
