package job

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func streamWriter(_ *Job, p node) writer {
	p.ignore("encoding", "column")
	delimiter, null := sqltext.String(p.key("fieldDelimiter").separator("\t")), sqltext.String(p.key("nullFormat").textOr("NULL"))
	prints, path := p.key("print").boolean(true), ""
	rest := breather{p.key("recordNumBeforeSleep").atLeast(0, 0), time.Duration(p.key("sleepTime").atLeast(0, 0)) * time.Second}
	if folder, name := p.key("path"), p.key("fileName"); !folder.blank() && !name.blank() {
		path = filepath.Join(folder.text(), name.text())
	} else if !folder.blank() || !name.blank() {
		p.warn("path and fileName count only together, so the rows go to standard output")
	}

	return func(s *session, flows []*flow) error {
		query, err := union(flows, func(f *flow) ([]string, error) {
			if !prints && path == "" {
				return []string{"''"}, nil
			}
			fields := each(f.row, func(v value) string { return call("coalesce", f.printed(v, path == ""), null) })
			for i, present := range f.ragged {
				fields[i] = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", present, fields[i]) // concat_ws skips NULL
			}
			return []string{call("concat_ws", append([]string{delimiter}, fields...)...) + " || chr(10)"}, nil
		})
		if err != nil {
			return err
		}
		if s.record(query); s.rehearsal {
			return s.check(query)
		}
		if path == "" {
			return printLines(s, query, s.options.Stdout, breather{})
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return p.wrap(err)
		}
		file, err := files.Create(path)
		if err != nil {
			return p.wrap(err)
		}
		defer file.Discard() //nolint:errcheck // only a hidden file can be left
		if err := printLines(s, query, file, rest); err != nil {
			return err
		}
		return file.Commit()
	}
}

// printed is text, except that bytes are shown in hex, and if brief long ones by their start.
func (f *flow) printed(v value, brief bool) string {
	switch {
	case v.typ != tablefunc.Blob:
		return f.text(v).sql
	case !brief:
		return fmt.Sprintf("'0x' || hex(%s)", v)
	}
	return fmt.Sprintf("'0x' || hex(%s[1:64]) || if(octet_length(%[1]s) > 64, '...(' || octet_length(%[1]s) || ' bytes)', '')", v)
}

// A breather is a pause after every so many rows.
type breather struct {
	rows   int64
	length time.Duration
}

func printLines(s *session, query string, w io.Writer, rest breather) error {
	var lines []byte
	var printed int64
	err := s.stream(query, func(result *tablefunc.Result) error {
		for batch, err := range result.Batches {
			if err != nil {
				return err
			}
			lines = lines[:0]
			for row := range batch.Len() {
				lines = batch.Column(0).AppendText(lines, row)
				if printed++; rest.rows > 0 && printed%rest.rows == 0 {
					if err := pause(s.ctx, rest.length); err != nil {
						return err
					}
				}
			}
			if _, err := w.Write(lines); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.settle()
}
