package postgres

import (
	"bytes"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

type cursor struct {
	result   *pgconn.ResultReader
	fields   []pgconn.FieldDescription
	decoders []rdbms.Decoder
	values   [][]byte
	end      func() error
	types    *pgtype.Map // for Value
	short    bool        // a row lacked fields
}

func (c *cursor) Next() (size int, ok bool) {
	if !c.result.NextRow() {
		return 0, false
	}
	c.values = c.result.Values()
	for _, value := range c.values {
		size += len(value)
	}
	c.short = len(c.values) != len(c.decoders)
	return size, !c.short
}

func (c *cursor) Set(field int, v *tablefunc.Vector, row int) error {
	if c.values[field] == nil {
		return nil
	}
	return c.decoders[field](v, row, c.values[field])
}

func (c *cursor) Finish() error {
	if c.short {
		return rdbms.ErrChanged
	}
	return c.end()
}

func (c *cursor) Keep() rdbms.Row {
	return &cursor{fields: c.fields, decoders: c.decoders, values: each.Map(c.values, bytes.Clone)}
}

// canShow reports whether Value can spell a type's binary format.
func canShow(oid uint32) bool {
	_, known := pgtype.NewMap().TypeForOID(oid)
	return known
}

// Value returns the server's text, or has pgx spell what came in binary.
func (c *cursor) Value(field int) any {
	f, raw := c.fields[field], c.values[field]
	if raw == nil {
		return nil
	}
	if c.types == nil {
		c.types = pgtype.NewMap()
	}
	t, known := c.types.TypeForOID(f.DataTypeOID)
	if !known || f.Format == pgtype.TextFormatCode {
		return raw
	}
	value, err := t.Codec.DecodeDatabaseSQLValue(c.types, t.OID, f.Format, raw)
	if _, isArray := t.Codec.(*pgtype.ArrayCodec); isArray {
		var array pgtype.Array[any] // which keeps the dimensions
		err = c.types.Scan(t.OID, f.Format, raw, &array)
		value = array
	}
	switch value.(type) {
	case pgtype.Array[any], time.Time:
		if err == nil {
			value, err = c.types.Encode(t.OID, pgtype.TextFormatCode, value, nil)
		}
	}
	if err != nil {
		return raw
	}
	return value
}
