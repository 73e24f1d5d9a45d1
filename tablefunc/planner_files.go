package tablefunc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// A file is one use of DuckDB's readers of CSV, Parquet and JSON. DuckDB shows no plan that has
// them, so a call of keptFunction stands in for each. It takes the reader's place in the run too,
// if the file has been read for its keys.
type file struct {
	*kept
	reader string
	// fixed says that the statement must run the reader itself.
	fixed bool
	get   *pushdown.Operator // nil if the plan has none
	// exceeds is a number of rows that it has proved to have more than.
	exceeds int64
}

func (f *file) isRead() bool { return f.spool != nil }

// A part is what an item of a FROM clause holds: a file, a view with its own parts, or neither.
type part struct {
	file  *file
	view  intent.Statement
	parts []part
}

// readWithFiles is read, for a statement that may have files in it or in its views.
func (p *planner) readWithFiles(s intent.Statement) error {
	p.described = map[string][]Column{}
	for _, views := range []bool{false, true} {
		var err error
		if p.parts, err = p.partsOf(s, nil, views); err != nil {
			return err
		}
		if err = p.read(standIn(s, p.parts, func(*file) bool { return true })); err != nil {
			return err
		}
		if p.root != nil {
			p.findFiles()
			break
		}
		if !pushdown.RefusesFile(p.refusal) {
			break
		}
	}
	return nil
}

// maxViewDepth stops at views that name each other.
const maxViewDepth = 32

// partsOf returns a part for each item of s, which lies within some others.
func (p *planner) partsOf(s intent.Statement, within []intent.Statement, views bool) ([]part, error) {
	within = append(slices.Clip(within), s)
	isCTE := func(item intent.Item) bool {
		return len(item.Name) == 1 && slices.ContainsFunc(within, func(s intent.Statement) bool { return slices.Contains(s.CTEs(), foldName(item.Name[0])) })
	}
	return each.Try(s.Items(), func(item intent.Item) (found part, err error) {
		switch {
		case item.ReadsFiles() && !isCTE(item):
			found.file, err = p.describe(item, s)
		case views && item.Args == nil && len(within) < maxViewDepth && !isCTE(item):
			// A name in the view must not come to mean a CTE of the statement.
			if found.view, err = p.view(item.Name); err == nil && !slices.ContainsFunc(found.view.Items(), isCTE) {
				found.parts, err = p.partsOf(found.view, within, views)
			}
		}
		if item.NamesColumn {
			found.fix()
		}
		return found, err
	})
}

func (p part) fix() {
	if p.file != nil {
		p.file.fixed = true
	}
	for _, inner := range p.parts {
		inner.fix()
	}
}

// standIn returns s with keptFunction in the place of some files, and the views that have those spelled out.
func standIn(s intent.Statement, parts []part, replaces func(*file) bool) intent.Statement {
	var edits []intent.Edit
	for i, item := range s.Items() {
		switch part := parts[i]; {
		case part.file != nil && replaces(part.file):
			edits = append(edits, item.Becomes(part.file.call(item.Parameters()...)))
		case part.parts != nil:
			if view := standIn(part.view, part.parts, replaces); view.Text != part.view.Text {
				edits = append(edits, item.Becomes("("+view.Text+")"))
			}
		}
	}
	return s.With(edits...)
}

// view returns the query of the view that a name means. There is none unless the view is temporary
// or in the current schema, where the names in it mean what they would in the statement.
func (p *planner) view(name []string) (intent.Statement, error) {
	const query = `SELECT sql FROM (
			SELECT temporary, database_name, schema_name, view_name AS name, sql FROM system.main.duckdb_views() WHERE NOT internal UNION ALL
			SELECT temporary, database_name, schema_name, table_name, '' FROM system.main.duckdb_tables() WHERE temporary)
		WHERE (temporary OR database_name = current_database() AND schema_name = current_schema())
			AND lower(%s) IN (lower(name), lower(concat_ws('.', schema_name, name)), lower(concat_ws('.', database_name, name)),
				lower(concat_ws('.', database_name, schema_name, name)))
		ORDER BY temporary DESC LIMIT 1`
	if slices.ContainsFunc(name, func(part string) bool { return strings.Contains(part, ".") || !validName(part) }) {
		return intent.Statement{}, nil
	}
	found, err := p.ask(fmt.Sprintf(query, sqltext.String(strings.Join(name, "."))))
	if len(found) == 0 || found[0][0] == "" {
		return intent.Statement{}, err
	}
	return intent.Parse(found[0][0]).View(), nil
}

// A reader has columns that * leaves out, and a stand-in cannot. Where a statement names the
// reader's filename, it gets that and a starColumn, by which the plan shows whether * has met them.
const fileNameColumn, starColumn = "filename", "gadwall star"

var hiddenColumns = []string{fileNameColumn, "file_row_number", "file_index"}

// describe returns the file of an item of s, or nil if nothing can stand in for it.
func (p *planner) describe(item intent.Item, s intent.Statement) (*file, error) {
	columns, err := p.columnsOf(item.SQL)
	if columns == nil {
		return nil, err
	}
	for _, hidden := range hiddenColumns {
		switch {
		case slices.ContainsFunc(columns, func(c Column) bool { return foldName(c.Name) == hidden }) || !s.Names(hidden):
		case hidden != fileNameColumn || s.Mentions("natural", "columns", "#"):
			return nil, nil
		default:
			columns = slices.Concat(columns, []Column{{fileNameColumn, Varchar}, {starColumn, Boolean}})
		}
	}
	keepsRejects := slices.ContainsFunc(item.Args, func(t sqllex.Token) bool { return t.IsName() && strings.Contains(foldName(t.Value()), "rejects") })
	f := &file{kept: p.keep(columns), reader: item.SQL, fixed: keepsRejects}
	p.files = append(p.files, f)
	return f, nil
}

// columnsOf binds a reader within a plan, where a failure does not end the transaction.
func (p *planner) columnsOf(reader string) ([]Column, error) {
	if columns, known := p.described[reader]; known || !validName(reader) {
		return columns, nil
	}
	answer, err := p.ask(pushdown.Query(`SELECT system.main.typeof((SELECT "a row" FROM ` + reader + ` AS "a row"))`))
	if err != nil {
		return nil, err
	}
	row, _ := ParseType(pushdown.TextOf(answer[0][0]))
	columns, _ := row.(Struct)
	if checkColumns(columns) != nil {
		columns = nil
	}
	p.described[reader] = columns
	return columns, nil
}

// findFiles finds the stand-ins in the plan.
func (p *planner) findFiles() {
	seen := map[*file]bool{}
	for get := range p.root.All() {
		i := slices.IndexFunc(p.files, func(f *file) bool { return get.Calls(keptFunction, f.number) })
		if i < 0 {
			continue
		}
		f := p.files[i]
		f.get, f.fixed, seen[f] = get, f.fixed || seen[f], true
		if last := len(f.columns) - 1; f.columns[last].Name == starColumn && slices.Contains(get.Scan.Columns, last) {
			p.root, p.refusal = nil, errors.New("it selects * and filename from a file: give the reader filename = true")
			return
		}
	}
}

// readFile keeps the rows and columns of a file that the statement may use, unless they are too many.
func (p *planner) readFile(f *file, wanted string, most int64) error {
	held := f.get.Scan.Columns
	columns := each.Map(held, func(c int) Column { return f.columns[c] })
	names := each.Join(columns, ", ", func(c Column) string { return sqltext.Name(c.Name) })
	spool := capi.NewSpool(logicalColumns(columns))
	err := p.chunks(fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT %d", names, f.reader, wanted, most+1), columns, func(chunk mapping.DataChunk) error {
		if spool.Add(chunk) != nil {
			return errNotSmall
		}
		return nil
	})
	if err == nil && spool.Rows() <= most {
		f.spool, f.held = spool, held
		p.statement.recorder.add(&recording{rows: spool})
		return nil
	}
	spool.Close()
	if f.exceeds = most; errors.Is(err, errNotSmall) {
		return nil
	}
	return err
}

var errNotSmall = errors.New("the other side is not small")

// chunks lends take the rows of a query as they come, if they have the expected types.
func (p *planner) chunks(query string, expected []Column, take func(mapping.DataChunk) error) (err error) {
	defer func() {
		if engine := new(duckdb.Error); errors.As(err, &engine) {
			engine.Msg, _, _ = strings.Cut(engine.Msg, "\n\nLINE ") // which is not the user's
		}
	}()
	conn := p.conn.inside.Handle
	defer repeat(p.ctx.Done(), 20*time.Millisecond, func() { mapping.Interrupt(conn) })()
	var prepared mapping.PreparedStatement
	defer mapping.DestroyPrepare(&prepared)
	// As a parameter the query is bound once, and so a CSV file is sniffed once.
	if mapping.Prepare(conn, "FROM system.main.query($1)", &prepared) == mapping.StateError {
		return &duckdb.Error{Msg: mapping.PrepareError(prepared)}
	}
	mapping.BindVarchar(prepared, 1, query)
	s := &stream{ctx: p.ctx}
	defer mapping.DestroyResult(&s.result)
	if err := s.start(prepared); err != nil {
		return err
	}
	for i, c := range expected {
		if takeType(mapping.ColumnLogicalType(&s.result, mapping.IdxT(i))).String() != c.Type.String() { // the file has changed
			return errNotSmall
		}
	}
	for err == nil {
		chunk := bindings.FetchChunk(s.result)
		if chunk.Ptr == nil {
			return s.failure()
		}
		err = take(chunk)
		mapping.DestroyDataChunk(&chunk)
	}
	return err
}
