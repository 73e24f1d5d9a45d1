package server

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/session"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
)

// Insert is the driver's InsertMany, with its retries and its errors, for documents that have an
// _id. That would take as long to copy them as the server takes to store them. The command also
// gets the fields given.
func (c *Client) Insert(ctx context.Context, into *mongo.Collection, docs []bson.Raw, ordered bool, fields bson.D) error {
	command, err := bson.Marshal(append(bson.D{{Key: "insert", Value: into.Name()}, {Key: "ordered", Value: ordered}}, fields...))
	if err != nil {
		return err
	}
	e := c.engine
	op := driver.Operation{
		CommandFn: func(dst []byte, _ description.SelectedServer) ([]byte, error) {
			return append(dst, bsonval.Body(command)...), nil
		},
		Batches: &driver.Batches{Identifier: "documents", Documents: each.Map(docs, func(doc bson.Raw) bsoncore.Document { return bsoncore.Document(doc) }), Ordered: &ordered},
		Type:    driver.Write, Database: into.Database().Name(), WriteConcern: c.WriteConcern(), Timeout: e.settings.Timeout,
		Deployment: e, Clock: &e.clock, Authenticator: e.authenticator,
	}
	if valueOr(e.settings.RetryWrites, true) {
		op.RetryMode = new(driver.RetryOncePerCommand)
		op.MaxAdaptiveRetries = valueOr(e.settings.MaxAdaptiveRetries, usualOverloadRetries)
		op.EnableOverloadRetargeting = valueOr(e.settings.EnableOverloadRetargeting, false)
	}
	if c.IsAcknowledged() {
		op.Client = session.NewImplicitClientSession(e.sessions, [16]byte{})
		defer op.Client.EndSession()
	}
	return asInsertError(op.Execute(ctx))
}

// ShareTime gives the driver the cluster's time as of the inserts so far. It passes that on to
// each router, whose snapshots might otherwise be older than what went through another.
func (c *Client) ShareTime(ctx context.Context) {
	now := c.engine.clock.GetClusterTime()
	if now == nil || !c.IsRouted() {
		return
	}
	if told, err := c.session(nil); err == nil {
		defer told.EndSession(ctx)
		_ = told.AdvanceClusterTime(now)                                                              // which fails only once a session has ended
		_ = c.Database("admin").RunCommand(mongo.NewSessionContext(ctx, told), bsonval.Op("ping", 1)) // the rows are written either way
	}
}

func asInsertError(err error) error {
	refused, ok := errors.AsType[driver.WriteCommandError](err)
	switch {
	case errors.Is(err, driver.ErrUnacknowledgedWrite):
		return nil
	case errors.Is(err, topology.ErrTopologyClosed):
		return mongo.ErrClientDisconnected
	case !ok:
		return asCommandError(err)
	}
	failure := mongo.BulkWriteException{WriteErrors: each.Map(refused.WriteErrors, func(e driver.WriteError) mongo.BulkWriteError {
		return mongo.BulkWriteError{WriteError: mongo.WriteError{Index: int(e.Index), Code: int(e.Code), Message: e.Message}}
	})}
	if e := refused.WriteConcernError; e != nil {
		failure.WriteConcernError = &mongo.WriteConcernError{Name: e.Name, Code: int(e.Code), Message: e.Message}
	}
	return failure
}
