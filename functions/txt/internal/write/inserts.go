package write

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// inserts is the format sql. A run holds bare tuples, since where a statement ends
// depends on the rows before it.
type inserts struct {
	columns  []tablefunc.Column
	dialect  *dialect.Dialect
	opening  string // up to the first tuple
	rowsEach int64
}

func newInserts(columns []tablefunc.Column, options *tablefunc.Args) (*inserts, error) {
	s := &inserts{columns: columns, dialect: dialect.Named(options.String("dialect")), rowsEach: options.Int("rows_per_insert")}
	table, names := options.String("table_name"), options.Strings("insert_columns")
	switch {
	case table == "":
		return nil, errors.New("file_format 'sql' needs table_name")
	case s.rowsEach == 0:
		return nil, errors.New("rows_per_insert must be at least 1")
	case len(names) > 0 && len(names) != len(columns):
		return nil, fmt.Errorf("insert_columns has %s for %s", prose.Count(len(names), "name"), prose.Count(len(columns), "column"))
	case !options.Bool("extended_insert"):
		s.rowsEach = 1
	}
	s.opening = "INSERT INTO " + s.dialect.InsertTable(table)
	if len(names) > 0 {
		for i, name := range names {
			names[i] = s.dialect.InsertName(name)
		}
		s.opening += "(" + strings.Join(names, ",") + ")"
	}
	s.opening += " VALUES "
	return s, nil
}

func (s *inserts) appendHeader(*run) {}

func (s *inserts) rowsOf(batch *tablefunc.Batch) (_ rowAppender, err error) {
	values, literals := make([]*tablefunc.Values, len(s.columns)), make([]dialect.Literal, len(s.columns))
	for i := range s.columns {
		if values[i], literals[i], err = literalsOf(s.dialect, batch.Column(i)); err != nil {
			return nil, err
		}
	}
	return func(r *run, first int) (err error) {
		for row := first; row < batch.Len() && !r.isFull(); row++ {
			separator := byte('(')
			for i, v := range values {
				r.text, separator = append(r.text, separator), ','
				if v.IsNull(row) {
					r.text = append(r.text, "NULL"...)
					continue
				}
				r.spare = v.AppendText(r.spare[:0], row)
				if r.text, err = literals[i](r.text, r.spare); err != nil {
					return fmt.Errorf("column %q: %s cannot hold %s: %w", s.columns[i].Name, s.dialect, record.Excerpt(r.spare), err)
				}
			}
			r.text = append(r.text, ')')
			r.ends = append(r.ends, len(r.text))
		}
		return nil
	}, nil
}

func (s *inserts) join(r *run, before int64) []byte {
	text, start := r.spare[:0], 0
	for i, end := range r.ends {
		row := before + int64(i)
		if row%s.rowsEach == 0 {
			text = append(text, s.opening...)
		} else {
			text = append(text, ", "...)
		}
		if text, start = append(text, r.text[start:end]...), end; (row+1)%s.rowsEach == 0 {
			text = append(text, ";\n"...)
		}
	}
	r.spare = text
	return text
}

func (s *inserts) footer(rows int64) []byte {
	if rows%s.rowsEach == 0 {
		return nil
	}
	return []byte(";\n")
}
