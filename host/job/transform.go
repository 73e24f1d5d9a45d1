package job

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A target is the column that a transformer works on.
type target struct {
	place node
	index int64
}

// parseArguments reads a transformer's parameters, which are either columnIndex and
// paras, or idx and the given names.
func parseArguments(p node, names ...string) (target, []node) {
	index, paras := p.key("columnIndex").or(p.key("idx")).required(), p.key("paras")
	args := each(names, p.key)
	if paras.given() || !slices.ContainsFunc(args, node.given) {
		if listed := paras.required().list(); len(listed) == len(names) {
			args = listed
		} else {
			paras.fail("must have %d values (%s), and has %d", len(names), commas(names), len(listed))
			args = slices.Repeat([]node{{doc: p.doc, orphan: true}}, len(names))
		}
	}
	for _, arg := range args {
		if !arg.given() {
			arg.fail("is required")
		}
	}
	return target{index, index.atLeast(0, 0)}, args
}

func (t target) in(f *flow) (*value, error) {
	if t.index >= int64(len(f.row)) {
		return nil, t.place.errorf("is %d, but the reader has %s, counted from 0", t.index, plural(len(f.row), "column", "columns"))
	}
	return &f.row[t.index], nil
}

var errUnfit = errors.New("the transformer cannot take this value")

// rewrite returns a transformer that replaces a column's text. Where change fails, the
// row is dirty for the given reason.
func (t target) rewrite(description, reason string, change func(string) (string, bool)) transformer {
	return func(f *flow) error {
		v, err := t.in(f)
		if err != nil {
			return err
		}
		function := f.s.textScalar(description, tablefunc.Varchar, tablefunc.Varchar, func(out *tablefunc.Vector, row int, text []byte) error {
			if changed, ok := change(string(text)); ok {
				return out.SetString(row, changed)
			}
			return errUnfit
		})
		text := f.text(*v)
		*v = value{f.let("%s(%s)", function, text), tablefunc.Varchar, kindString}
		f.dirtyIfLost(text, v.sql, fmt.Sprintf("%s on column %d: %s", description, t.index, reason))
		return nil
	}
}

// cut splits text after n of the UTF-16 units that Java counts, or at its end. It also
// returns how many units were missing, which is -1 if the cut would halve a character.
func cut(text string, n int64) (head, tail string, missing int64) {
	for i, r := range text {
		if n <= 0 {
			return text[:i], text[i:], n
		}
		n -= int64(utf16.RuneLen(r))
	}
	return text, "", n
}

// span splits text around a span whose length is clipped at the end.
func span(text string, start, length int64) (before, inside, after string, ok bool) {
	before, rest, startMissing := cut(text, start)
	inside, after, endMissing := cut(rest, length)
	return before, inside, after, startMissing == 0 && endMissing >= 0
}

const badSpan = "the text ends before the start, or a character would be halved"

func dxSubstr(_ *Job, p node) transformer {
	column, args := parseArguments(p, "pos", "length")
	start, length := args[0].required().atLeast(0, 0), args[1].required().atLeast(0, 0)
	return column.rewrite(fmt.Sprintf("dx_substr(%d, %d)", start, length), badSpan, func(text string) (string, bool) {
		_, inside, _, ok := span(text, start, length)
		return inside, ok
	})
}

func dxReplace(_ *Job, p node) transformer {
	column, args := parseArguments(p, "pos", "length", "str")
	start, length, with := args[0].required().atLeast(0, 0), args[1].required().atLeast(0, 0), args[2].text()
	return column.rewrite(fmt.Sprintf("dx_replace(%d, %d, %q)", start, length, with), badSpan, func(text string) (string, bool) {
		before, _, after, ok := span(text, start, length)
		return before + with + after, ok
	})
}

// maxPadded bounds dx_pad, of whose results a thread holds 2048 at once.
const maxPadded = 1 << 16

func dxPad(_ *Job, p node) transformer {
	column, args := parseArguments(p, "flag", "length", "chr")
	side, length, pad := args[0].required().choice("l", "r"), args[1].required().atLeast(0, 0), args[2].text()
	if length > maxPadded {
		args[1].fail("is %d, and must be at most %d", length, maxPadded)
	}
	if pad == "" {
		args[2].fail("must not be empty")
	}
	rewrite := column.rewrite(fmt.Sprintf("dx_pad(%s, %d, %q)", side, length, pad), "a character would be halved", func(text string) (string, bool) {
		kept, _, missing := cut(text, length)
		if missing <= 0 {
			return kept, missing == 0
		}
		padding, _, missing := cut(strings.Repeat(pad, int(missing)/len([]rune(pad))+1), missing)
		if side == "l" {
			return padding + text, missing == 0
		}
		return text + padding, missing == 0
	})
	return func(f *flow) error {
		v, err := column.in(f)
		if err != nil {
			return err
		}
		*v = f.orElse(*v, "")
		return rewrite(f)
	}
}

// orElse returns v as text, with a constant in place of NULL.
func (f *flow) orElse(v value, constant string) value {
	return value{f.let("coalesce(%s, %s)", f.text(v), sqltext.String(constant)), tablefunc.Varchar, kindString}
}

func dxMap(_ *Job, p node) transformer {
	column, args := parseArguments(p, "operator", "value")
	op := args[0].required().choice("+", "-", "*", "/", "%", "^")
	operand, ok := parseDecimal(strings.TrimSpace(args[1].text()))
	switch {
	case !ok:
		args[1].fail("%q is not a number", args[1].text())
	case (op == "/" || op == "%") && operand.digits.Sign() == 0:
		args[1].fail("cannot divide by zero")
	case op == "^" && (!operand.rat().IsInt() || operand.digits.Sign() < 0 || operand.rat().Cmp(big.NewRat(maxDigits, 1)) > 0):
		args[1].fail("an exponent must be a whole number from 0 to %d", maxDigits)
	}
	return column.rewrite(fmt.Sprintf("dx_map(%s %s)", op, args[1].text()), "not a number, or too large a one", func(text string) (string, bool) {
		d, ok := parseDecimal(text)
		if ok {
			d, ok = d.apply(op, operand)
		}
		if !ok {
			return "", false
		}
		return d.String(), true
	})
}

func dxNullToDefault(_ *Job, p node) transformer {
	types := each(p.key("column").required().list(), func(column node) string {
		column.ignore("name")
		return strings.ToLower(column.key("type").text())
	})
	return func(f *flow) error {
		for i, v := range f.row[:min(len(types), len(f.row))] {
			zero, zeroKind := "", kindString
			switch types[i] {
			case "":
				continue
			case "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "long":
				zero, zeroKind = "0", kindLong
			case "real", "float", "double", "decimal", "numeric":
				zero, zeroKind = "0.0", kindDouble
			case "bool", "boolean":
				zero, zeroKind = "false", kindBool
			case "bytes", "binary", "varbinary", "blob":
				zeroKind = kindBytes
			}
			if v.typ != tablefunc.Varchar && v.kind == zeroKind && zeroKind != kindString {
				f.row[i].sql = f.let("coalesce(%s, '%s'::%v)", v, zero, v.typ)
			} else if f.row[i] = f.orElse(v, zero); v.kind == zeroKind {
				f.row[i].kind = v.kind
			}
		}
		return nil
	}
}
