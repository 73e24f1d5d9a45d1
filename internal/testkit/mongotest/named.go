package mongotest

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

var (
	mu      sync.Mutex
	running = map[string]*Server{}
)

// Named returns a server that a package's tests share, and starts it if need be. The kind
// mongo stands alone, as does mongo-locked, which needs a password. The kind mongo-busy is a
// replica set with writes going on, none of which waits to reach a majority.
func Named(t testing.TB, kind string) *Server {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	if running[kind] == nil {
		start := map[string]func(...string) (*Server, error){"mongo": Start, "mongo-locked": StartWithPassword, "mongo-busy": startBusy}[kind]
		if start == nil {
			t.Fatalf("no kind of MongoDB server is called %q", kind)
		}
		s, err := start()
		if err != nil {
			t.Fatal(err)
		}
		running[kind] = s
	}
	return running[kind]
}

// StopAll stops the servers that Named has started.
func StopAll() {
	mu.Lock()
	defer mu.Unlock()
	for _, s := range running {
		s.Stop()
	}
	clear(running)
}

func startBusy(flags ...string) (*Server, error) {
	members, err := StartReplicaSet("busy", 1, append(flags, "--journalCommitInterval", "20")...)
	if err != nil {
		return nil, err
	}
	s := members[0]
	if err := s.Admin(bson.D{{Key: "setDefaultRWConcern", Value: 1}, {Key: "defaultWriteConcern", Value: bson.M{"w": 1}}}); err != nil {
		s.Stop()
		return nil, err
	}
	noise := s.Client.Database("noise").Collection("c")
	s.stopWriting = Keep(100*time.Millisecond, func(ctx context.Context) {
		_, _ = noise.InsertOne(ctx, bson.M{}) // only the attempt matters
	})
	return s, nil
}

// Keep calls write again and again, with a pause between, until stop is called.
func Keep(pause time.Duration, write func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			write(ctx)
		}
	})
	return func() {
		cancel()
		writer.Wait()
	}
}
