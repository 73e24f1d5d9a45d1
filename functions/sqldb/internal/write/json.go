package write

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func checkJSON(d *rdbms.Domain, text []byte) error {
	if !gjson.ValidBytes(text) {
		return errors.New("it is not valid JSON, which has no bare text, NaN or infinity")
	}
	if !d.DistinctKeys {
		return nil
	}
	if key, found := repeatedKey(text); found {
		return fmt.Errorf("it has the key %q twice, and the server would keep one", key)
	}
	return nil
}

// repeatedKey looks in each object of valid JSON, in one pass however deep they lie.
func repeatedKey(text []byte) (key []byte, found bool) {
	keys, objects := make([][]byte, 0, 32), make([]int, 0, 8) // where the keys of each open object begin
	var last []byte
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			start := i
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			last = text[start : i+1]
		case ':':
			if key = last[1 : len(last)-1]; bytes.IndexByte(key, '\\') >= 0 {
				key = []byte(gjson.ParseBytes(last).Str)
			}
			keys = append(keys, key)
		case '{':
			objects = append(objects, len(keys))
		case '}':
			first := objects[len(objects)-1]
			slices.SortFunc(keys[first:], bytes.Compare)
			for k := first + 1; k < len(keys); k++ {
				if bytes.Equal(keys[k-1], keys[k]) {
					return keys[k], true
				}
			}
			keys, objects = keys[:first], objects[:len(objects)-1]
		}
	}
	return nil, false
}
