package mongo

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// In SQL an ObjectId is text. To write one back as it was, the sink must know which field
// of a scan its column comes from, and what that field has held.

// A hexKind says what 24 hex digits have stood for: one thing, or both.
type hexKind = uint32

const (
	wasObjectID hexKind = 1 << iota
	wasText
)

// A textField stands for the VARCHAR at one path, in every scan of a statement.
type textField struct {
	census *census
	label  string // unlike any ENUM of the user's
	kinds  atomic.Uint32
	unused bool // no column of the sink comes from it
}

// censusSize bounds the values whose kind is remembered one by one. They are needed only
// for a column that has both kinds.
const censusSize = 500_000

type census struct {
	fields []*textField
	byPath map[string]*textField
	// blend stands for all fields, and for other text too, as in coalesce(id, 'none').
	blend   textField
	unblend bool // no column of the sink is one

	full  atomic.Bool
	mu    sync.Mutex
	kinds map[sighting]hexKind
}

type sighting struct {
	field *textField
	id    bson.ObjectID
}

const (
	labelPrefix = "gadwall field "
	anyPath     = "*" // paths within a column are empty, or start with a dot
)

func (l *census) field(path string) *textField {
	if l.byPath == nil {
		l.byPath, l.kinds, l.blend.census = map[string]*textField{}, map[sighting]hexKind{}, l
		l.blend.kinds.Store(wasText)
	}
	if l.byPath[path] == nil {
		l.byPath[path] = &textField{census: l, label: labelPrefix + strconv.Itoa(len(l.fields))}
		l.fields = append(l.fields, l.byPath[path])
	}
	return l.byPath[path]
}

func parseHex(text []byte) (id bson.ObjectID, ok bool) {
	if len(text) != hex.EncodedLen(len(id)) {
		return id, false
	}
	_, err := hex.Decode(id[:], text)
	return id, err == nil
}

// note records a value on its way into a column.
func (f *textField) note(v value) {
	var id bson.ObjectID
	var kind hexKind
	switch v.kind {
	case bson.TypeObjectID:
		id, kind = bson.ObjectID(v.data), wasObjectID
	case bson.TypeString, bson.TypeSymbol:
		if parsed, ok := parseHex(v.text()); ok {
			id, kind = parsed, wasText
		}
	}
	if kind != 0 && !f.unused {
		f.record(id, kind)
	}
	if kind != 0 && !f.census.unblend {
		f.census.blend.record(id, kind)
	}
}

func (f *textField) record(id bson.ObjectID, kind hexKind) {
	f.kinds.Or(kind)
	if l := f.census; !l.full.Load() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.kinds[sighting{f, id}] |= kind
		l.full.Store(len(l.kinds) > censusSize)
	}
}

// heldObjectID reports whether hex digits from the field were an ObjectId.
func (f *textField) heldObjectID(id bson.ObjectID) (bool, error) {
	const cure = "name the column in object_ids, or cast it to VARCHAR"
	if kinds := f.kinds.Load(); kinds != wasObjectID|wasText {
		return kinds == wasObjectID, nil
	}
	l := f.census
	l.mu.Lock()
	defer l.mu.Unlock()
	switch kind := l.kinds[sighting{f, id}]; {
	case l.full.Load():
		return false, fmt.Errorf("it may hold both ObjectIds and text like them, too many to tell apart: %s", cure)
	case kind == wasObjectID|wasText:
		return false, fmt.Errorf("%s was read both as an ObjectId and as text: %s", id.Hex(), cure)
	default:
		return kind == wasObjectID, nil
	}
}

// traceText finds the origins of the query's text, by giving the scans' text other types.
// Any function takes an ENUM or JSON as VARCHAR, and returns VARCHAR. Where either meets
// other text, as in a UNION, the ENUM gives way and the JSON does not.
func (q inquiry) traceText() {
	q.origins = make([]map[string]*textField, len(q.columns))
	for i := range q.origins {
		q.origins[i] = map[string]*textField{}
	}
	l := &q.census
	q.trace(l.fields, func(*textField) tablefunc.Type { return tablefunc.JSON })
	q.trace(l.fields, func(f *textField) tablefunc.Type { return tablefunc.Enum{f.label} })

	used := map[*textField]bool{}
	for _, origins := range q.origins {
		for _, f := range origins {
			used[f] = true
		}
	}
	for _, f := range l.fields {
		f.unused = !used[f]
	}
	l.unblend = !used[&l.blend]
}

func (q inquiry) trace(fields []*textField, mark func(*textField) tablefunc.Type) {
	if len(fields) == 0 {
		return
	}
	marks := map[*textField]tablefunc.Type{}
	for _, f := range fields {
		marks[f] = mark(f)
	}
	q.recast(func(s *source, columns []tablefunc.Column) []tablefunc.Column {
		for i, c := range s.columns {
			columns[i].Type = c.marked(marks)
		}
		return columns
	})
	marked := q.describe()
	if len(marked) != len(q.columns) { // a slice or COLLATE takes no ENUM, so find the field at fault
		if half := len(fields) / 2; half > 0 {
			q.trace(fields[:half], mark)
			q.trace(fields[half:], mark)
		}
		return
	}
	for i, c := range marked {
		if mentions(c.Type, labelPrefix) {
			q.origins[i][anyPath] = &q.census.blend
		}
		isText := map[string]bool{}
		eachLeaf("", q.columns[i].Type, func(path string, t tablefunc.Type) { isText[path] = t == tablefunc.Varchar })
		eachLeaf("", c.Type, func(path string, t tablefunc.Type) {
			if f := q.census.markedBy(t); f != nil && isText[path] {
				q.origins[i][path] = f
			}
		})
	}
}

// markedBy returns the field that a type stands for, or nil.
func (l *census) markedBy(t tablefunc.Type) *textField {
	if members, ok := t.(tablefunc.Enum); ok && len(members) == 1 {
		if i, err := strconv.Atoi(strings.TrimPrefix(members[0], labelPrefix)); err == nil && uint(i) < uint(len(l.fields)) {
			return l.fields[i]
		}
	}
	if t == tablefunc.JSON {
		return &l.blend
	}
	return nil
}

// marked returns the layout's type, with marks in place of text.
func (l *layout) marked(marks map[*textField]tablefunc.Type) tablefunc.Type {
	switch t := l.typ.(type) {
	case tablefunc.Struct:
		fields := slices.Clone(t)
		for i, child := range l.children {
			fields[i].Type = child.marked(marks)
		}
		return fields
	case tablefunc.List:
		return tablefunc.List{Elem: l.children[0].marked(marks)}
	case tablefunc.Map:
		return tablefunc.Map{Key: t.Key, Value: l.children[0].marked(marks)}
	}
	if mark := marks[l.text]; mark != nil {
		return mark
	}
	return l.typ
}

// originsOf returns the field that the text at each path of some columns comes from.
func (r *relay) originsOf(columns []tablefunc.Column) map[string]*textField {
	origins := map[string]*textField{}
	for i, c := range columns {
		eachLeaf("", c.Type, func(path string, _ tablefunc.Type) {
			if origins[c.Name+path] = &r.census.blend; len(r.origins) == len(columns) {
				origins[c.Name+path] = cmp.Or(r.origins[i][path], r.origins[i][anyPath])
			}
		})
	}
	return origins
}
