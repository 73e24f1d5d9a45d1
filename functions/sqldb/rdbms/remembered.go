package rdbms

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A stamp is what a product's Catalog.Stamp says of a table.
type stamp struct {
	// digest is "" if there is no such table.
	digest string
	plain  bool
	rows   int64
}

func stampOf(a Answer) stamp {
	if len(a.Rows) == 0 {
		return stamp{}
	}
	return stamp{a.Rows[0][0], a.Rows[0][1] == "1", estimate(a.Rows[0][2])}
}

// ClosePlanned is Close for a session that has only planned q, which may be nil.
func (s *Session) ClosePlanned(q *Query) error {
	if s.pristine = s.pristine || s.product.OnlyPrepares; q != nil {
		q.planned = time.Now()
	}
	return s.Close()
}

// PlanTable describes a table, and lets finish change the description. The source remembers
// each. While a table's stamp stays the same, asking for that is the only round trip, and
// also shows that the connection is alive.
func (s *Source) PlanTable(ctx context.Context, table TableName, finish func(context.Context, *Session, *Query) error) (q *Query, err error) {
	name, key := table.Parts, s.product.QuotePath(table.Parts...)
	question, known := ping, new(Query)
	if found, ok := s.tables.Load(key); ok {
		question, known = about(name, s.product.Stamp), found.(*Query)
	}
	var now stamp
	session, err := s.reuse(ctx, func(ctx context.Context, c *idleConn) error {
		answers, err := c.Ask(ctx, question)
		if err == nil && known.digest != "" {
			now = stampOf(answers[0])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.ClosePlanned(q)) }()

	if now.digest != "" && now.digest == known.digest && now.plain == known.Plain {
		q = known.clone()
		q.Rows, session.pristine = now.rows, true
		return q, finish(ctx, session, q)
	}
	s.tables.Delete(key)
	if q, err = session.Find(ctx, table); err != nil {
		return nil, err
	}
	if q.digest != "" && slices.Equal(q.Table, name) {
		s.tables.Store(key, q.clone())
		session.pristine = q.Plain
	}
	return q, finish(ctx, session, q)
}

func (q *Query) clone() *Query {
	clone := *q
	clone.Columns = slices.Clone(q.Columns)
	return &clone
}
