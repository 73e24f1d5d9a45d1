package mongo

import (
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

var typesParam = tablefunc.Param{Name: "types",
	Doc: "Types for some fields, such as {'ship.zip': 'INTEGER'}. A dot is a path, also into the documents of an array. The rest are inferred."}

// declare gives a type to the place at the end of a path, as mongo_schema writes it, and
// makes the place if the sample has not seen it. The [] after an array is needed only at the end.
func (s *shape) declare(path string, t tablefunc.Type) error {
	key, rest := s.cutKey(path)
	if s.fields[key] == nil {
		if s.fields == nil {
			s.fields = map[string]*shape{}
		}
		s.keys, s.fields[key] = append(s.keys, key), new(shape)
	}
	s.required = bson.TypeEmbeddedDocument
	at := s.fields[key]
	for strings.HasPrefix(rest, "[]") || rest != "" && at.counts[bson.TypeArray] > at.counts[bson.TypeEmbeddedDocument] {
		if at.elements == nil {
			at.elements = new(shape)
		}
		at.required, at, rest = bson.TypeArray, at.elements, strings.TrimPrefix(rest, "[]")
	}
	switch {
	case at.declared != nil || rest == "" && at.required != 0:
		return fmt.Errorf("%q has a type twice, as a whole or in part", key)
	case rest == "":
		at.declared = declaredLayout(t)
		return nil
	case at.isMap():
		return fmt.Errorf("the keys of %q are data, so give it a type as a whole, such as MAP(VARCHAR, %v)", key, t)
	}
	return at.declare(strings.TrimPrefix(rest, "."), t)
}

// has reports whether the sample has seen the place at the end of a path.
func (s *shape) has(path string) bool {
	key, rest := s.cutKey(path)
	at := s.fields[key]
	for rest != "" && at != nil && at.elements != nil && at.fields == nil {
		at, rest = at.elements, strings.TrimPrefix(rest, "[]")
	}
	return at != nil && (rest == "" || at.has(strings.TrimPrefix(rest, ".")))
}

// cutKey splits off the first key of a path. A key that was seen may hold dots.
func (s *shape) cutKey(path string) (key, rest string) {
	first := len(path)
	for end := len(path); end > 0; end-- {
		if rest := path[end:]; rest == "" || rest[0] == '.' || strings.HasPrefix(rest, "[]") {
			if first = end; s.fields[path[:end]] != nil {
				break
			}
		}
	}
	return path[:first], path[first:]
}

// fallbacks describes the places at and below t that the query uses, and that have no type of their own.
func (t *target) fallbacks() (found []string) {
	switch {
	case t.unused:
	case t.fallback != "":
		return []string{fmt.Sprintf("%q (%s) as %v", t.path, t.fallback, t.typ)}
	case t.element != nil:
		return t.element.fallbacks()
	default:
		for _, key := range t.keys {
			found = append(found, t.fields.slots[key].targets[0].fallbacks()...)
		}
	}
	return found
}
