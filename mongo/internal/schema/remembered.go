package schema

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Surprise is something in a document that the sample has not seen.
type Surprise struct {
	Path string
	// Document is nil for a field that the query does not seem to use. It may yet name it, and
	// have been bound to another table's column.
	Document []byte
}

// A Doubt hears of each surprise of a scan whose sample is from an earlier statement. It
// returns nil if a new sample would have served no better.
type Doubt func(context.Context, Surprise) error

// Clone returns a sample that [Schema.Infer] may change.
func (s *Sample) Clone() *Sample {
	return &Sample{Root: *s.Root.clone(), shapes: s.shapes, Complete: s.Complete}
}

func (s *shape) clone() *shape {
	if s == nil {
		return nil
	}
	c := *s
	c.keys, c.Fields, c.elements = slices.Clone(s.keys), maps.Clone(s.Fields), s.elements.clone()
	for key, field := range c.Fields {
		c.Fields[key] = field.clone()
	}
	return &c
}

// lasting returns the keys of a place, less those that are data and come and go.
func (s *shape) lasting() []string {
	if !s.isMap() {
		return s.keys
	}
	return each.Where(s.keys, func(key string) bool { return s.Fields[key].total()*2 > s.counts[bson.TypeEmbeddedDocument] })
}

// Witnesses returns the _ids of a few documents that together have every field and kind of
// value that the sample has seen.
func (s *Sample) Witnesses() []bson.RawValue {
	ids := map[string]bson.RawValue{}
	var visit func(*shape)
	visit = func(at *shape) {
		if at == nil {
			return
		}
		for _, id := range at.witnesses {
			ids[string(id.Type)+string(id.Value)] = id
		}
		visit(at.elements)
		for _, key := range at.lasting() {
			visit(at.Fields[key])
		}
	}
	visit(&s.Root)
	return slices.Collect(maps.Values(ids))
}

// IsBorneOutBy reports whether a later sample, of the witnesses and of new documents, has all
// that this one has and nothing else.
func (s *Sample) IsBorneOutBy(later *Sample) bool { return s.Root.isBorneOutBy(&later.Root) }

func (s *shape) isBorneOutBy(later *shape) bool {
	if s == nil || later == nil {
		return s == later
	}
	if !slices.Equal(s.kinds(), later.kinds()) || later.notUUID && !s.notUUID {
		return false
	}
	if s.counts[bson.TypeDecimal128] > 0 || s.counts[bson.TypeDouble] > 0 && (s.wideInt || later.wideInt) {
		if t, _ := s.decimalType(); later.wideInt && !s.wideInt || later.unbounded && !s.unbounded || later.scale > s.scale || later.digits > max(s.digits, t.Width-t.Scale) {
			return false
		}
	}
	return (s.isMap() || len(later.keys) == len(s.keys)) && s.elements.isBorneOutBy(later.elements) &&
		each.Passes(s.lasting(), func(key string) bool { return s.Fields[key].isBorneOutBy(later.Fields[key]) })
}

// kinds returns those that were seen, but for null.
func (s *shape) kinds() []bson.Type {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.counts)), func(kind bson.Type) bool { return kind == bson.TypeNull })
}

// Changes returns the fields that only one of two samples has, or that they give different
// types. Where the samples differ in anything that a statement could see, differ is set.
func (s *Sample) Changes(later *Sample) (fields []string, differ bool) {
	old, now := s.Clone(), later.Clone()
	old.instant, now.instant = tablefunc.Timestamp, tablefunc.Timestamp
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Root.keys, now.Root.keys)))) {
		a, b := old.Root.Fields[key], now.Root.Fields[key]
		if a == nil || b == nil || !reflect.DeepEqual(old.layoutOf(a), now.layoutOf(b)) {
			fields = append(fields, key)
		}
	}
	return fields, fields != nil || old.Complete != now.Complete || !slices.Equal(old.Root.keys, now.Root.keys)
}

// TakesAnything reports whether l was chosen for want of a closer type, so that no value of
// another kind would be a mismatch.
func (l *Layout) TakesAnything() bool {
	return l.Fallback != "" || l.Type == tablefunc.JSON && !l.Declared
}

// Expects reports whether the sample that l is from, which TakesAnything, has seen the like of v.
func (l *Layout) Expects(v bsonval.Value) bool {
	if len(l.kinds) == 1 && v.Kind == bson.TypeEmbeddedDocument && len(bsonval.Body(v.Data)) > 0 {
		return false // they were all empty
	}
	return slices.Contains(l.kinds, v.Kind)
}

// UsesMixture reports whether one of some columns holds a field that had several kinds of value.
// If that field has been mended since, no document shows it.
func (s *Schema) UsesMixture(req tablefunc.Request) (found bool) {
	for i, c := range s.Columns {
		c.Each(c.Name, func(_ string, l *Layout) { found = found || len(l.kinds) > 1 && slices.Contains(req.Columns, i) })
	}
	return found
}

// IsLacking reports whether a document lacks a field, in one of the used columns, that the sample
// always had. Others may have removed it everywhere.
func (s *Schema) IsLacking(doc []byte, used []int, seen *Sample) bool {
	return !s.Listed && slices.ContainsFunc(used, func(i int) bool {
		return i < len(s.Columns) && seen.Root.misses(doc, s.Columns[i].Path[0])
	})
}

func (s *shape) misses(doc bson.Raw, key string) bool {
	field, v := s.Fields[key], doc.Lookup(key)
	if field == nil || v.IsZero() {
		return field != nil && field.total() == s.counts[bson.TypeEmbeddedDocument]
	}
	inner, ok := v.DocumentOK()
	return ok && slices.ContainsFunc(field.keys, func(key string) bool { return field.misses(inner, key) })
}

// KeysAreData reports whether the documents have too many different fields for a column each.
func (s *Sample) KeysAreData() bool { return s.Root.isMap() }
