package plugins

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/stream"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

func streamReader(j *Ends, p config.Node) Reader {
	count := p.Key("sliceRecordCount").Required()
	rows := count.AtLeast(1, 1)
	if rows > math.MaxInt64/j.channels {
		count.Fail("times the %d channels is more rows than can be counted", j.channels)
	}
	list := p.Key("column").Required()
	var declarations []string
	var kinds []flow.Kind
	for _, n := range list.List() {
		k := flow.ParseKind(n.Key("type"))
		typeName, constant := n.Key("type").TextOr("string"), n.Key("value")
		isConstant := n.Key("random").Blank() && n.Key("incr").Blank() && (n.Key("rule").Blank() || strings.EqualFold(n.Key("rule").Text(), "constant"))
		if isConstant {
			// A number that the column's type would respell stays the text that it is.
			d, isNumber := flow.ParseDecimal(constant.Required().Text())
			if isNumber && (k == flow.Double || k == flow.Long && d.Exponent == 0 && !flow.Rat(d).Num().IsInt64()) {
				typeName = "string"
			}
		}
		fields := []string{`"type": ` + gen.JSON(strings.TrimSpace(typeName))}
		for _, key := range []string{"value", "random", "incr", "rule", "dateFormat"} {
			if text := n.Key(key).Text(); text != "" {
				fields = append(fields, strconv.Quote(key)+": "+gen.JSON(text))
			}
		}
		declarations, kinds = append(declarations, "{"+gen.Commas(fields)+"}"), append(kinds, k)
	}
	query := fmt.Sprintf("FROM stream_read(%s, rows = %d)", sqltext.String("["+gen.Commas(declarations)+"]"), rows*j.channels)

	return func(e *Env) ([]*flow.Flow, error) {
		f, err := e.read(query)
		if wrong, ok := errors.AsType[*stream.ColumnError](err); ok {
			return nil, errors.New(list.Path + wrong.Place + ": " + wrong.Err.Error())
		} else if err != nil {
			return nil, list.Wrap(err)
		}
		for i, k := range kinds {
			f.Row[i].Kind = k
		}
		return []*flow.Flow{f}, nil
	}
}
