package schema

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Layout is the SQL type of the values at one place, and how they map onto it.
type Layout struct {
	Type tablefunc.Type
	// Declared layouts convert more kinds of value. They come from the user, or are a fallback.
	Declared bool
	Fallback string // the kinds that were seen, if no type is made for them
	kinds    []bson.Type
	Keys     []string  // of a STRUCT, the key that fills each field
	Children []*Layout // of a STRUCT its fields; of a LIST or MAP its values

	// The rest is for a statement that writes to MongoDB.
	Watcher  Watcher // of a VARCHAR or BLOB, or nil
	Spelling bsonval.Spelling
	// Restored says that the spelling is relaxed only because the document goes along.
	Restored bool
	// Spared says that a value which the type cannot hold may be NULL, since only the sink
	// sees the column, and that has the document.
	Spared bool
}

// A Watcher is shown each value on its way into a column.
type Watcher interface{ Note(bsonval.Value) }

func declaredLayout(t tablefunc.Type) *Layout {
	l := &Layout{Type: t, Declared: true}
	switch t := t.(type) {
	case tablefunc.Struct:
		for _, f := range t {
			l.Keys, l.Children = append(l.Keys, f.Name), append(l.Children, declaredLayout(f.Type))
		}
	case tablefunc.List:
		l.Children = []*Layout{declaredLayout(t.Elem)}
	case tablefunc.Map:
		l.Children = []*Layout{declaredLayout(t.Value)}
	}
	return l
}

// layoutOf chooses the narrowest type that holds all that a shape has seen. JSON holds
// anything, so it is also the type of a place where nothing was seen.
func (s *Sample) layoutOf(at *shape) *Layout {
	plain := func(t tablefunc.Type) *Layout { return &Layout{Type: t} }
	switch {
	case at == nil:
		return plain(tablefunc.JSON)
	case at.declared != nil:
		return at.declared
	case at.only():
	case at.only(bson.TypeInt32) && s.Complete:
		return plain(tablefunc.Integer)
	case at.only(bson.TypeInt32, bson.TypeInt64):
		return plain(tablefunc.BigInt)
	case at.only(bson.TypeInt32, bson.TypeInt64, bson.TypeDouble) && !at.wideInt:
		return plain(tablefunc.Double)
	case at.only(bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128):
		if t, ok := at.decimalType(); ok {
			return plain(t)
		}
	case at.only(bson.TypeString, bson.TypeSymbol, bson.TypeObjectID):
		return plain(tablefunc.Varchar)
	case at.only(bson.TypeBoolean):
		return plain(tablefunc.Boolean)
	case at.only(bson.TypeDateTime):
		return plain(s.instant)
	case at.only(bson.TypeBinary) && at.notUUID:
		return plain(tablefunc.Blob)
	case at.only(bson.TypeBinary):
		return plain(tablefunc.UUID)
	case at.only(bson.TypeArray):
		element := s.layoutOf(at.elements)
		return &Layout{Type: tablefunc.List{Elem: element.Type}, Children: []*Layout{element}}
	case at.only(bson.TypeEmbeddedDocument) && at.isMap():
		return s.mapLayout(at)
	case at.only(bson.TypeEmbeddedDocument) && len(at.keys) > 0:
		return s.structLayout(at)
	}
	return at.fallbackLayout()
}

// decimalType leaves room for any 64-bit integer and no more, so that DuckDB can widen the
// type to meet another scale. Where both have 38 digits it rounds instead.
func (s *shape) decimalType() (t tablefunc.Decimal, ok bool) {
	const usualDigits = 20
	whole := max(usualDigits, s.digits)
	if t.Scale = s.scale; whole+t.Scale > tablefunc.MaxDecimalWidth {
		t.Scale = s.neededScale
	}
	t.Width = min(whole+t.Scale, tablefunc.MaxDecimalWidth)
	return t, !s.unbounded && s.digits+t.Scale <= t.Width
}

// fallbackLayout is VARCHAR for scalars that are mixed with text, so that they compare
// with text, and for decimals that no DECIMAL holds. It is JSON for all else.
func (s *shape) fallbackLayout() *Layout {
	l := &Layout{Type: tablefunc.JSON}
	text := s.counts[bson.TypeString]+s.counts[bson.TypeSymbol]+s.counts[bson.TypeObjectID] > 0
	nested := s.counts[bson.TypeEmbeddedDocument]+s.counts[bson.TypeArray] > 0
	if text && !nested || s.counts[bson.TypeDecimal128] > 0 && s.only(bson.TypeDecimal128) {
		l = declaredLayout(tablefunc.Varchar)
	}
	l.kinds = s.kinds()
	l.Fallback = strings.Join(slices.Sorted(maps.Keys(s.kindCounts())), ", ")
	return l
}

func (s *Sample) mapLayout(at *shape) *Layout {
	var common *Layout
	alike, all := true, shape{counts: map[bson.Type]int64{}}
	for _, entry := range append(slices.Collect(maps.Values(at.Fields)), at.overflow) {
		if entry == nil || entry.only() {
			continue
		}
		maps.Copy(all.counts, entry.counts)
		l := s.layoutOf(entry)
		common, alike = l, alike && (common == nil || reflect.DeepEqual(l, common))
	}
	if common == nil || !alike {
		common = all.fallbackLayout()
	}
	return &Layout{Type: tablefunc.Map{Key: tablefunc.Varchar, Value: common.Type}, Children: []*Layout{common}}
}

func (s *Sample) structLayout(at *shape) *Layout {
	l := &Layout{Keys: at.keys}
	var fields tablefunc.Struct
	for i, name := range s.namesOf(at, at.keys) {
		l.Children = append(l.Children, s.layoutOf(at.Fields[at.keys[i]]))
		fields = append(fields, tablefunc.Column{Name: name, Type: l.Children[i].Type})
	}
	l.Type = fields
	return l
}

// namesOf returns an SQL name for each of some keys of a place. Of Name and name, the
// commoner keeps its name, so that a stray spelling takes no column's place.
func (s *Sample) namesOf(at *shape, keys []string) []string {
	ranked := slices.SortedFunc(slices.Values(keys), func(a, b string) int {
		return cmp.Or(cmp.Compare(at.Fields[b].total(), at.Fields[a].total()), cmp.Compare(a, b))
	})
	names := make([]string, len(keys))
	for i, name := range tablefunc.UniqueNames(ranked) {
		if names[slices.Index(keys, ranked[i])] = name; name != ranked[i] {
			s.renamed = append(s.renamed, fmt.Sprintf("%q as %s", ranked[i], name))
		}
	}
	return names
}

// IsGiven reports whether the user chose the type.
func (l *Layout) IsGiven() bool { return l.Declared && l.Fallback == "" }

// Each visits a layout and all those within it.
func (l *Layout) Each(path string, visit func(path string, l *Layout)) {
	visit(path, l)
	fields, _ := l.Type.(tablefunc.Struct)
	for i, child := range l.Children {
		if fields != nil {
			child.Each(path+"."+fields[i].Name, visit)
		} else {
			child.Each(path, visit)
		}
	}
}

// TakesAll reports whether l reads a value of any kind as text.
func (l *Layout) TakesAll() bool { return l.Declared && l.Type == tablefunc.Varchar }

// IsDate reports whether t is a type that stands for a BSON date.
func IsDate(t tablefunc.Type) bool { return tablefunc.IsTemporal(t) && !tablefunc.IsTimeOfDay(t) }
