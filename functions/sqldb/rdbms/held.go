package rdbms

import (
	"bytes"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A heldCursor has read its result to the end. A statement that is stopped before then, as
// by a LIMIT, may lose some or all of its effects.
type heldCursor struct {
	rows    []heldRow
	current heldRow
}

type heldRow struct {
	size int
	fieldSetter
}

func hold(c cursor) (cursor, error) {
	held := new(heldCursor)
	for size, ok := c.next(); ok; size, ok = c.next() {
		held.rows = append(held.rows, heldRow{size, c.keep()})
	}
	return held, c.finish()
}

func (c *heldCursor) next() (size int, ok bool) {
	if len(c.rows) == 0 {
		return 0, false
	}
	c.current, c.rows = c.rows[0], c.rows[1:]
	return c.current.size, true
}

func (c *heldCursor) set(field int, v *tablefunc.Vector, row int) error {
	return c.current.set(field, v, row)
}

func (c *heldCursor) keep() fieldSetter { return c.current }
func (c *heldCursor) finish() error     { return nil }

func (c *postgresCursor) keep() fieldSetter {
	kept := &postgresCursor{decoders: c.decoders, values: slices.Clone(c.values)}
	for i, value := range kept.values {
		kept.values[i] = bytes.Clone(value)
	}
	return kept
}

func (c *driverCursor) keep() fieldSetter {
	kept := *c
	kept.fields = slices.Clone(c.fields)
	for i, f := range kept.fields {
		kept.fields[i].bytes = bytes.Clone(f.bytes)
	}
	return &kept
}

func (c *countCursor) keep() fieldSetter { return c }
