package mongo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxDocumentBytes is the server's limit on a document.
const maxDocumentBytes = 16 << 20

// A rowLayout says how rows become documents.
type rowLayout struct {
	columns   []tablefunc.Column // without the relay's
	objectIDs []string
	whole     bool // the one column is the document
	relay     *relay
	origins   map[string]*textField
}

func newRowLayout(columns []tablefunc.Column, objectIDs []string, r *relay) (*rowLayout, error) {
	if at := r.carrier; at >= len(columns) || at >= 0 && columns[at].Name != carrierName {
		return nil, tablefunc.Rebind(errors.New("the query's columns have changed since the statement was prepared: prepare it again"))
	} else if at >= 0 {
		columns = slices.Delete(slices.Clone(columns), at, at+1)
	}
	var texts []string
	for _, c := range columns {
		eachLeaf(c.Name, c.Type, func(path string, t tablefunc.Type) {
			if t == tablefunc.Varchar {
				texts = append(texts, path)
			}
		})
	}
	for _, path := range objectIDs {
		if !slices.Contains(texts, path) {
			return nil, fmt.Errorf("object_ids: %q is not the path of a VARCHAR%s", path, near.Hint(path, texts))
		}
	}
	return &rowLayout{columns, objectIDs, len(columns) == 1 && columns[0].Name == wholeDocument, r, r.originsOf(columns)}, nil
}

// eachLeaf visits the scalar types within t. Only the fields of a STRUCT lengthen a path.
func eachLeaf(path string, t tablefunc.Type, visit func(path string, t tablefunc.Type)) {
	switch t := t.(type) {
	case tablefunc.List:
		eachLeaf(path, t.Elem, visit)
	case tablefunc.Array:
		eachLeaf(path, t.Elem, visit)
	case tablefunc.Map:
		eachLeaf(path, t.Value, visit)
	case tablefunc.Struct:
		for _, f := range t {
			eachLeaf(path+"."+f.Name, f.Type, visit)
		}
	default:
		visit(path, t)
	}
}

func (l *rowLayout) names() (names []string) {
	for _, c := range l.columns {
		names = append(names, c.Name)
	}
	return names
}

// encode returns a document for each row of a batch, up to one that fails.
func (l *rowLayout) encode(batch *tablefunc.Batch) ([]bson.Raw, error) {
	fields := make([]encoder, len(l.columns))
	var unpack *unpacker
	for i, c := range l.columns {
		at := i
		if 0 <= l.relay.carrier && l.relay.carrier <= i {
			at++
		}
		var err error
		if fields[i], err = l.encoderFor(batch.Column(at), c.Name); err != nil {
			return nil, err
		}
	}
	if l.relay.carrier >= 0 {
		unpack = &unpacker{layout: l, parcels: batch.Column(l.relay.carrier), fields: fields, restorers: make([]*restorer, len(l.relay.sources))}
	}
	docs := make([]bson.Raw, 0, batch.Len())
	var buffer []byte
	for row := range batch.Len() {
		start := len(buffer)
		var done bool
		var err error
		if buffer, done, err = unpack.appendRow(buffer, row); !done && err == nil {
			buffer, err = l.appendRow(buffer, fields, row)
		}
		if err != nil {
			return docs, err
		}
		size := len(buffer) - start
		if size > maxDocumentBytes {
			return docs, fmt.Errorf("%s has %d bytes, and MongoDB takes at most 16 MiB", describe(buffer[start:]), size)
		}
		// Documents share a buffer until it is nearly full, so that growing it copies little.
		if docs = append(docs, buffer[start:]); cap(buffer)-len(buffer) < 2*size {
			buffer = make([]byte, 0, max(64<<10, size))
		}
	}
	return docs, nil
}

func (l *rowLayout) appendRow(dst []byte, fields []encoder, row int) (_ []byte, err error) {
	if l.whole {
		kind := bson.TypeNull
		switch values := fields[0].values; {
		case values.IsNull(row):
		case values.Type() == tablefunc.Blob:
			return appendRaw(dst, values, row)
		default:
			dst, kind, err = fields[0].value(dst, row)
		}
		if err == nil && kind != bson.TypeEmbeddedDocument {
			err = fmt.Errorf("the column $ must hold documents as JSON, STRUCT or BLOB, not a value of the type %s", kindNames[kind])
		}
		return dst, err
	}
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i, c := range l.columns {
		if c.Name == "_id" && fields[i].values.IsNull(row) { // so that one is made
			continue
		}
		if dst, err = fields[i].element(dst, c.Name, row); err != nil {
			return nil, err
		}
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

func appendRaw(dst []byte, values *tablefunc.Values, row int) ([]byte, error) {
	start := len(dst)
	dst = values.AppendText(dst, row)
	err := errCorrupt
	if doc := dst[start:]; valueSize(bson.TypeEmbeddedDocument, doc) == len(doc) {
		err = document(doc).check(0, false)
	}
	if err != nil {
		return nil, fmt.Errorf("the BLOB in the column $ must be one BSON document, as columns = {'$': 'BLOB'} reads it: %w", err)
	}
	return dst, nil
}

// An encoder appends the values of one vector as BSON.
type encoder struct {
	values *tablefunc.Values
	path   string
	value  func(dst []byte, row int) ([]byte, bson.Type, error)
}

// A fieldError is a value that BSON cannot hold.
type fieldError struct {
	path string
	err  error
}

var errSubMillisecond = errors.New("finer than MongoDB's milliseconds")

func (e fieldError) Error() string {
	text := fmt.Sprintf("column %q: %v", e.path, e.err)
	if errors.Is(e.err, errSubMillisecond) {
		text += "; write date_trunc('millisecond', x) for its value x, as in date_trunc('millisecond', now())"
	}
	return text
}

func (e encoder) element(dst []byte, key string, row int) ([]byte, error) {
	at := len(dst)
	dst = bsoncore.AppendHeader(dst, bsoncore.TypeNull, key)
	if e.values.IsNull(row) {
		return dst, nil
	}
	dst, kind, err := e.value(dst, row)
	if err != nil && !errors.As(err, new(fieldError)) {
		err = fieldError{e.path, err}
	}
	if err != nil {
		return nil, err
	}
	dst[at] = byte(kind)
	return dst, nil
}

func (l *rowLayout) encoderFor(v *tablefunc.Values, path string) (e encoder, err error) {
	e = encoder{values: v, path: path}
	switch t := v.Type().(type) {
	case tablefunc.Struct:
		e.value, err = l.structEncoder(v, t, path)
	case tablefunc.List, tablefunc.Array:
		var elements encoder
		elements, err = l.encoderFor(v.Elem(), path)
		e.value = listEncoder(v, elements, bson.TypeArray, func(first, i int) string { return strconv.Itoa(i - first) })
	case tablefunc.Map:
		keys, keyErr := v.Key().Cast(tablefunc.Varchar)
		values, valueErr := l.encoderFor(v.Value(), path)
		e.value, err = listEncoder(v, values, bson.TypeEmbeddedDocument, func(_, i int) string { return keys.Text(i) }), errors.Join(keyErr, valueErr)
	default:
		switch e.value = scalarEncoder(v); t {
		case tablefunc.Varchar:
			e.value = l.textEncoder(v, path, e.value)
		case tablefunc.Blob:
			e.value = l.relay.binaries[path].encoder(v)
		}
		if e.value != nil {
			break
		}
		// What BSON has no type for is written as DuckDB writes it.
		as := tablefunc.Varchar
		if _, isOther := t.(tablefunc.Other); isOther || t == tablefunc.UHugeInt || t == tablefunc.BigNum {
			as = tablefunc.JSON
		}
		if v, err = v.Cast(as); err == nil {
			e.value = scalarEncoder(v)
		}
	}
	return e, err
}

type appender = func(dst []byte, row int) ([]byte, bson.Type, error)

// textEncoder writes as an ObjectId what the user says is one, or a scan has read as one.
func (l *rowLayout) textEncoder(v *tablefunc.Values, path string, asText appender) appender {
	if slices.Contains(l.objectIDs, path) {
		return func(dst []byte, row int) ([]byte, bson.Type, error) { return appendObjectID(dst, v.Text(row)) }
	}
	origin := l.origins[path]
	if origin == nil || origin.kinds.Load()&wasObjectID == 0 {
		return asText
	}
	return func(dst []byte, row int) ([]byte, bson.Type, error) {
		if id, ok := parseHex(v.AppendText(dst, row)[len(dst):]); ok {
			if was, err := origin.heldObjectID(id); was || err != nil {
				return append(dst, id[:]...), bson.TypeObjectID, err
			}
		}
		return asText(dst, row)
	}
}

func (l *rowLayout) structEncoder(v *tablefunc.Values, t tablefunc.Struct, path string) (_ appender, err error) {
	fields := make([]encoder, len(t))
	for i, f := range t {
		if fields[i], err = l.encoderFor(v.Field(i), path+"."+f.Name); err != nil {
			return nil, err
		}
	}
	return func(dst []byte, row int) (_ []byte, _ bson.Type, err error) {
		start, dst := bsoncore.AppendDocumentStart(dst)
		for i, f := range t {
			if dst, err = fields[i].element(dst, cmp.Or(f.Name, strconv.Itoa(i)), row); err != nil {
				return nil, 0, err
			}
		}
		dst, err = bsoncore.AppendDocumentEnd(dst, start)
		return dst, bson.TypeEmbeddedDocument, err
	}, nil
}

func listEncoder(v *tablefunc.Values, elements encoder, kind bson.Type, keyOf func(first, i int) string) appender {
	return func(dst []byte, row int) (_ []byte, _ bson.Type, err error) {
		start, dst := bsoncore.AppendDocumentStart(dst)
		first, end := v.List(row)
		for i := first; i < end; i++ {
			key := keyOf(first, i)
			if strings.Contains(key, "\x00") {
				return nil, 0, fmt.Errorf("the key %q holds a NUL, which BSON does not allow", key)
			}
			if dst, err = elements.element(dst, key, i); err != nil {
				return nil, 0, err
			}
		}
		dst, err = bsoncore.AppendDocumentEnd(dst, start)
		return dst, kind, err
	}
}

// scalarEncoder returns nil for BLOB, and for a type that BSON lacks.
func scalarEncoder(v *tablefunc.Values) appender {
	if t, ok := v.Type().(tablefunc.Decimal); ok {
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return appendDecimal(dst, v.Decimal(row), t.Scale)
		}
	}
	switch t := v.Type(); t {
	case tablefunc.Boolean:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendBoolean(dst, v.Bool(row)), bson.TypeBoolean, nil
		}
	case tablefunc.TinyInt, tablefunc.SmallInt, tablefunc.Integer:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendInt32(dst, int32(v.Int(row))), bson.TypeInt32, nil
		}
	case tablefunc.BigInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return bsoncore.AppendInt64(dst, v.Int(row)), bson.TypeInt64, nil
		}
	case tablefunc.UTinyInt, tablefunc.USmallInt, tablefunc.UInteger, tablefunc.UBigInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return appendWhole(dst, tablefunc.Int128{Lo: v.Uint(row)})
		}
	case tablefunc.HugeInt:
		return func(dst []byte, row int) ([]byte, bson.Type, error) { return appendWhole(dst, v.Decimal(row)) }
	case tablefunc.Float, tablefunc.Double:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			return le.AppendUint64(dst, math.Float64bits(v.Float(row))), bson.TypeDouble, nil
		}
	case tablefunc.Varchar:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			start, dst := bsoncore.ReserveLength(dst)
			dst = append(v.AppendText(dst, row), 0)
			return bsoncore.UpdateLength(dst, start, int32(len(dst))-start-4), bson.TypeString, nil
		}
	case tablefunc.JSON:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			parsed, err := parseData(v.Text(row))
			return append(dst, parsed.data...), parsed.kind, err
		}
	case tablefunc.UUID:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			id := v.UUID(row)
			return bsoncore.AppendBinary(dst, bson.TypeBinaryUUID, id[:]), bson.TypeBinary, nil
		}
	}
	if slices.Contains(instantTypes, v.Type()) {
		return func(dst []byte, row int) ([]byte, bson.Type, error) { return appendDate(dst, v, row) }
	}
	return nil
}

func appendWhole(dst []byte, x tablefunc.Int128) ([]byte, bson.Type, error) {
	if x.Hi == int64(x.Lo)>>63 {
		return bsoncore.AppendInt64(dst, int64(x.Lo)), bson.TypeInt64, nil
	}
	return appendDecimal(dst, x, 0)
}

func appendDecimal(dst []byte, unscaled tablefunc.Int128, scale int) ([]byte, bson.Type, error) {
	magnitude, sign := unscaled, uint64(0)
	if unscaled.Hi < 0 {
		magnitude, sign = negate(unscaled), 1<<63
	}
	if fitsDecimal128(magnitude) {
		return bsoncore.AppendDecimal128(dst, sign|uint64(decimalBias-scale)<<49|uint64(magnitude.Hi), magnitude.Lo), bson.TypeDecimal128, nil
	}
	// It may still fit without its trailing zeros.
	d, ok := bson.ParseDecimal128FromBigInt(unscaled.Big(), -scale)
	if !ok {
		return nil, 0, fmt.Errorf("%vE-%d has more than the 34 digits of a Decimal128; cast the column to VARCHAR", unscaled.Big(), scale)
	}
	high, low := d.GetBytes()
	return bsoncore.AppendDecimal128(dst, high, low), bson.TypeDecimal128, nil
}

func appendObjectID(dst []byte, text string) ([]byte, bson.Type, error) {
	id, err := bson.ObjectIDFromHex(text)
	if err != nil {
		return nil, 0, fmt.Errorf("%.50q is not the 24 hex digits of an ObjectId; take the column out of object_ids", text)
	}
	return append(dst, id[:]...), bson.TypeObjectID, nil
}

func appendDate(dst []byte, v *tablefunc.Values, row int) ([]byte, bson.Type, error) {
	at, finite := v.Time(row)
	switch {
	case !finite:
		return nil, 0, errors.New("MongoDB has no infinite date; replace it, or cast the column to VARCHAR")
	case at.Nanosecond()%1e6 != 0:
		return nil, 0, fmt.Errorf("%v is %w", at, errSubMillisecond)
	}
	return bsoncore.AppendDateTime(dst, at.UnixMilli()), bson.TypeDateTime, nil
}
