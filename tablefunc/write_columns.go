package tablefunc

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/rewrite"
)

// asTarget returns the table as package rewrite sees it.
func (w *remoteWrite) asTarget(ctx context.Context) rewrite.Table {
	return rewrite.Table{
		Key:     w.table.catalog.Key,
		Matches: w.matches(),
		Columns: func() ([]rewrite.Column, error) {
			columns, err := w.tableColumns(ctx)
			return each.Map(columns, func(c Column) rewrite.Column { return rewrite.Column{Name: c.Name, Text: w.textUse(c.Type)} }), err
		},
		TypesOf: func(query string) ([]string, error) {
			_, types, err := w.describe(ctx, query, w.given.args)
			return types, err
		},
	}
}

func (w *remoteWrite) textUse(t Type) rewrite.TextUse {
	switch {
	case t == Varchar:
		return rewrite.KeepsText
	case w.matches() && IsInteger(t):
		return rewrite.ReadsInteger
	case w.matches() && t != nil, takesText(t):
		return rewrite.ReadsText
	}
	return rewrite.NoText
}

// describe returns the names and types of a query's columns.
func (w *remoteWrite) describe(ctx context.Context, query string, args []driver.NamedValue) (names, types []string, err error) {
	rows, err := run(ctx, w.conn, request{Statement: intent.Parse("DESCRIBE " + query), args: args}, w.conn.Conn.QueryContext)
	if explained, ok := errors.AsType[*queryError](err); ok {
		explained.message, _, _ = strings.Cut(explained.message, "\n\nLINE ") // which is not the user's
	}
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		name, _ := row[0].(string)
		spelt, _ := row[1].(string)
		names, types = append(names, name), append(types, spelt)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, types, err
}

// matches reports whether the format finds the table's columns itself.
func (w *remoteWrite) matches() bool { return w.table.catalog.Columns != nil }

// tableColumns returns those that an INSERT without a list fills.
func (w *remoteWrite) tableColumns(ctx context.Context) (_ []Column, err error) {
	switch t := w.table; {
	case w.columns != nil:
	case !w.matches():
		var names, types []string
		names, types, err = w.describe(ctx, t.catalog.Read(t.remote, t.name).query(), nil)
		for i, name := range names {
			typ, _ := ParseType(types[i]) // or nil, which takes no text
			w.columns = append(w.columns, Column{name, typ})
		}
	default:
		err = w.within(ctx, func(ctx context.Context) (err error) {
			w.columns, err = t.catalog.Columns(ctx, t.remote, t.name)
			return err
		})
		if err != nil {
			err = w.errorf("%w", err)
		}
	}
	return w.columns, err
}

func takesText(t Type) bool { return IsNumber(t) || IsTemporal(t) || t == Boolean || t == UUID }

// targetColumns returns the columns that the format is given for those of the query. Unless it
// matches them itself, they are spelt as the table's, and literals have the types of those: text
// is a date where the table has one, and 1.5 is no DECIMAL among floats.
func (w *remoteWrite) targetColumns(query []Column) ([]Column, error) {
	columns := slices.Clone(query)
	if w.copy == nil || w.copy.Fit == nil {
		return columns, nil
	}
	names, err := w.copy.Fit(columnNames(query))
	if err != nil {
		return nil, err
	}
	// Rows that a format carries along are to arrive as they were read.
	adapts, known := !w.matches() && !slices.Contains(names, CarrierColumn), columnNames(w.columns)
	for i, name := range names {
		columns[i].Name = name
		if at := rewrite.Find(known, name); adapts && at >= 0 {
			columns[i] = Column{known[at], literalType(query[i].Type, w.columns[at].Type)}
		}
	}
	return columns, nil
}

func literalType(given, column Type) Type {
	switch {
	case given == Varchar && takesText(column):
		return column
	case Is[Decimal](given) && (IsFloat(column) || IsInteger(column)):
		return Double
	}
	return given
}

func columnNames(columns []Column) []string {
	return each.Map(columns, func(c Column) string { return c.Name })
}

// convert gives a batch's columns the types of to, exactly. Before it come so many rows.
func (b *Batch) convert(to []Column, before int, in *call) (err error) {
	for i, c := range to {
		if from := b.columns[i]; (from.typ == Varchar || Is[Decimal](from.typ)) && from.typ != c.Type {
			if b.columns[i], err = from.converted(c, before, in.db.timeZone(in.caller)); err != nil {
				b.columns[i] = from
				return err
			}
			defer from.release()
		}
	}
	return nil
}

func (v *Values) converted(to Column, before int, zone *time.Location) (*Values, error) {
	through := to.Type
	if to.Type == Timestamp && zone == time.UTC { // which then holds a time with any offset, in the same bits
		through = TimestampTZ
	}
	chunk, out := scratchChunk([]Column{to}), newVector(to.Name, through)
	defer mapping.DestroyDataChunk(&chunk)
	_, err := write([]*Vector{out}, func(int) mapping.Vector { return mapping.DataChunkGetVector(chunk, 0) }, ChunkRows, func() (_ int, err error) {
		for row := range v.rows {
			switch decimal, isDecimal := v.typ.(Decimal); {
			case v.IsNull(row):
			case isDecimal:
				err = out.SetDecimal(row, v.Decimal(row), decimal.Scale)
			default:
				err = out.SetText(row, v.bytes(row))
			}
			if err != nil {
				return 0, fmt.Errorf("row %d: %w", before+row+1, err)
			}
		}
		return v.rows, nil
	})
	switch {
	case err != nil:
		return nil, err
	case to.Type == TimestampTZ: // the text has proved exact, and only DuckDB reads it in the session's zone
		return v.Cast(TimestampTZ)
	}
	mapping.DataChunkSetSize(chunk, mapping.IdxT(v.rows))
	logical := logicalType(to.Type)
	defer mapping.DestroyLogicalType(&logical)
	handle := mapping.CreateVector(logical, mapping.IdxT(v.rows))
	mapping.VectorReferenceVector(handle, mapping.DataChunkGetVector(chunk, 0))
	exact := v.batch.newValues(handle, to.Type, v.rows)
	v.batch.casts = append(v.batch.casts, exact)
	return exact, nil
}
