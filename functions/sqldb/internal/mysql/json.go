package mysql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// checkNumbers refuses valid JSON with a number that MySQL, which has only those of 64 bits, would round.
func checkNumbers(json []byte) error {
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			for i++; json[i] != '"'; i++ {
				if json[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			start := i
			for i < len(json) && strings.IndexByte("0123456789.eE+-", json[i]) >= 0 {
				i++
			}
			if !holdsNumber(json[start:i]) {
				return fmt.Errorf("MySQL's JSON would round the number %s; make the column LONGTEXT", json[start:i])
			}
		}
	}
	return nil
}

func holdsNumber(text []byte) bool {
	if _, ok := rdbms.AsDouble(text); ok {
		return true
	}
	_, signed := strconv.ParseInt(string(text), 10, 64)
	_, unsigned := strconv.ParseUint(string(text), 10, 64)
	return signed == nil || unsigned == nil
}
