package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/encode"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A RowLayout says how rows become documents.
type RowLayout struct {
	Columns   []tablefunc.Column // without the relay's
	objectIDs []string
	Whole     bool // the one column is the document
	OmitNulls bool
	// HeldIDs has the paths at which text that is not from MongoDB is an ObjectId, if it spells one.
	HeldIDs map[string]bool
	hasText bool
	relay   *relay
	origins map[string]*origin
}

// NewRowLayout returns the layout of a COPY's columns, with what its statement's relay knows.
func NewRowLayout(ctx context.Context, columns []tablefunc.Column, objectIDs []string) (*RowLayout, error) {
	r := cmp.Or(relayOf(ctx), newRelay())
	if at := r.carrier; at >= len(columns) || at >= 0 && columns[at].Name != tablefunc.CarrierColumn {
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
			return nil, fmt.Errorf("object_ids: %q is not the path of a VARCHAR%s", path, prose.Hint(path, texts))
		}
	}
	whole := len(columns) == 1 && columns[0].Name == schema.WholeDocument
	return &RowLayout{Columns: columns, objectIDs: objectIDs, Whole: whole, hasText: texts != nil, relay: r, origins: r.originsOf(columns)}, nil
}

// HasText reports whether a column is or holds a VARCHAR.
func (l *RowLayout) HasText() bool { return l.hasText }

// IsStoredKey reports whether a scan of the statement has a column that is named after such a key.
func (l *RowLayout) IsStoredKey(name string) bool {
	return slices.ContainsFunc(l.relay.sources, func(s *source) bool {
		return slices.ContainsFunc(s.Columns, func(c schema.Column) bool { return c.Name == name && len(c.Path) == 1 })
	})
}

// Encode returns a document for each row of a batch, up to one that fails.
func (l *RowLayout) Encode(batch *tablefunc.Batch) ([]bson.Raw, error) {
	fields := make([]encode.Encoder, len(l.Columns))
	for i, c := range l.Columns {
		at := i
		if 0 <= l.relay.carrier && l.relay.carrier <= i {
			at++
		}
		var err error
		if fields[i], err = encode.For(batch.Column(at), c.Name, l.stamped); err != nil {
			return nil, err
		}
	}
	write := func(dst []byte, row int) ([]byte, error) { return l.appendRow(dst, fields, row) }
	if l.relay.carrier >= 0 {
		write = l.restoring(batch.Column(l.relay.carrier), fields)
	}
	if l.OmitNulls {
		write = omittingNulls(write)
	}
	docs := make([]bson.Raw, 0, batch.Len())
	var buffer []byte
	for row := range batch.Len() {
		start := len(buffer)
		var err error
		if buffer, err = write(buffer, row); err != nil {
			return docs, err
		}
		size := len(buffer) - start
		if size > bsonval.MaxDocumentBytes {
			return docs, fmt.Errorf("%s has %d bytes, and MongoDB takes at most 16 MiB", bsonval.Describe(buffer[start:]), size)
		}
		// Documents share a buffer until it is nearly full, so that growing it copies little.
		if docs = append(docs, buffer[start:]); cap(buffer)-len(buffer) < 2*size {
			buffer = make([]byte, 0, max(64<<10, size))
		}
	}
	return docs, nil
}

func omittingNulls(write func(dst []byte, row int) ([]byte, error)) func(dst []byte, row int) ([]byte, error) {
	var full []byte
	return func(dst []byte, row int) (_ []byte, err error) {
		if full, err = write(full[:0], row); err != nil {
			return nil, err
		}
		return encode.AppendWithoutNulls(dst, bsonval.Document(full)), nil
	}
}

func (l *RowLayout) appendRow(dst []byte, fields []encode.Encoder, row int) (_ []byte, err error) {
	if l.Whole {
		kind := bson.TypeNull
		switch values := fields[0].Values; {
		case values.IsNull(row):
		case values.Type() == tablefunc.Blob:
			return appendRaw(dst, values, row)
		default:
			dst, kind, err = fields[0].Value(dst, row)
		}
		if err == nil && kind != bson.TypeEmbeddedDocument {
			err = fmt.Errorf("the column $ must hold documents as JSON, STRUCT or BLOB, not a value of the type %s", bsonval.KindNames[kind])
		}
		return dst, err
	}
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i, c := range l.Columns {
		if c.Name == "_id" && fields[i].Values.IsNull(row) { // so that one is made
			continue
		}
		if dst, err = fields[i].Element(dst, c.Name, row); err != nil {
			return nil, err
		}
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

func appendRaw(dst []byte, values *tablefunc.Values, row int) ([]byte, error) {
	start := len(dst)
	dst = values.AppendText(dst, row)
	err := bsonval.ErrCorrupt
	if doc := dst[start:]; bsonval.Size(bson.TypeEmbeddedDocument, doc) == len(doc) {
		err = bsonval.Document(doc).Check(0, false)
	}
	if err != nil {
		return nil, fmt.Errorf("the BLOB in the column $ must be one BSON document, as columns = {'$': 'BLOB'} reads it: %w", err)
	}
	return dst, nil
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

// HasObjectIDs reports whether the text at a path comes from a field that has held ObjectIds.
func (l *RowLayout) HasObjectIDs(path string) bool {
	return !l.origins[path].isPlain() && l.origins[path].census == l.relay.texts
}

// stamped writes as an ObjectId what the user says is one, and gives text and binaries the
// stamp that a scan has read them with.
func (l *RowLayout) stamped(v *tablefunc.Values, path string, usual encode.Appender) encode.Appender {
	from, blend := l.origins[path], &l.relay.texts.blend
	switch t := v.Type(); {
	case t == tablefunc.Varchar && slices.Contains(l.objectIDs, path):
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			id, ok := parseHex(v.AppendText(dst, row)[len(dst):])
			if !ok {
				return nil, 0, fmt.Errorf("%.50q is not the 24 hex digits of an ObjectId; take the column out of object_ids", v.Text(row))
			}
			return append(dst, id[:]...), bson.TypeObjectID, nil
		}
	case t == tablefunc.Varchar && (from == nil || from == blend && from.isPlain()) && l.HeldIDs[path]:
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			if id, ok := parseHex(v.AppendText(dst, row)[len(dst):]); ok {
				return append(dst, id[:]...), bson.TypeObjectID, nil
			}
			return usual(dst, row)
		}
	case t == tablefunc.Varchar && !from.isPlain():
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			id, ok := parseHex(v.AppendText(dst, row)[len(dst):])
			if !ok {
				return usual(dst, row)
			}
			switch from.stampOf(id) {
			case objectID:
				return append(dst, id[:]...), bson.TypeObjectID, nil
			case mixed:
				return nil, 0, fmt.Errorf("%s was read both as an ObjectId and as text, or among too many of both to tell: name the column in object_ids, or cast it to VARCHAR", id.Hex())
			}
			return usual(dst, row)
		}
	case t == tablefunc.Blob && !from.isPlain():
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			data := v.AppendText(nil, row)
			was := from.stampOf(from.census.digest(data))
			if was == mixed {
				return nil, 0, errors.New("its value was read with several subtypes, or among too many to tell: pass it on with SELECT *, or through a table to write subtype 0")
			}
			return bsoncore.AppendBinary(dst, byte(was-plain), data), bson.TypeBinary, nil
		}
	case tablefunc.IsNested(t) && !blend.isPlain():
		return func(dst []byte, row int) ([]byte, bson.Type, error) {
			out, kind, err := usual(dst, row)
			if err == nil {
				err = refuseObjectIDs(blend, bsonval.Value{Kind: kind, Data: out[len(dst):]})
			}
			return out, kind, err
		}
	}
	return usual
}

// refuseObjectIDs looks through a UNION or VARIANT, in which no text can be traced.
func refuseObjectIDs(blend *origin, v bsonval.Value) error {
	switch v.Kind {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		return bsonval.EachElement(v.Data, func(_ []byte, element bsonval.Value) error { return refuseObjectIDs(blend, element) })
	case bson.TypeString:
		if id, ok := parseHex(v.Text()); ok && blend.stampOf(id) != plain {
			return fmt.Errorf("%s may be an ObjectId, which a UNION or VARIANT would write as text: put it in a STRUCT, or cast the column to JSON for text", id.Hex())
		}
	}
	return nil
}
