package schema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Limits that keep a schema small, whatever the documents.
const (
	MaxKeys   = 1000 // told apart in one document
	maxShapes = 2500 // in one sample; each becomes a vector of some 32 KiB
	// Documents with more than manyKeys keys, of which each has under a tenth, are maps.
	manyKeys = 100
)

// A shape is what a sample has seen at one place in its documents.
type shape struct {
	counts map[bson.Type]int64
	Bytes  int64
	// witnesses are the _ids of the first documents that had each kind of value here.
	witnesses []bson.RawValue

	keys     []string // in the order first seen
	Fields   map[string]*shape
	overflow *shape // the values of keys past the limits
	elements *shape

	digits, scale, neededScale int  // of numbers: before the point, after it, and without trailing zeros
	unbounded                  bool // a NaN or an infinity
	wideInt                    bool // an integer that a DOUBLE may round
	notUUID                    bool

	// The argument types settles a place, and requires a document or an array on the way to it.
	declared *Layout
	required bson.Type
}

// A Sample is the shape of some documents.
type Sample struct {
	Root   shape
	shapes int
	// Complete says that these are all the documents of the scan.
	Complete bool
	// renamed describes the keys that layouts have given another name.
	renamed []string
	// instant is the type of a date.
	instant tablefunc.Type
	// id is that of the document being observed.
	id bson.RawValue
}

// Documents returns how many were seen.
func (s *Sample) Documents() int64 { return s.Root.total() }

func (s *Sample) observe(at *shape, v bsonval.Value, depth int) error {
	if at.counts == nil {
		at.counts = map[bson.Type]int64{}
	}
	if at.counts[v.Kind]++; at.counts[v.Kind] == 1 {
		at.witnesses = append(at.witnesses, s.id)
	}
	at.Bytes += int64(len(v.Data))
	var buffer [48]byte
	switch v.Kind {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		if depth > bsonval.MaxDepth {
			return bsonval.ErrTooDeep
		}
		return bsonval.EachElement(v.Data, func(key []byte, element bsonval.Value) error {
			return s.observe(s.child(at, v.Kind, key), element, depth+1)
		})
	case bson.TypeInt32, bson.TypeInt64:
		x := v.Int()
		at.wideInt = at.wideInt || x > 1<<53 || x < -1<<53
		at.observeNumber(strconv.AppendInt(buffer[:0], x, 10), 0)
	case bson.TypeDouble:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			at.unbounded = true
			break
		}
		whole, fraction, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], v.Float(), 'f', -1, 64), []byte("."))
		at.observeNumber(append(whole, fraction...), len(fraction))
	case bson.TypeDecimal128:
		unscaled, scale, finite := v.Decimal()
		at.unbounded = at.unbounded || !finite
		at.observeNumber(unscaled.Big().Append(buffer[:0], 10), scale)
	case bson.TypeBinary:
		at.notUUID = at.notUUID || !v.IsUUID()
	}
	return nil
}

func (s *Sample) child(parent *shape, kind bson.Type, key []byte) *shape {
	place := &parent.elements
	if kind == bson.TypeEmbeddedDocument {
		if known := parent.Fields[string(key)]; known != nil {
			return known
		}
		if place = &parent.overflow; len(parent.keys) < MaxKeys && (s.shapes < maxShapes || parent == &s.Root) {
			if parent.Fields == nil {
				parent.Fields = map[string]*shape{}
			}
			s.shapes++
			parent.keys, parent.Fields[string(key)] = append(parent.keys, string(key)), new(shape)
			return parent.Fields[string(key)]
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
	for _, f := range s.Fields {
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
		case s.Fields[key] == nil && bsonval.IsIndex(key):
			s = s.elements
		default:
			s = s.Fields[key]
		}
	}
	return s
}

// A SampleSize is how much to inspect. 0 is no limit.
type SampleSize struct{ Documents, Bytes int64 }

func sampleSizeOf(args *tablefunc.Args) (SampleSize, error) {
	switch n := args.Int("sample_size"); {
	case !args.Has("sample_size"): // by default, large documents make a smaller sample
		return SampleSize{n, 64 << 20}, nil
	case n == -1:
		return SampleSize{}, nil
	case n > 0:
		return SampleSize{Documents: n}, nil
	}
	return SampleSize{}, errors.New("sample_size must be above 0, or -1 for all documents")
}

// Lookahead is how many documents to ask for, to learn whether there are more.
func (s SampleSize) Lookahead() int64 {
	if s.Documents == 0 || s.Documents == math.MaxInt64 {
		return 0
	}
	return s.Documents + 1
}

// Ends are the _ids of the first and the last of some documents.
type Ends struct{ First, Last bson.RawValue }

// Take adds documents until it has size, or meets the last of those before, which may be nil.
// It sets Complete if no document was left over.
func (s *Sample) Take(ctx context.Context, produce bsonval.Producer, size SampleSize, before *Ends) (ends Ends, err error) {
	var taken SampleSize
	s.Complete = true
	err = produce(ctx, func(b bsonval.Batch) error {
		for len(b.Data) > 0 {
			doc, err := b.Next()
			if err != nil {
				return err
			}
			s.id = bson.Raw(doc).Lookup("_id")
			s.id.Value = bytes.Clone(s.id.Value) // or a witness would keep its whole batch
			if before != nil && s.id.Equal(before.Last) {
				return bsonval.ErrEnough
			}
			if size.Documents > 0 && taken.Documents >= size.Documents || size.Bytes > 0 && taken.Bytes >= size.Bytes {
				s.Complete = false
				return bsonval.ErrEnough
			}
			if err := s.observe(&s.Root, bsonval.Document(doc), 0); err != nil {
				return fmt.Errorf("%s: %w", bsonval.Describe(doc), err)
			}
			if taken.Documents == 0 {
				ends.First = s.id
			}
			ends.Last, taken = s.id, SampleSize{taken.Documents + 1, taken.Bytes + int64(len(doc))}
		}
		return nil
	})
	if errors.Is(err, bsonval.ErrEnough) {
		err = nil
	}
	return ends, err
}
