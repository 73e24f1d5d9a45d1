package job

import (
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A textTarget is what a txtfilewriter writes to.
type textTarget struct {
	folder  string
	options []string
	// names is the header or the list of columns, if the job has one.
	names      node
	isSQL      bool
	dateFormat *datepattern.Pattern
}

func txtFileWriter(_ *Job, p node) writer {
	name, mode := p.key("fileName").required(), p.key("writeMode").required().choice("truncate", "overwrite", "append", "nonConflict")
	if strings.ContainsAny(name.text(), `/\`) {
		name.fail("must be the name of a file; its folder goes in path")
	}
	if mode == "overwrite" {
		mode = "truncate"
	}
	t := textTarget{folder: p.key("path").required().text(), options: []string{"FORMAT txt"}}
	add := func(option, text string) { t.options = appendText(t.options, option, text) }
	add("file_name", name.text())
	add("write_mode", mode)
	add("encoding", p.key("encoding").encoding())
	add("compress", p.key("compress").codec())
	if format := p.key("fileFormat"); !format.blank() {
		add("file_format", format.choice("text", "csv", "sql"))
		t.isSQL = format.choice("text", "csv", "sql") == "sql"
	}

	p.ignore("table", "column", "extendedInsert", "batchSize", "header", "fieldDelimiter", "nullFormat", "dateFormat", "format", "guardFormulas")
	list := "header "
	if t.isSQL {
		t.names, list = p.key("column"), "insert_columns "
		add("table_name", p.key("table").required().text())
		t.options = append(t.options, fmt.Sprint("extended_insert ", p.key("extendedInsert").boolean(true)), fmt.Sprint("rows_per_insert ", p.key("batchSize").atLeast(1, 2048)))
	} else {
		t.names, t.dateFormat = p.key("header"), p.key("dateFormat").or(p.key("format")).pattern()
		add("delimiter", p.key("fieldDelimiter").delimiter())
		t.options = append(t.options, "null_format "+sqltext.String(p.key("nullFormat").textOr(`\N`)))
		if t.dateFormat != nil {
			add("date_format", t.dateFormat.String())
		}
		if guard := p.key("guardFormulas"); !guard.blank() {
			t.options = append(t.options, fmt.Sprint("guard_formulas ", guard.boolean(false)))
		}
	}
	if len(t.names.list()) > 0 {
		t.options = append(t.options, list+stringList(t.names.texts()))
	}

	return func(s *session, flows []*flow) error {
		statement, err := t.copyStatement(flows)
		if err != nil {
			return err
		}
		if s.rehearsal {
			s.record(statement)
			return p.wrap(s.check(statement))
		}
		_, err = s.change(statement) // the session has the format settle before it commits
		return err
	}
}

func (t textTarget) copyStatement(flows []*flow) (string, error) {
	first := flows[0].row
	// UNION would find one type for unlike columns, and might round to reach it.
	alike := func(i int) bool {
		for _, f := range flows {
			if i >= len(f.row) || f.row[i].kind != first[i].kind || f.row[i].typ.String() != first[i].typ.String() {
				return false
			}
		}
		return true
	}
	query, err := union(flows, func(f *flow) ([]string, error) {
		if names := len(t.names.list()); names > 0 && names != len(f.row) {
			return nil, t.names.errorf("has %s, and the reader has %s", plural(names, "name", "names"), plural(len(f.row), "column", "columns"))
		}
		if len(f.row) != len(first) {
			return nil, fmt.Errorf("the reader's first table or query has %s, and another has %d", plural(len(first), "column", "columns"), len(f.row))
		}
		columns := make([]string, len(f.row))
		for i, v := range f.row {
			columns[i] = fmt.Sprintf("%s AS column%d", t.cell(f, v, alike(i)), i)
		}
		return columns, nil
	})
	return "COPY (\n" + query + "\n) TO " + sqltext.String(t.folder) + " " + call("", t.options...), err
}

// cell returns v as text, unless it may keep its type and FORMAT txt then writes it as
// Addax would.
func (t textTarget) cell(f *flow, v value, mayKeepType bool) value {
	switch {
	case t.isSQL:
		if mayKeepType && (v.kind == kindLong || v.kind == kindBool) {
			return v
		}
	case t.dateFormat != nil && isTemporal(v.typ):
		if !mayKeepType || t.dateFormat.HasZone() {
			return f.formatDate(v, t.dateFormat)
		}
		if v.typ == tablefunc.TimestampTZ {
			return value{f.retime(v, tablefunc.Timestamp), tablefunc.Timestamp, v.kind}
		}
		return v
	case mayKeepType && f.printsAsItIs(v):
		return v
	}
	return f.text(v)
}
