package schema

import "go.mongodb.org/mongo-driver/v2/bson"

// Seen is what a sample has at one place. Other documents may have anything.
type Seen struct {
	counts map[bson.Type]int64
	// Null says that a document had no value, and Unbounded that one had NaN or an infinity.
	Null, Unbounded bool
}

// At returns what the sample has at the end of a path.
func (s *Sample) At(path []string) Seen {
	at := s.Root.at(path)
	if at == nil {
		return Seen{Null: true}
	}
	return Seen{at.counts, at.total()-at.counts[bson.TypeNull] < s.Documents(), at.unbounded}
}

// Has reports whether there was a value of a kind.
func (s Seen) Has(kind bson.Type) bool { return s.counts[kind] > 0 }
