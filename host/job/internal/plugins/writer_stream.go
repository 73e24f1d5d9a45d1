package plugins

import (
	"fmt"
	"io"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/grace"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func streamWriter(_ *Ends, p config.Node) Writer {
	p.Ignore("encoding", "column")
	delimiter, null := sqltext.String(p.Key("fieldDelimiter").Separator("\t")), sqltext.String(p.Key("nullFormat").TextOr("NULL"))
	prints, path := p.Key("print").Boolean(true), ""
	rest := breather{p.Key("recordNumBeforeSleep").AtLeast(0, 0), time.Duration(p.Key("sleepTime").AtLeast(0, 0)) * time.Second}
	if folder, name := p.Key("path"), p.Key("fileName"); !folder.Blank() && !name.Blank() {
		if err := files.CheckTarget(folder.Text()); err != nil {
			folder.Fail("%w", err)
		}
		if path = folder.Text(); !files.IsPipe(path) {
			path = files.Join(path, name.Text())
		}
	} else if !folder.Blank() || !name.Blank() {
		p.Warn("path and fileName count only together, so the rows go to standard output")
	}

	return func(e *Env, flows []*flow.Flow) (w Steps, err error) {
		query, err := flow.Union(flows, func(f *flow.Flow) ([]string, error) {
			if !prints && path == "" {
				return []string{"''"}, nil
			}
			fields := each.Map(f.Row, func(v flow.Value) string { return gen.Call("coalesce", printed(f, v, path == ""), null) })
			for i, present := range f.Ragged {
				fields[i] = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", present, fields[i]) // concat_ws skips NULL
			}
			return []string{gen.Call("concat_ws", append([]string{delimiter}, fields...)...) + " || chr(10)"}, nil
		})
		if e.DB.Record(query); err == nil && e.DB.Rehearsal && flows != nil {
			err = e.DB.Check(query)
		}
		// A trial makes the file too, and discards it. A pipe's reader would take that for the end.
		if err != nil || e.DB.Rehearsal && (!e.Trial || files.IsPipe(path)) {
			return w, err
		}
		if path == "" {
			return Steps{Load: func() error { return printLines(e.DB, query, e.Stdout, breather{}) }}, nil
		}
		if err := files.MakeFolderOf(path); err != nil {
			return w, p.Wrap(err)
		}
		file, err := files.Create(e.DB.Context, path)
		if err != nil {
			return w, p.Wrap(err)
		}
		return Steps{
			Load:   func() error { return printLines(e.DB, query, file, rest) },
			Commit: file.Commit,
			Discard: func() {
				if err := file.Discard(); err != nil {
					e.DB.Warn(p.Wrap(err))
				}
			},
		}, nil
	}
}

// printed is text, except that bytes are shown in hex, and if brief long ones by their start.
func printed(f *flow.Flow, v flow.Value, brief bool) string {
	switch {
	case v.Type != tablefunc.Blob:
		return f.Text(v).SQL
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

func printLines(db *engine.Conn, query string, w io.Writer, rest breather) error {
	var lines []byte
	var count int64
	return db.Scan(query, func(batch *tablefunc.Batch) error {
		lines = lines[:0]
		for row := range batch.Len() {
			lines = batch.Column(0).AppendText(lines, row)
			if count++; rest.rows > 0 && count%rest.rows == 0 {
				if err := grace.Pause(db.Context, rest.length); err != nil {
					return err
				}
			}
		}
		_, err := w.Write(lines)
		return err
	})
}
