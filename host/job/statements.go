package job

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// record adds a statement to the script that Explain returns.
func (s *session) record(statement string) {
	if s.rehearsal {
		s.script.WriteString(redact.Text(statement) + ";\n")
	}
}

func (s *session) comment(text string) {
	if s.rehearsal {
		s.script.WriteString("-- " + strings.Join(strings.Fields(redact.Text(text)), " ") + "\n")
	}
}

// stream runs a statement that the script does not show.
func (s *session) stream(statement string, use func(*tablefunc.Result) error) error {
	if len(s.pending) > 0 {
		if err := tablefunc.Register(s.conn, s.pending...); err != nil {
			return err
		}
		s.pending = nil
	}
	return s.tally.explain(tablefunc.Stream(s.observed(), s.conn, statement, use))
}

// exec is stream for a statement whose only result is how many rows it changed.
func (s *session) exec(statement string) (changed int64, err error) {
	err = s.stream(statement, func(result *tablefunc.Result) error {
		for batch, err := range result.Batches {
			if err != nil {
				return err
			}
			if result.Kind == tablefunc.CountResult && batch.Len() > 0 {
				changed = batch.Column(0).Int(0)
			}
		}
		return nil
	})
	return changed, err
}

// set runs a statement that changes nothing outside the session.
func (s *session) set(statement string) error {
	s.record(statement)
	_, err := s.exec(statement)
	return err
}

// change runs a statement, except in a rehearsal.
func (s *session) change(statement string) (changed int64, err error) {
	if s.record(statement); s.rehearsal {
		return 0, nil
	}
	return s.exec(statement)
}

// check binds a statement without running it.
func (s *session) check(statement string) error {
	_, err := s.exec("EXPLAIN " + statement)
	return err
}

// describe returns the columns of a query without running it.
func (s *session) describe(query string) (columns []tablefunc.Column, err error) {
	err = s.stream("FROM ("+query+") LIMIT 0", func(result *tablefunc.Result) error {
		columns = result.Columns
		return nil
	})
	return columns, err
}

// stage copies the rows of a query into a temporary table, which DuckDB spills to disk
// as its memory_limit requires, and returns the table's name.
func (s *session) stage(query string) (string, error) {
	table := s.newStage()
	s.record("CREATE TEMP TABLE " + table + " AS\n" + query)
	if s.rehearsal {
		query = "FROM (" + query + ") LIMIT 0"
	}
	_, err := s.exec("CREATE TEMP TABLE " + table + " AS\n" + query)
	return table, err
}

func (s *session) newStage() string {
	s.stages++
	return fmt.Sprintf("job_stage_%d", s.stages)
}

// lookUp returns the rows of a small query as text. NULL is "".
func (s *session) lookUp(query string, args ...any) (table [][]string, err error) {
	rows, err := s.conn.QueryContext(s.ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		table = append(table, each(cells, func(cell sql.NullString) string { return cell.String }))
	}
	return table, rows.Err()
}

// A statement is one statement of the SQL that a job holds.
type statement struct {
	place node
	sql   string
	// words are its tokens in upper case, each followed by a space.
	words string
}

func (st statement) begins(phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.HasPrefix(st.words, phrase+" ") {
			return true
		}
	}
	return false
}

// split returns the statements of text, as DuckDB's own tokenizer sees them. None ends
// in a comment, so each can be put in parentheses.
func (s *session) split(place node, text string) (statements []statement, err error) {
	tokens, err := s.lookUp("SELECT start, token_type, word FROM sql_tokenize(" + sqltext.String(text+"\n;") + ") WHERE token_type <> 'COMMENT'")
	if err != nil {
		return nil, place.wrap(err)
	}
	var words strings.Builder
	start, end := 0, 0
	for _, token := range tokens {
		at, _ := strconv.Atoi(token[0])
		if token[1] != "TERMINATOR" {
			if words.Len() == 0 {
				start = at
			}
			words.WriteString(strings.ToUpper(token[2]) + " ")
			end = min(at+len(token[2]), len(text))
		} else if words.Len() > 0 {
			statements = append(statements, statement{place, text[start:end], words.String()})
			words.Reset()
		}
	}
	if len(tokens) == 0 || tokens[len(tokens)-1][1] != "TERMINATOR" || tokens[len(tokens)-1][0] != strconv.Itoa(len(text)+1) {
		return nil, place.errorf("a quote or a comment is not closed")
	}
	return statements, nil
}

func each[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}

func commas(parts []string) string { return strings.Join(parts, ", ") }

func stringList(texts []string) string { return "[" + commas(each(texts, sqltext.String)) + "]" }

// call writes a call of a function, or the options of a COPY if the name is empty.
func call(name string, args ...string) string { return name + "(" + commas(args) + ")" }
