package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
)

const (
	// batchBytes is about how much the cursors of one scan ask for at a time.
	batchBytes = 2 << 20

	// When a statement ends early, a request in flight gets this long to finish. That keeps
	// its connection, and tells us what it wrote, or the id of the cursor that it made.
	requestGrace = 250 * time.Millisecond
	killTimeout  = 500 * time.Millisecond
)

// withGrace returns a context that ends requestGrace after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(requestGrace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

// An opener starts a find or an aggregation.
type opener func(ctx context.Context) (*mongo.Cursor, error)

// drain sends each batch of a cursor, of about size bytes, and leaves no cursor on the
// server. Each reply has a buffer of its own in the driver, so nothing is copied.
func drain(ctx context.Context, open opener, size int, send func(batch) error) error {
	requests, cancel := withGrace(ctx)
	defer cancel()

	cursor, err := open(requests)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
		defer cancel()
		_ = cursor.Close(ctx) // a server that cannot be told times the cursor out
	}()
	for ctx.Err() == nil && cursor.Next(requests) {
		docs := make([][]byte, 1, 1+cursor.RemainingBatchLength())
		docs[0] = cursor.Current
		bytes := len(cursor.Current)
		for cursor.RemainingBatchLength() > 0 && cursor.Next(requests) {
			docs, bytes = append(docs, cursor.Current), bytes+len(cursor.Current)
		}
		cursor.SetBatchSize(int32(max(1, size/(bytes/len(docs)))))
		if err := send(batch{docs: docs}); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return cursor.Err()
}
