package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// dxFilter drops the rows that match.
func dxFilter(_ *Job, p node) transformer {
	column, args := parseArguments(p, "operator", "expr")
	op, operand := args[0].required().choice("=", "==", "!=", "<", "<=", ">", ">=", "like", "not like"), args[1]
	if op == "==" {
		op = "="
	}
	if operand.text() == "" {
		operand.fail("must not be empty")
	}
	isLike := strings.HasSuffix(op, "like")
	if _, err := regexp.Compile(operand.text()); isLike && err != nil {
		operand.fail("%w (lookaround and backreferences are not supported)", err)
	}
	isNull := strings.EqualFold(operand.text(), "null")
	dropsNull := op == "not like" || op == "=" && isNull || op == "!=" && !isNull

	return func(f *flow) error {
		v, err := column.in(f)
		if err != nil {
			return err
		}
		_, isExact := scaleOf(v.typ) // a number, though it may be passed on as text
		var matches string
		switch {
		case isLike:
			matches = fmt.Sprintf("%sregexp_full_match(%s, %s)", strings.TrimSuffix(strings.ToUpper(op), "LIKE"), f.text(*v), sqltext.String(operand.text()))
		case (v.kind == kindString || v.kind == kindBool || v.kind == kindBytes) && !isExact:
			// As bytes, so that no collation of the source has a say.
			matches = fmt.Sprintf("encode(%s) %s encode(%s)", f.text(*v), op, sqltext.String(operand.text()))
		case isNull && (op == "=" || op == "!="):
			matches = strconv.FormatBool(op == "!=")
		default:
			if matches, err = f.compare(*v, op, operand); err != nil {
				return err
			}
		}
		f.dropIf(fmt.Sprintf("(CASE WHEN %s IS NULL THEN %t ELSE %s END)", v, dropsNull, matches))
		return nil
	}
}

// compare returns the comparison of a number or a date with a constant.
func (f *flow) compare(v value, op string, operand node) (string, error) {
	text := strings.TrimSpace(operand.text())
	number, isNumber := parseDecimal(text)
	_, notSmall := strconv.ParseInt(text, 10, 64)
	switch {
	case isTemporal(v.typ) && notSmall == nil:
		return fmt.Sprintf("epoch_us(%s) %s %s::HUGEINT * 1000", f.retime(v, tablefunc.TimestampTZ), op, number), nil
	case isTemporal(v.typ):
		return "", operand.errorf("%q is not a number; a date is compared as milliseconds since 1970", text)
	case !isNumber:
		return "", operand.errorf("%q is not a number, but the column is one", text)
	case isInteger(v.typ) && notSmall == nil:
		return fmt.Sprintf("%s %s %s", v, op, number), nil
	case v.typ == tablefunc.Double:
		return fmt.Sprintf("(NOT isnan(%s) AND %[1]s %s '%s'::DOUBLE OR isnan(%[1]s) AND %[4]t)", v, op, number, op == "!="), nil
	}
	function := f.s.textScalar("compare with "+text, tablefunc.Varchar, tablefunc.TinyInt, func(out *tablefunc.Vector, row int, text []byte) error {
		if d, ok := parseDecimal(string(text)); ok {
			return out.SetInt(row, int64(d.compare(number)))
		}
		return errUnfit
	})
	order := f.let("%s(%s)", function, f.text(v))
	f.dirtyIfLost(v, order, "dx_filter: not a finite number")
	return fmt.Sprintf("%s %s 0", order, op), nil
}
