package mongo

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// vet inspects the documents that a scan is about to read, if a value that the sample missed
// would stop it after the first write. Unlike a larger sample, it has the conditions of WHERE.
func (f find) vet(ctx context.Context, s *schema, used []int, first *sample) error {
	carried := s.source.carries(used)
	if !s.onTrial || s.sawAll || carried && !s.source.isAtRisk() {
		return nil
	}
	seen := &sample{instant: first.instant}
	if _, err := seen.take(ctx, f.producer(), sampleSize{}, nil); err != nil {
		return err
	}
	seen.complete = false // so that numbers get the types of a sample
	fits, known := true, map[string]bool{}
	for i, c := range s.columns {
		known[c.path[0]] = true
		fits = fits && (carried && c.spared || !slices.Contains(used, i) || seen.fits(seen.root.fields[c.path[0]], c.layout))
	}
	if fits && seen.root.overflow == nil && (carried || !slices.ContainsFunc(seen.root.keys, func(key string) bool { return !known[key] })) {
		return nil
	}
	tablefunc.Shared(ctx).Store(inspectAll{}, true)
	return tablefunc.Rebind(errors.New("the documents have fields or types that the sample missed: inspect them all with sample_size = -1"))
}

// fits reports whether a layout is sure to hold all that was seen at a place.
func (s *sample) fits(at *shape, l *layout) bool {
	if at == nil || at.only() || l.declared || l.typ == tablefunc.JSON {
		return true
	}
	switch t := l.typ.(type) {
	case tablefunc.List:
		return at.only(bson.TypeArray) && s.fits(at.elements, l.children[0])
	case tablefunc.Map:
		return at.only(bson.TypeEmbeddedDocument) && s.fits(at.overflow, l.children[0]) &&
			!slices.ContainsFunc(at.keys, func(key string) bool { return !s.fits(at.fields[key], l.children[0]) })
	case tablefunc.Struct:
		return at.only(bson.TypeEmbeddedDocument) && at.overflow == nil && !slices.ContainsFunc(at.keys, func(key string) bool {
			i := slices.Index(l.keys, key)
			return i < 0 || !s.fits(at.fields[key], l.children[i])
		})
	case tablefunc.Decimal:
		return at.only(bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128) &&
			!at.unbounded && at.neededScale <= t.Scale && at.digits <= t.Width-t.Scale
	}
	own := s.layoutOf(at)
	return !own.declared && (own.typ == l.typ || l.typ == tablefunc.Double && own.typ == tablefunc.BigInt && !at.wideInt)
}
