package generic

import (
	"bytes"
	"encoding/hex"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// ArrayDecoder reads the text of an array as PostgreSQL writes it, which its drivers pass on.
func ArrayDecoder(delimiter byte, element rdbms.Decoder) rdbms.Decoder {
	return func(v *tablefunc.Vector, row int, text []byte) error {
		if bytes.HasPrefix(text, []byte("[")) {
			return ErrLowerBound
		}
		p := arrayParser{text, delimiter, element}
		if err := p.list(v, row); err != nil || len(p.rest) == 0 {
			return err
		}
		return errNoArray
	}
}

// SetUnpadded stores a char(n), whose spaces at the end the server too ignores.
func SetUnpadded(v *tablefunc.Vector, row int, text []byte) error {
	return rdbms.SetText(v, row, bytes.TrimRight(text, " "))
}

// SetBytea stores the text of a bytea.
func SetBytea(v *tablefunc.Vector, row int, text []byte) error {
	if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex && v.Type() == tablefunc.Blob {
		blob, err := hex.AppendDecode(nil, digits)
		if err != nil {
			return rdbms.ErrMalformed
		}
		return v.SetText(row, blob)
	}
	return rdbms.SetText(v, row, text)
}

// The arrays that no list holds.
const (
	ErrDimensions = rdbms.Unfit("the array has another number of dimensions")
	ErrLowerBound = rdbms.Unfit("the array does not begin at index 1")
	errNoArray    = rdbms.Unfit("it is not an array")
)

// An arrayParser reads an array such as {a,"b c",NULL}.
type arrayParser struct {
	rest      []byte
	delimiter byte
	set       rdbms.Decoder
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
	if nested := tablefunc.Is[tablefunc.List](v.Type()); nested != bytes.HasPrefix(p.rest, []byte("{")) {
		return ErrDimensions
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
