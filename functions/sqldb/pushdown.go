package sqldb

import (
	"context"
	"errors"
	"fmt"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// pusher returns the Push of a Plan. A user's own statement is sent as it is, and has none.
func pusher(db database, query *rdbms.Query) func(context.Context, tablefunc.Request) (string, error) {
	if query.Table == nil {
		return nil
	}
	return func(_ context.Context, req tablefunc.Request) (string, error) {
		narrow, _, refusal := query.Narrow(req)
		switch {
		case refusal != nil:
			return "", refusal
		case narrow.MayFail && db.joined != nil && db.Dialect() == dialect.Postgres:
			return "", errors.New("a sum of floats may overflow on the server, which would end its open transaction")
		}
		return narrow.Brief() + shownParams(narrow.Params), nil
	}
}

// shownParams returns the first of a query's parameters, as a comment.
func shownParams(params []any) string {
	const most, longest = 6, 60
	if len(params) == 0 {
		return ""
	}
	shown := " -- with " + each.Join(params[:min(len(params), most)], ", ", func(param any) string {
		switch param := param.(type) {
		case string:
			if start := fmt.Sprintf("%.*s", longest, param); start != param {
				return sqltext.String(start) + "…"
			}
			return sqltext.String(param)
		case []byte:
			return fmt.Sprintf("X'%.*x'", longest/2, param)
		}
		return fmt.Sprint(param)
	})
	if len(params) > most {
		shown += fmt.Sprintf(" and %d more", len(params)-most)
	}
	return shown
}

// fillPushed leaves to DuckDB a sort or a total that the server has failed at. A group that cannot
// be read is such a failure: the rows will show which of them is at fault.
func (s *scanner) fillPushed(ctx context.Context, out *tablefunc.Chunk) (int, error) {
	rows, err := s.fill(ctx, out)
	if err == nil || s.filled {
		s.filled = true
		return rows, err
	}
	_, unfit := errors.AsType[*rdbms.ValueError](err)
	switch {
	case s.request.Grouping != nil && (unfit || s.query.GivesUp(err)):
		if s.reader != nil {
			s.reader.Discard()
		}
		return 0, fmt.Errorf("%w: %w", tablefunc.ErrNeedsRows, err)
	case s.request.Top == nil || !s.query.GivesUp(err) || s.reader != nil && s.reader.Rows() > 0:
		return 0, err
	}
	if err := s.Close(); err != nil {
		return 0, err
	}
	s.request.Top, s.session, s.reader = nil, nil, nil
	if s.query, s.fields, err = s.whole.Narrow(s.request); err != nil {
		return 0, err
	}
	return s.fillPushed(ctx, out)
}
