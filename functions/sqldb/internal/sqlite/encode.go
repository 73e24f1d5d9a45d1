package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"regexp"
	"strconv"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
)

// An encoded value is a tag, and then 8 bytes of a number or 4 of a length and so many more.
const (
	nullTag    = 'n'
	integerTag = 'i'
	realTag    = 'r'
	textTag    = 't'
	blobTag    = 'b'
)

func appendInteger(dst []byte, n int64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, integerTag), uint64(n))
}

func appendReal(dst []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, realTag), math.Float64bits(x))
}

func appendBytes(dst []byte, tag byte, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(dst, tag), uint32(len(data))), data...)
}

// decode returns the value that data begins with, and the size of its encoding. text has the same
// bytes, so that strings need no memory of their own.
func decode(data []byte, text string) (value any, size int) {
	switch data[0] {
	case nullTag:
		return nil, 1
	case integerTag:
		return int64(binary.LittleEndian.Uint64(data[1:])), 9
	case realTag:
		return math.Float64frombits(binary.LittleEndian.Uint64(data[1:])), 9
	}
	if size = 5 + int(binary.LittleEndian.Uint32(data[1:])); data[0] == blobTag {
		return data[5:size], size
	}
	return text[5:size], size
}

func encoderOf(f *rdbms.Field, s spelling) rdbms.Encoder {
	switch numeric := f.Native.(declaration).numeric; f.Kind {
	case rdbms.BooleanKind, rdbms.IntegerKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return appendInteger(dst, v.Int), nil }
	case rdbms.DoubleKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return appendReal(dst, v.Float), nil }
	case rdbms.BytesKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return appendBytes(dst, blobTag, v.Text), nil }
	case rdbms.UUIDKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return s.appendUUID(dst, f, v), nil }
	case rdbms.DecimalKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return appendDecimal(dst, v.Text, numeric) }
	case rdbms.TextKind, rdbms.JSONKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return appendText(dst, v.Text, numeric) }
	}
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		var room [48]byte
		var text []byte
		switch {
		case v.Verbatim:
			text = v.Text
		case v.Odd && v.Float < 0:
			text = []byte("-infinity")
		case v.Odd:
			text = []byte("infinity")
		case f.Kind == rdbms.ZonedTimeKind: // SQLite's functions take no seconds in an offset
			text = bytes.TrimSuffix(f.Spell(room[:0], v), []byte(":00"))
		default:
			text = s.respell(f.Spell(room[:0], v), f.Kind)
		}
		return appendBytes(dst, textTag, text), nil
	}
}

// appendDecimal stores a number as one where SQLite holds it exactly, so that it sorts and adds up
// there, and otherwise as text if the column keeps that.
func appendDecimal(dst, text []byte, numeric bool) ([]byte, error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if fraction = bytes.TrimRight(fraction, "0"); len(fraction) == 0 {
		if n, err := strconv.ParseInt(string(whole), 10, 64); err == nil {
			return appendInteger(dst, n), nil
		}
		text = whole
	} else {
		text = text[:len(whole)+1+len(fraction)]
	}
	if isShort(text) && (numeric || len(fraction) > 0) {
		if x, ok := rdbms.AsDouble(text); ok {
			return appendReal(dst, x), nil
		}
	}
	if numeric {
		return nil, errors.New("SQLite would keep only 15 of its digits; declare the column as TEXT")
	}
	return appendBytes(dst, textTag, text), nil
}

// isShort reports whether a decimal has no more digits than SQLite shows of a real.
func isShort(text []byte) bool {
	if len(text) <= dialect.ShortDigits {
		return true
	}
	digits := bytes.Trim(text, "-0.")
	return len(digits)-bytes.Count(digits, []byte(".")) <= dialect.ShortDigits
}

var (
	looksNumeric = regexp.MustCompile(`^[\s\v]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[\s\v]*(?:\x00|$)`)
	plainNumber  = regexp.MustCompile(`^(?:0|-?[1-9]\d{0,17}|-?(?:0|[1-9]\d*)\.\d*[1-9])$`)
)

// appendText lets a numeric column turn only such text into a number as that number is spelled with.
func appendText(dst, text []byte, numeric bool) ([]byte, error) {
	switch {
	case !numeric || !looksNumeric.Match(text):
		return appendBytes(dst, textTag, text), nil
	case plainNumber.Match(text) && !bytes.Contains(text, []byte("0.0000")): // which gets an exponent
		return appendDecimal(dst, text, numeric)
	}
	return nil, errors.New("SQLite would turn it into a number; declare the column as TEXT")
}
