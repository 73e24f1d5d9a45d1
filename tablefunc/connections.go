package tablefunc

import (
	"context"
	"errors"
	"io"
	"sync"
)

// A Pool is a source's way to one server, which outlasts a statement and closes with its database.
// It must be comparable, as a pointer is. If it has a method CloseIdle(), DETACH calls that.
type Pool interface {
	io.Closer
	// Secrets returns the passwords that it knows. They are kept out of the errors and
	// notices of each call that uses it.
	Secrets() []string
}

// An idleCloser is a Pool that can end the connections which nobody is using.
type idleCloser interface{ CloseIdle() }

// A poolName is apart from any address.
type poolName string

// offered has the pools that the program lends to all its databases.
var offered sync.Map

func (db *database) closePools() (err error) {
	for key := range db.pools.Range {
		if pool, ok := db.pools.LoadAndDelete(key); ok {
			err = errors.Join(err, pool.(Pool).Close())
		}
	}
	return err
}

// Connect returns the pool that the calling database has for an address, or else keeps the one
// that dial makes. The address is comparable, and of a type of the source's own.
func Connect[P Pool](ctx context.Context, address any, dial func() (P, error)) (P, error) {
	c := callOf(ctx)
	pool, ok := c.db.pools.Load(address)
	if !ok {
		fresh, err := dial()
		if err != nil {
			return fresh, err
		}
		if pool, ok = c.db.pools.LoadOrStore(address, fresh); ok {
			_ = fresh.Close() // another statement was quicker
		}
	}
	if _, closes := pool.(idleCloser); closes && c.attachment.Load() != nil {
		c.attachment.Load().pools.Store(pool, true)
	}
	c.hide(pool.(P).Secrets()...)
	return pool.(P), nil
}

// NamePool gives the calling database a pool, under a name that SQL can hold in place of a password.
func NamePool(ctx context.Context, name string, pool Pool) {
	if old, ok := callOf(ctx).db.pools.Swap(poolName(name), pool); ok {
		_ = old.(Pool).Close() // nobody is left to tell
	}
}

// PoolNamed returns the pool of type P that has a name, from [NamePool] or [OfferPool].
func PoolNamed[P Pool](ctx context.Context, name string) (P, bool) {
	c := callOf(ctx)
	found, ok := c.db.pools.Load(poolName(name))
	if !ok {
		found, _ = offered.Load(poolName(name))
	}
	pool, ok := found.(P)
	if ok {
		c.hide(pool.Secrets()...)
	}
	return pool, ok
}

// ClosePool closes a pool of type P from [NamePool], and reports whether there was one.
func ClosePool[P Pool](ctx context.Context, name string) (bool, error) {
	pools := &callOf(ctx).db.pools
	found, _ := pools.Load(poolName(name))
	if pool, ok := found.(P); ok && pools.CompareAndDelete(poolName(name), pool) {
		return true, pool.Close()
	}
	return false, nil
}

// OfferPool lends a pool to every database of the process, until withdraw is called or another
// takes its name. It stays the program's to close.
func OfferPool(name string, pool Pool) (withdraw func()) {
	offered.Store(poolName(name), pool)
	return func() { offered.CompareAndDelete(poolName(name), pool) }
}
