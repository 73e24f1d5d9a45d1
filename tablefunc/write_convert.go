package tablefunc

import (
	"fmt"
	"slices"
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// columnNamed returns the table's column of that name, or else the one that has it in another letter case.
func (w *remoteWrite) columnNamed(name string) (_ Column, ok bool) {
	names := columnNames(w.columns)
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, sameName(name))
	}
	if i < 0 {
		return Column{}, false
	}
	return w.columns[i], true
}

func takesText(t Type) bool { return IsNumber(t) || IsTemporal(t) || t == Boolean || t == UUID }

// targetColumns returns the columns that the format is given for those of the query. Unless it
// matches them itself, they are spelt as the table's, and literals have the types of those: text
// is a date where the table has one, and 1.5 is no DECIMAL among floats.
func (w *remoteWrite) targetColumns(query []Column) (columns []Column, err error) {
	if columns = slices.Clone(query); w.fit == nil {
		return columns, nil
	}
	// Rows that a format carries along are to arrive as they were read.
	if columns, err = w.fit(columns); err != nil || w.matches() || slices.Contains(columnNames(query), CarrierColumn) {
		return columns, err
	}
	for i, c := range columns {
		switch own, ok := w.columnNamed(c.Name); {
		case !ok:
		case c.Type == Varchar && takesText(own.Type):
			columns[i] = own
		case Is[Decimal](c.Type) && (IsFloat(own.Type) || IsInteger(own.Type)):
			columns[i] = Column{own.Name, Double}
		default:
			columns[i].Name = own.Name
		}
	}
	return columns, nil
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
