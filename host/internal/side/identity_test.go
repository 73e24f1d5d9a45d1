package side

import (
	"testing"

	_ "github.com/gadwall-db/gadwall/internal/testkit/tools" // it hides the user's connections
	"github.com/gadwall-db/gadwall/mongo"
)

func TestWhichMongoDBIsTheSame(t *testing.T) {
	t.Parallel()
	identity := func(host, mark string, hasStreams bool) Identity {
		s := &Side{Kind: Mongo, URL: "mongodb://" + host + "/app", Default: "app", deployment: &mongo.Identity{Mark: mark, HasStreams: hasStreams}}
		id, err := s.Identity(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	for name, c := range map[string]struct {
		was, now Identity
		same     bool
	}{
		"a tunnel to another set": {identity("localhost", "a", true), identity("127.0.0.1", "b", true), false},
		"a tunnel to the set":     {identity("db.example.com", "a", true), identity("localhost", "a", true), true},
		"a new member":            {identity("db.example.com", "a", true), identity("db.example.com", "b", true), true},
		"a lone server's restart": {identity("localhost", "a", false), identity("localhost", "b", false), true},
	} {
		if c.now.Is(c.was.String()) != c.same {
			t.Errorf("%s: %v and %v", name, c.was, c.now)
		}
	}
}
