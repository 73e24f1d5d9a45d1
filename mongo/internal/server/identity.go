package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

// An Identity is what a deployment says of itself, whichever address reaches it.
type Identity struct {
	// Mark is the same until a standalone server restarts or a replica set changes its members.
	// It is "" if the user may not know.
	Mark string
	// HasStreams is true of a replica set and of a cluster.
	HasStreams bool
}

// Identify asks the servers of a connection string, on a connection of its own.
func Identify(ctx context.Context, uri string) (Identity, error) {
	a, err := Address{URI: uri}.resolved(ctx)
	if err != nil {
		return Identity{}, err
	}
	c, err := dial(ctx, a, true)
	if err != nil {
		return Identity{}, err
	}
	defer c.Close()
	d := c.deployment(ctx)
	if d.kind == "" {
		return Identity{}, cmp.Or(ctx.Err(), errors.New("MongoDB would not say what kind of server it is"))
	}
	id := Identity{HasStreams: d.kind != standalone}
	if d.id != "" {
		id.Mark = fmt.Sprintf("%s %.8x", d.kind, sha256.Sum256([]byte(d.id)))
	}
	return id, nil
}
