// Package stream follows MongoDB by its change stream, and cuts a collection for a first load.
//
// The stream tells only which _ids have changed. Their documents are then read as they were when
// it ended, and an _id without one is deleted. That is where the log's order leads, each document
// travels once, and no event grows past the server's limit.
package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Stream is the way of a replica set or a cluster.
type Stream struct {
	from *side.Side
	// narrow has the databases of which the user may follow only single collections.
	narrow map[string]bool
	// readings has what this round has read for each collection.
	readings map[side.Name]*reading
}

// Open returns nil for a server that has no change streams.
func Open(ctx context.Context, from *side.Side) (*Stream, error) {
	servers, err := from.Deployment(ctx)
	if err != nil || !servers.HasStreams {
		return nil, err
	}
	return &Stream{from: from, narrow: map[string]bool{}}, nil
}

// Name is what a run prints.
func (*Stream) Name() string { return "change stream" }

// Serves is false of views and time series, and of another key, which a delete would not name.
func (*Stream) Serves(t *side.Table) bool {
	return !t.Derived && slices.Equal(t.Key, []string{side.MongoKey})
}

// A position is a token, and the UUID that the collection had. One with another UUID has taken its
// name, or is on a server that has taken this one's place.
type position struct{ token, uuid string }

func parse(p way.Position) position {
	token, uuid, _ := strings.Cut(string(p), " ")
	return position{token, uuid}
}

func (p position) spelled() way.Position { return way.Position(p.token + " " + p.uuid) }

// Begin reads one stream for each database, from the oldest position that its log still has.
func (s *Stream) Begin(ctx context.Context, tables []way.Followed) error {
	s.readings = map[side.Name]*reading{}
	databases := map[string][]way.Followed{}
	for _, t := range tables {
		databases[s.from.SchemaOf(t.Name)] = append(databases[s.from.SchemaOf(t.Name)], t)
	}
	for database, tables := range databases {
		if err := s.begin(ctx, database, tables); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stream) begin(ctx context.Context, database string, tables []way.Followed) error {
	if s.narrow[database] && len(tables) > 1 {
		for i := range tables {
			if err := s.begin(ctx, database, tables[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	tokens := each.Where(each.Map(tables, func(t way.Followed) string { return parse(t.Position).token }), func(token string) bool { return token != "" })
	slices.Sort(tokens)
	names := each.Map(tables, func(t way.Followed) string { return t.Table.Table })
	var r *reading
	var err error
	for _, after := range append(slices.Compact(tokens), "") {
		if r, err = s.read(ctx, database, names, after); !errors.Is(err, mongo.ErrTokenExpired) {
			break
		}
	}
	switch refused := errors.Is(err, mongo.ErrNoStream) || errors.Is(err, tablefunc.ErrNoTable); {
	case refused && len(tables) > 1:
		s.narrow[database] = true
		return s.begin(ctx, database, tables)
	case refused:
		r = &reading{refused: true}
	case err != nil:
		return err
	}
	for _, t := range tables {
		s.readings[t.Name] = r
	}
	return nil
}

// Committed has nothing to tell the server, whose log waits for nobody.
func (*Stream) Committed(context.Context, []way.Followed) error { return nil }

// staleAfter is the age at which a round's token is no longer worth sharing: the log may end
// before the load does, and all since then would be read again.
const staleAfter = time.Minute

// Mark gives the end of the round's reading, which is as good as the present: only earlier.
func (s *Stream) Mark(ctx context.Context, t *side.Table) (way.Position, error) {
	r := s.readings[t.Name]
	if r == nil || !r.refused && time.Since(r.at) > staleAfter {
		var err error
		if r, err = s.read(ctx, s.from.SchemaOf(t.Name), []string{t.Table}, ""); err != nil {
			return "", err
		}
	}
	return r.positionOf(t.Table).spelled(), nil
}

// Changes reads the documents whose _ids the round has met.
func (s *Stream) Changes(ctx context.Context, t *side.Table, since way.Position, _ way.Copy) (way.Changes, error) {
	r, from := s.readings[t.Name], parse(since)
	if why := r.doubt(t.Table, from); why != "" {
		return way.Changes{}, way.Lost(why)
	}
	next := r.positionOf(t.Table)
	next.token = max(next.token, from.token)
	changes, explaining := way.Changes{Next: next.spelled()}, s.from.Engine.Explain != nil
	if r.news[t.Table].changed <= from.token && !explaining {
		return changes, nil
	}
	found, err := s.lookUp(ctx, t, r, from.token)
	if err == nil {
		changes.Rows = "SELECT * EXCLUDE (" + goneColumn + ") FROM " + found + " WHERE " + goneColumn + " IS NULL"
		changes.Gone = "SELECT " + side.MongoKey + " FROM " + found + " WHERE " + goneColumn
	}
	return changes, err
}

const (
	goneColumn = "_gadwall_gone"
	// idsAtOnce bounds the memory of a lookup, whose argument they are.
	idsAtOnce = 50_000
)

// lookUp stages a row for each _id that has changed after a token, and returns their relation.
func (s *Stream) lookUp(ctx context.Context, t *side.Table, r *reading, after string) (string, error) {
	e := s.from.Engine
	ids, err := e.Stage(ctx, "ids", fmt.Sprintf("SELECT (row_number() OVER () - 1) // %d AS batch, id_bson FROM %s WHERE collection = %s AND id IS NOT NULL AND token > %s",
		idsAtOnce, r.events, sqltext.String(t.Table), sqltext.String(after)))
	if err != nil {
		return "", err
	}
	count, err := e.Count(ctx, "FROM "+ids)
	var found []string
	for batch := int64(0); err == nil && (batch == 0 || batch*idsAtOnce < count); batch++ {
		choose := fmt.Sprintf("SET VARIABLE ids = (SELECT coalesce(list(id_bson), []) FROM %s WHERE batch = %d)", ids, batch)
		if e.Explain != nil {
			e.Explain(choose)
		}
		if _, err = e.Exec(ctx, choose); err == nil {
			var table string
			table, err = e.Stage(ctx, "documents", "FROM "+t.Documents("ids = getvariable('ids')", "as_of = "+r.end))
			found = append(found, "FROM "+table)
		}
	}
	return "(" + strings.Join(found, " UNION ALL ") + ")", err
}
