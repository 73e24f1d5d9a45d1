package mongo

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// json returns v as relaxed Extended JSON.
func (v value) json() ([]byte, error) {
	// The driver would mend bad UTF-8 silently, and it writes only whole documents.
	if err := v.check(0, true); err != nil {
		return nil, err
	}
	wrapped := bsoncore.BuildDocument(nil, append(bsoncore.AppendHeader(nil, bsoncore.Type(v.kind), ""), v.data...))
	text, err := bson.MarshalExtJSON(bson.Raw(wrapped), false, false)
	if err != nil {
		return nil, err
	}
	return text[len(`{"":`) : len(text)-1], nil
}

// appendPlain appends v as a VARCHAR shows it: a scalar as its bare text, and anything
// else as Extended JSON.
func (v value) appendPlain(dst []byte) ([]byte, error) {
	switch v.kind {
	case bson.TypeString, bson.TypeSymbol:
		return append(dst, v.text()...), nil
	case bson.TypeObjectID:
		return hex.AppendEncode(dst, v.data), nil
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(dst, v.raw().AsInt64(), 10), nil
	case bson.TypeDecimal128:
		return append(dst, v.raw().Decimal128().String()...), nil
	case bson.TypeDateTime:
		return time.UnixMilli(v.int64()).UTC().AppendFormat(dst, "2006-01-02 15:04:05.999"), nil
	case bson.TypeBinary:
		if id := v.bytes(); v.isUUID() {
			return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
		}
	}
	text, err := v.json()
	return append(dst, text...), err
}

// String returns the start of v, for a message.
func (v value) String() string {
	const most = 200
	text, err := v.json()
	switch {
	case v.kind == bson.TypeObjectID:
		return fmt.Sprintf("ObjectId('%x')", v.data)
	case err != nil && v.kind == bson.TypeString:
		return fmt.Sprintf("%.*q", most, v.text())
	case err != nil:
		return "(unreadable)"
	}
	return prose.Shorten(string(text), most)
}

// describe names a document in a message.
func describe(doc []byte) string {
	id, err := bson.Raw(doc).LookupErr("_id")
	if err != nil || valueSize(id.Type, id.Value) != len(id.Value) {
		return "the document " + document(doc).String()
	}
	return "the document with _id " + value{id.Type, id.Value}.String()
}

// jsonOf returns a filter or the like as Extended JSON, for a message.
func jsonOf(doc any) string {
	text, err := bson.MarshalExtJSON(doc, false, false)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// wholeText returns all of a document: as JSON or, if that would change it, its BSON in hex.
func wholeText(doc []byte) string {
	if text, err := document(doc).spell(exactJSON); err == nil {
		return string(text)
	}
	return hex.EncodeToString(doc)
}
