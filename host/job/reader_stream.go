package job

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

func streamReader(j *Job, p node) reader {
	count := p.key("sliceRecordCount").required()
	rows := count.atLeast(1, 1)
	if rows > math.MaxInt64/j.channels {
		count.fail("times the %d channels is more rows than can be counted", j.channels)
	}
	list := p.key("column").required()
	var declarations []string
	var kinds []kind
	for _, n := range list.list() {
		k := n.key("type").kind()
		typeName, constant := n.key("type").textOr("string"), n.key("value")
		isConstant := n.key("random").blank() && n.key("incr").blank() && (n.key("rule").blank() || strings.EqualFold(n.key("rule").text(), "constant"))
		if isConstant {
			// A number that the column's type would respell stays the text that it is.
			d, isNumber := parseDecimal(constant.required().text())
			if isNumber && (k == kindDouble || k == kindLong && d.scale == 0 && !d.digits.IsInt64()) {
				typeName = "string"
			}
		}
		fields := []string{`"type": ` + quoteJSON(strings.TrimSpace(typeName))}
		for _, key := range []string{"value", "random", "incr", "rule", "dateFormat"} {
			if text := n.key(key).text(); text != "" {
				fields = append(fields, strconv.Quote(key)+": "+quoteJSON(text))
			}
		}
		declarations, kinds = append(declarations, "{"+commas(fields)+"}"), append(kinds, k)
	}
	query := fmt.Sprintf("FROM stream_read(%s, rows = %d)", sqltext.String("["+commas(declarations)+"]"), rows*j.channels)

	return func(s *session) ([]*flow, error) {
		f, err := s.read(query)
		if err != nil {
			// stream_read gives the rest of the path.
			if _, rest, ok := strings.Cut(err.Error(), "stream_read: columns["); ok {
				rest, _, _ = strings.Cut(rest, "\n")
				return nil, errors.New(list.path + "[" + rest)
			}
			return nil, list.wrap(err)
		}
		for i, k := range kinds {
			f.row[i].kind = k
		}
		return []*flow{f}, nil
	}
}

// kind reads the name of one of Addax's types.
func (n node) kind() kind {
	return map[string]kind{
		"string": kindString, "long": kindLong, "int": kindLong, "double": kindDouble, "bool": kindBool, "boolean": kindBool,
		"date": kindDate, "timestamp": kindTimestamp, "bytes": kindBytes,
	}[n.choice("string", "long", "int", "double", "bool", "boolean", "date", "timestamp", "bytes")]
}
