package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// A session is a run's time with one set of connections, and with the target's lock.
type session struct {
	*run
	engine   *side.Engine
	from, to *side.Side
	// shared says that the source's tables and their copies are in one database.
	shared bool
	target *target.Target
	ways   []way.Way
	tables []*table
	// copies has the source's name for each table of the target that is a copy, by its folded name.
	copies map[side.Name]string
	// deserted says that the source has none of the several tables that have copies. Most likely it is
	// being restored, or another database has its place.
	deserted bool
	// made says that the target is a file which this session has made.
	made bool
	// memory is DuckDB's limit in MiB, or 0 for its own.
	memory int
	// troubled says that something has failed, so that the connections and the lock are in doubt.
	troubled bool
}

// What DuckDB may use for a copy outside it. Each thread of a join needs memory of its own.
const (
	memoryMiB     = 128
	mostMemoryMiB = 4096
	mostThreads   = 4
)

func (r *run) connect(ctx context.Context) (_ *session, err error) {
	s := &session{run: r, copies: map[side.Name]string{}}
	if s.from, s.to, err = r.sides(); err != nil {
		return nil, err
	}
	settings := map[string]string{}
	if s.to.Kind != side.DuckDB { // whose indexes must fit in memory
		s.memory = memoryMiB
		settings["memory_limit"], settings["threads"] = fmt.Sprint(s.memory, "MiB"), strconv.Itoa(min(runtime.GOMAXPROCS(0), mostThreads))
	}
	if s.engine, err = side.Start(ctx, settings); err != nil {
		return nil, err
	}
	if r.Explain != nil {
		s.engine.Explain = func(statement string) { r.Explain(statement + ";") }
	}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.close(ctx, err))
	}
	return s, nil
}

// open leaves the target alone until the source has answered.
func (s *session) open(ctx context.Context) error {
	if err := s.from.Open(ctx, s.engine); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	source, err := s.from.Identity(ctx)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	s.made = s.to.Missing() && s.Explain == nil
	if err := s.to.OpenToWrite(ctx, s.engine); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if s.shared, err = s.from.SharesTables(ctx, s.to); err != nil {
		return err
	}
	s.target, err = target.Open(ctx, s.to, target.Options{
		Source: source.String(), Same: source.Is, Lock: source.Database,
		Full: s.Full, Documents: s.from.Kind == side.Mongo, Arrays: s.from.Kind == side.Postgres,
	})
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	copies, err := s.target.Tables(ctx)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	for _, c := range copies {
		s.copies[s.to.Fold(c.Name)] = c.Origin
	}
	s.ways, err = s.openWays(ctx, source)
	return err
}

// grantMemory doubles DuckDB's limit if a statement has run into it, as one does for very long values.
func (s *session) grantMemory(ctx context.Context, failure error) bool {
	if s.memory == 0 || s.memory >= mostMemoryMiB || !strings.Contains(failure.Error(), "Out of Memory Error") {
		return false
	}
	s.memory *= 2
	_, err := s.engine.Exec(ctx, fmt.Sprintf("SET memory_limit = '%dMiB'", s.memory))
	return err == nil
}

// close is given the failure, if any, that has ended the session.
func (s *session) close(ctx context.Context, failure error) (err error) {
	for _, w := range s.ways {
		if closer, ok := w.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	if s.target != nil && s.made && (failure != nil || s.troubled) {
		_ = s.to.RemoveIfEmpty(context.WithoutCancel(ctx)) // a typo would leave it behind, which is no harm
	}
	if s.target != nil {
		err = errors.Join(err, s.target.Close())
	}
	return errors.Join(err, s.engine.Close())
}

// first is the one round of a run without --follow.
func (s *session) first(ctx context.Context) error {
	if err := s.survey(ctx); err != nil {
		return err
	}
	if err := s.round(ctx, s.tables); err != nil {
		return err
	}
	if s.Explain == nil && slices.ContainsFunc(s.tables, func(t *table) bool { return t.behind }) {
		return s.round(ctx, each.Where(s.tables, func(t *table) bool { return t.behind || t.isLogged() }))
	}
	return nil
}

// round runs some of the tables. Its error is one that concerns them all.
func (s *session) round(ctx context.Context, due []*table) error {
	if err := s.tellLogs(ctx, way.Log.Begin, func(t *table) way.Position { return t.seen }); err != nil {
		return err
	}
	ofLogs := s.engine.Staged()
	for _, t := range each.Where(due, func(t *table) bool { return t.ready }) {
		start, isFirst := time.Now(), !t.reported
		if t.settle(ctx, t.sync(ctx)); !isFirst { // a load says nothing of later runs
			t.took = time.Since(start)
		}
		if err := cmp.Or(context.Cause(ctx), s.engine.Unstage(ctx, ofLogs)); err != nil {
			return err
		}
	}
	return errors.Join(s.tellLogs(ctx, way.Log.Committed, func(t *table) way.Position { return t.state.Position }), s.engine.Unstage(ctx, 0))
}

func (s *session) tellLogs(ctx context.Context, tell func(way.Log, context.Context, []way.Followed) error, position func(*table) way.Position) error {
	for _, w := range s.ways {
		log, ok := w.(way.Log)
		if !ok {
			continue
		}
		var followed []way.Followed
		for _, t := range each.Where(s.tables, func(t *table) bool { return t.way != nil && t.way.Name() == log.Name() }) {
			if followed = append(followed, way.Followed{Table: t.source}); t.state.Way == log.Name() {
				followed[len(followed)-1].Position = position(t)
			}
		}
		if err := tell(log, ctx, followed); err != nil {
			return fmt.Errorf("%s: %w", log.Name(), err)
		}
	}
	return nil
}

// oneLine keeps a text within its comment.
func oneLine(text string) string { return strings.Join(strings.Fields(redact.Text(text)), " ") }
