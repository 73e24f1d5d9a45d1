package tablefunc

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// maxKeys is the most that a source is sent. Beyond it, it is sent their range.
const maxKeys = 100_000

// A join is a comparison by which a scan could fetch less, once the values of its other side are known.
type join struct {
	pushdown.Match
	target *need
	place  Condition // the Column and Path of the Subject
	typ    Type      // of the Subject, and so of the keys
	ways   []pushdown.Keys
	// why says why the scan has no condition from it. It is "" once the join is settled.
	why string
}

// joins are those of one statement.
type joins struct {
	*planner
	writer pushdown.Writer
	all    []*join
	// feeders has each scan that a join can ask for keys, by its Get.
	feeders map[*pushdown.Operator]*feeder
}

// findKeys adds to each need what the other sides of its joins allow. Local tables and files come
// first. Then sources feed each other, from the one that is likely to have the fewest rows.
func (p *planner) findKeys() error {
	j := &joins{planner: p, feeders: map[*pushdown.Operator]*feeder{}}
	j.find()
	for {
		for _, join := range j.all {
			if err := j.settle(join); err != nil {
				return p.giveUp(err)
			}
		}
		next := j.nextFeeder()
		if next == nil {
			break
		}
		if err := j.feed(next); err != nil {
			return err
		}
	}
	for _, join := range j.all {
		if join.why != "" {
			join.target.kept = append(join.target.kept, join.label()+": "+join.why)
		}
	}
	if runs := p.conn.executed(p.runs); p.root != nil && !p.rehearses() && slices.ContainsFunc(p.files, (*file).isRead) {
		p.runs = standIn(runs, p.parts, (*file).isRead)
	}
	return nil
}

// giveUp lets the statement run as it is written, after the other side of a join has failed: it
// may never reach the bad value. In the user's transaction it is too late for that.
func (p *planner) giveUp(failure error) error {
	if !p.begun || p.ctx.Err() != nil {
		return failure
	}
	p.rollback()
	p.root, p.needs, p.refusal = nil, nil, errors.New("the other side of a join could not be read first")
	return nil
}

// rehearses reports whether the statement is an EXPLAIN that runs nothing.
func (p *planner) rehearses() bool { return p.runs.Begins("explain") && !p.runs.Analyzes() }

func (j *joins) find() {
	for _, n := range j.needs {
		if n.call.plan.Push == nil || n.call.plan.Effects {
			continue
		}
		matches := n.path.Get.Matches(j.conn.connector.db.isVolatile)
		for _, m := range matches {
			// A key that an outdated type cannot hold would be dropped. The scan will ask to be bound again.
			if m.IsCast() && n.call.plan.Recheck != nil && j.conn.session(j.statement).recheck() {
				continue
			}
			if place, typ, ok := j.translatorOf(n).place(m.Subject.Uncast()); ok && isKey(typ) {
				j.add(&join{Match: m, target: n, place: place, typ: typ})
			}
		}
		if len(matches) == 0 && n.Top == nil && n.Grouping == nil && n.path.Get.Joined() {
			n.kept = append(n.kept, "the keys of a join: it needs rows that have no partner, or compares no plain column of this source")
		}
	}
	if len(j.all) == 0 {
		return
	}
	session := j.all[0].target.call.caller
	j.writer = pushdown.Writer{
		Rows: j.rowsOf, Ours: j.conn.connector.db.isVolatile, InUTC: isUTC(session.TimeZone) && session.Gregorian(),
		Collates: capi.Setting(j.conn.inside.Handle, "default_collation") != "", KeepsOrder: j.conn.keepsOrder(),
	}
	for _, join := range j.all {
		join.ways = slices.DeleteFunc(j.writer.Keys(join.Match), func(way pushdown.Keys) bool { return slices.Contains(way.Calls, join.target.path.Get) })
	}
}

// add takes a join on a column, or on one that is cast to another type of time.
func (j *joins) add(join *join) {
	if cast := join.Subject; cast.Kind == pushdown.Cast {
		to, _ := ParseType(cast.Type.String())
		if grainOf(join.typ) == 0 || grainOf(to) == 0 || cast.Operands[0].Kind == pushdown.Cast || cast.Tries() ||
			cast.IgnoresZone() && !isUTC(join.target.call.caller.TimeZone) {
			join.target.kept = append(join.target.kept, fmt.Sprintf("%s: it is compared as %v, so cast the other side to %v", join.label(), cast.Type, join.typ))
			return
		}
		join.typ = to
	}
	join.why = "the other side may give other values each time, or is too involved to be asked first"
	j.all = append(j.all, join)
}

func isKey(t Type) bool {
	switch t.(type) {
	case Basic, Decimal, Enum:
		return true
	}
	return false
}

func (j *join) label() string {
	return "the keys of a join on " + strings.Join(append([]string{j.target.call.plan.Columns[j.place.Column].Name}, j.place.Path...), ".")
}

// rowsOf is the writer's Rows.
func (j *joins) rowsOf(get *pushdown.Operator) string {
	if f := j.fileOf(get); f != nil {
		return f.call()
	}
	if f := j.feederOf(get); f != nil {
		return f.call()
	}
	return ""
}

// fileOf returns the file of a Get, or nil if it has none that can be read ahead.
func (j *joins) fileOf(get *pushdown.Operator) *file {
	i := slices.IndexFunc(j.files, func(f *file) bool { return f.get == get && !f.fixed })
	if i < 0 {
		return nil
	}
	return j.files[i]
}

// settle gives a join's target its condition, by the first way whose sources have been read.
func (j *joins) settle(join *join) error {
	for i := 0; i < len(join.ways) && join.why != ""; i++ {
		way := join.ways[i]
		if slices.ContainsFunc(way.Calls, j.awaits) {
			join.why = "the other side is not known to be small"
			continue
		}
		join.ways, i = slices.Delete(join.ways, i, i+1), i-1
		if err := j.follow(join, way); err != nil {
			return err
		}
	}
	return nil
}

func (j *joins) follow(join *join, way pushdown.Keys) error {
	// To read a file takes a fraction of the time that the source would take for as many rows.
	rows := cmp.Or(join.target.call.plan.Rows, usualRows)
	most := min(max(rows, 2*maxKeys), 40*maxKeys)
	for _, get := range way.Calls {
		if from := j.feeders[get]; from != nil && j.rehearses() {
			join.why, join.target.keyed = "", true
			join.target.later = append(join.target.later, join.label()+", unless "+from.need.call.table.Name+" gives too many rows")
			return nil
		}
		f := j.fileOf(get)
		if f == nil {
			continue
		}
		if !f.isRead() && f.exceeds < most {
			if err := j.readFile(f, j.writer.Wanted(get), most); err != nil {
				return err
			}
		}
		if !f.isRead() {
			if join.why = fmt.Sprintf("the other side has more than %d rows", most); f.spelt != nil {
				join.why += ", or numbers that read otherwise as text: give its reader their type"
			}
			return nil
		}
	}
	if way.MayNotBind() { // which would end the transaction
		if answer, err := j.ask(pushdown.Query(way.SQL + " LIMIT 0")); err != nil || !pushdown.Binds(answer[0][0]) {
			return err
		}
	}
	most = 10 * max(rows, most)
	found, err := j.keysOf(join, way.SQL, most)
	switch {
	case err != nil:
	case found.unknown:
		join.why = fmt.Sprintf("the other side has more than %d rows", most)
	case found.vague:
		join.why = "one of them cannot be worked out, or is beyond what the column's type tells apart"
	case found.null && join.Marks:
		join.why = "one of them is NULL, for which IN depends on every row"
	case join.restrict(found, j.translatorOf(join.target)):
		join.why = ""
	default:
		join.why = "one of them is a time that the column's type may not have"
	}
	return err
}

// usualRows stands for the size of a source that gives no estimate.
const usualRows = 1_000_000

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
	if len(rows) > ChunkRows {
		return p.manyKeysOf(join, query, most)
	}
	for _, row := range slices.CompactFunc(rows, slices.Equal) {
		if found.vague = found.vague || row[2] == "true"; row[1] == "true" {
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
