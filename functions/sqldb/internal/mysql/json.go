package mysql

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// deepestJSON is MySQL's limit.
const deepestJSON = 100

// checkJSON refuses a document of which MySQL's JSON would keep less than all: it has only
// 64-bit numbers, and one value for each key. The server refuses what is no JSON at all.
func checkJSON(text []byte) error { return checkJSONValue(gjson.ParseBytes(text), 0) }

func checkJSONValue(value gjson.Result, depth int) (err error) {
	switch {
	case value.Type == gjson.Number && !holdsNumber(value.Raw):
		return fmt.Errorf("MySQL's JSON cannot hold the number %s: write the value as VARCHAR, to a text column", value.Raw)
	case value.Type != gjson.JSON:
		return nil
	case depth == deepestJSON:
		return errors.New("it is nested more deeply than MySQL's JSON allows")
	}
	seen := map[string]bool{}
	value.ForEach(func(key, member gjson.Result) bool {
		if key.Type == gjson.String {
			if seen[key.Str] {
				err = fmt.Errorf("an object has the key %q twice, of which MySQL's JSON would keep one", key.Str)
				return false
			}
			seen[key.Str] = true
		}
		err = checkJSONValue(member, depth+1)
		return err == nil
	})
	return err
}

func holdsNumber(text string) bool {
	if _, ok := rdbms.AsDouble([]byte(text)); ok {
		return true
	}
	_, signed := strconv.ParseInt(text, 10, 64)
	_, unsigned := strconv.ParseUint(text, 10, 64)
	return signed == nil || unsigned == nil
}
