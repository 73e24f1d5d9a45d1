package schema

import (
	"cmp"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// declare gives a type to the place at the end of a path, as mongo_schema writes it, and
// makes the place if the sample has not seen it. The [] after an array is needed only at the end.
func (s *shape) declare(path string, t tablefunc.Type) error {
	key, rest := s.cutKey(path)
	if s.Fields[key] == nil {
		if s.Fields == nil {
			s.Fields = map[string]*shape{}
		}
		s.keys, s.Fields[key] = append(s.keys, key), new(shape)
	}
	s.required = bson.TypeEmbeddedDocument
	at := s.Fields[key]
	for strings.HasPrefix(rest, "[]") || rest != "" && at.counts[bson.TypeArray] > at.counts[bson.TypeEmbeddedDocument] {
		at.elements = cmp.Or(at.elements, new(shape))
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

// Has reports whether the sample has seen the place at the end of a path.
func (s *shape) Has(path string) bool {
	key, rest := s.cutKey(path)
	at := s.Fields[key]
	for rest != "" && at != nil && at.elements != nil && at.Fields == nil {
		at, rest = at.elements, strings.TrimPrefix(rest, "[]")
	}
	return at != nil && (rest == "" || at.Has(strings.TrimPrefix(rest, ".")))
}

// cutKey splits off the first key of a path. A key that was seen may hold dots.
func (s *shape) cutKey(path string) (key, rest string) {
	first := len(path)
	for end := len(path); end > 0; end-- {
		if rest := path[end:]; rest == "" || rest[0] == '.' || strings.HasPrefix(rest, "[]") {
			if first = end; s.Fields[path[:end]] != nil {
				break
			}
		}
	}
	return path[:first], path[first:]
}

// appendSchemaRows describes a place and those below it. Inside JSON, l is nil.
func appendSchemaRows(rows []Row, path string, at *shape, l *Layout) []Row {
	if at == nil {
		return rows
	}
	row := Row{Path: strings.ToValidUTF8(path, "\uFFFD"), BSONTypes: at.kindCounts()}
	var element *Layout
	fields := map[string]*Layout{}
	if l != nil {
		row.Type = new(l.Type.String())
		if tablefunc.Is[tablefunc.List](l.Type) {
			element = l.Children[0]
		}
		for i, key := range l.Keys {
			fields[key] = l.Children[i]
		}
	}
	rows = appendSchemaRows(append(rows, row), path+"[]", at.elements, element)
	if !at.isMap() {
		for _, key := range at.keys {
			rows = appendSchemaRows(rows, path+"."+key, at.Fields[key], fields[key])
		}
	}
	return rows
}

func (s *shape) kindCounts() map[string]int64 {
	counts := map[string]int64{}
	for kind, n := range s.counts {
		counts[bsonval.KindNames[kind]] = n
	}
	return counts
}

// columnsText returns the argument columns that asks for the schema's columns.
func (s *Schema) columnsText() string {
	entries := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		entry := bsonval.QuoteJSON(c.declarable().String())
		if key := c.Path[0]; key != c.Name || key == WholeDocument || strings.Contains(key, ".") {
			entry = `{"type": ` + entry + `, "path": [` + bsonval.QuoteJSON(key) + `]}`
		}
		entries[i] = bsonval.QuoteJSON(c.Name) + ": " + entry
	}
	if s.Extra != "" { // columns cannot ask for just the rest
		entries = append(entries, bsonval.QuoteJSON(s.Extra)+`: {"type": "JSON", "path": "$"}`)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// declarable returns the layout's type, or JSON if that would not say which key fills
// which field.
func (l *Layout) declarable() tablefunc.Type {
	fields, _ := l.Type.(tablefunc.Struct)
	for i, child := range l.Children {
		if fields != nil && fields[i].Name != l.Keys[i] || child.Type != tablefunc.JSON && child.declarable() == tablefunc.JSON {
			return tablefunc.JSON
		}
	}
	return l.Type
}

// A Row describes one place in the documents.
type Row struct {
	Path      string
	BSONTypes map[string]int64
	Type      *string
	Columns   *string
}

// Describe returns a row for the document, and one for each place in it.
func (s *Schema) Describe(seen *Sample) []Row {
	rows := []Row{{Path: WholeDocument, BSONTypes: seen.Root.kindCounts(), Columns: new(s.columnsText())}}
	for _, c := range s.Columns {
		rows = appendSchemaRows(rows, c.Path[0], seen.Root.at(c.Path), c.Layout)
	}
	return rows
}
