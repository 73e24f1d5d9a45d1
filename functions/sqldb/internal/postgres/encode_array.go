package postgres

import (
	"errors"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

var errRagged = errors.New("the lists within an array must have one length, and not be empty or NULL; write it to a JSON column")

func (s *slot) ofArray(element *slot, elementOID uint32, delimiter byte) {
	s.Domain, s.element, s.delimiter = rdbms.Domain{Kind: rdbms.ListKind, Elem: &element.Domain}, element, delimiter
	if element.element != nil { // of a domain over an array, whose elements are literals
		element.asText()
	}
	s.check = func(v *rdbms.Value) error {
		if len(v.Elements) > 0 && !hasShape(v, shapeOf(v)) {
			return errRagged
		}
		return nil
	}
	quoted := escaped(element.checked(false), `"\`, `"\`)
	s.text = func(dst []byte, v *rdbms.Value) ([]byte, error) { return s.spellArray(dst, v, quoted) }
	if element.binary == nil {
		return
	}
	encode := element.checked(true)
	s.binary = withSize(func(dst []byte, v *rdbms.Value) ([]byte, error) {
		shape := shapeOf(v)
		dst = be.AppendUint32(be.AppendUint32(be.AppendUint32(dst, uint32(len(shape))), 0), elementOID)
		for _, length := range shape {
			dst = be.AppendUint32(be.AppendUint32(dst, uint32(length)), 1)
		}
		return encodeElements(dst, v, encode)
	})
}

// shapeOf returns the length of each dimension, as the first elements show it.
func shapeOf(v *rdbms.Value) (shape []int) {
	for ; v.Nested && !v.Null && len(v.Elements) > 0; v = &v.Elements[0] {
		shape = append(shape, len(v.Elements))
	}
	return shape
}

func hasShape(v *rdbms.Value, shape []int) bool {
	if len(shape) == 0 {
		return !v.Nested
	}
	for i := range v.Elements {
		if v.Null || !hasShape(&v.Elements[i], shape[1:]) {
			return false
		}
	}
	return len(v.Elements) == shape[0]
}

func encodeElements(dst []byte, v *rdbms.Value, encode rdbms.Encoder) (_ []byte, err error) {
	for i := 0; i < len(v.Elements) && err == nil; i++ {
		switch element := &v.Elements[i]; {
		case element.Null:
			dst = append(dst, binaryNull...)
		case element.Nested:
			dst, err = encodeElements(dst, element, encode)
		default:
			dst, err = encode(dst, element)
		}
	}
	return dst, err
}

func (s *slot) spellArray(dst []byte, v *rdbms.Value, spell rdbms.Encoder) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := 0; i < len(v.Elements) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, s.delimiter)
		}
		switch element := &v.Elements[i]; {
		case element.Null:
			dst = append(dst, "NULL"...)
		case element.Nested:
			dst, err = s.spellArray(dst, element, spell)
		default:
			dst, err = spell(append(dst, '"'), element)
			dst = append(dst, '"')
		}
	}
	return append(dst, '}'), err
}
