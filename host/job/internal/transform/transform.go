// Package transform has Addax's transformers, each of which adds expressions or rules to a flow.
package transform

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Transformer changes or filters the rows of a flow.
type Transformer func(*flow.Flow) error

var transformers = map[string]func(parameter config.Node) Transformer{
	"dx_digest":          dxDigest,
	"dx_filter":          dxFilter,
	"dx_map":             dxMap,
	"dx_null_to_default": dxNullToDefault,
	"dx_pad":             dxPad,
	"dx_replace":         dxReplace,
	"dx_substr":          dxSubstr,
}

// Parse reads a job's list of transformers.
func Parse(list config.Node) (all []Transformer) {
	for _, n := range list.List() {
		if parse, parameter, found := config.Pick(n, "transformer", transformers); found {
			all = append(all, parse(parameter))
		}
	}
	return all
}

// Apply takes a flow from its reader through the transformers, and leaves it to its writer.
func Apply(f *flow.Flow, transformers []Transformer) error {
	f.AsRead, f.Stage = slices.Clone(f.Row), flow.StageTransformer
	for _, transform := range transformers {
		if err := transform(f); err != nil {
			return err
		}
	}
	f.Stage = flow.StageWriter
	return nil
}

// A subject is the column that a transformer works on.
type subject struct {
	place config.Node
	index int64
}

// parseArguments reads a transformer's parameters, which are either columnIndex and
// paras, or idx and the given names.
func parseArguments(p config.Node, names ...string) (subject, []config.Node) {
	index, paras := p.Key("columnIndex").Or(p.Key("idx")).Required(), p.Key("paras")
	args := each.Map(names, p.Key)
	if paras.Given() || !slices.ContainsFunc(args, config.Node.Given) {
		if listed := paras.Required().List(); len(listed) == len(names) {
			args = listed
		} else {
			paras.Fail("must have %d values (%s), and has %d", len(names), gen.Commas(names), len(listed))
			args = slices.Repeat([]config.Node{paras}, len(names)) // which takes no second mistake
		}
	}
	for _, arg := range args {
		if !arg.Given() {
			arg.Fail("is required")
		}
	}
	return subject{index, index.AtLeast(0, 0)}, args
}

// by returns the transformer that gives the column to change.
func (t subject) by(change func(*flow.Flow, *flow.Value) error) Transformer {
	return func(f *flow.Flow) error {
		if t.index >= int64(len(f.Row)) {
			return t.place.Errorf("is %d, but the reader has %s, counted from 0", t.index, prose.Count(len(f.Row), "column"))
		}
		return change(f, &f.Row[t.index])
	}
}

// rewrite returns a transformer that replaces a column's text. Where change fails, the
// row is dirty for the given reason.
func (t subject) rewrite(description, reason string, change func(string) (string, bool)) Transformer {
	return t.by(func(f *flow.Flow, v *flow.Value) error {
		function := f.Compiler.TextScalar(description, tablefunc.Varchar, tablefunc.Varchar, func(out *tablefunc.Vector, row int, text []byte) error {
			if changed, ok := change(string(text)); ok {
				return out.SetString(row, changed)
			}
			return flow.ErrUnfit
		})
		text := f.Text(*v)
		*v = flow.Text(f.Let("%s(%s)", function, text))
		f.DirtyIfLost(text, v.SQL, fmt.Sprintf("%s on column %d: %s", description, t.index, reason))
		return nil
	})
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

func dxSubstr(p config.Node) Transformer {
	column, args := parseArguments(p, "pos", "length")
	start, length := args[0].Required().AtLeast(0, 0), args[1].Required().AtLeast(0, 0)
	return column.rewrite(fmt.Sprintf("dx_substr(%d, %d)", start, length), badSpan, func(text string) (string, bool) {
		_, inside, _, ok := span(text, start, length)
		return inside, ok
	})
}

func dxReplace(p config.Node) Transformer {
	column, args := parseArguments(p, "pos", "length", "str")
	start, length, with := args[0].Required().AtLeast(0, 0), args[1].Required().AtLeast(0, 0), args[2].Text()
	return column.rewrite(fmt.Sprintf("dx_replace(%d, %d, %q)", start, length, with), badSpan, func(text string) (string, bool) {
		before, _, after, ok := span(text, start, length)
		return before + with + after, ok
	})
}

// maxPadded bounds dx_pad, of whose results a thread holds 2048 at once.
const maxPadded = 1 << 16

func dxPad(p config.Node) Transformer {
	column, args := parseArguments(p, "flag", "length", "chr")
	side, length, pad := args[0].Required().Choice("l", "r"), args[1].Required().AtLeast(0, 0), args[2].Text()
	if length > maxPadded {
		args[1].Fail("is %d, and must be at most %d", length, maxPadded)
	}
	if pad == "" {
		args[2].Fail("must not be empty")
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
	return column.by(func(f *flow.Flow, v *flow.Value) error {
		*v = orElse(f, *v, "")
		return rewrite(f)
	})
}

// orElse returns v as text, with a constant in place of NULL.
func orElse(f *flow.Flow, v flow.Value, constant string) flow.Value {
	return flow.Text(f.Let("coalesce(%s, %s)", f.Text(v), sqltext.String(constant)))
}

// dxDigest takes NULL for empty text, as DataX does.
func dxDigest(p config.Node) Transformer {
	column, args := parseArguments(p, "type", "charType")
	algorithm, letters := args[0].Required().Choice("md5", "sha1"), args[1].Required().Choice("toLowerCase", "toUpperCase")
	return column.by(func(f *flow.Flow, v *flow.Value) error {
		digest := gen.Call(algorithm, orElse(f, *v, "").SQL)
		if letters == "toUpperCase" {
			digest = gen.Call("upper", digest)
		}
		*v = flow.Text(f.Let("%s", digest))
		return nil
	})
}

func dxMap(p config.Node) Transformer {
	column, args := parseArguments(p, "operator", "value")
	op := args[0].Required().Choice("+", "-", "*", "/", "%", "^")
	operand, ok := flow.ParseDecimal(strings.TrimSpace(args[1].Text()))
	switch {
	case !ok:
		args[1].Fail("%q is not a number", args[1].Text())
	case (op == "/" || op == "%") && operand.Sign() == 0:
		args[1].Fail("cannot divide by zero")
	case op == "^" && (!flow.Rat(operand).IsInt() || operand.Sign() < 0 || flow.Rat(operand).Cmp(big.NewRat(flow.MaxDigits, 1)) > 0):
		args[1].Fail("an exponent must be a whole number from 0 to %d", flow.MaxDigits)
	}
	return column.rewrite(fmt.Sprintf("dx_map(%s %s)", op, args[1].Text()), "not a number, or too large a one", func(text string) (string, bool) {
		if d, ok := flow.ParseDecimal(text); ok {
			return flow.Calculate(d, op, operand)
		}
		return "", false
	})
}

func dxNullToDefault(p config.Node) Transformer {
	types := each.Map(p.Key("column").Required().List(), func(column config.Node) string {
		column.Ignore("name")
		return strings.ToLower(column.Key("type").Text())
	})
	return func(f *flow.Flow) error {
		for i, v := range f.Row[:min(len(types), len(f.Row))] {
			zero, zeroKind := "", flow.String
			switch types[i] {
			case "":
				continue
			case "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "long":
				zero, zeroKind = "0", flow.Long
			case "real", "float", "double", "decimal", "numeric":
				zero, zeroKind = "0.0", flow.Double
			case "bool", "boolean":
				zero, zeroKind = "false", flow.Bool
			case "bytes", "binary", "varbinary", "blob":
				zeroKind = flow.Bytes
			}
			if v.Type != tablefunc.Varchar && v.Kind == zeroKind && zeroKind != flow.String {
				f.Row[i].SQL = f.Let("coalesce(%s, '%s'::%v)", v, zero, v.Type)
			} else if f.Row[i] = orElse(f, v, zero); v.Kind == zeroKind {
				f.Row[i].Kind = v.Kind
			}
		}
		return nil
	}
}

// dxFilter drops the rows that match.
func dxFilter(p config.Node) Transformer {
	column, args := parseArguments(p, "operator", "expr")
	op, operand := args[0].Required().Choice("=", "==", "!=", "<", "<=", ">", ">=", "like", "not like"), args[1]
	if op == "==" {
		op = "="
	}
	if operand.Text() == "" {
		operand.Fail("must not be empty")
	}
	isLike := strings.HasSuffix(op, "like")
	if _, err := regexp.Compile(operand.Text()); isLike && err != nil {
		operand.Fail("%w (lookaround and backreferences are not supported)", err)
	}
	isNull := strings.EqualFold(operand.Text(), "null")
	dropsNull := op == "not like" || op == "=" && isNull || op == "!=" && !isNull

	return column.by(func(f *flow.Flow, v *flow.Value) (err error) {
		_, isExact := flow.ScaleOf(v.Type) // a number, though it may be passed on as text
		var matches string
		switch {
		case isLike:
			matches = fmt.Sprintf("%sregexp_full_match(%s, %s)", strings.TrimSuffix(strings.ToUpper(op), "LIKE"), f.Text(*v), sqltext.String(operand.Text()))
		case (v.Kind == flow.String || v.Kind == flow.Bool || v.Kind == flow.Bytes) && !isExact:
			// As bytes, so that no collation of the source has a say.
			matches = fmt.Sprintf("encode(%s) %s encode(%s)", f.Text(*v), op, sqltext.String(operand.Text()))
		case isNull && (op == "=" || op == "!="):
			matches = strconv.FormatBool(op == "!=")
		default:
			if matches, err = compare(f, *v, op, operand); err != nil {
				return err
			}
		}
		f.DropIf(fmt.Sprintf("(CASE WHEN %s IS NULL THEN %t ELSE %s END)", v, dropsNull, matches))
		return nil
	})
}

// compare returns the comparison of a number or a date with a constant.
func compare(f *flow.Flow, v flow.Value, op string, operand config.Node) (string, error) {
	text := strings.TrimSpace(operand.Text())
	number, isNumber := flow.ParseDecimal(text)
	_, notSmall := strconv.ParseInt(text, 10, 64)
	switch {
	case flow.IsTemporal(v.Type) && notSmall == nil:
		return fmt.Sprintf("epoch_us(%s) %s %s::HUGEINT * 1000", f.Retime(v, tablefunc.TimestampTZ), op, number.Text('f')), nil
	case flow.IsTemporal(v.Type):
		return "", operand.Errorf("%q is not a number; a date is compared as milliseconds since 1970", text)
	case !isNumber:
		return "", operand.Errorf("%q is not a number, but the column is one", text)
	case tablefunc.IsInteger(v.Type) && notSmall == nil:
		return fmt.Sprintf("%s %s %s", v, op, number.Text('f')), nil
	case v.Type == tablefunc.Double:
		return fmt.Sprintf("(NOT isnan(%s) AND %[1]s %s '%s'::DOUBLE OR isnan(%[1]s) AND %[4]t)", v, op, number.Text('f'), op == "!="), nil
	}
	function := f.Compiler.TextScalar("compare with "+text, tablefunc.Varchar, tablefunc.TinyInt, func(out *tablefunc.Vector, row int, text []byte) error {
		if d, ok := flow.ParseDecimal(string(text)); ok {
			return out.SetInt(row, int64(d.Cmp(number)))
		}
		return flow.ErrUnfit
	})
	order := f.Let("%s(%s)", function, f.Text(v))
	f.DirtyIfLost(v, order, "dx_filter: not a finite number")
	return fmt.Sprintf("%s %s 0", order, op), nil
}
