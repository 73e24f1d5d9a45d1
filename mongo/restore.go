package mongo

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A parcel is a value of the relay's further column. It is a document, then the number of
// its source in four bytes, then 1 if a column could not hold its value, or else 0.
const parcelTrailer = 5

func (s *source) appendParcel(dst, doc []byte, misfit bool) []byte {
	dst = le.AppendUint32(append(dst, doc...), uint32(s.number))
	if misfit {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// An unpacker writes the rows of a batch that have come with their documents.
type unpacker struct {
	layout    *rowLayout
	parcels   *tablefunc.Values
	fields    []encoder
	restorers []*restorer // by source, once needed
	parcel    []byte
}

// appendRow reports false for a row without a document, as from an outer join.
func (u *unpacker) appendRow(dst []byte, row int) (_ []byte, done bool, err error) {
	if u == nil || u.parcels.IsNull(row) {
		return dst, false, nil
	}
	u.parcel = u.parcels.AppendText(u.parcel[:0], row)
	size := valueSize(bson.TypeEmbeddedDocument, u.parcel)
	if size < 0 || size+parcelTrailer != len(u.parcel) || int(le.Uint32(u.parcel[size:])) >= len(u.restorers) {
		return dst, false, nil // the query has made it up
	}
	number := le.Uint32(u.parcel[size:])
	if u.restorers[number] == nil {
		u.restorers[number] = newRestorer(u.layout, u.layout.relay.sources[number], u.fields)
	}
	dst, done, err = u.restorers[number].appendRow(dst, row, u.parcel[:size], u.parcel[len(u.parcel)-1] == 1)
	return dst, done, err
}

// A restorer makes documents of rows and the documents that they were read from. A column
// that still has the value which was read is written as it was stored.
type restorer struct {
	whole   bool
	outputs []output
	// The outputs from first up to end are the * of the query, and keep the document's order.
	first, end int
	// byKey has the output for each key that a column of the source reads, or -1.
	byKey map[string]int
	// keepsRest says that the keys which no column reads belong to the row too.
	keepsRest bool
	listed    bool
	misfit    bool
	scratch   []byte
}

// An output is a column of the query.
type output struct {
	encoder
	name, key string
	// from and holds are nil unless the source has a column of this name.
	from  *column
	holds comparison
	// elsewhere says that the column is another source's, in a UNION.
	elsewhere bool

	original      value // of the current row
	same, written bool
}

// A comparison reports whether a row has what a value is read as. A value without a kind is
// a missing one.
type comparison func(row int, original value) bool

func newRestorer(l *rowLayout, s *source, fields []encoder) *restorer {
	r := &restorer{whole: l.whole, byKey: map[string]int{}, listed: s.listed, keepsRest: !s.listed && s.extra == ""}
	places := map[string]int{}
	for i, c := range s.columns {
		if places[c.name] = i; !s.listed {
			r.byKey[c.path[0]] = -1
		}
	}
	for i, c := range l.columns {
		if c.Name == s.extra && strings.HasPrefix(s.extra, "_extra") && s.copiedAsIs { // made for want of columns
			r.keepsRest = !s.listed
			continue
		}
		o := output{encoder: fields[i], name: c.Name, key: c.Name}
		at, own := places[c.Name]
		// A UNION converts its sides to one type. Any other change of type is the user's wish.
		converted := false
		for _, other := range l.relay.sources {
			if j := slices.IndexFunc(other.columns, func(theirs column) bool { return theirs.name == c.Name }); j >= 0 && other != s {
				o.elsewhere, converted = !own, converted || own && other.columns[j].typ.String() != s.columns[at].typ.String()
			}
		}
		if own {
			o.from = &s.columns[at]
			o.holds = r.comparison(l, o.values, c.Name, o.from.layout, converted)
		}
		if own && !s.listed {
			o.key, r.byKey[o.from.path[0]] = o.from.path[0], len(r.outputs)
		}
		if r.outputs = append(r.outputs, o); i < l.relay.carrier {
			r.end = len(r.outputs)
		}
	}
	r.first = r.end
	for next := len(s.columns); r.first > 0 && !s.listed; r.first-- {
		if o := r.outputs[r.first-1]; o.from != nil && places[o.name] < next {
			next = places[o.name]
		} else if !o.elsewhere {
			break
		}
	}
	return r
}

func (r *restorer) appendRow(dst []byte, row int, doc []byte, misfit bool) (_ []byte, done bool, err error) {
	if err := r.compare(row, doc, misfit); err != nil {
		return nil, false, err
	}
	if o := r.outputs[0]; r.whole && r.listed {
		if done = o.same && o.original.kind == bson.TypeEmbeddedDocument; done {
			dst = append(dst, o.original.data...)
		}
		return dst, done, nil
	}
	start, dst := bsoncore.AppendDocumentStart(dst)
	write := func(outputs []output) {
		for i := 0; i < len(outputs) && err == nil; i++ {
			dst, err = outputs[i].append(dst, row)
		}
	}
	write(r.outputs[:r.first])
	for elements := body(doc); len(elements) > 0 && !r.listed; {
		key, _, rest, _ := cutElement(elements)
		switch i, read := r.byKey[string(key)]; {
		case !read && r.keepsRest && !slices.ContainsFunc(r.outputs, func(o output) bool { return o.key == string(key) && !o.isAbsent(row) }),
			read && i >= r.first && i < r.end && r.outputs[i].same:
			dst = append(dst, elements[:len(elements)-len(rest)]...)
			if read {
				r.outputs[i].written = true
			}
		case read && i >= r.first && i < r.end:
			write(r.outputs[i : i+1])
		}
		elements = rest
	}
	if write(r.outputs[r.first:]); err != nil {
		return nil, false, err
	}
	dst, err = bsoncore.AppendDocumentEnd(dst, start)
	return dst, true, err
}

// compare finds the original of each output, and whether the row still has it.
func (r *restorer) compare(row int, doc []byte, misfit bool) error {
	r.misfit = misfit
	for i := range r.outputs {
		o := &r.outputs[i]
		if o.original, o.written = (value{}), false; r.listed && o.from != nil {
			o.original = lookUp(doc, o.from.path)
		}
	}
	err := eachElement(doc, func(key []byte, v value) error {
		if i, read := r.byKey[string(key)]; read && i >= 0 && r.outputs[i].original.kind == 0 {
			r.outputs[i].original = v
		}
		return nil
	})
	for i := 0; i < len(r.outputs) && err == nil; i++ {
		o := &r.outputs[i]
		if o.same = o.from != nil && o.holds(row, o.original); o.same || o.from == nil {
			continue
		}
		if misfit {
			err = fmt.Errorf("%s has a value that its column cannot hold: infer types from every document with sample_size = -1", describe(doc))
		} else if o.original.kind != 0 && !o.values.IsNull(row) && holdsJSON(o.values.Type()) && o.from.spelling != exactJSON {
			if _, lost := o.original.spell(safeJSON); isAmbiguous(lost) {
				err = fieldError{o.name, fmt.Errorf("in %s, %w", describe(doc), lost)}
			}
		}
	}
	return err
}

func lookUp(doc []byte, path []string) value {
	if len(path) == 0 {
		return document(doc)
	}
	v := bson.Raw(doc).Lookup(path...)
	return value{v.Type, v.Value}
}

// isAbsent reports whether the output is NULL only for want of a value.
func (o *output) isAbsent(row int) bool {
	return o.same && o.original.kind == 0 || !o.same && (o.elsewhere || o.key == "_id") && o.values.IsNull(row)
}

func (o *output) append(dst []byte, row int) ([]byte, error) {
	if o.written || o.isAbsent(row) {
		return dst, nil
	}
	if o.written = true; o.same {
		return append(bsoncore.AppendHeader(dst, bsoncore.Type(o.original.kind), o.key), o.original.data...), nil
	}
	return o.element(dst, o.key, row)
}

func (r *restorer) comparison(l *rowLayout, v *tablefunc.Values, path string, from *layout, converted bool) comparison {
	holds := r.valueComparison(l, v, path, from, converted)
	return func(row int, original value) bool {
		if absent := original.kind == 0 || original.kind == bson.TypeNull; absent || v.IsNull(row) {
			return v.IsNull(row) && (absent || r.misfit && from.spared)
		}
		return holds(row, original)
	}
}

func never(int, value) bool { return false }

func (r *restorer) valueComparison(l *rowLayout, v *tablefunc.Values, path string, from *layout, converted bool) comparison {
	switch t := v.Type().(type) {
	case tablefunc.Struct:
		return r.structComparison(l, v, path, from, converted)
	case tablefunc.List:
		if _, isList := from.typ.(tablefunc.List); isList {
			return listComparison(v, bson.TypeArray, nil, r.comparison(l, v.Elem(), path, from.children[0], converted))
		}
		return never
	case tablefunc.Map:
		if isMap(from.typ) && t.Key == tablefunc.Varchar {
			return listComparison(v, bson.TypeEmbeddedDocument, v.Key(), r.comparison(l, v.Value(), path, from.children[0], converted))
		}
		return never
	}
	leaf, err := l.encoderFor(v, path)
	switch {
	case err != nil || !converted && v.Type().String() != from.typ.String():
		return never
	case v.Type() == tablefunc.Varchar:
		return r.textComparison(l, v, path, from)
	case v.Type() == tablefunc.Blob:
		return func(row int, original value) bool {
			r.scratch = v.AppendText(r.scratch[:0], row)
			return original.kind == bson.TypeBinary && bytes.Equal(r.scratch, original.bytes())
		}
	case v.Type() == tablefunc.JSON:
		return func(row int, original value) bool {
			text, err := original.spell(from.spelling)
			r.scratch = v.AppendText(r.scratch[:0], row)
			return err == nil && bytes.Equal(text, r.scratch)
		}
	}
	return func(row int, original value) bool {
		data, kind, err := leaf.value(r.scratch[:0], row)
		if err != nil {
			return false
		}
		r.scratch = data
		return kind == original.kind && bytes.Equal(data, original.data) || original.isReadAs(value{kind, data}, from.isGiven())
	}
}

func (r *restorer) textComparison(l *rowLayout, v *tablefunc.Values, path string, from *layout) comparison {
	named := slices.Contains(l.objectIDs, path)
	passedOn := named || l.origins[path] != nil // and not cast to VARCHAR
	var plain []byte
	return func(row int, original value) bool {
		r.scratch = v.AppendText(r.scratch[:0], row)
		switch original.kind {
		case bson.TypeObjectID:
			plain = hex.AppendEncode(plain[:0], original.data)
			return passedOn && bytes.Equal(r.scratch, plain)
		case bson.TypeString:
			return !named && bytes.Equal(r.scratch, original.text())
		}
		var err error
		plain, err = original.appendPlain(plain[:0])
		return passedOn && !named && !from.isGiven() && err == nil && bytes.Equal(r.scratch, plain)
	}
}

// isReadAs reports whether two spellings are one value in SQL. A type that the user has
// given is a wish for that kind of number.
func (v value) isReadAs(other value, given bool) bool {
	switch {
	case given || v.kind == bson.TypeDouble && other.kind == bson.TypeDouble:
		return false
	case v.kind == bson.TypeInt32 && other.kind == bson.TypeInt64:
		return v.int32() == other.int64()
	}
	a, b := v.number(), other.number()
	return a != nil && b != nil && a.Cmp(b) == 0
}

// number returns nil for what is no finite number. A double counts as its shortest digits.
func (v value) number() *big.Rat {
	var digits string
	switch v.kind {
	case bson.TypeInt32, bson.TypeInt64:
		return big.NewRat(v.raw().AsInt64(), 1)
	case bson.TypeDouble:
		digits = strconv.FormatFloat(v.float(), 'e', -1, 64)
	case bson.TypeDecimal128:
		digits = v.raw().Decimal128().String()
	}
	x, _ := new(big.Rat).SetString(digits)
	return x
}

func listComparison(v *tablefunc.Values, kind bson.Type, keys *tablefunc.Values, holds comparison) comparison {
	return func(row int, original value) bool {
		if original.kind != kind {
			return false
		}
		i, end := v.List(row)
		for elements := body(original.data); len(elements) > 0; i++ {
			key, element, rest, ok := cutElement(elements)
			if elements = rest; !ok || i == end || keys != nil && keys.Text(i) != string(key) || !holds(i, element) {
				return false
			}
		}
		return i == end
	}
}

func (r *restorer) structComparison(l *rowLayout, v *tablefunc.Values, path string, from *layout, converted bool) comparison {
	own, isStruct := from.typ.(tablefunc.Struct)
	fields, _ := v.Type().(tablefunc.Struct)
	sameName := func(a, b tablefunc.Column) bool { return a.Name == b.Name }
	if !isStruct || !converted && !slices.EqualFunc(own, fields, sameName) {
		return never
	}
	byKey, holds, found := map[string]int{}, make([]comparison, len(fields)), make([]bool, len(fields))
	for i, f := range own {
		at := slices.IndexFunc(fields, func(other tablefunc.Column) bool { return sameName(f, other) })
		if at < 0 {
			return never
		}
		byKey[from.keys[i]], holds[at] = at, r.comparison(l, v.Field(at), path+"."+f.Name, from.children[i], converted)
	}
	return func(row int, original value) bool {
		if original.kind != bson.TypeEmbeddedDocument {
			return false
		}
		clear(found)
		for elements := body(original.data); len(elements) > 0; {
			key, element, rest, ok := cutElement(elements)
			at, read := byKey[string(key)]
			if elements = rest; !ok || !read && from.isGiven() || read && !found[at] && !holds[at](row, element) {
				return false
			}
			if read {
				found[at] = true
			}
		}
		for at, present := range found {
			if !present && !v.Field(at).IsNull(row) {
				return false
			}
		}
		return true
	}
}
