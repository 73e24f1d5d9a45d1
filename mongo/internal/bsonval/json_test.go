package bsonval_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

func randomValue(r *rand.Rand, depth int) any {
	letters := []rune("a\"\\/<\x00\x01\b\f\n\r\t\x1f\x7fé\u2027\u2028\u2029\u202a\ufffd😀")
	var text []rune
	for range r.IntN(6) {
		text = append(text, letters[r.IntN(len(letters))])
	}
	values := []any{
		nil, r.IntN(2) == 0, r.Int32(), -r.Int64(), string(text), bson.NewObjectID(), bson.Symbol(text), bson.Binary{Data: []byte(string(text))},
		math.Float64frombits(r.Uint64()), float64(r.IntN(2000) - 1000), math.Pow10(r.IntN(60) - 30), math.Inf(-1), math.NaN(), math.Copysign(0, -1),
		bson.DateTime(r.Int64() >> r.IntN(63)), bson.DateTime(-r.Int64() >> r.IntN(63)), bson.NewDecimal128(r.Uint64(), r.Uint64()), bson.Timestamp{T: 1}, bson.A{}, bson.D{},
	}
	if depth > 0 {
		values = append(values, bson.A{randomValue(r, depth-1), randomValue(r, depth-1)}, bson.D{{Key: "k\"\n", Value: randomValue(r, depth-1)}, {Key: "", Value: 1}})
	}
	return values[r.IntN(len(values))]
}

func TestJSONIsTheDrivers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		doc, err := bson.Marshal(bson.D{{Key: "v", Value: randomValue(r, 2)}})
		if err != nil {
			t.Fatal(err)
		}
		want, _ := bson.MarshalExtJSON(bson.Raw(doc), false, false)
		if got, err := bsonval.Document(doc).Spell(bsonval.RelaxedJSON); string(got) != string(want) {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
	}
}
