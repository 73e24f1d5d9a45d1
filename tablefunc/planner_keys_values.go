package tablefunc

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// keys are the values of a join's other side.
type keys struct {
	// bounds are the least and the greatest, unless there are none. All of them are in list, unless they are too many.
	bounds, list []Value
	// These say that one is NULL, that one is vague, and that there are too many rows to tell.
	null, vague, unknown bool
}

// keysOf asks the other side of a join, if that has at most some number of rows. It has its own
// query for a few, since each takes a millisecond or two.
func (p *planner) keysOf(join *join, query string, most int64) (found keys, err error) {
	const few = `SELECT %s, (key IS NULL)::VARCHAR, vague::VARCHAR FROM (%s LIMIT %d + 1) ORDER BY key ASC`
	rows, err := p.ask(fmt.Sprintf(few, keyText("key", join.typ), query, ChunkRows))
	if slices.ContainsFunc(rows, func(row []string) bool { return row[2] == "true" }) {
		return keys{vague: true}, err
	}
	if len(rows) > ChunkRows {
		return p.manyKeysOf(join, query, most)
	}
	for _, row := range slices.CompactFunc(rows, slices.Equal) {
		if row[1] == "true" {
			found.null = true
		} else {
			found.list = append(found.list, keyValue(row[0], join.typ))
		}
	}
	if len(found.list) > 0 {
		found.bounds = []Value{found.list[0], found.list[len(found.list)-1]}
	}
	return found, err
}

func (p *planner) manyKeysOf(join *join, query string, most int64) (keys, error) {
	const summary = `SELECT system.main.bool_or(key IS NULL)::VARCHAR, system.main.bool_or(vague)::VARCHAR, (system.main.count_star() > %[2]d)::VARCHAR,
		system.main.approx_count_distinct(key)::VARCHAR, %[3]s, %[4]s FROM (%[1]s LIMIT %[2]d + 1)`
	rows, err := p.ask(fmt.Sprintf(summary, query, most, keyText("system.main.min(key)", join.typ), keyText("system.main.max(key)", join.typ)))
	if err != nil {
		return keys{}, err
	}
	facts := rows[0]
	found := keys{null: facts[0] == "true", vague: facts[1] == "true", unknown: facts[2] == "true"}
	estimate, _ := strconv.ParseInt(facts[3], 10, 64)
	if estimate == 0 || found.vague || found.unknown {
		return found, nil
	}
	found.bounds = []Value{keyValue(facts[4], join.typ), keyValue(facts[5], join.typ)}
	if !join.IsEquality() || estimate > 2*maxKeys {
		return found, nil
	}
	const distinct = "SELECT %s FROM (SELECT DISTINCT key FROM (%s) WHERE key IS NOT NULL) ORDER BY key ASC LIMIT %d + 1"
	if rows, err = p.ask(fmt.Sprintf(distinct, keyText("key", join.typ), query, maxKeys)); len(rows) <= maxKeys {
		found.list = each.Map(rows, func(row []string) Value { return keyValue(row[0], join.typ) })
	}
	return found, err
}

// keyText returns the SQL for the text that keyValue reads.
func keyText(key string, t Type) string {
	switch t {
	case Blob:
		return "system.main.hex(" + key + ")"
	case TimestampTZ: // in UTC, whatever the session's zone and calendar
		return fmt.Sprintf(`CASE WHEN system.main.isfinite(%s) THEN system.main.make_timestamp(system.main.epoch_us(%[1]s))::VARCHAR || '+00'
			ELSE %[1]s::VARCHAR END`, key)
	}
	return key + "::VARCHAR"
}

func keyValue(text string, t Type) Value {
	if t == Blob {
		blob, _ := hex.DecodeString(text)
		text = string(blob)
	}
	return Value{typ: t, text: text, valid: true}
}

// maxRanges is how many a source is sent for keys that each stand for many values, as a day does.
const maxRanges = 100

// conditions returns what follows for the Subject from keys that are not NULL.
func (j *join) conditions(found keys, t *translator) (all []Condition, ok bool) {
	if found.bounds == nil {
		return nil, true
	}
	if j.IsEquality() && found.list != nil {
		listed := Condition{Op: In, Values: found.list}
		if len(found.list) == 1 {
			listed.Op = Equal
		}
		if listed, ok = t.apply(listed, j.Subject); ok && len(listed.Terms) <= maxRanges {
			return []Condition{listed}, true
		}
	}
	for i, op := range []Op{GreaterEqual, LessEqual} {
		if !j.IsEquality() && comparisons[j.Kind] != op {
			continue
		}
		bound, ok := t.apply(Condition{Op: op, Values: []Value{found.bounds[i]}}, j.Subject)
		if !ok {
			return nil, false
		}
		all = append(all, bound)
	}
	return all, true
}

// restrict adds the condition that follows from the keys to the target's, if there is one.
func (j *join) restrict(found keys, t *translator) bool {
	all, ok := j.conditions(found, t)
	if !ok {
		return false
	}
	isNull := Condition{Op: IsNull, Column: j.place.Column, Path: j.place.Path}
	n := j.target
	switch nulls := j.Marks || found.null && j.Kind == pushdown.NotDistinctFrom; {
	case !nulls:
		n.needless = n.needless || all == nil
	case len(all) == 0:
		all = []Condition{isNull}
	case len(all) == 1:
		all = []Condition{{Op: Or, Terms: []Condition{all[0], isNull}}}
	default:
		all = []Condition{{Op: Or, Terms: []Condition{{Op: And, Terms: all}, isNull}}}
	}
	n.Where = slices.Concat(n.Where, each.Where(all, func(c Condition) bool { return !hasCondition(n.Where, c) }))
	n.keyed = n.keyed || j.IsEquality() && found.list != nil || found.bounds == nil
	return true
}
