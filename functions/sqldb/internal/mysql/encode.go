package mysql

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// encoderOf returns what writes a field's values as constants, and may change its Domain for
// the type that they come as. The session's clock is ahead of UTC by the offset.
func encoderOf(f *rdbms.Field, offset time.Duration) rdbms.Encoder {
	switch t := f.Native.(columnType); {
	case t.name == "bit" && f.From.String() == "BIT":
		f.Domain = rdbms.Domain{}
		return bitsEncoder(t.size)
	case t.name == "year":
		return encodeYear
	case t.name == "binary":
		if f.From == tablefunc.UUID && t.size == 16 {
			f.Domain = rdbms.Domain{Kind: rdbms.UUIDKind}
		}
		return checked(encodeBytes, func(data []byte) error {
			if len(data) != t.size {
				return fmt.Errorf("the server would pad its %s with zeros", prose.Count(len(data), "byte"))
			}
			return nil
		})
	case t.name == "enum", t.name == "set":
		return checked(encodeText, membersOf(f.Declared, t))
	case t.name == "json":
		return checked(encodeText, checkNumbers)
	case f.Kind == rdbms.DecimalKind && t.name != "decimal":
		return fixedFloatEncoder(t)
	case f.Kind == rdbms.TextKind && (t.isEmpty() || !strings.HasPrefix(t.collation, "utf8mb4")):
		return checked(encodeText, textCheck(t))
	case t.name != "timestamp":
		offset = 0
	}
	switch f.Kind {
	case rdbms.BytesKind:
		return encodeBytes
	case rdbms.TextKind:
		return encodeText
	case rdbms.IntegerKind, rdbms.DecimalKind:
		return func(dst []byte, v *rdbms.Value) ([]byte, error) { return f.Spell(dst, v), nil }
	case rdbms.FloatKind, rdbms.DoubleKind:
		return encodeFloat
	}
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		if v.Verbatim {
			return encodeOddTime(dst, v, &f.Domain)
		} else if offset != 0 {
			v.Time = v.Time.Add(offset)
		}
		return append(f.Spell(append(dst, '\''), v), '\''), nil
	}
}

func checked(encode rdbms.Encoder, check func([]byte) error) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		if err := check(v.Text); err != nil {
			return nil, err
		}
		return encode(dst, v)
	}
}

func encodeText(dst []byte, v *rdbms.Value) ([]byte, error) {
	dst = append(slices.Grow(dst, len(v.Text)+2), '\'')
	if bytes.IndexByte(v.Text, '\'') < 0 && bytes.IndexByte(v.Text, '\\') < 0 {
		return append(append(dst, v.Text...), '\''), nil
	}
	for _, c := range v.Text {
		if c == '\'' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '\''), nil
}

// longBlob is the size from which bytes go as they are, so as to fit in a packet. LOAD DATA takes
// only the shorter ones, in hexadecimal.
const longBlob = 16 << 10

func encodeBytes(dst []byte, v *rdbms.Value) ([]byte, error) {
	switch {
	case len(v.Text) == 0:
		return append(dst, "''"...), nil
	case len(v.Text) < longBlob:
		return hex.AppendEncode(append(dst, "0x"...), v.Text), nil
	}
	return encodeText(append(dst, "_binary"...), v)
}

// encodeFloat gives a FLOAT the digits of its double, as which the server reads and compares it.
func encodeFloat(dst []byte, v *rdbms.Value) ([]byte, error) {
	if v.Float == 0 { // as an integer, it would lose its sign
		return strconv.AppendFloat(dst, v.Float, 'e', 0, 64), nil
	}
	return strconv.AppendFloat(dst, v.Float, 'g', -1, 64), nil
}

// fixedFloatEncoder is for FLOAT(m,d) and DOUBLE(m,d), which may declare more digits than they keep.
func fixedFloatEncoder(t columnType) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		x, ok := rdbms.AsDouble(v.Text)
		if !ok || t.name == "float" && rounded(float32(x), t.scale) != x {
			return nil, errLostDigits
		}
		return append(dst, v.Text...), nil
	}
}

var errLostDigits = errors.New("digits would be lost; round it in the query, or widen the column")

func encodeYear(dst []byte, v *rdbms.Value) ([]byte, error) {
	if v.Int != 0 && v.Int < 1901 { // the server takes 24 for 2024
		return nil, errors.New("a year is 0, or from 1901 to 2155")
	}
	return fmt.Appendf(dst, "%04d", v.Int), nil
}

func bitsEncoder(size int) rdbms.Encoder {
	return func(dst []byte, v *rdbms.Value) ([]byte, error) {
		n, err := strconv.ParseUint(string(v.Text), 2, size)
		if err != nil {
			return nil, errors.New("it has too many bits")
		}
		return strconv.AppendUint(dst, n, 10), nil
	}
}

// encodeOddTime writes a zero date or a time outside a day, if the column keeps all its digits.
func encodeOddTime(dst []byte, v *rdbms.Value, d *rdbms.Domain) ([]byte, error) {
	_, fraction, _ := bytes.Cut(v.Text, []byte("."))
	_, clock, _ := bytes.Cut(v.Text, []byte(" "))
	if len(bytes.TrimRight(fraction, "0")) > d.Scale || d.Kind == rdbms.DateKind && len(bytes.Trim(clock, "0:.")) > 0 {
		return nil, errLostDigits
	}
	return encodeText(dst, v)
}

// repertoires say which characters the common character sets have. For the others only the server knows.
var repertoires = map[string]func(rune) bool{
	"ascii":   func(r rune) bool { return r < utf8.RuneSelf },
	"utf8":    inBMP,
	"utf8mb3": inBMP,
	"latin1": func(r rune) bool { // Windows-1252, with the five bytes that it leaves out
		_, ok := charmap.Windows1252.EncodeRune(r)
		return ok || strings.ContainsRune("\u0081\u008d\u008f\u0090\u009d", r)
	},
	"cp932": func(r rune) bool { return r != '\u6661' }, // which the server takes, and gives back as another
}

func inBMP(r rune) bool { return r <= 0xFFFF }

// textCheck refuses what a column cannot hold, beyond what its Domain says.
func textCheck(t columnType) func([]byte) error {
	charset, _, _ := strings.Cut(t.collation, "_")
	has, most := repertoires[charset], largeBytes[t.name]
	isWide := most > 0 && slices.ContainsFunc([]string{"ucs2", "utf16", "utf32", "big5", "gb", "sjis", "ujis", "cp932", "euc"},
		func(prefix string) bool { return strings.HasPrefix(charset, prefix) })
	return func(text []byte) error {
		switch {
		case t.isEmpty() && len(text) > 0:
			return errors.New("it is too long")
		case isWide && bytes.HasSuffix(text, []byte(" ")) && 4*utf8.RuneCount(text) > most: // even in strict mode
			return errors.New("the server might cut the spaces at its end; trim it in the query, or widen the column")
		case has == nil:
			return nil
		}
		for _, r := range string(text) {
			if r >= utf8.RuneSelf && !has(r) {
				return fmt.Errorf("its character set, %s, has no %#U; convert the column to utf8mb4", charset, r)
			}
		}
		return nil
	}
}

// membersOf returns the check for an ENUM or a SET. The server would take a member in another
// letter case, and a number for the member at that place.
func membersOf(declared string, t columnType) func([]byte) error {
	var names []string
	members := map[string]bool{}
	for _, token := range dialect.MySQL.Syntax.Code(declared) {
		if strings.HasPrefix(token.Text, "'") {
			names = append(names, unescapeMember(token.Text[1:len(token.Text)-1]))
			members[names[len(names)-1]] = true
		}
	}
	// The server shows ? for a character beyond U+FFFF. These collations tell such members apart.
	tellsApart := slices.ContainsFunc([]string{"_bin", "_0900", "_520", "_uca1400"}, func(part string) bool { return strings.Contains(t.collation, part) })
	check := func(member []byte) error {
		if members[string(member)] || tellsApart && members[string(bytes.Map(maskBeyondBMP, member))] {
			return nil
		}
		return fmt.Errorf("%q is not one of its members%s", member, prose.Hint(string(member), names))
	}
	if t.name == "enum" {
		return check
	}
	return func(set []byte) error {
		if len(set) == 0 {
			return nil
		}
		given := bytes.Split(set, []byte(","))
		for i, member := range given {
			if err := check(member); err != nil {
				return err
			} else if slices.ContainsFunc(given[:i], func(earlier []byte) bool { return bytes.Equal(earlier, member) }) {
				return fmt.Errorf("it has %q twice", member)
			}
		}
		return nil
	}
}

var unescapeMember = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00").Replace

func maskBeyondBMP(r rune) rune {
	if !inBMP(r) {
		return '?'
	}
	return r
}
