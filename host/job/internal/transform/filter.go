package transform

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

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

	return func(f *flow.Flow) error {
		v, err := column.in(f)
		if err != nil {
			return err
		}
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
	}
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
