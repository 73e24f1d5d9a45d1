package tablefunc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"iter"
	"time"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

// A ResultKind says what the rows of a [Result] are.
type ResultKind int

// The kinds of result.
const (
	// RowsResult is the answer to a query.
	RowsResult ResultKind = iota
	// CountResult is one row with the number of rows that were changed or copied.
	CountResult
	// PlanResult is the answer to EXPLAIN: a kind of plan and its text in each row.
	PlanResult
	// NoResult has nothing worth showing.
	NoResult
)

// A Result is the result of a statement that is still running.
type Result struct {
	Kind    ResultKind
	Columns []Column
	// Batches yields the rows, once. A failure of the statement ends it with an error.
	Batches iter.Seq2[*Batch, error]
}

// Stream runs the statements of query on a go-duckdb connection, and calls use with
// the result of each. Unlike database/sql it holds only a few batches in memory,
// however long the result.
//
// If use returns nil, the statement runs to its end. If use returns an error, the
// statement is abandoned and Stream returns that error.
func Stream(ctx context.Context, conn *sql.Conn, query string, use func(*Result) error) error {
	return conn.Raw(func(raw any) error {
		c, err := adopt(raw)
		if err != nil {
			return err
		}
		statements, err := c.split(query)
		for i := 0; i < len(statements) && err == nil; i++ {
			_, err = run(ctx, c, request{Statement: statements[i]}, func(ctx context.Context, text string, args []driver.NamedValue) (struct{}, error) {
				c.inside.Contexts.Store(c.inside.ID, ctx)
				defer c.inside.Contexts.Delete(c.inside.ID)
				// DuckDB forgets an interruption that comes between two steps of a query.
				defer repeat(ctx.Done(), 20*time.Millisecond, func() { mapping.Interrupt(c.inside.Handle) })()
				return struct{}{}, streamAll(ctx, c.inside.Handle, text, args, use)
			})
		}
		return err
	})
}

// streamAll runs the statements that DuckDB makes of one, as it does of a PIVOT. Its args are text.
func streamAll(ctx context.Context, conn mapping.Connection, query string, args []driver.NamedValue, use func(*Result) error) error {
	var statements mapping.ExtractedStatements
	count := mapping.ExtractStatements(conn, query, &statements)
	defer mapping.DestroyExtracted(&statements)
	if message := mapping.ExtractStatementsError(statements); message != "" {
		return &duckdb.Error{Type: duckdb.ErrorTypeParser, Msg: message}
	}
	for i := range count {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := streamOne(ctx, conn, statements, i, args, use); err != nil {
			return err
		}
	}
	return nil
}

func streamOne(ctx context.Context, conn mapping.Connection, statements mapping.ExtractedStatements, i mapping.IdxT, args []driver.NamedValue, use func(*Result) error) error {
	var prepared mapping.PreparedStatement
	defer mapping.DestroyPrepare(&prepared)
	if mapping.PrepareExtractedStatement(conn, statements, i, &prepared) == mapping.StateError {
		return &duckdb.Error{Msg: mapping.PrepareError(prepared)}
	}
	statement := statementIn(ctx)
	if statement.mustPlan() {
		return errPlanFirst
	}
	for _, arg := range args {
		mapping.BindVarchar(prepared, mapping.IdxT(arg.Ordinal), arg.Value.(string))
	}
	s := &stream{ctx: ctx}
	defer mapping.DestroyResult(&s.result)
	if err := s.start(prepared); err != nil {
		return err
	}
	s.caster = capi.NewCaster(conn)
	defer s.caster.Close()
	s.describe()
	kind := s.kind(prepared)
	defer s.abandon(conn)
	if mapping.PreparedStatementType(prepared) != mapping.StatementTypeSelect { // it has run to its end
		if err := statement.planner.commit(); err != nil {
			return err
		}
	}
	switch kind {
	case RowsResult:
		statement.irreversible.Store(true)
	case CountResult: // which has run to its end, and is shown only once it is true
		if err := statement.settle(true); err != nil {
			return err
		}
		s.count = statement.count
	}
	if err := use(&Result{Kind: kind, Columns: s.columns, Batches: s.batches}); err != nil {
		return err
	}
	for range s.batches {
		continue
	}
	return s.err
}

// abandon ends the query that conn is streaming. DuckDB would keep its scans open
// until the connection's next statement.
func (s *stream) abandon(conn mapping.Connection) {
	if s.done {
		return
	}
	s.done = true
	statementIn(s.ctx).stop(nil)
	_, _ = ask(conn, "SELECT") // any statement will do, and this one is none
}

type stream struct {
	ctx     context.Context
	result  mapping.Result
	columns []Column
	caster  *capi.Caster
	count   *int64 // takes the place of DuckDB's, unless it is nil
	done    bool
	err     error
}

// start runs the statement until its first rows are ready. Left to itself, DuckDB would
// spin on this thread while another does the work, and take a core from the source.
func (s *stream) start(prepared mapping.PreparedStatement) error {
	var pending mapping.PendingResult
	defer mapping.DestroyPending(&pending)
	if bindings.PendingPreparedStreaming(prepared, &pending) == mapping.StateError {
		return &duckdb.Error{Msg: mapping.PendingError(pending)}
	}
	for began := time.Now(); ; {
		switch mapping.PendingExecuteTask(pending) {
		case mapping.PendingStateError:
			return &duckdb.Error{Msg: mapping.PendingError(pending)}
		case mapping.PendingStateResultReady:
			if mapping.ExecutePending(pending, &s.result) == mapping.StateError {
				return s.failure()
			}
			return nil
		case mapping.PendingStateNoTasksAvailable:
			// A sleep lasts about a millisecond at least, which a quick statement would notice.
			if time.Since(began) > 2*time.Millisecond {
				time.Sleep(time.Millisecond)
			}
		}
	}
}

func (s *stream) describe() {
	for i := range mapping.ColumnCount(&s.result) {
		s.columns = append(s.columns, Column{mapping.ColumnName(&s.result, i), takeType(mapping.ColumnLogicalType(&s.result, i))})
	}
}

func (s *stream) kind(prepared mapping.PreparedStatement) ResultKind {
	switch returns := mapping.ResultReturnType(s.result); {
	case mapping.PreparedStatementType(prepared) == mapping.StatementTypeExplain, statementIn(s.ctx).planner.explains(): // the result's type is EXECUTE
		return PlanResult
	case returns == mapping.ResultTypeChangedRows:
		return CountResult
	case returns == mapping.ResultTypeNothing:
		return NoResult
	}
	return RowsResult
}

func (s *stream) failure() error {
	message := mapping.ResultError(&s.result)
	if message == "" {
		return nil
	}
	return &duckdb.Error{Type: duckdb.ErrorType(mapping.ResultErrorType(&s.result)), Msg: message}
}

func (s *stream) batches(yield func(*Batch, error) bool) {
	for more := true; more && !s.done; {
		chunk := bindings.FetchChunk(s.result)
		if chunk.Ptr == nil {
			if s.done, s.err = true, s.failure(); s.err != nil {
				yield(nil, s.err)
			}
			return
		}
		func() {
			defer mapping.DestroyDataChunk(&chunk)
			if s.count != nil {
				*(*int64)(mapping.VectorGetData(mapping.DataChunkGetVector(chunk, 0))) = *s.count
			}
			read(chunk, s.columns, s.caster, func(b *Batch) { more = yield(b, nil) })
		}()
	}
}
