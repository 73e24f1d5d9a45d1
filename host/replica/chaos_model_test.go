package replica_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

// A model makes random changes in a source, and knows what that has.
type model struct {
	*rand.Rand
	t       *testing.T
	from    source
	tables  []*modelTable
	history []string
	// serial grows with each use, for keys, stamps and names.
	serial, drifts int
}

type modelTable struct {
	name   string
	key    keyKind
	fields []*field
	rows   []row
	// freed has keys that are no longer in use.
	freed []string
}

type keyKind int

const (
	numberKeys keyKind = iota
	textKeys
	mixedKeys
	noKeys // there is an id all the same
)

// A row has values as Extended JSON. Its n tells it from all others, and outlasts a change of its id.
type row map[string]string

// A field has values of its level, and of those below.
type field struct {
	name  string
	level level
}

type level int

const (
	smallNumbers level = iota
	largeNumbers
	fractions
	words
	documents
	deepDocuments
)

func newModel(t *testing.T, from source, random *rand.Rand) *model {
	m := &model{Rand: random, t: t, from: from}
	// A cursor reads the last 100 rows anyway.
	m.addTable(numberKeys, 300)
	m.addTable(textKeys, 140)
	return m
}

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

func (m *model) next() int {
	m.serial++
	return m.serial
}

func pick[T any](m *model, all []T) T { return all[m.IntN(len(all))] }

// stamp leaves hours between two, which is more than a cursor goes back.
func stamp(serial int) string {
	return `{"$date": "` + time.Date(2001, 1, 1, 2*serial, 0, 0, 0, time.UTC).Format(time.RFC3339) + `"}`
}

func (m *model) value(l level) string {
	if m.IntN(8) == 0 {
		return "null"
	}
	if m.IntN(3) == 0 && (l < documents || m.from.isLoose()) {
		l = level(m.IntN(int(l) + 1))
	}
	switch n := m.IntN(1000); l {
	case smallNumbers:
		return strconv.Itoa(n)
	case largeNumbers:
		return strconv.Itoa(n + 1<<40)
	case fractions:
		return fmt.Sprintf(pick(m, []string{`%d.25`, `{"$numberDecimal": "%d.5"}`, `{"$numberDecimal": "%d.0625"}`}), n)
	case words:
		return pick(m, []string{`""`, `"a"`, `"A"`, `"a "`, `"it's"`, `"é😀"`, fmt.Sprintf(`"w%d"`, n)})
	case documents:
		return fmt.Sprintf(`{"a": %d, "b": {"c": "w%[1]d"}}`, n)
	default:
		return fmt.Sprintf(`{"a": %d, "b": {"new%d": [{"d": %d.5}]}}`, n<<32, m.drifts, n)
	}
}

// newKey returns one that no row has had.
func (m *model) newKey(t *modelTable) string {
	switch n := m.next(); {
	case t.key == textKeys, t.key == mixedKeys && n%2 == 0:
		return fmt.Sprintf(`"k%d"`, n)
	case n%5 == 0: // among the old ones
		return strconv.Itoa(-n)
	default:
		return strconv.Itoa(n)
	}
}

// freeKey returns one that no row has now. In a loose source it may be the text of another.
func (m *model) freeKey(t *modelTable) string {
	if t.key == mixedKeys && m.from.isLoose() && len(t.rows) > 0 {
		twin := `"` + strings.Trim(pick(m, t.rows)["id"], `"`) + `"`
		if !slices.ContainsFunc(t.rows, func(r row) bool { return r["id"] == twin }) && !slices.Contains(t.freed, twin) {
			return twin
		}
	}
	if len(t.freed) == 0 || m.IntN(2) == 0 {
		return m.newKey(t)
	}
	key := t.freed[len(t.freed)-1]
	t.freed = t.freed[:len(t.freed)-1]
	return key
}

func (m *model) newRow(t *modelTable, key string) row {
	n := m.next()
	r := row{"id": key, "n": strconv.Itoa(n), "stamp": stamp(n)}
	if m.IntN(40) == 0 {
		r["stamp"] = "null"
	}
	for _, f := range t.fields {
		r[f.name] = m.value(f.level)
	}
	return r
}

func (m *model) insert(t *modelTable, rows ...row) {
	m.note("insert %d into %s: %v", len(rows), t.name, rows[0])
	m.from.insert(t, rows)
	t.rows = append(t.rows, rows...)
}

func (m *model) fill(t *modelTable, count int) {
	m.insert(t, each.Map(make([]row, count), func(row) row { return m.newRow(t, m.newKey(t)) })...)
}

func (m *model) delete(t *modelTable, i int) {
	m.note("delete from %s: %v", t.name, t.rows[i])
	m.from.delete(t, t.rows[i])
	t.freed, t.rows = append(t.freed, t.rows[i]["id"]), slices.Delete(t.rows, i, i+1)
}

// update gives a row a key, and new values in some fields.
func (m *model) update(t *modelTable, i int, key string, fields ...*field) {
	old, changes := t.rows[i], row{"stamp": stamp(m.next())}
	if key != old["id"] {
		changes["id"], t.freed = key, append(t.freed, old["id"])
	}
	for _, f := range fields {
		changes[f.name] = m.value(f.level)
	}
	m.note("update %s %s: %v", t.name, old["id"], changes)
	m.from.update(t, old, changes)
	maps.Copy(old, changes)
}

func (m *model) addTable(key keyKind, rows int) {
	t := &modelTable{name: fmt.Sprint("t", len(m.tables)), key: key, fields: []*field{{"v", smallNumbers}, {"w", words}, {"doc", documents}}}
	m.tables = append(m.tables, t)
	m.from.create(t)
	m.fill(t, rows)
}

func (m *model) several(act func()) {
	for range 4 + m.IntN(12) {
		act()
	}
}

// change writes rows.
func (m *model) change() {
	t := pick(m, m.tables)
	if len(t.rows) == 0 {
		m.fill(t, 3)
	}
	i := m.IntN(len(t.rows))
	if m.IntN(3) == 0 { // which has likely just been written
		i = len(t.rows) - 1
	}
	switch m.IntN(7) {
	case 0:
		m.fill(t, 1+m.IntN(20))
	case 1:
		m.insert(t, m.newRow(t, m.freeKey(t)))
	case 2:
		m.delete(t, i)
	case 3: // which neither a cursor nor a count shows
		late := m.newRow(t, m.newKey(t))
		late["stamp"] = stamp(-1000)
		m.delete(t, i)
		m.insert(t, late)
	case 4:
		m.update(t, i, m.freeKey(t))
	default:
		m.update(t, i, t.rows[i]["id"], pick(m, t.fields))
	}
}

func (m *model) changeOrDrift() {
	if m.IntN(10) == 0 {
		m.drift()
	} else {
		m.change()
	}
}

// drift changes the shape of a table, empties or replaces one, or makes one.
func (m *model) drift() {
	m.drifts++
	t := pick(m, m.tables)
	f := pick(m, t.fields)
	switch choice := m.IntN(11); {
	case choice == 0 && len(m.tables) < 5:
		m.addTable(pick(m, []keyKind{numberKeys, textKeys, noKeys}), 1+m.IntN(150))
	case choice == 1:
		m.note("truncate %s", t.name)
		m.from.truncate(t)
		t.rows = nil
		m.fill(t, 1+m.IntN(200))
	case choice == 4 && t.key != mixedKeys && len(t.rows) > 0:
		m.restore(t)
	case choice == 5 && len(t.fields) > 1 && !m.from.isLoose():
		m.dropField(t, f)
		return
	case choice == 2 && t.key == numberKeys:
		m.note("mix the keys of %s", t.name)
		t.key = mixedKeys
		m.from.alter(t, &field{"id", words}, false)
		m.insert(t, m.newRow(t, m.freeKey(t)))
	case choice == 3 && len(t.fields) < 8:
		f = &field{fmt.Sprint("f", m.next()), level(m.IntN(int(deepDocuments)))}
		m.note("add to %s: %v", t.name, *f)
		t.fields = append(t.fields, f)
		m.from.alter(t, f, true)
	case f.level >= documents:
		f.level = deepDocuments
	case f.level < words || m.from.isLoose():
		f.level = min(f.level+level(1+m.IntN(3)), max(f.level+1, words))
		m.note("widen in %s: %v", t.name, *f)
		m.from.alter(t, f, false)
	}
	for i := 0; i < 3 && len(t.rows) > 0; i++ {
		at := m.IntN(len(t.rows))
		m.update(t, at, t.rows[at]["id"], f)
	}
}

// restore makes a table anew, with its keys and stamps. One row has a value that its stamp does not tell of.
func (m *model) restore(t *modelTable) {
	rows := t.rows
	pick(m, rows)["n"], t.rows = strconv.Itoa(m.next()), nil
	m.note("restore %s", t.name)
	m.from.recreate(t)
	m.insert(t, each.Map(rows, func(r row) row {
		for _, f := range t.fields {
			r[f.name] = cmp.Or(r[f.name], "null")
		}
		return r
	})...)
}

func (m *model) dropField(t *modelTable, f *field) {
	m.note("drop from %s: %v", t.name, *f)
	m.from.drop(t, f)
	t.fields = slices.DeleteFunc(t.fields, func(other *field) bool { return other == f })
	for _, r := range t.rows {
		delete(r, f.name)
	}
}

// check compares the model with what a target's own client reads.
func (m *model) check(to *synctest.DB) {
	m.t.Helper()
	asText := map[string]string{"duckdb": "to_json(%s)::VARCHAR", "sqlite": "CAST(%s AS TEXT)"}[to.Kind]
	for _, t := range m.tables {
		names := []string{"n", "id", "stamp"}
		for _, f := range t.fields { // a collection has no field that no document has
			if slices.ContainsFunc(t.rows, func(r row) bool { return r[f.name] != "" }) {
				names = append(names, f.name)
			}
		}
		query := "SELECT " + each.Join(names, ", ", func(name string) string {
			return strings.Replace(cmp.Or(asText, "%s"), "%s", m.from.nameOf(name), 1)
		}) + " FROM " + t.name + fmt.Sprint(" -- ", m.next()) // or the client would keep a plan for the old types
		counts := map[string]int{}
		for _, line := range to.Rows(m.t, query) {
			counts[each.Join(strings.Split(line, "|"), "|", func(cell string) string { return meaning(cell) })]++
		}
		for _, r := range t.rows {
			counts[each.Join(names, "|", func(name string) string { return meaning(cmp.Or(r[name], "null")) })]--
		}
		maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
		if len(counts) > 0 {
			m.t.Fatalf("%s: the copy has rows of %v too many times (1) or too few (-1):\n%.2000s", t.name, names,
				each.Join(slices.Sorted(maps.Keys(counts)), "\n", func(line string) string { return fmt.Sprint(line, ": ", counts[line]) }))
		}
	}
}

// meaning spells a value alike in whichever type it is stored: as itself, as text or as JSON.
func meaning(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(v)) // the decoder has checked it
		return exact.RatString()
	case []any:
		return "[" + each.Join(v, ", ", meaning) + "]"
	case map[string]any:
		var fields []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if strings.HasPrefix(name, "$") {
				return meaning(v[name])
			} else if v[name] != nil { // a STRUCT has every field
				fields = append(fields, name+": "+meaning(v[name]))
			}
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	text := fmt.Sprint(value)
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return meaning(value)
	}
	for _, zone := range []string{"", "Z07", "Z07:00"} {
		if at, err := time.Parse(time.DateTime+zone, strings.Replace(text, "T", " ", 1)); err == nil {
			return at.UTC().Format(time.RFC3339Nano)
		}
	}
	return text
}
