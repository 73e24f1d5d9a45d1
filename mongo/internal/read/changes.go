package read

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/decode"
	"github.com/gadwall-db/gadwall/mongo/internal/schema"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// changeColumns are those of mongo_changes. Each event becomes a document with these keys.
var changeColumns = []tablefunc.Column{
	{Name: "operation", Type: tablefunc.Varchar},
	{Name: "collection", Type: tablefunc.Varchar},
	{Name: "id", Type: tablefunc.JSON},
	{Name: "document", Type: tablefunc.JSON},
	{Name: "time", Type: tablefunc.TimestampTZ},
	{Name: "token", Type: tablefunc.Varchar},
	{Name: "cluster_time", Type: tablefunc.UBigInt},
	{Name: "id_bson", Type: tablefunc.Blob},
	{Name: "renamed_to", Type: tablefunc.Varchar},
	{Name: "uuids", Type: tablefunc.JSON},
}

// PlanChanges plans the read of a change stream that the arguments ask for.
func PlanChanges(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	a, err := server.AddressOf(args)
	if err != nil {
		return nil, err
	}
	w := server.Watch{Collections: slices.DeleteFunc(args.Strings("collection"), func(name string) bool { return name == "" })}
	if args.String("after") != "" {
		if w.After, err = server.ParseToken(args.String("after")); err != nil {
			return nil, fmt.Errorf("after: %w", err)
		}
	}
	if w.Client, w.Database, err = server.ConnectToRead(ctx, a); err != nil {
		return nil, err
	} else if w.Database == "" {
		return nil, server.ErrNoDatabase
	}
	tablefunc.Shared(ctx).Store(server.Place{Client: w.Client, Database: w.Database}, true)

	s := &schema.Schema{Fixed: true, Tolerance: tablefunc.Tolerance{Leniency: tablefunc.Fail}}
	for _, c := range changeColumns {
		s.Columns = append(s.Columns, schema.Column{Name: c.Name, Path: []string{c.Name}, Layout: &schema.Layout{Type: c.Type}})
	}
	plan := s.Plan()
	for _, c := range s.Columns {
		switch c.Spelling = bsonval.DistinctJSON; c.Name {
		case "id":
			c.Spelling = bsonval.KeyJSON
		case "cluster_time": // comes as text, since BSON has no such number
			c.Declared = true
		}
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		w := w
		w.Documents = slices.ContainsFunc(req.Columns, func(i int) bool { return changeColumns[i].Name == "document" })
		return decode.Start(ctx, s, req, w.Database, unknownProgress, changesOf(w))
	}
	return plan, nil
}

// changesOf produces the rows of the events, and then that of the checkpoint.
func changesOf(w server.Watch) bsonval.Producer {
	const batchBytes = 256 << 10
	return func(ctx context.Context, send func(bsonval.Batch) error) error {
		// Before the stream, so that what has another UUID by its end has it for the next read too.
		uuids, err := streamedCollections(ctx, w)
		if err != nil {
			return err
		}
		var rows []byte
		next, end, err := w.Read(ctx, func(event bson.Raw) error {
			if rows = appendEvent(rows, event); len(rows) < batchBytes {
				return nil
			}
			full := rows
			rows = nil
			return send(bsonval.Batch{Data: full})
		})
		if err != nil {
			return err
		}
		start, rows := beginRow(rows, "checkpoint", next, end)
		rows = bsoncore.AppendDateTimeElement(bsoncore.AppendDocumentElement(rows, "uuids", uuids), "time", secondOf(end))
		return send(bsonval.Batch{Data: endRow(rows, start)})
	}
}

// streamedCollections returns a document of those that w follows, each with its UUID or, if the
// user may not know that, with "". It refuses a lone name that has no stream, and never has had.
func streamedCollections(ctx context.Context, w server.Watch) ([]byte, error) {
	filter := bson.D{}
	if len(w.Collections) > 0 {
		filter = bsonval.Op("name", bsonval.Op("$in", w.Collections))
	}
	listings, err := w.Client.List(ctx, w.Database, filter)
	if err != nil {
		return nil, err
	}
	if len(w.Collections) == 1 && len(listings) == 0 && w.After == "" {
		if _, err := w.Client.Open(ctx, w.Database, w.Collections[0]); err != nil {
			return nil, err
		}
	}
	var elements []byte
	for _, l := range listings {
		if l.Type == "collection" && !strings.HasPrefix(l.Name, "system.") {
			elements = bsoncore.AppendStringElement(elements, l.Name, hex.EncodeToString(l.Info.UUID.Data))
		} else if len(w.Collections) == 1 {
			return nil, fmt.Errorf("%w of %q, since views, time series and the server's own collections have none", server.ErrNoStream, l.Name)
		}
	}
	return bsoncore.BuildDocument(nil, elements), nil
}

func secondOf(t server.ClusterTime) (millis int64) { return int64(t>>32) * 1000 }

func beginRow(dst []byte, operation string, token server.Token, at server.ClusterTime) (start int32, _ []byte) {
	start, dst = bsoncore.AppendDocumentStart(dst)
	dst = bsoncore.AppendStringElement(bsoncore.AppendStringElement(dst, "operation", operation), "token", string(token))
	return start, bsoncore.AppendStringElement(dst, "cluster_time", strconv.FormatUint(uint64(at), 10))
}

func endRow(dst []byte, start int32) []byte {
	dst, _ = bsoncore.AppendDocumentEnd(dst, start) // start is beginRow's
	return dst
}

func appendEvent(dst []byte, event bson.Raw) []byte {
	at := server.TimeOf(event.Lookup("clusterTime"))
	start, dst := beginRow(dst, event.Lookup("operationType").StringValue(), server.TokenOf(event.Lookup("_id").Document()), at)
	millis, ok := event.Lookup("wallTime").DateTimeOK()
	if !ok {
		millis = secondOf(at)
	}
	dst = bsoncore.AppendDateTimeElement(dst, "time", millis)
	pass := func(dst []byte, key string, path ...string) []byte {
		if v := event.Lookup(path...); !v.IsZero() {
			return append(bsoncore.AppendHeader(dst, bsoncore.Type(v.Type), key), v.Value...)
		}
		return dst
	}
	dst = pass(pass(pass(dst, "collection", "ns", "coll"), "id", "documentKey", "_id"), "document", "fullDocument")
	if id := pass(nil, "_id", "documentKey", "_id"); id != nil {
		dst = bsoncore.AppendBinaryElement(dst, "id_bson", bson.TypeBinaryGeneric, bsoncore.BuildDocument(nil, id))
	}
	if to, ok := event.Lookup("to").DocumentOK(); ok {
		dst = bsoncore.AppendStringElement(dst, "renamed_to", to.Lookup("db").StringValue()+"."+to.Lookup("coll").StringValue())
	}
	return endRow(dst, start)
}
