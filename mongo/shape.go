package mongo

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// Limits that keep a schema small, whatever the documents.
const (
	maxKeys   = 1000 // told apart in one document
	maxShapes = 2500 // in one sample; each becomes a vector of some 32 KiB
	// Documents with more than manyKeys keys, of which each has under a tenth, are maps.
	manyKeys = 100
)

// A shape is what a sample has seen at one place in its documents.
type shape struct {
	counts map[bson.Type]int64
	bytes  int64

	keys     []string // in the order first seen
	fields   map[string]*shape
	overflow *shape // the values of keys past the limits
	elements *shape

	digits, scale, neededScale int  // of numbers: before the point, after it, and without trailing zeros
	unbounded                  bool // a NaN or an infinity
	wideInt                    bool // an integer that a DOUBLE may round
	notUUID                    bool

	// The argument types settles a place, and requires a document or an array on the way to it.
	declared *layout
	required bson.Type
}

// A sample is the shape of some documents.
type sample struct {
	root   shape
	shapes int
	// complete says that these are all the documents of the scan.
	complete bool
	// renamed describes the keys that layouts have given another name.
	renamed []string
	// instant is the type of a date.
	instant tablefunc.Type
}

func (s *sample) add(doc []byte) error { return s.observe(&s.root, document(doc), 0) }

func (s *sample) documents() int64 { return s.root.total() }

func (s *sample) observe(at *shape, v value, depth int) error {
	if at.counts == nil {
		at.counts = map[bson.Type]int64{}
	}
	at.counts[v.kind]++
	at.bytes += int64(len(v.data))
	var buffer [48]byte
	switch v.kind {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		if depth > maxDepth {
			return errTooDeep
		}
		return eachElement(v.data, func(key []byte, element value) error {
			return s.observe(s.child(at, v.kind, key), element, depth+1)
		})
	case bson.TypeInt32, bson.TypeInt64:
		x := v.raw().AsInt64()
		at.wideInt = at.wideInt || x > 1<<53 || x < -1<<53
		at.observeNumber(strconv.AppendInt(buffer[:0], x, 10), 0)
	case bson.TypeDouble:
		if math.IsNaN(v.float()) || math.IsInf(v.float(), 0) {
			at.unbounded = true
			break
		}
		whole, fraction, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], v.float(), 'f', -1, 64), []byte("."))
		at.observeNumber(append(whole, fraction...), len(fraction))
	case bson.TypeDecimal128:
		unscaled, scale, finite := v.decimal()
		at.unbounded = at.unbounded || !finite
		at.observeNumber(unscaled.Big().Append(buffer[:0], 10), scale)
	case bson.TypeBinary:
		at.notUUID = at.notUUID || !v.isUUID()
	}
	return nil
}

func (s *sample) child(parent *shape, kind bson.Type, key []byte) *shape {
	place := &parent.elements
	if kind == bson.TypeEmbeddedDocument {
		if known := parent.fields[string(key)]; known != nil {
			return known
		}
		if place = &parent.overflow; len(parent.keys) < maxKeys && (s.shapes < maxShapes || parent == &s.root) {
			if parent.fields == nil {
				parent.fields = map[string]*shape{}
			}
			s.shapes++
			parent.keys, parent.fields[string(key)] = append(parent.keys, string(key)), new(shape)
			return parent.fields[string(key)]
		}
		if s.shapes >= 2*maxShapes { // even the overflow must stop growing
			parent.overflow = &shape{counts: map[bson.Type]int64{bson.TypeUndefined: 1}}
			return new(shape)
		}
	}
	if *place == nil {
		s.shapes++
		*place = new(shape)
	}
	return *place
}

func (s *shape) observeNumber(unscaled []byte, scale int) {
	unscaled = bytes.TrimLeft(unscaled, "-0")
	s.scale = max(s.scale, scale)
	if len(unscaled) > 0 {
		s.digits = max(s.digits, len(unscaled)-scale)
		s.neededScale = max(s.neededScale, scale-len(unscaled)+len(bytes.TrimRight(unscaled, "0")))
	}
}

func (s *shape) total() (n int64) {
	for _, count := range s.counts {
		n += count
	}
	return n
}

// only reports whether every value that is not null is of one of the kinds.
func (s *shape) only(kinds ...bson.Type) bool {
	if s.required != 0 {
		return slices.Contains(kinds, s.required)
	}
	for kind := range s.counts {
		if kind != bson.TypeNull && !slices.Contains(kinds, kind) {
			return false
		}
	}
	return true
}

// isMap reports whether the keys of the documents are data.
func (s *shape) isMap() bool {
	var entries int64
	for _, f := range s.fields {
		entries += f.total()
	}
	return s.overflow != nil || len(s.keys) > manyKeys && entries*10 < int64(len(s.keys))*s.counts[bson.TypeEmbeddedDocument]
}

// at returns the shape at the end of a path, or nil if there is none.
func (s *shape) at(path []string) *shape {
	for _, key := range path {
		switch {
		case s == nil:
			return nil
		case s.fields[key] == nil && isIndex(key):
			s = s.elements
		default:
			s = s.fields[key]
		}
	}
	return s
}

func isIndex(key string) bool { return key != "" && strings.Trim(key, "0123456789") == "" }

// A layout is the SQL type of the values at one place, and how they map onto it.
type layout struct {
	typ tablefunc.Type
	// declared layouts convert more kinds of value. They come from the user, or are a fallback.
	declared bool
	fallback string    // the kinds that were seen, if no type is made for them
	keys     []string  // of a STRUCT, the key that fills each field
	children []*layout // of a STRUCT its fields; of a LIST or MAP its values
	relaying
}

func declaredLayout(t tablefunc.Type) *layout {
	l := &layout{typ: t, declared: true}
	switch t := t.(type) {
	case tablefunc.Struct:
		for _, f := range t {
			l.keys, l.children = append(l.keys, f.Name), append(l.children, declaredLayout(f.Type))
		}
	case tablefunc.List:
		l.children = []*layout{declaredLayout(t.Elem)}
	case tablefunc.Map:
		l.children = []*layout{declaredLayout(t.Value)}
	}
	return l
}

// layoutOf chooses the narrowest type that holds all that a shape has seen. JSON holds
// anything, so it is also the type of a place where nothing was seen.
func (s *sample) layoutOf(at *shape) *layout {
	plain := func(t tablefunc.Type) *layout { return &layout{typ: t} }
	switch {
	case at == nil:
		return plain(tablefunc.JSON)
	case at.declared != nil:
		return at.declared
	case at.only():
	case at.only(bson.TypeInt32) && s.complete:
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
		return &layout{typ: tablefunc.List{Elem: element.typ}, children: []*layout{element}}
	case at.only(bson.TypeEmbeddedDocument) && at.isMap():
		return s.mapLayout(at)
	case at.only(bson.TypeEmbeddedDocument) && len(at.keys) > 0:
		return s.structLayout(at, at.keys)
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
func (s *shape) fallbackLayout() *layout {
	l := &layout{typ: tablefunc.JSON}
	text := s.counts[bson.TypeString]+s.counts[bson.TypeSymbol]+s.counts[bson.TypeObjectID] > 0
	nested := s.counts[bson.TypeEmbeddedDocument]+s.counts[bson.TypeArray] > 0
	if text && !nested || s.counts[bson.TypeDecimal128] > 0 && s.only(bson.TypeDecimal128) {
		l = declaredLayout(tablefunc.Varchar)
	}
	l.fallback = strings.Join(slices.Sorted(maps.Keys(s.kindCounts())), ", ")
	return l
}

func (s *sample) mapLayout(at *shape) *layout {
	var common *layout
	alike, all := true, shape{counts: map[bson.Type]int64{}}
	for _, entry := range append(slices.Collect(maps.Values(at.fields)), at.overflow) {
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
	return &layout{typ: tablefunc.Map{Key: tablefunc.Varchar, Value: common.typ}, children: []*layout{common}}
}

func (s *sample) structLayout(at *shape, keys []string) *layout {
	l := &layout{keys: keys}
	var fields tablefunc.Struct
	for i, name := range s.namesOf(at, keys) {
		l.children = append(l.children, s.layoutOf(at.fields[keys[i]]))
		fields = append(fields, tablefunc.Column{Name: name, Type: l.children[i].typ})
	}
	l.typ = fields
	return l
}

// namesOf returns an SQL name for each of some keys of a place. Of Name and name, the
// commoner keeps its name, so that a stray spelling takes no column's place.
func (s *sample) namesOf(at *shape, keys []string) []string {
	ranked := slices.SortedFunc(slices.Values(keys), func(a, b string) int {
		return cmp.Or(cmp.Compare(at.fields[b].total(), at.fields[a].total()), cmp.Compare(a, b))
	})
	names := make([]string, len(keys))
	for i, name := range tablefunc.UniqueNames(ranked) {
		if names[slices.Index(keys, ranked[i])] = name; name != ranked[i] {
			s.renamed = append(s.renamed, fmt.Sprintf("%q as %s", ranked[i], name))
		}
	}
	return names
}
