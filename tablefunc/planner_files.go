package tablefunc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/pushdown"
)

// A file is one use of DuckDB's readers of CSV, Parquet and JSON. DuckDB shows no plan that has
// them, so a call of keptFunction stands in for each. It takes the reader's place in the run too,
// if the file has been read for its keys.
type file struct {
	*kept
	reader intent.Item
	// fixed says that the statement must run the reader itself.
	fixed bool
	get   *pushdown.Operator // nil if the plan has none
	// spelt are columns of whole numbers that the reader would give as their text. Until that
	// has proved to be the usual one, the statement must run the reader itself.
	spelt []int
	// exceeds is a number of rows that it has proved to have more than.
	exceeds int64
}

// isRead reports whether the statement is to have the rows that are kept, and not to read the file.
func (f *file) isRead() bool { return f.spool != nil && f.get != nil && !f.fixed && f.spelt == nil }

// compare notes how the reader, in the place of its Get, could give other values or rows than its
// stand-in. DuckDB parses only the columns of a CSV file that are used, and parses one that is
// cast at once as that type: 1.10 stays so as text.
func (f *file) compare() {
	f.fixed = f.fixed || !f.reader.IsParquet() && f.get.IsOnlyCounted()
	if !f.reader.IsCSV() {
		return
	}
	for _, cast := range f.get.FirstCasts() {
		switch column, _ := cast.Operands[0].Origin().Column(); {
		case f.reader.HasOption("errors"):
			f.fixed = true
		case cast.Type.ID == "VARCHAR" && IsInteger(f.columns[column].Type):
			f.spelt = append(f.spelt, column)
		case !cast.ParsesAlike():
			f.fixed = true
		}
	}
}

// A part is what an item of a FROM clause holds: a file, a view with its own parts, or neither.
type part struct {
	file  *file
	view  intent.Statement
	parts []part
}

// readWithFiles is read, for a statement that may have files in it or in its views.
func (p *planner) readWithFiles(s intent.Statement) error {
	p.described = map[string]kept{}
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
	known, seen := p.described[item.SQL]
	if !seen {
		var err error
		if known, err = p.look(item); err != nil {
			return nil, err
		}
		p.described[item.SQL] = known
	}
	if known.columns == nil {
		return nil, nil
	}
	for _, hidden := range hiddenColumns {
		switch {
		case slices.ContainsFunc(known.columns, func(c Column) bool { return foldName(c.Name) == hidden }) || !s.Names(hidden):
		case hidden != fileNameColumn || s.PicksColumns():
			return nil, nil
		default:
			known = kept{columns: slices.Concat(known.columns, []Column{{fileNameColumn, Varchar}, {starColumn, Boolean}})}
		}
	}
	// EXPLAIN ANALYZE EXECUTE runs the text that was prepared, and so do arguments that are parameters.
	asPrepared := p.runs.Executes != "" && (p.runs.Analyzes() || len(p.args) > 0 || !p.conn.spellsOut(p.runs))
	f := &file{kept: p.keep(known), reader: item, fixed: asPrepared || item.HasOption("rejects")}
	p.files = append(p.files, f)
	return f, nil
}

// findFiles finds the stand-ins in the plan.
func (p *planner) findFiles() {
	for get := range p.root.All() {
		i := slices.IndexFunc(p.files, func(f *file) bool { return get.Calls(keptFunction, f.number) })
		if i < 0 {
			continue
		}
		f := p.files[i]
		f.get, f.fixed = get, f.fixed || f.get != nil
		f.compare()
		if last := len(f.columns) - 1; f.columns[last].Name == starColumn && slices.Contains(get.Scan.Columns, last) {
			p.root, p.refusal = nil, errors.New("it selects * and filename from a file: give the reader filename = true")
			return
		}
	}
}
