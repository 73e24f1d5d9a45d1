package decode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// An object routes the fields of the documents at one place.
type object struct {
	path  string // ends in a dot, except at the top
	slots map[string]*slot
	start slot // its next is the first key of the last document
	// inferred says that a key without a slot is one that the sample missed.
	inferred bool
	// strict says that such a key stops the scan.
	strict   bool
	stranger slot // stands for new keys once there are too many to remember
}

// A slot is one key of an object.
type slot struct {
	tag  string // the key and its NUL
	word uint64 // its first eight bytes
	// next is the key that followed last time. Documents are much alike, so one
	// comparison usually finds the slot.
	next    *slot
	targets []*target
	sole    *target // the one target, if writing it is all there is to do
	inner   *object // of columns whose paths go on from here
	held    bool    // by a column, even one that is not being read
	seen    int64
}

// A target is a vector that values are written to.
type target struct {
	out *tablefunc.Vector
	*schema.Layout
	basic tablefunc.Basic // 0 for other types
	// open takes the kind of value that a nested type opens, and convert all others.
	// An error of convert is a mismatch.
	opens         bson.Type
	open, convert converter
	path          string
	fields        *object // of a STRUCT
	element       *target // of a LIST or MAP
	unused        bool    // by the query, so that a mismatch does not matter
}

func (o *object) slot(key string) *slot {
	if o.slots[key] == nil {
		var word [8]byte
		copy(word[:], key)
		o.slots[key] = &slot{tag: key + "\x00", word: binary.LittleEndian.Uint64(word[:])}
	}
	return o.slots[key]
}

// A decoder writes documents as rows. It serves one thread.
type decoder struct {
	schema  *schema.Schema
	doubt   func(schema.Surprise) error // nil unless the sample is remembered
	vectors []*tablefunc.Vector
	root    *object
	objects []*object
	columns []*target // those with a path
	whole   []*target
	hexID   [24]byte
	spelled []byte

	extra     *target
	leftovers []byte // the elements of the current row's extra
	trail     []byte // the path to the current value, kept only for extra

	parcels *tablefunc.Vector // the relay's column
	parcel  []byte
	misfit  bool // the current row has a spared NULL

	doc       []byte
	source    string // its collection or file
	documents int64
	tally     *tablefunc.Tally
	firstNull string // the reason, which is dear to word
}

func newDecoder(ctx context.Context, s *schema.Schema, req tablefunc.Request, tally *tablefunc.Tally, out *tablefunc.Chunk) *decoder {
	d := &decoder{schema: s, tally: tally}
	if s.Doubt != nil {
		d.doubt = func(met schema.Surprise) error { return s.Doubt(ctx, met) }
	}
	d.root = d.newObject("", s.WantsWhole(req.Columns))
	for _, c := range s.Columns {
		if len(c.Path) > 0 {
			d.route(c.Path).held = true
		}
	}
	for i, index := range req.Columns {
		d.vectors = append(d.vectors, out.Vector(i))
		if s.Carrier != nil && index == s.Carrier.Column {
			d.parcels = out.Vector(i)
			continue
		}
		if index == len(s.Columns) {
			d.extra = d.newTarget(out.Vector(i), &schema.Layout{Type: tablefunc.JSON}, s.Extra)
			continue
		}
		c := s.Columns[index]
		if len(c.Path) == 0 {
			d.whole = append(d.whole, d.newTarget(out.Vector(i), c.Layout, schema.WholeDocument))
			continue
		}
		slot, t := d.route(c.Path), d.newTarget(out.Vector(i), c.Layout, strings.Join(c.Path, "."))
		slot.targets, d.columns = append(slot.targets, t), append(d.columns, t)
		if s.Tolerance.Leniency != tablefunc.DropRow && s.Extra == "" {
			t.markUnused(req, []string{c.Name})
		}
	}
	for _, o := range d.objects {
		if d.parcels != nil && (o == d.root || s.Carrier.AsIs) { // the document has what the sample missed
			o.inferred = false
		}
		o.strict = o.inferred && s.Stores && s.Extra == ""
		for _, s := range o.slots {
			if len(s.targets) == 1 && s.inner == nil && d.extra == nil {
				s.sole = s.targets[0]
			}
		}
	}
	return d
}

func (d *decoder) newObject(path string, inferred bool) *object {
	d.objects = append(d.objects, &object{path: path, slots: map[string]*slot{}, inferred: inferred})
	return d.objects[len(d.objects)-1]
}

// route returns the slot at the end of a path.
func (d *decoder) route(path []string) *slot {
	o := d.root
	for _, key := range path[:len(path)-1] {
		s := o.slot(key)
		if s.inner == nil {
			s.inner = d.newObject(o.path+key+".", false)
		}
		o = s.inner
	}
	return o.slot(path[len(path)-1])
}

func (d *decoder) newTarget(out *tablefunc.Vector, l *schema.Layout, path string) *target {
	t := &target{out: out, Layout: l, path: path, convert: (*decoder).setScalar}
	switch typ := l.Type.(type) {
	case tablefunc.Basic:
		if t.basic = typ; typ == tablefunc.JSON || l.Spelling == bsonval.KeyJSON {
			t.convert = (*decoder).setJSON
		} else if typ == tablefunc.Varchar {
			t.convert = (*decoder).setVarchar
		}
		if d.doubt != nil && l.TakesAnything() {
			t.convert = watchful(t.convert)
		}
	case tablefunc.List:
		t.opens, t.open, t.element = bson.TypeArray, (*decoder).setList, d.newTarget(out.Elem(), l.Children[0], path+"[]")
	case tablefunc.Map:
		t.opens, t.open, t.element = bson.TypeEmbeddedDocument, (*decoder).setMap, d.newTarget(out.Value(), l.Children[0], path+".*")
	case tablefunc.Struct:
		t.opens, t.open, t.fields = bson.TypeEmbeddedDocument, (*decoder).setStruct, d.newObject(path+".", !l.Declared)
		for i, key := range l.Keys {
			s := t.fields.slot(key)
			s.held, s.targets = true, []*target{d.newTarget(out.Field(i), l.Children[i], path+"."+key)}
		}
	}
	return t
}

// markUnused marks what the query does not use of t, whose names in SQL are given.
func (t *target) markUnused(req tablefunc.Request, names []string) {
	if t.unused = !req.Uses(names...); t.unused && t.element != nil {
		t.element.markUnused(req, names)
	}
	for i, key := range t.Keys {
		t.fields.slots[key].targets[0].markUnused(req, append(slices.Clip(names), t.Type.(tablefunc.Struct)[i].Name))
	}
	if t.unused && t.fields != nil {
		t.fields.inferred = false
	}
}

// errDropped unwinds the decoding of a row that on_mismatch drops.
var errDropped = errors.New("dropped")

// decode writes doc to a row, and reports whether the row is kept.
func (d *decoder) decode(doc []byte, row int) (kept bool, err error) {
	d.doc, d.leftovers, d.trail = doc, d.leftovers[:0], d.trail[:0]
	d.documents++
	err = d.fields(d.root, row, doc, len(d.whole) > 0)
	for i := 0; i < len(d.whole) && err == nil; i++ {
		err = d.set(d.whole[i], row, bsonval.Document(doc))
	}
	if err == nil && len(d.leftovers) > 0 {
		err = d.set(d.extra, row, bsonval.Document(bsoncore.BuildDocument(nil, d.leftovers)))
	}
	if err == nil && d.parcels != nil {
		d.parcel, d.misfit = d.schema.Carrier.Pack(d.parcel[:0], doc, d.misfit), false
		err = d.parcels.SetText(row, d.parcel)
	}
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, errDropped):
		for _, v := range d.vectors {
			v.SetNull(row)
		}
		return false, nil
	case errors.Is(err, bsonval.ErrCorrupt):
		return false, fmt.Errorf("%s: %w", bsonval.Describe(doc), err)
	}
	return false, err
}

// fields writes the fields of doc. With covered set, another column holds all of doc.
func (d *decoder) fields(o *object, row int, doc []byte, covered bool) error {
	previous := &o.start
	for at, end := 4, len(doc)-1; at < end; {
		kind, s := bson.Type(doc[at]), previous.next
		keyAt := at + 1
		if s != nil && s.startsAt(doc, keyAt) {
			at = keyAt + len(s.tag)
		} else {
			at = keyAt + bytes.IndexByte(doc[keyAt:], 0) + 1 // a document ends in a NUL
			if s = o.find(doc[keyAt : at-1]); s != &o.stranger {
				previous.next = s
			}
			if !s.held && s.seen == 0 && at <= end {
				if err := d.lateField(o, string(doc[keyAt:at-1])); err != nil {
					return err
				}
			}
		}
		if at > end {
			return bsonval.ErrCorrupt
		}
		size := bsonval.Size(kind, doc[at:end])
		if size < 0 {
			return bsonval.ErrCorrupt
		}
		previous = s
		s.seen++

		var err error
		switch v := (bsonval.Value{Kind: kind, Data: doc[at : at+size]}); {
		case s.sole != nil && s.sole.out.IsNull(row):
			err = d.set(s.sole, row, v)
		case s.targets != nil || s.inner != nil || d.extra != nil:
			err = d.field(s, row, doc[keyAt:at-1], v, covered)
		}
		if err != nil {
			return err
		}
		at += size
	}
	return nil
}

func (s *slot) startsAt(doc []byte, at int) bool {
	if len(s.tag) <= 8 && at+8 <= len(doc) { // most keys fit in a word
		return (binary.LittleEndian.Uint64(doc[at:])^s.word)<<(-8*len(s.tag)&63) == 0
	}
	return at+len(s.tag) <= len(doc) && string(doc[at:at+len(s.tag)]) == s.tag
}

func (o *object) find(key []byte) *slot {
	if s := o.slots[string(key)]; s != nil {
		return s
	}
	if len(o.slots) >= 2*schema.MaxKeys {
		return &o.stranger
	}
	return o.slot(string(key))
}

// field is the general case of one field.
func (d *decoder) field(s *slot, row int, key []byte, v bsonval.Value, covered bool) (err error) {
	defer d.leave(d.enter(key))
	for _, t := range s.targets {
		if t.out.IsNull(row) {
			err = d.set(t, row, v)
		} else {
			err = d.mismatch(t, v, errors.New("the document has this key twice"))
		}
		if err != nil {
			return err
		}
	}
	switch {
	case s.inner != nil && v.Kind == bson.TypeArray:
		if err := d.refuseArray(s.inner, v); err != nil {
			return err
		}
		fallthrough // a number in a path is an index
	case s.inner != nil && v.Kind == bson.TypeEmbeddedDocument:
		return d.fields(s.inner, row, v.Data, covered || s.held)
	case !s.held && !covered:
		d.keep(v)
	}
	return nil
}

// refuseArray fails a path that names a field of an array's elements. MongoDB would
// find values there, so NULL would be a wrong answer.
func (d *decoder) refuseArray(o *object, array bsonval.Value) error {
	return bsonval.EachElement(array.Data, func(_ []byte, element bsonval.Value) error {
		if element.Kind != bson.TypeEmbeddedDocument {
			return nil
		}
		return bsonval.EachElement(element.Data, func(key []byte, v bsonval.Value) error {
			s := o.slots[string(key)]
			if s == nil || bsonval.IsIndex(string(key)) {
				return nil
			}
			for _, t := range s.allTargets() {
				reason := fmt.Errorf("%q is an array, so ask for that and unnest it", strings.TrimSuffix(o.path, "."))
				if err := d.mismatch(t, v, reason); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (s *slot) allTargets() []*target {
	targets := slices.Clone(s.targets)
	if s.inner != nil {
		for _, inner := range s.inner.slots {
			targets = append(targets, inner.allTargets()...)
		}
	}
	return targets
}

// enter extends the trail by key, and returns what leave needs to undo that.
func (d *decoder) enter(key []byte) (mark int) {
	if mark = len(d.trail); d.extra != nil {
		d.trail = append(append(d.trail, key...), '.')
	}
	return mark
}

func (d *decoder) leave(mark int) { d.trail = d.trail[:mark] }

// keep adds the current value to the extra column, if there is one.
func (d *decoder) keep(v bsonval.Value) {
	if len(d.trail) > 0 {
		d.leftovers = append(bsoncore.AppendHeader(d.leftovers, bsoncore.Type(v.Kind), string(d.trail[:len(d.trail)-1])), v.Data...)
	}
}

// A surprise is a failure that a sample of every document would have prevented.
type surprise struct{ error }

// A halt is a converter's error that is no mismatch.
type halt struct{ error }

// watchful makes a converter that takes anything tell of the first value that is unlike the sample's.
func watchful(convert converter) converter {
	return func(d *decoder, t *target, row int, v bsonval.Value) error {
		if !t.unused && !t.Expects(v) {
			if err := d.doubt(schema.Surprise{Path: t.path, Document: d.doc}); err != nil {
				return halt{err}
			}
			t.convert = convert
		}
		return convert(d, t, row, v)
	}
}

// lateField deals with the first meeting of a key that no column holds.
func (d *decoder) lateField(o *object, key string) error {
	path := o.path + key
	if d.doubt != nil && (o.inferred || o == d.root && !d.schema.Listed) {
		met := schema.Surprise{Path: path}
		if o.inferred && d.schema.Extra == "" {
			met.Document = d.doc
		}
		if err := d.doubt(met); err != nil {
			return err
		}
	}
	if !o.strict {
		return nil
	}
	if d.schema.SawAll {
		return fmt.Errorf("no column holds the field %q of %s, which is newer than the statement. Run it again, or give extra = 'extra'", path, bsonval.Describe(d.doc))
	}
	return surprise{fmt.Errorf("no column holds the field %q of %s, which the sample missed. Inspect every document with sample_size = -1, or give extra = 'extra' or columns",
		path, bsonval.Describe(d.doc))}
}

// mismatch deals with a value that t cannot hold, as on_mismatch says.
func (d *decoder) mismatch(t *target, v bsonval.Value, reason error) error {
	if errors.Is(reason, bsonval.ErrCorrupt) {
		return reason
	}
	if stop, ok := errors.AsType[halt](reason); ok {
		return stop.error
	}
	if t.unused {
		return nil
	}
	if t.Spared && d.parcels != nil {
		d.misfit = true
		return nil
	}
	if bsonval.IsAmbiguous(reason) {
		return fmt.Errorf("field %q of %s: %w", t.path, bsonval.Describe(d.doc), reason)
	}
	if d.doubt != nil && !t.IsGiven() {
		if err := d.doubt(schema.Surprise{Path: t.path, Document: d.doc}); err != nil {
			return err
		}
	}
	explain := func() string {
		if refusal := new(tablefunc.ValueError); errors.As(reason, &refusal) {
			reason = errors.New(refusal.Reason)
		}
		return fmt.Sprintf("field %q of %s is the %s %v, which %v cannot hold (%v)", t.path, bsonval.Describe(d.doc), bsonval.KindNames[v.Kind], v, t.Type, reason)
	}
	if d.schema.Tolerance.Leniency == tablefunc.Fail {
		const lenient = ", or set on_mismatch to 'null' or 'drop'"
		switch {
		case d.schema.Fixed:
			return errors.New(explain() + ". Mend the document")
		case errors.Is(reason, bsonval.ErrNotUTF8):
			return errors.New(explain() + ". Give the field the type BLOB in types" + lenient)
		case t.Declared || d.schema.SawAll:
			return errors.New(explain() + ". Give the field another type in types or columns" + lenient)
		}
		return surprise{errors.New(explain() + ". Infer types from every document with sample_size = -1, give the field a type in types" + lenient)}
	}
	if d.schema.Tolerance.Leniency == tablefunc.DropRow {
		return cmp.Or(d.tally.Drop(tablefunc.Reject{Source: d.source, Reason: explain(), Text: bsonval.WholeText(d.doc)}), errDropped)
	}
	if d.firstNull == "" {
		d.firstNull = explain()
	}
	d.tally.Null(tablefunc.Reject{Source: d.source, Reason: d.firstNull})
	d.keep(v)
	return nil
}
