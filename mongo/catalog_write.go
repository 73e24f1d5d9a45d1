package mongo

import (
	"context"
	"errors"
	"slices"

	"github.com/gadwall-db/gadwall/mongo/internal/server"
	"github.com/gadwall-db/gadwall/mongo/internal/write"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const idField = "_id"

func writeCollection(_ context.Context, db tablefunc.Remote, table tablefunc.TableName, change tablefunc.Change) (tablefunc.Call, error) {
	call := tablefunc.Call{Name: "mongo", Args: []string{db.Address}, Named: map[string]string{"collection": table.Name}}
	if table.Schema != "" {
		call.Named["database"] = table.Schema
	}
	switch change.Kind {
	case tablefunc.Insert:
		call.Named["match_ids"] = "true"
	case tablefunc.Upsert:
		call.Named["match_ids"], call.Named["write_mode"], call.Lists = "true", write.UpdateMode, map[string][]string{"key": change.Key}
	case tablefunc.Delete:
		call.Named["match_ids"], call.Named["write_mode"] = "true", write.DeleteMode
	case tablefunc.Truncate:
		call.Named["write_mode"] = write.TruncateMode
	case tablefunc.Create, tablefunc.Replace:
		if call.Named["create_collection"] = write.CreateNew; change.Kind == tablefunc.Replace {
			call.Named["create_collection"] = write.CreateReplace
		}
		if slices.ContainsFunc(slices.Concat(change.Key, change.NotNull), func(name string) bool { return name != idField }) {
			return call, errors.New("a collection's key is _id, and its other fields take any value: leave out PRIMARY KEY and NOT NULL")
		}
	default:
		return call, errors.ErrUnsupported
	}
	return call, nil
}

func dropCollection(ctx context.Context, db tablefunc.Remote, table tablefunc.TableName) error {
	c, database, err := server.Connect(ctx, server.Address{URI: db.Address, Database: table.Schema})
	if err != nil {
		return err
	}
	defer c.Forget(database, table.Name)
	if err := c.Database(database).Collection(table.Name).Drop(ctx); err != nil {
		return c.Explain(err)
	}
	return nil
}
