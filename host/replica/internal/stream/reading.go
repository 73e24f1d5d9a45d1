package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A reading is a stretch of one database's stream.
type reading struct {
	// refused says that the user may not read it.
	refused bool
	// after and token are its ends, and end is the cluster time of the second. With no after it is empty.
	after, token, end string
	at                time.Time
	uuids             map[string]string
	// events is a staged table with the last event of each _id.
	events string
	// news is by collection, and has "" for the database.
	news map[string]news
}

// news has the tokens of the last events of a collection.
type news struct {
	changed string
	// broken is that of an event that changes documents without naming them, and cause says which.
	broken, cause string
}

func (s *Stream) read(ctx context.Context, database string, collections []string, after string) (_ *reading, err error) {
	e := s.from.Engine
	call := fmt.Sprintf("mongo_changes([%s], after = %s, uri = %s, database = %s)",
		each.Join(collections, ", ", sqltext.String), sqltext.String(after), sqltext.String(s.from.Address), sqltext.String(database))
	r := &reading{after: after, at: time.Now(), news: map[string]news{}}
	source := "(SELECT collection, id, CASE WHEN id IS NULL THEN operation END AS operation, renamed_to, max(token) AS token, " +
		"max(cluster_time) AS cluster_time, any_value(id_bson) AS id_bson, any_value(uuids) AS uuids FROM " + call + " GROUP BY ALL)"
	if after != "" {
		// An explanation stages no rows, yet must know whether the stream would serve.
		if r.events, err = e.Stage(ctx, "events", "FROM "+source); err != nil {
			return nil, err
		} else if e.Explain == nil {
			source = r.events
		}
	}
	rows, err := e.Texts(ctx, "SELECT collection, operation, renamed_to, max(token), max(cluster_time), any_value(uuids) FROM "+source+" GROUP BY ALL")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		switch collection, operation, renamedTo, token := row[0], row[1], row[2], row[3]; operation {
		case "checkpoint":
			r.token, r.end, err = token, row[4], json.Unmarshal([]byte(row[5]), &r.uuids)
		case "":
			n := r.news[collection]
			n.changed = token
			r.news[collection] = n
		case "drop", "dropDatabase":
			r.breaks(collection, token, "the collection was dropped")
		case "rename":
			r.breaks(collection, token, "the collection was renamed")
			if name, within := strings.CutPrefix(renamedTo, database+"."); within {
				r.breaks(name, token, "another collection has taken its name")
			}
		case "invalidate": // it follows one of those
		default:
			r.breaks(collection, token, "the stream has the event "+operation)
		}
	}
	return r, err
}

func (r *reading) breaks(collection, token, cause string) {
	if n := r.news[collection]; token > n.broken {
		r.news[collection] = news{n.changed, token, cause}
	}
}

func (r *reading) positionOf(collection string) position {
	return position{r.token, r.uuids[collection]}
}

// doubt says why the reading cannot bring a collection on from a position, if it cannot.
func (r *reading) doubt(collection string, from position) string {
	if r == nil || r.refused {
		return "this user may not read its change stream"
	}
	for _, n := range []news{r.news[collection], r.news[""]} {
		if n.broken > from.token {
			return n.cause
		}
	}
	switch uuid, followed := r.uuids[collection]; {
	case !followed:
		return "it has no change stream"
	case from.token == "":
		return "the copy has no token"
	case r.after == "" || from.token < r.after:
		return "the token has expired"
	case uuid != from.uuid:
		return "another collection has taken its name"
	}
	return ""
}
