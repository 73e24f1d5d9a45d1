package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func (c *conn) Ask(ctx context.Context, questions ...rdbms.Question) ([]rdbms.Answer, error) {
	if c.notify = passOn(ctx); c.started {
		return c.pipeline(ctx, questions)
	}
	// What start would set gives names their meaning.
	waits := c.searchPath != "" || c.pg.ParameterStatus("client_encoding") != c.travelsAs()
	first := []rdbms.Question{{SQL: inspection()}}
	if !waits {
		first = append(first, questions...)
	}
	answers, err := c.pipeline(ctx, first)
	if len(answers) > 0 {
		if err := c.start(ctx, answers[0].Rows[0]); err != nil {
			c.spent = true
			return nil, err
		}
	}
	switch {
	case err != nil:
		return nil, err
	case waits:
		return c.pipeline(ctx, questions)
	}
	return answers[1:], nil
}

// typesOfTable has a row of typeFacts for each type that a table is made of.
const typesOfTable = `WITH RECURSIVE used(type) AS (
		SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0
		UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_catalog.pg_type JOIN used ON oid = type
	) ` + typeFacts + " WHERE oid = ANY (ARRAY(TABLE used))"

// pipeline sends all the questions before it reads an answer. With an error come the answers before it.
func (c *conn) pipeline(ctx context.Context, questions []rdbms.Question) (answers []rdbms.Answer, err error) {
	if len(questions) == 0 {
		return nil, nil
	}
	var sends []func(*pgconn.Pipeline)
	for _, q := range questions {
		if q.Table != "" {
			text, err := c.charset.encode("SELECT * FROM " + q.Table)
			if err != nil {
				return nil, err
			}
			sends = append(sends, func(p *pgconn.Pipeline) { p.SendPrepare("", text, nil) })
			q.SQL, q.Params = typesOfTable, []any{q.Table}
		}
		text, params, err := c.encode(q.SQL, q.Params)
		if err != nil {
			return nil, err
		}
		sends = append(sends, func(p *pgconn.Pipeline) { p.SendQueryParams(text, params, nil, nil, nil) })
	}
	p := c.pg.StartPipeline(ctx)
	for _, send := range sends {
		send(p)
	}
	var tables []*pgconn.StatementDescription
	for err = p.Sync(); err == nil && len(answers) < len(questions); {
		var result any
		switch result, err = p.GetResults(); result := result.(type) {
		case *pgconn.StatementDescription:
			tables = append(tables, result)
		case *pgconn.ResultReader:
			var rows [][]string
			if rows, err = c.texts(result); err == nil {
				answers = append(answers, rdbms.Answer{Rows: rows})
			}
		}
	}
	if ended := p.Close(); err == nil {
		err = ended
	}
	err = c.settle(ctx, err)
	for i := range answers {
		if questions[i].Table == "" {
			continue
		}
		var unfit error
		if answers[i].Columns, unfit = c.columns(ctx, tables[0].Fields, answers[i].Rows); unfit != nil {
			return answers[:i], unfit
		}
		tables = tables[1:]
	}
	return answers, err
}

func (c *conn) Reset(ctx context.Context, pristine bool) bool {
	c.notify = nil
	// Behind a pooler no statement is sure to reach the session that was used. One that pools
	// whole sessions resets them when their client leaves.
	if c.spent || c.pg.IsBusy() || c.pg.IsClosed() || c.pooled && (c.changed || !pristine) {
		return false
	}
	if c.pg.TxStatus() != idle && c.script(ctx, "ROLLBACK") != nil {
		return false
	}
	if !pristine || c.restyled {
		c.started, c.changed, c.restyled = false, false, false
		return c.script(ctx, "DISCARD ALL") == nil && !c.spent
	}
	return true
}

var (
	// indelible matches what DISCARD ALL does not undo: a setting of the user's own naming is
	// empty afterwards and not missing, and a seed and a library stay.
	indelible = regexp.MustCompile(`(?i)^\s*(set|load)\b|\b(set_config|setseed)\b`)
	// lasting matches a statement that leaves something in its session.
	lasting   = regexp.MustCompile(`(?i)^\s*(prepare|listen|declare|reset|discard)\b|\b(create|replace|into|local|global)\s+temp(orary)?\b|\bpg_temp\b|advisory_lock`)
	mayCommit = regexp.MustCompile(`(?i)\b(` + commitWords + `)\b`)
)

// commitWords are those of a body that may end its transaction, which it cannot in a session that is held.
const commitWords = "commit|rollback|call|do"

// confine sees to it that what a user's statement does to the session ends with it. Behind a
// pooler that takes holding the session, whose backend is then not used again.
func confine(ctx context.Context, to rdbms.Conn, statement string) error {
	c, ok := to.(*conn)
	if !ok {
		return nil
	}
	ts := c.Dialect().Syntax.Code(statement)
	code := ts.In(statement)
	hold := indelible.MatchString(code)
	if c.spent = c.spent || hold; !c.pooled || c.changed {
		return nil
	}
	var called []any
	for i, t := range ts {
		if t.IsName() && ts.At(i+1).Is("(") && !slices.Contains(called, any(t.Value())) {
			called = append(called, t.Value())
		}
	}
	var err error
	switch {
	case ts.At(0).Is("do"):
		hold = !mayCommit.MatchString(ts.From(1).In(statement))
	case ts.At(0).Is("call"):
		hold, err = c.judgeRoutines(ctx, called, "bool_and(prosrc !~* '[[:<:]]("+commitWords+")[[:>:]]' AND probin IS NULL)")
	case hold || lasting.MatchString(code):
		hold = true
	case called != nil:
		hold, err = c.judgeRoutines(ctx, called, "bool_or(provolatile = 'v')")
	}
	if !hold {
		return err
	}
	return c.hold(ctx)
}

// judgeRoutines returns an aggregate over those of the named routines that are not built in, or false if there are none.
func (c *conn) judgeRoutines(ctx context.Context, names []any, aggregate string) (bool, error) {
	rows, err := c.Texts(ctx, `SELECT 1 FROM pg_catalog.pg_proc, unnest($1::text[]) called
		WHERE proname IN (called::name, lower(called)::name) AND pronamespace <> 'pg_catalog'::regnamespace HAVING `+aggregate, names)
	if err != nil {
		return false, fmt.Errorf("looking up the statement's functions: %w", err)
	}
	return len(rows) > 0, nil
}
