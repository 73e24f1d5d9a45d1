package relay

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/encode"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// restoring returns the writer of a batch whose rows have come with their documents.
func (l *RowLayout) restoring(parcels *tablefunc.Values, fields []encode.Encoder) func(dst []byte, row int) ([]byte, error) {
	restorers := make([]*restorer, len(l.relay.sources)) // once needed
	var parcel []byte
	return func(dst []byte, row int) ([]byte, error) {
		if parcel = parcel[:0]; !parcels.IsNull(row) {
			parcel = parcels.AppendText(parcel, row)
		}
		doc, number, misfit, ok := schema.Unpack(parcel)
		if !ok || number >= len(restorers) { // an outer join gives none, and a query may make one up
			return l.appendRow(dst, fields, row)
		}
		if restorers[number] == nil {
			restorers[number] = newRestorer(l, l.relay.sources[number], fields)
		}
		r := restorers[number]
		switch err := r.compare(row, doc, misfit); {
		case err != nil:
			return nil, err
		case !l.Whole || !r.listed:
			return r.appendRow(dst, row, doc)
		case r.outputs[0].same && r.outputs[0].original.Kind == bson.TypeEmbeddedDocument:
			return append(dst, r.outputs[0].original.Data...), nil
		}
		return l.appendRow(dst, fields, row)
	}
}

// A restorer makes documents of rows and the documents that they were read from. A column
// that still has the value which was read is written as it was stored.
type restorer struct {
	layout  *RowLayout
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
	encode.Encoder
	name, key string
	// from and holds are nil unless the source has a column of this name.
	from  *schema.Column
	holds comparison
	// elsewhere says that the column is another source's, in a UNION.
	elsewhere bool

	original      bsonval.Value // of the current row
	same, written bool
}

// A comparison reports whether a row has what a value is read as. A value without a kind is
// a missing one.
type comparison func(row int, original bsonval.Value) bool

func newRestorer(l *RowLayout, s *source, fields []encode.Encoder) *restorer {
	r := &restorer{layout: l, byKey: map[string]int{}, listed: s.Listed, keepsRest: !s.Listed && s.Extra == ""}
	places := map[string]int{}
	for i, c := range s.Columns {
		if places[c.Name] = i; !s.Listed {
			r.byKey[c.Path[0]] = -1
		}
	}
	for i, c := range l.Columns {
		if c.Name == s.Extra && strings.HasPrefix(s.Extra, "_extra") && s.Carrier.AsIs { // made for want of columns
			r.keepsRest = !s.Listed
			continue
		}
		o := output{Encoder: fields[i], name: c.Name, key: c.Name}
		at, own := places[c.Name]
		// A UNION converts its sides to one type. Any other change of type is the user's wish.
		converted := false
		for _, other := range l.relay.sources {
			if j := slices.IndexFunc(other.Columns, func(theirs schema.Column) bool { return theirs.Name == c.Name }); j >= 0 && other != s {
				o.elsewhere, converted = !own, converted || own && other.Columns[j].Type.String() != s.Columns[at].Type.String()
			}
		}
		if own {
			o.from = &s.Columns[at]
			o.holds = r.comparison(o.Values, c.Name, o.from.Layout, converted)
		}
		if own && !s.Listed {
			o.key, r.byKey[o.from.Path[0]] = o.from.Path[0], len(r.outputs)
		}
		if r.outputs = append(r.outputs, o); i < l.relay.carrier {
			r.end = len(r.outputs)
		}
	}
	r.first = r.end
	for next := len(s.Columns); r.first > 0 && !s.Listed; r.first-- {
		if o := r.outputs[r.first-1]; o.from != nil && places[o.name] < next {
			next = places[o.name]
		} else if !o.elsewhere {
			break
		}
	}
	return r
}

func (r *restorer) appendRow(dst []byte, row int, doc []byte) (_ []byte, err error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	write := func(outputs []output) {
		for i := 0; i < len(outputs) && err == nil; i++ {
			dst, err = outputs[i].append(dst, row)
		}
	}
	write(r.outputs[:r.first])
	for elements := bsonval.Body(doc); len(elements) > 0 && !r.listed; {
		key, _, rest, _ := bsonval.CutElement(elements)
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
		return nil, err
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

// compare finds the original of each output, and whether the row still has it.
func (r *restorer) compare(row int, doc []byte, misfit bool) error {
	r.misfit = misfit
	for i := range r.outputs {
		o := &r.outputs[i]
		if o.original, o.written = (bsonval.Value{}), false; r.listed && o.from != nil {
			if o.original = bsonval.Document(doc); len(o.from.Path) > 0 {
				found := bson.Raw(doc).Lookup(o.from.Path...)
				o.original = bsonval.Value{Kind: found.Type, Data: found.Value}
			}
		}
	}
	err := bsonval.EachElement(doc, func(key []byte, v bsonval.Value) error {
		if i, read := r.byKey[string(key)]; read && i >= 0 && r.outputs[i].original.Kind == 0 {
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
			err = fmt.Errorf("%s has a value that its column cannot hold: infer types from every document with sample_size = -1", bsonval.Describe(doc))
		} else if o.original.Kind != 0 && !o.Values.IsNull(row) && holdsJSON(o.Values.Type()) && o.from.Spelling != bsonval.ExactJSON {
			if _, lost := o.original.Spell(bsonval.SafeJSON); bsonval.IsAmbiguous(lost) {
				err = encode.FieldError{Path: o.name, Err: fmt.Errorf("in %s, %w", bsonval.Describe(doc), lost)}
			}
		}
	}
	return err
}

// isAbsent reports whether the output is NULL only for want of a value.
func (o *output) isAbsent(row int) bool {
	return o.same && o.original.Kind == 0 || !o.same && (o.elsewhere || o.key == "_id") && o.Values.IsNull(row)
}

func (o *output) append(dst []byte, row int) ([]byte, error) {
	if o.written || o.isAbsent(row) {
		return dst, nil
	}
	if o.written = true; o.same {
		return append(bsoncore.AppendHeader(dst, bsoncore.Type(o.original.Kind), o.key), o.original.Data...), nil
	}
	return o.Element(dst, o.key, row)
}

func (r *restorer) comparison(v *tablefunc.Values, path string, from *schema.Layout, converted bool) comparison {
	holds := r.valueComparison(v, path, from, converted)
	return func(row int, original bsonval.Value) bool {
		if absent := original.Kind == 0 || original.Kind == bson.TypeNull; absent || v.IsNull(row) {
			return v.IsNull(row) && (absent || r.misfit && from.Spared)
		}
		return holds(row, original)
	}
}

func never(int, bsonval.Value) bool { return false }

func (r *restorer) valueComparison(v *tablefunc.Values, path string, from *schema.Layout, converted bool) comparison {
	switch t := v.Type().(type) {
	case tablefunc.Struct:
		return r.structComparison(v, path, from, converted)
	case tablefunc.List:
		if tablefunc.Is[tablefunc.List](from.Type) {
			return listComparison(v, bson.TypeArray, nil, r.comparison(v.Elem(), path, from.Children[0], converted))
		}
		return never
	case tablefunc.Map:
		if tablefunc.Is[tablefunc.Map](from.Type) && t.Key == tablefunc.Varchar {
			return listComparison(v, bson.TypeEmbeddedDocument, v.Key(), r.comparison(v.Value(), path, from.Children[0], converted))
		}
		return never
	}
	leaf, err := encode.For(v, path, r.layout.stamped)
	switch {
	case err != nil || !converted && v.Type().String() != from.Type.String():
		return never
	case v.Type() == tablefunc.Varchar:
		return r.textComparison(v, path, from)
	case v.Type() == tablefunc.Blob:
		return func(row int, original bsonval.Value) bool {
			r.scratch = v.AppendText(r.scratch[:0], row)
			return original.Kind == bson.TypeBinary && bytes.Equal(r.scratch, original.Bytes())
		}
	case v.Type() == tablefunc.JSON:
		return func(row int, original bsonval.Value) bool {
			text, err := original.Spell(from.Spelling)
			r.scratch = v.AppendText(r.scratch[:0], row)
			return err == nil && bytes.Equal(text, r.scratch)
		}
	}
	return func(row int, original bsonval.Value) bool {
		data, kind, err := leaf.Value(r.scratch[:0], row)
		if err != nil {
			return false
		}
		r.scratch = data
		return kind == original.Kind && bytes.Equal(data, original.Data) || original.IsReadAs(bsonval.Value{Kind: kind, Data: data}, from.IsGiven())
	}
}

func (r *restorer) textComparison(v *tablefunc.Values, path string, from *schema.Layout) comparison {
	named := slices.Contains(r.layout.objectIDs, path)
	passedOn := named || r.layout.origins[path] != nil // and not cast to VARCHAR
	var plain []byte
	return func(row int, original bsonval.Value) bool {
		r.scratch = v.AppendText(r.scratch[:0], row)
		switch original.Kind {
		case bson.TypeObjectID:
			plain = hex.AppendEncode(plain[:0], original.Data)
			return passedOn && bytes.Equal(r.scratch, plain)
		case bson.TypeString:
			return !named && bytes.Equal(r.scratch, original.Text())
		}
		var err error
		plain, err = original.AppendPlain(plain[:0])
		return passedOn && !named && !from.IsGiven() && err == nil && bytes.Equal(r.scratch, plain)
	}
}

func listComparison(v *tablefunc.Values, kind bson.Type, keys *tablefunc.Values, holds comparison) comparison {
	return func(row int, original bsonval.Value) bool {
		if original.Kind != kind {
			return false
		}
		i, end := v.List(row)
		for elements := bsonval.Body(original.Data); len(elements) > 0; i++ {
			key, element, rest, ok := bsonval.CutElement(elements)
			if elements = rest; !ok || i == end || keys != nil && keys.Text(i) != string(key) || !holds(i, element) {
				return false
			}
		}
		return i == end
	}
}

func (r *restorer) structComparison(v *tablefunc.Values, path string, from *schema.Layout, converted bool) comparison {
	own, isStruct := from.Type.(tablefunc.Struct)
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
		byKey[from.Keys[i]], holds[at] = at, r.comparison(v.Field(at), path+"."+f.Name, from.Children[i], converted)
	}
	return func(row int, original bsonval.Value) bool {
		if original.Kind != bson.TypeEmbeddedDocument {
			return false
		}
		clear(found)
		for elements := bsonval.Body(original.Data); len(elements) > 0; {
			key, element, rest, ok := bsonval.CutElement(elements)
			at, read := byKey[string(key)]
			if elements = rest; !ok || !read && from.IsGiven() || read && !found[at] && !holds[at](row, element) {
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
