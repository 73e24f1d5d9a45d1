package rdbms

import (
	"bytes"
	"context"
	"errors"
	"strconv"
)

type writesKey struct{}

// ToWrite returns the context in which to open a session that will write.
func ToWrite(ctx context.Context) context.Context { return context.WithValue(ctx, writesKey{}, true) }

// Writes reports whether ctx is from [ToWrite].
func Writes(ctx context.Context) bool { return ctx.Value(writesKey{}) != nil }

// ErrOtherKey refuses a row of an upsert that would change a row whose key is not exactly its own.
var ErrOtherKey = errors.New("a unique index has its values already, in a row whose key is another, if only by letter case, accents or its end: give it that row's key")

// AsDouble returns the double for the text of a number, if that double is spelled with the same digits.
func AsDouble(text []byte) (x float64, ok bool) {
	x, err := strconv.ParseFloat(string(text), 64)
	if err != nil || len(text) <= 15 && !bytes.ContainsAny(text, "eE") {
		return x, err == nil
	}
	return x, bytes.Equal(significant(text), significant(strconv.AppendFloat(nil, x, 'e', -1, 64)))
}

func significant(number []byte) []byte {
	if exponent := bytes.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return bytes.Trim(bytes.ReplaceAll(number, []byte("."), nil), "-0")
}
