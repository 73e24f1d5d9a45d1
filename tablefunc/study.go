package tablefunc

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/explain"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A Query is the source of a COPY that has yet to be bound. DuckDB tells a format only the
// names and types of its columns. Binding the query in other ways shows where they come from.
type Query struct {
	// SQL is the query, or "" if to bind it would read a source.
	SQL string

	ctx       context.Context
	conn      *conn
	statement *statement
	args      []driver.NamedValue
	failure   error
}

// Recast makes each later bind in the statement, the last one too, use what change makes
// of the function's Plan.
func (q *Query) Recast(change func(*Plan) *Plan) { q.statement.recast = change }

// Forget makes the function that gave a Plan bind again when it is next asked.
func (q *Query) Forget(plan *Plan) {
	for key := range q.statement.plans.Range {
		q.statement.plans.CompareAndDelete(key, plan)
	}
}

// Ask returns the rows of a DESCRIBE or an EXPLAIN, with the query's arguments and on its
// connection. Values that are not text are "".
func (q *Query) Ask(sql string) (table [][]string, err error) {
	rows, err := q.conn.Conn.QueryContext(q.ctx, sql, q.args)
	if err != nil {
		if q.statement.failure.Load() != nil { // a function's own, which the statement would only repeat
			if engine := new(duckdb.Error); errors.As(err, &engine) {
				engine.Msg, _, _ = strings.Cut(engine.Msg, "\n\nLINE ") // which is not the user's
			}
			q.failure = cmp.Or(q.failure, err)
		}
		return nil, err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		texts := make([]string, len(row))
		for i, v := range row {
			texts[i], _ = v.(string)
		}
		table = append(table, texts)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return table, err
}

// study shows the query of a COPY to its format.
func (c *conn) study(ctx context.Context, s *statement, r request) error {
	db := c.connector.db
	format := db.formatOf(s.copy)
	if format.Study == nil {
		return nil
	}
	does := r.Statement
	if r.Executes != "" {
		does = s.does.ExecutedBy(r.Statement)
	}
	q := &Query{ctx: ctx, conn: c, statement: s, args: r.args}
	if !c.bindingReads(does, r.args) {
		q.SQL = does.Copied()
	}
	if db.vault.Recorded() {
		q.SQL = db.vault.Hide(intent.Parse(q.SQL), db, db.finder()).Text
	}
	own := &call{site: site{db: db, spec: &format.Spec}, statement: s}
	err := own.protect(func() error {
		format.Study(context.WithValue(s.ctx, callKey{}, own), q)
		return nil
	})
	return cmp.Or(err, q.failure)
}

// explainPlan is for a Plan that asks for fields.
func (c *conn) explainPlan(ctx context.Context, s *statement, text string, args []driver.NamedValue) {
	q := &Query{ctx: ctx, conn: c, statement: s, args: args}
	rows, _ := q.Ask(explain.Prefix + text) // the statement itself will say what is wrong
	for _, row := range rows {
		if row[0] == "physical_plan" {
			s.explained = gjson.Parse(row[1])
		}
	}
}
