package schema

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// IsAtRisk reports whether a value that the sample missed would stop a scan that is on trial.
func (s *Schema) IsAtRisk() bool {
	return s.onTrial && !s.SawAll && slices.ContainsFunc(s.Columns, func(c Column) bool { return !c.Spared })
}

// Vet inspects the documents that a scan is about to read, if a value that the sample missed
// would stop it after the first write. Unlike a larger sample, it has the conditions of WHERE.
func (s *Schema) Vet(ctx context.Context, documents bsonval.Producer, used []int, first *Sample) error {
	carried := s.Carrier.isAmong(used)
	if !s.onTrial || s.SawAll || carried && !s.IsAtRisk() {
		return nil
	}
	seen := &Sample{instant: first.instant}
	if _, err := seen.Take(ctx, documents, SampleSize{}, nil); err != nil {
		return err
	}
	seen.Complete = false // so that numbers get the types of a sample
	fits, known := true, map[string]bool{}
	for i, c := range s.Columns {
		known[c.Path[0]] = true
		fits = fits && (carried && c.Spared || !slices.Contains(used, i) || seen.fits(seen.Root.Fields[c.Path[0]], c.Layout))
	}
	if fits && seen.Root.overflow == nil && (carried || !slices.ContainsFunc(seen.Root.keys, func(key string) bool { return !known[key] })) {
		return nil
	}
	InspectAll(ctx)
	return tablefunc.Rebind(errors.New("the documents have fields or types that the sample missed: inspect them all with sample_size = -1"))
}

// fits reports whether a layout is sure to hold all that was seen at a place.
func (s *Sample) fits(at *shape, l *Layout) bool {
	if at == nil || at.only() || l.Declared || l.Type == tablefunc.JSON {
		return true
	}
	switch t := l.Type.(type) {
	case tablefunc.List:
		return at.only(bson.TypeArray) && s.fits(at.elements, l.Children[0])
	case tablefunc.Map:
		return at.only(bson.TypeEmbeddedDocument) && s.fits(at.overflow, l.Children[0]) &&
			!slices.ContainsFunc(at.keys, func(key string) bool { return !s.fits(at.Fields[key], l.Children[0]) })
	case tablefunc.Struct:
		return at.only(bson.TypeEmbeddedDocument) && at.overflow == nil && !slices.ContainsFunc(at.keys, func(key string) bool {
			i := slices.Index(l.Keys, key)
			return i < 0 || !s.fits(at.Fields[key], l.Children[i])
		})
	case tablefunc.Decimal:
		return at.only(bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128) &&
			!at.unbounded && at.neededScale <= t.Scale && at.digits <= t.Width-t.Scale
	}
	own := s.layoutOf(at)
	return !own.Declared && (own.Type == l.Type || l.Type == tablefunc.Double && own.Type == tablefunc.BigInt && !at.wideInt)
}

// A Carrier is a further column, in which a scan sends each document along with its row.
type Carrier struct {
	Column int
	Number int // of the scan, among those of its statement
	// AsIs says that the scan's columns reach the sink with the values that it gave them.
	AsIs bool
}

// isAmong reports whether a scan of some columns sends its documents along.
func (c *Carrier) isAmong(used []int) bool { return c != nil && slices.Contains(used, c.Column) }

// Pack appends a value of the column, a parcel. It is a document, then the number of its
// scan in four bytes, then 1 if a column could not hold its value, or else 0.
func (c *Carrier) Pack(dst, doc []byte, misfit bool) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, doc...), uint32(c.Number))
	if misfit {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Unpack undoes [Carrier.Pack].
func Unpack(parcel []byte) (doc []byte, number int, misfit, ok bool) {
	size := bsonval.Size(bson.TypeEmbeddedDocument, parcel)
	if size < 0 || size+5 != len(parcel) {
		return nil, 0, false, false
	}
	return parcel[:size], int(binary.LittleEndian.Uint32(parcel[size:])), parcel[size+4] == 1, true
}
