package rdbms

import (
	"context"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// kinds is a set of the kinds of value that a column without a type may hold.
type kinds uint8

const (
	shortInteger kinds = 1 << iota // a DOUBLE holds it too
	longInteger
	realKind
	textKind
	blobKind

	anyKind = 1<<iota - 1
)

func kindOf(value any) kinds {
	switch x := value.(type) {
	case []byte:
		return blobKind
	case nil:
		return 0
	case int64:
		if -1<<53 <= x && x <= 1<<53 {
			return shortInteger
		}
		return longInteger
	case float64:
		return realKind
	}
	return textKind
}

// fit returns the type for values of these kinds, and all the kinds that have that type.
func (k kinds) fit() (tablefunc.Type, kinds) {
	for _, choice := range []struct {
		tablefunc.Basic
		kinds
	}{
		{tablefunc.Varchar, textKind}, {tablefunc.BigInt, shortInteger | longInteger},
		{tablefunc.Double, shortInteger | realKind}, {tablefunc.Blob, blobKind},
	} {
		if k&^choice.kinds == 0 {
			return choice.Basic, choice.kinds
		}
	}
	return tablefunc.Varchar, anyKind
}

// AllRows asks [Session.Infer] to look at every row.
const AllRows = -1

// Infer gives types to the columns that have none, from their values in the first rows. It
// leaves a statement alone that does more than read.
func (s *Session) Infer(ctx context.Context, q *Query, rows int64) error {
	var untyped []int
	for i, c := range q.Columns {
		if c.Untyped && q.onlyReads {
			untyped = append(untyped, i)
		}
	}
	if len(untyped) == 0 || rows == 0 {
		return nil
	}
	sample, fields := q.Narrow(tablefunc.Request{Columns: untyped})
	result, err := s.Open(ctx, sample)
	if err != nil {
		return err
	}
	seen := make([]kinds, len(fields))
	for ; rows != 0; rows-- {
		if _, ok := result.Next(); !ok {
			err = result.Finish()
			break
		}
		for i, field := range fields {
			seen[i] |= kindOf(result.Value(field))
		}
	}
	for i, column := range untyped {
		q.Columns[column].Type, q.Columns[column].inferred = seen[i].fit()
	}
	return err
}

// A MisfitError is a value of another kind than those that gave its column a type.
type MisfitError struct{ Column tablefunc.Column }

func (e *MisfitError) Error() string {
	return fmt.Sprintf("column %q is %v by its earlier values, but the next is of another kind", e.Column.Name, e.Column.Type)
}

// An inferredCursor stops at a value that its column would convert, such as the text '007'.
type inferredCursor struct {
	Cursor
	query  *Query
	misfit error
}

// watchInferred returns c, checked if any of the fields has an inferred type.
func watchInferred(c Cursor, q *Query) Cursor {
	if !slices.ContainsFunc(q.Columns, func(c Column) bool { return c.inferred != 0 }) {
		return c
	}
	return &inferredCursor{Cursor: c, query: q}
}

func (c *inferredCursor) Next() (size int, ok bool) {
	size, ok = c.Cursor.Next()
	for i := 0; ok && i < len(c.query.Columns); i++ {
		if allowed := c.query.Columns[i].inferred; allowed != 0 && kindOf(c.Value(i))&^allowed != 0 {
			c.misfit, ok = &MisfitError{c.query.Declared()[i]}, false
		}
	}
	return size, ok
}

func (c *inferredCursor) Finish() error {
	if c.misfit != nil {
		return c.misfit
	}
	return c.Cursor.Finish()
}
