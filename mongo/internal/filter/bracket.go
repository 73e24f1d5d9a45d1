package filter

import (
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxRanges keeps a list of long numbers from taking the server longer than a scan.
const maxRanges = 200

// A cut lies just before or just after a value, among the server's values of its kind.
type cut struct {
	at    any
	after bool
}

func (c cut) above() bson.E {
	if c.after {
		return bson.E{Key: "$gt", Value: c.at}
	}
	return bson.E{Key: "$gte", Value: c.at}
}

func (c cut) below() bson.E {
	if c.after {
		return bson.E{Key: "$lte", Value: c.at}
	}
	return bson.E{Key: "$lt", Value: c.at}
}

// A bracket locates an SQL constant among the server's values of one kind.
type bracket struct {
	// start and end enclose the values that are read as the constant, which are equal.
	start, end cut
	equal      []any
	// wide says that those are not known, and that others lie between the cuts too.
	wide bool
	// collated says that the server's order and equality are not SQL's. A collation can only
	// make more strings equal.
	collated bool
}

// exactly takes values in ascending order.
func exactly(equal ...any) bracket {
	return bracket{start: cut{at: equal[0]}, end: cut{equal[len(equal)-1], true}, equal: equal}
}

// between is for a constant that no value equals.
func between(c cut) bracket { return bracket{start: c, end: c} }

func (b bracket) side(operator tablefunc.Op) bson.D {
	switch {
	case b.collated:
		return bsonval.Op("$type", []string{"string", "symbol"})
	case operator == tablefunc.Less && !b.wide:
		return bson.D{b.start.below()}
	case operator == tablefunc.Greater && !b.wide:
		return bson.D{b.end.above()}
	case operator == tablefunc.Less || operator == tablefunc.LessEqual:
		return bson.D{b.end.below()}
	}
	return bson.D{b.start.above()}
}

// tests returns operator documents, of which a field passes one if it meets c.
func (p pusher) tests(c tablefunc.Condition, f Field) (tests []bson.D) {
	if c.Op == tablefunc.Prefix {
		return p.prefixTests(c.Values[0].String(), f)
	}
	negated, isRange := c.Op == tablefunc.NotEqual || c.Op == tablefunc.NotIn, false
	switch c.Op {
	case tablefunc.Equal, tablefunc.In, tablefunc.NotEqual, tablefunc.NotIn:
	case tablefunc.Less, tablefunc.LessEqual, tablefunc.Greater, tablefunc.GreaterEqual:
		isRange = true
	default:
		return nil
	}
	points := bson.A{}
	for _, v := range c.Values {
		brackets := p.brackets(v, isRange)
		if brackets == nil {
			return nil
		}
		for _, b := range brackets {
			if b.collated {
				p.inexact("%w", f.isCollated())
			} else if b.wide {
				p.inexact("the server cannot compare %s exactly with a number as long as %s", f, v)
			}
			switch {
			case isRange:
				tests = append(tests, b.side(c.Op))
			case negated && (b.wide || b.collated):
			case b.wide:
				tests = append(tests, bson.D{b.start.above(), b.end.below()})
			default:
				points = append(points, b.equal...)
			}
		}
	}
	switch {
	case len(tests) > maxRanges:
		return nil
	case negated:
		return []bson.D{bsonval.Op("$nin", append(points, nil))}
	case len(points) == 1:
		tests = append(tests, bsonval.Op("$eq", points[0]))
	case len(points) > 1 || tests == nil:
		tests = append(tests, bsonval.Op("$in", points))
	case f.Type == tablefunc.Double && (c.Op == tablefunc.Greater || c.Op == tablefunc.GreaterEqual):
		tests = append(tests, bsonval.Op("$eq", math.NaN())) // the greatest number in SQL
	}
	return tests
}

// brackets returns a bracket for each kind of value that is read as v's type. Unless they are
// for a range, it may leave out one that no value equals.
func (p pusher) brackets(v tablefunc.Value, isRange bool) []bracket {
	switch t := v.Type(); {
	case t == tablefunc.Varchar:
		text := exactly(v.String())
		text.collated = !p.BinaryText
		if id, ok := paddedID(v.String(), "0"); ok && id.Hex() == v.String() {
			return []bracket{text, exactly(id)}
		} else if isRange {
			return []bracket{text, between(amongIDs(v.String()))}
		}
		return []bracket{text}
	case t == tablefunc.Boolean:
		return []bracket{exactly(v.String() == "true")}
	case t == tablefunc.UUID:
		id, _ := hex.DecodeString(strings.ReplaceAll(v.String(), "-", ""))
		return []bracket{exactly(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: id})}
	case schema.IsDate(t):
		at, finite := v.Time()
		if !finite {
			return nil
		}
		ms := bson.DateTime(at.UnixMilli())
		if at.Nanosecond()%1e6 != 0 {
			return []bracket{between(cut{ms, true})}
		}
		return []bracket{exactly(ms)}
	case isCompared(t):
		return numberBrackets(v)
	}
	return nil
}

// maxWhole is the number up to which a double holds every integer.
const maxWhole = 1 << 53

func numberBrackets(v tablefunc.Value) []bracket {
	if x, whole := v.Int(); whole && (tablefunc.IsInteger(v.Type()) || -maxWhole < x && x < maxWhole) {
		return []bracket{exactly(x)}
	}
	x, ok := v.Float()
	if !ok || math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	// The double 0.1 and the decimal 0.1 are read alike, but differ on the server.
	shortest := strconv.FormatFloat(x, 'e', -1, 64)
	decimal, err := bson.ParseDecimal128(shortest)
	if err != nil || math.Abs(x) >= maxWhole || v.Type() != tablefunc.Double && ratOf(shortest).Cmp(ratOf(v.String())) != 0 {
		return []bracket{{start: cut{at: math.Nextafter(x, math.Inf(-1))}, end: cut{math.Nextafter(x, math.Inf(1)), true}, wide: true}}
	}
	switch ratOf(shortest).Cmp(new(big.Rat).SetFloat64(x)) {
	case -1:
		return []bracket{exactly(decimal, x)}
	case +1:
		return []bracket{exactly(x, decimal)}
	}
	return []bracket{exactly(x)}
}

// ratOf takes the digits of a finite number.
func ratOf(digits string) *big.Rat {
	x, _ := new(big.Rat).SetString(digits)
	return x
}

// paddedID returns the ObjectId whose text is prefix and then fill, if there is one.
func paddedID(prefix, fill string) (bson.ObjectID, bool) {
	const digits = 24
	if len(prefix) > digits || strings.Trim(prefix, "0123456789abcdef") != "" {
		return bson.ObjectID{}, false
	}
	id, err := bson.ObjectIDFromHex(prefix + strings.Repeat(fill, digits-len(prefix)))
	return id, err == nil
}

// amongIDs returns where text, which is that of no ObjectId, falls among theirs.
func amongIDs(text string) cut {
	var id bson.ObjectID // becomes the greatest that is less, bit by bit
	if id.Hex() > text {
		return cut{at: id}
	}
	for bit := range 8 * len(id) {
		greater := id
		if greater[bit/8] |= 0x80 >> (bit % 8); greater.Hex() < text {
			id = greater
		}
	}
	return cut{id, true}
}

func (p pusher) prefixTests(prefix string, f Field) []bson.D {
	const longest = 1000 // the server limits a pattern, and allows no NUL in one
	if f.Type != tablefunc.Varchar {
		return nil
	}
	start, _, _ := strings.Cut(strings.ToValidUTF8(prefix[:min(len(prefix), longest)], ""), "\x00")
	if start != prefix {
		p.inexact("the server can test only a part of the prefix of %s", f)
	}
	tests := []bson.D{bsonval.Op("$regex", "^"+regexp.QuoteMeta(start))}
	if low, ok := paddedID(prefix, "0"); ok {
		high, _ := paddedID(prefix, "f")
		tests = append(tests, bson.D{{Key: "$gte", Value: low}, {Key: "$lte", Value: high}})
	}
	return tests
}
