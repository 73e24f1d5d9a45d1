package write

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/mongo/internal/server"
)

// A stage is a collection that gathers documents, so that they reach their target in one step.
// A transaction would not do: a standalone server has none, and others end one after a minute.
type stage struct {
	*mongo.Collection
	client *server.Client
	target string
	create string
	// uuid tells the stage from one that was dropped, and made again by a later insert.
	uuid *bson.Binary
	// unsure says that the last step was sent, and its answer never came.
	unsure bool
}

const (
	codeOtherUUID  = 361
	discardTimeout = 3 * time.Second
)

// interruptions are the codes of errors that may come after a command has taken effect: a lost
// connection, time that has run out, a shutdown, an election and a kill.
var interruptions = []int32{0, 6, 7, 89, 9001, 50, 262, 91, 11600, 189, 10107, 11602, 11601}

// newStage also drops the target's earlier stages. Those are what a killed process has left,
// or belong to a statement whose documents these would replace.
func newStage(ctx context.Context, c *server.Client, target *mongo.Collection, create string) (*stage, error) {
	if !c.IsAcknowledged() {
		return nil, errors.New("with w=0 in the connection string, nothing tells whether all documents have arrived: leave it out")
	}
	if err := checkTarget(ctx, c, target, create); err != nil {
		return nil, err
	}
	// A secondary, or a majority, may not have all that the stage was sent.
	db := c.Database(target.Database().Name(), options.Database().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local()))
	prefix := fmt.Sprintf("_gadwall_%.8x_", sha256.Sum256([]byte(target.Name())))
	s := &stage{Collection: db.Collection(prefix + bson.NewObjectID().Hex()), client: c, target: target.Name(), create: create}
	if err := s.make(ctx, prefix); err != nil {
		return nil, fmt.Errorf("making a collection in which the documents can wait: %w", c.Explain(err))
	}
	return s, nil
}

func (s *stage) make(ctx context.Context, prefix string) error {
	db := s.Database()
	earlier, err := db.ListCollectionNames(ctx, bsonval.Op("name", bson.Regex{Pattern: "^" + prefix}))
	for _, name := range earlier {
		err = errors.Join(err, db.Collection(name).Drop(ctx))
	}
	if err != nil {
		return err
	}
	ctx, cancel := server.WithGrace(ctx) // so that it is known whether there is one to drop
	defer cancel()
	if err := db.CreateCollection(ctx, s.Name()); err != nil {
		return err
	}
	made, err := db.ListCollectionSpecifications(ctx, bsonval.Op("name", s.Name()))
	switch {
	case err != nil:
		return errors.Join(err, s.discard(ctx))
	case len(made) == 0:
		return errOvertaken
	}
	s.uuid = made[0].UUID
	return nil
}

var errOvertaken = errors.New("a later statement has begun to replace the same collection's documents")

// publish puts the documents in the place of the target's, or the stage in that of the target.
func (s *stage) publish(ctx context.Context) error {
	ctx, cancel := server.WithGrace(ctx)
	defer cancel()
	db, command := s.Database(), bson.D{ // $out keeps the target's indexes and options
		{Key: "aggregate", Value: s.Name()}, {Key: "pipeline", Value: bson.A{bsonval.Op("$out", s.target)}}, {Key: "cursor", Value: bson.D{}},
	}
	if in := db.Name() + "."; s.create != CreateMissing {
		db, command = s.client.Database("admin"), bson.D{
			{Key: "renameCollection", Value: in + s.Name()}, {Key: "to", Value: in + s.target}, {Key: "dropTarget", Value: s.create == CreateReplace},
		}
	}
	err := db.RunCommand(ctx, slices.Concat(command, bsonval.Op("collectionUUID", s.uuid), s.client.WriteConcernField())).Err()
	if server.HasCode(err, codeOtherUUID) {
		return errOvertaken
	}
	refusal, answered := errors.AsType[mongo.CommandError](err)
	s.unsure = err != nil && (!answered || slices.Contains(interruptions, refusal.Code))
	return s.client.Explain(err)
}

// inUsersTerms puts the target's name in the place of the collections that the user never made.
func (s *stage) inUsersTerms(err error) error {
	message := executorError.ReplaceAllString(err.Error(), "")
	return redact.Error(err, stageNames.ReplaceAllLiteralString(message, s.target))
}

var (
	executorError = regexp.MustCompile(`Executor error.*? :: caused by :: `)
	stageNames    = regexp.MustCompile(`_gadwall_[0-9a-f_]{41}|tmp\.agg_out\.[0-9a-f-]+`)
)

func (s *stage) outcome() string {
	if s.unsure {
		return fmt.Sprintf("%q has either all of its old documents or all of the new ones", s.target)
	}
	return fmt.Sprintf("%q is as it was", s.target)
}

func (s *stage) discard(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	if err := s.Drop(ctx); err != nil {
		return fmt.Errorf("the collection %q stays until %q is next replaced, and may be dropped: %w", s.Name(), s.target, s.client.Explain(err))
	}
	return nil
}
