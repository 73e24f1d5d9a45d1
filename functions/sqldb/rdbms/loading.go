package rdbms

import (
	"bytes"
	"context"
	"iter"
	"strconv"
)

type writesKey struct{}

// ToWrite returns the context in which to open a session that will write.
func ToWrite(ctx context.Context) context.Context { return context.WithValue(ctx, writesKey{}, true) }

// Writes reports whether ctx is from [ToWrite].
func Writes(ctx context.Context) bool { return ctx.Value(writesKey{}) != nil }

// Gather makes r a copy of all the pieces, in the memory that it has.
func (r *Rows) Gather(pieces iter.Seq[Rows]) {
	r.Data, r.Starts = r.Data[:0], append(r.Starts[:0], 0)
	for piece := range pieces {
		shift := len(r.Data) - piece.Starts[0]
		for _, end := range piece.Starts[1:] {
			r.Starts = append(r.Starts, end+shift)
		}
		r.Data = append(r.Data, piece.Bytes()...)
	}
}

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
