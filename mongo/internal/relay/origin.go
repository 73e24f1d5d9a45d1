package relay

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// In SQL an ObjectId is text, and a binary has no subtype. To write either back as it was,
// the sink must know which field of a scan its column comes from, and what that has held.

// A stamp is what BSON says of a value and SQL does not, or 0 for none yet.
type stamp = int32

const (
	mixed    stamp = -1
	plain    stamp = 1 // text, or subtype 0; any subtype's stamp is one more than it
	objectID stamp = 257
)

// An origin stands for the VARCHAR or BLOB at one path, in every scan of a statement.
type origin struct {
	census *census
	stamp  atomic.Int32
	unused bool // no column of the sink comes from it
}

const (
	// censusSize bounds the values whose stamp is remembered one by one. They are needed
	// only for a column that has several.
	censusSize = 500_000
	// labelPrefix starts an ENUM that is unlike any of the user's.
	labelPrefix = "gadwall field "
	anyPath     = "*" // paths within a column are empty, or start with a dot
)

// A census has the origins of one type.
type census struct {
	typ    tablefunc.Type
	fields []*origin
	byPath map[string]*origin
	// blend stands for all fields, and for other values too, as in coalesce(id, 'none').
	blend origin
	// traced has, for each column of the query, the origins within it. It is nil if the
	// query could not be studied.
	traced []map[string]*origin

	full   atomic.Bool
	mu     sync.Mutex
	stamps map[sighting]stamp
}

type sighting struct {
	field *origin
	id    bson.ObjectID // or a binary's digest
}

func newCensus(t tablefunc.Type) *census {
	c := &census{typ: t, byPath: map[string]*origin{}, stamps: map[sighting]stamp{}}
	c.blend.census = c
	c.blend.stamp.Store(plain)
	return c
}

func (c *census) field(path string) *origin {
	if c.byPath[path] == nil {
		c.byPath[path] = &origin{census: c}
		c.fields = append(c.fields, c.byPath[path])
	}
	return c.byPath[path]
}

func parseHex(text []byte) (id bson.ObjectID, ok bool) {
	if len(text) != hex.EncodedLen(len(id)) {
		return id, false
	}
	_, err := hex.Decode(id[:], text)
	return id, err == nil
}

func (c *census) digest(data []byte) (id bson.ObjectID) {
	if !c.full.Load() {
		sum := sha256.Sum256(data)
		copy(id[:], sum[:])
	}
	return id
}

// Note records a value on its way into a column.
func (f *origin) Note(v bsonval.Value) {
	switch {
	case v.Kind == bson.TypeObjectID:
		f.record(bson.ObjectID(v.Data), objectID)
	case v.Kind == bson.TypeBinary && f.census.typ == tablefunc.Blob:
		f.record(f.census.digest(v.Bytes()), plain+stamp(v.Data[4]))
	case v.Kind == bson.TypeString, v.Kind == bson.TypeSymbol:
		if id, ok := parseHex(v.Text()); ok {
			f.record(id, plain)
		}
	}
}

func (f *origin) record(id bson.ObjectID, seen stamp) {
	c := f.census
	for _, f := range [...]*origin{f, &c.blend} {
		if f.unused {
			continue
		}
		if !f.stamp.CompareAndSwap(0, seen) && f.stamp.Load() != seen {
			f.stamp.Store(mixed)
		}
		if !c.full.Load() {
			c.mu.Lock()
			if at := (sighting{f, id}); cmp.Or(c.stamps[at], seen) == seen {
				c.stamps[at] = seen
			} else {
				c.stamps[at] = mixed
			}
			c.full.Store(c.full.Load() || len(c.stamps) > censusSize)
			c.mu.Unlock()
		}
	}
}

// isPlain reports whether the field has held only what SQL tells in full.
func (f *origin) isPlain() bool { return f == nil || f.stamp.Load() == 0 || f.stamp.Load() == plain }

// stampOf returns the stamp of a value from a field that is not plain. It is mixed if the
// value had several, or the values were too many to remember.
func (f *origin) stampOf(id bson.ObjectID) stamp {
	if sole := f.stamp.Load(); sole != mixed {
		return sole
	}
	c := f.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.full.Load() {
		return mixed
	}
	return cmp.Or(c.stamps[sighting{f, id}], plain)
}

// traceOrigins finds where the query's text and binaries come from, by giving the scans'
// other types. Any function takes an ENUM or JSON as VARCHAR, and returns VARCHAR. Where
// either meets other text, as in a UNION, the ENUM gives way and the JSON does not.
func (q inquiry) traceOrigins(c *census) {
	for range q.columns {
		c.traced = append(c.traced, map[string]*origin{})
	}
	if c.typ == tablefunc.Varchar {
		q.trace(c, c.fields, func(*origin) tablefunc.Type { return tablefunc.JSON })
	}
	q.trace(c, c.fields, func(f *origin) tablefunc.Type {
		return tablefunc.Enum{labelPrefix + strconv.Itoa(slices.Index(c.fields, f))}
	})

	used := map[*origin]bool{}
	for i, column := range q.columns {
		eachLeaf("", column.Type, func(path string, t tablefunc.Type) {
			if c.typ == tablefunc.Blob && (t == c.typ && c.traced[i][path] == nil || mentions(t, "BLOB")) {
				c.traced[i][anyPath] = &c.blend
			}
			used[&c.blend] = used[&c.blend] || mentions(t, "UNION(") || mentions(t, "VARIANT")
		})
		for _, f := range c.traced[i] {
			used[f] = true
		}
	}
	for _, f := range append(slices.Clip(c.fields), &c.blend) {
		f.unused = !used[f]
	}
}

func (q inquiry) trace(c *census, fields []*origin, mark func(*origin) tablefunc.Type) {
	if len(fields) == 0 {
		return
	}
	marks := map[schema.Watcher]tablefunc.Type{}
	for _, f := range fields {
		marks[f] = mark(f)
	}
	q.recast(func(s *source, columns []tablefunc.Column) []tablefunc.Column {
		for i, c := range s.Columns {
			columns[i].Type = marked(c.Layout, marks)
		}
		return columns
	})
	described := q.describe()
	if len(described) != len(q.columns) { // a slice or COLLATE takes no ENUM, so find the field at fault
		if half := len(fields) / 2; half > 0 {
			q.trace(c, fields[:half], mark)
			q.trace(c, fields[half:], mark)
		}
		return
	}
	for i, column := range described {
		if mentions(column.Type, labelPrefix) {
			c.traced[i][anyPath] = &c.blend
		}
		own := map[string]bool{}
		eachLeaf("", q.columns[i].Type, func(path string, t tablefunc.Type) { own[path] = t == c.typ })
		eachLeaf("", column.Type, func(path string, t tablefunc.Type) {
			if f := c.markedBy(t); f != nil && own[path] {
				c.traced[i][path] = f
			}
		})
	}
}

// markedBy returns the field that a type stands for, or nil.
func (c *census) markedBy(t tablefunc.Type) *origin {
	if members, ok := t.(tablefunc.Enum); ok && len(members) == 1 {
		if i, err := strconv.Atoi(strings.TrimPrefix(members[0], labelPrefix)); err == nil && uint(i) < uint(len(c.fields)) {
			return c.fields[i]
		}
	}
	if t == tablefunc.JSON {
		return &c.blend
	}
	return nil
}

// marked returns a layout's type, with marks in place of the fields that have one.
func marked(l *schema.Layout, marks map[schema.Watcher]tablefunc.Type) tablefunc.Type {
	switch t := l.Type.(type) {
	case tablefunc.Struct:
		fields := slices.Clone(t)
		for i, child := range l.Children {
			fields[i].Type = marked(child, marks)
		}
		return fields
	case tablefunc.List:
		return tablefunc.List{Elem: marked(l.Children[0], marks)}
	case tablefunc.Map:
		return tablefunc.Map{Key: t.Key, Value: marked(l.Children[0], marks)}
	}
	if mark := marks[l.Watcher]; mark != nil {
		return mark
	}
	return l.Type
}

// originsOf returns the origin of each path within some columns.
func (r *relay) originsOf(columns []tablefunc.Column) map[string]*origin {
	origins := map[string]*origin{}
	for i, column := range columns {
		eachLeaf("", column.Type, func(path string, t tablefunc.Type) {
			c := r.texts
			if t == tablefunc.Blob {
				c = r.binaries
			}
			if origins[column.Name+path] = &c.blend; len(c.traced) == len(columns) {
				origins[column.Name+path] = cmp.Or(c.traced[i][path], c.traced[i][anyPath])
			}
		})
	}
	return origins
}
