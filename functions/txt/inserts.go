package txt

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// inserts is the format sql. A run holds bare tuples, since where a statement ends
// depends on the rows before it.
type inserts struct {
	columns  []tablefunc.Column
	dialect  dialect
	opening  string // up to the first tuple
	rowsEach int64
}

func newInserts(columns []tablefunc.Column, options *tablefunc.Args) (*inserts, error) {
	s := &inserts{columns: columns, dialect: dialect(options.String("dialect")), rowsEach: options.Int("rows_per_insert")}
	table, names := options.String("table_name"), options.Strings("insert_columns")
	switch {
	case table == "":
		return nil, errors.New("file_format 'sql' needs table_name")
	case s.rowsEach == 0:
		return nil, errors.New("rows_per_insert must be at least 1")
	case len(names) > 0 && len(names) != len(columns):
		return nil, fmt.Errorf("insert_columns has %s for %s", plural(int64(len(names)), "name"), plural(int64(len(columns)), "column"))
	case !options.Bool("extended_insert"):
		s.rowsEach = 1
	}
	s.opening = "INSERT INTO " + s.dialect.tableName(table)
	if len(names) > 0 {
		for i, name := range names {
			names[i] = s.dialect.name(name)
		}
		s.opening += "(" + strings.Join(names, ",") + ")"
	}
	s.opening += " VALUES "
	return s, nil
}

func (s *inserts) appendHeader(*run) {}

func (s *inserts) rowsOf(batch *tablefunc.Batch) (_ rowAppender, err error) {
	values, literals := make([]*tablefunc.Values, len(s.columns)), make([]literal, len(s.columns))
	for i := range s.columns {
		if values[i], literals[i], err = s.dialect.literalsOf(batch.Column(i)); err != nil {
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
					return fmt.Errorf("column %q: %s cannot hold %s: %w", s.columns[i].Name, s.dialect, excerpt(r.spare), err)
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

const (
	plainName = `[\pL_][\pL\pN_]*`
	// namePattern matches a plain name, or one in either kind of quotes.
	namePattern = plainName + `|"(?:[^"]|"")+"|` + "`(?:[^`]|``)+`"
)

var (
	isPlainName = regexp.MustCompile(`^` + plainName + `$`).MatchString
	oneName     = regexp.MustCompile(`^(?:` + namePattern + `)$`)
	firstName   = regexp.MustCompile(`^(` + namePattern + `)\.`)
)

// keywordList has a line for each word that some database refuses as a bare name: the
// word, then those dialects. TestKeywords asks the databases, and rewrites it.
//
//go:embed keywords.txt
var keywordList string

var keywords = sync.OnceValue(func() map[string]string {
	refusedBy := map[string]string{}
	for line := range strings.Lines(keywordList) {
		word, dialects, _ := strings.Cut(line, " ")
		refusedBy[word] = dialects
	}
	return refusedBy
})

// reserves reports whether a plain name gets quotes. Only in PostgreSQL do they change its
// meaning, so the other dialects quote what any database refuses, and are more portable.
func (d dialect) reserves(name string) bool {
	refusedBy, found := keywords()[strings.ToLower(name)]
	if d == postgreSQL {
		return strings.Contains(refusedBy, string(d))
	}
	return found || d == mySQL && name[0] == '_' // as in _utf8'text'
}

// name returns a name that stays one name. A plain one is left bare, so that the
// database folds its case as it would if it were typed.
func (d dialect) name(name string) string {
	if isPlainName(name) {
		if !d.reserves(name) {
			return name
		}
	} else if oneName.MatchString(name) {
		quote := name[:1]
		name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	quote := `"`
	if d == mySQL {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// tableName is name for a table, which may follow a schema and a dot.
func (d dialect) tableName(name string) string {
	if match := firstName.FindStringSubmatch(name); match != nil && len(match[0]) < len(name) {
		return d.name(match[1]) + "." + d.tableName(name[len(match[0]):])
	}
	return d.name(name)
}
