package tablefunc

import (
	"errors"
	"fmt"
	"strings"
	"time"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// look returns the columns of a reader, or none if it has no usual ones.
//
// To bind a reader of text is to sniff it, which takes longer than to read a small file, so that
// is read at once. It may have a bad value which the statement would not meet, and so this is
// only for a transaction that can start again. Which rows a tolerant reader drops depends on the
// columns that it is asked for.
func (p *planner) look(item intent.Item) (kept, error) {
	if p.begun && !item.IsParquet() && !item.HasOption("errors") && !item.HasOption("rejects") {
		found, err := p.spool("FROM "+item.SQL, ChunkRows)
		if err == nil || p.ctx.Err() != nil {
			return found, err
		}
		p.rollback()
		if err := p.begin(); err != nil {
			return kept{}, err
		}
	}
	if !validName(item.SQL) {
		return kept{}, nil
	}
	// Within a plan, a failure does not end the transaction.
	answer, err := p.ask(pushdown.Query(`SELECT system.main.typeof((SELECT "a row" FROM ` + item.SQL + ` AS "a row"))`))
	if err != nil {
		return kept{}, err
	}
	row, _ := ParseType(pushdown.TextOf(answer[0][0]))
	if columns, ok := row.(Struct); ok && checkColumns(columns) == nil {
		return kept{columns: columns}, nil
	}
	return kept{}, nil
}

// checkSpelling clears a file's spelt, if it has at most some rows and each number is written as
// DuckDB would write it.
func (p *planner) checkSpelling(f *file, most int64) error {
	const query = `SELECT (system.main.count_star() > %[4]d OR system.main.bool_or(TRY_CAST(spelt AS %[3]v)::VARCHAR IS DISTINCT FROM spelt))::VARCHAR
		FROM (SELECT %[1]s::VARCHAR AS spelt FROM %[2]s LIMIT %[4]d + 1)`
	for _, i := range f.spelt {
		differs, err := p.ask(fmt.Sprintf(query, sqltext.Name(f.columns[i].Name), f.reader.SQL, f.columns[i].Type, most))
		if err != nil || differs[0][0] == "true" {
			f.exceeds = most
			return err
		}
	}
	f.spelt = nil
	return nil
}

// readFile keeps the rows and columns of a file that the statement may use, unless they are too many.
func (p *planner) readFile(f *file, wanted string, most int64) error {
	if err := p.checkSpelling(f, most); err != nil || f.spelt != nil || f.isRead() {
		return err
	}
	names := func(columns []Column) string {
		return each.Join(columns, ", ", func(c Column) string { return sqltext.Name(c.Name) })
	}
	held := f.get.Scan.Columns
	columns := each.Map(held, func(c int) Column { return f.columns[c] })
	all := each.Where(f.columns, func(c Column) bool { return c.Name != starColumn })
	found, err := p.spool(fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s) WHERE %s", names(columns), names(all), f.reader.SQL, wanted), most)
	if f.exceeds = most; Struct(found.columns).String() == Struct(columns).String() { // or the file has changed
		f.spool, f.held = found.spool, held
	}
	return err
}

// spool returns the columns of a query, and its rows unless they are more than most or cannot be kept.
func (p *planner) spool(query string, most int64) (found kept, err error) {
	defer func() {
		if engine := new(duckdb.Error); errors.As(err, &engine) {
			engine.Msg, _, _ = strings.Cut(engine.Msg, "\n\nLINE ") // which is not the user's
		}
	}()
	conn := p.conn.inside.Handle
	defer repeat(p.ctx.Done(), 20*time.Millisecond, func() { mapping.Interrupt(conn) })()
	var prepared mapping.PreparedStatement
	defer mapping.DestroyPrepare(&prepared)
	// As a parameter, the query is bound only once.
	if mapping.Prepare(conn, "FROM system.main.query($1)", &prepared) == mapping.StateError {
		return kept{}, &duckdb.Error{Msg: mapping.PrepareError(prepared)}
	}
	mapping.BindVarchar(prepared, 1, fmt.Sprintf("%s LIMIT %d", query, most+1))
	s := &stream{ctx: p.ctx}
	defer mapping.DestroyResult(&s.result)
	if err := s.start(prepared); err != nil {
		return kept{}, err
	}
	if s.describe(); checkColumns(s.columns) != nil {
		return kept{}, nil
	}
	spool := capi.NewSpool(logicalColumns(s.columns))
	var unkept error
	for chunk := bindings.FetchChunk(s.result); chunk.Ptr != nil; chunk = bindings.FetchChunk(s.result) {
		if unkept == nil {
			unkept = spool.Add(chunk)
		}
		mapping.DestroyDataChunk(&chunk)
	}
	if err := s.failure(); err != nil || unkept != nil || spool.Rows() > most {
		spool.Close()
		return kept{columns: s.columns}, err
	}
	p.statement.recorder.add(&recording{rows: spool})
	return kept{columns: s.columns, spool: spool, held: everyColumn(&Plan{Columns: s.columns})}, nil
}
