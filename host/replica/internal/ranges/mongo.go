package ranges

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// learnCollection finds its UUID, and the types that the key's columns have by the documents seen so far.
func (t *table) learnCollection(ctx context.Context) error {
	uuid, err := t.engine.Texts(ctx, "SELECT uuid FROM "+t.MongoCall("mongo_shape", "sample_size = 1"))
	if err != nil {
		return err
	}
	t.storage = uuid[0]
	columns, err := t.engine.Columns(ctx, "FROM "+t.Relation())
	for _, c := range columns {
		if slices.Contains(t.Key, c.Name) {
			t.key = append(t.key, column{Column: c})
		}
	}
	return err
}

// aggregate returns the field v, as text, of a pipeline's few documents.
func (t *table) aggregate(ctx context.Context, stages ...string) ([]string, error) {
	rows, err := t.engine.Texts(ctx, "FROM "+t.MongoCall("mongo_aggregate", sqltext.String("["+strings.Join(stages, ", ")+"]"), "columns = {'v': 'VARCHAR'}"))
	return each.Map(rows, func(row []string) string { return row[0] }), err
}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text) // a string can be
	return string(quoted)
}

// bsonKinds has the types that can be a cursor, by the names that $type takes.
var bsonKinds = map[string]cursorKind{"date": instants, "number": numbers, "objectId": objectIDs, "string": texts}

// highestInCollection takes the type that most documents give the field. The others are read in every run.
func (t *table) highestInCollection(ctx context.Context, name string) (cursorKind, []string, error) {
	field, value := jsonText(name), jsonText("$"+name)
	common, err := t.aggregate(ctx, `{"$match": {`+field+`: {"$ne": null}}}`, `{"$limit": 100}`,
		`{"$sortByCount": {"$cond": [{"$isNumber": `+value+`}, "number", {"$type": `+value+`}]}}`, `{"$project": {"v": "$_id"}}`)
	if err != nil || len(common) == 0 {
		return "", nil, err
	}
	kind := bsonKinds[common[0]]
	switch kind {
	case "":
		return "", nil, fmt.Errorf("--cursor %s: a cursor is a date, a number, text or an ObjectId, and this field's type is %s", name, common[0])
	case instants:
		value = `{"$toLong": {"$floor": {"$divide": [{"$toLong": ` + value + `}, 1000]}}}`
	}
	values, err := t.aggregate(ctx, `{"$match": {`+field+`: {"$type": "`+common[0]+`"}}}`, `{"$sort": {`+field+`: -1}}`, fmt.Sprintf(`{"$limit": %d}`, margin),
		`{"$match": {`+field+`: {"$not": {"$type": "array"}}}}`, `{"$project": {"_id": 0, "v": {"$toString": `+value+`}}}`)
	return kind, values, err
}

// documentsSince asks for what is not below the bookmark, which also is a null, a missing field and any other type.
func (t *table) documentsSince(b bookmark) string {
	field := jsonText(b.Column)
	notBelow := func(constant string) string { return `{` + field + `: {"$not": {"$lt": ` + constant + `}}}` }
	var filter string
	switch b.Kind {
	case "":
		return "FROM " + t.Relation()
	case instants:
		filter = notBelow(fmt.Sprintf(`{"$date": {"$numberLong": "%d"}}`, b.time().UnixMilli()))
	case numbers:
		filter = notBelow(`{"$numberDecimal": "` + b.Since + `"}`)
	case objectIDs:
		filter = notBelow(`{"$oid": "` + b.Since + `"}`)
	case digitTexts:
		filter = fmt.Sprintf(`{"$or": [%s, {%s: {"$not": {"$regex": "^.{%d}$"}}}]}`, notBelow(jsonText(b.Since)), field, len(b.Since))
	case timeTexts:
		spaced, gap, lettered := b.timeBounds()
		filter = fmt.Sprintf(`{"$or": [%s, {%s: {"$gte": %q, "$lt": %q}}]}`, notBelow(jsonText(lettered)), field, spaced, gap)
	default:
		filter = notBelow(jsonText(b.Since))
	}
	return "FROM " + t.Matching(filter)
}
