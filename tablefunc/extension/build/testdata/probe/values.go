package main

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/tablefunc"
)

func unstableCall() error {
	mapping.CreateSelectionVector(1)
	return nil
}

// serial plans count rows, whose values come from set. Its n is the row's number.
func serial(columns []tablefunc.Column, count int, set func(v *tablefunc.Vector, column, row, n int) error) *tablefunc.Plan {
	return &tablefunc.Plan{Columns: columns, Init: func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		n := 0
		return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (row int, err error) {
			for ; row < tablefunc.ChunkRows && n < count && err == nil; row, n = row+1, n+1 {
				for i, column := range req.Columns {
					err = errors.Join(err, set(out.Vector(i), column, row, n))
				}
			}
			return row, err
		})), nil
	}}
}

// typed gives a value of any type from its text, and then a NULL.
func typed() *tablefunc.Table {
	return &tablefunc.Table{Spec: spec("typed", "type", "text"), Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		t, err := tablefunc.ParseType(args.String("type"))
		return serial([]tablefunc.Column{{Name: "v", Type: t}}, 2, func(v *tablefunc.Vector, _, row, n int) error {
			switch {
			case n > 0:
				return nil
			case t == tablefunc.Interval:
				return v.SetInterval(row, 1, 2, 3)
			}
			return v.SetString(row, args.String("text"))
		}), err
	}}
}

// nested has lists that outgrow a vector, with NULLs at each depth, and strings of
// every length from those kept inline to those too long for a shared block.
func nested() *tablefunc.Table {
	item := tablefunc.Struct{{Name: "k", Type: tablefunc.BigInt}, {Name: "words", Type: tablefunc.List{Elem: tablefunc.Varchar}}}
	columns := []tablefunc.Column{
		{Name: "n", Type: tablefunc.BigInt},
		{Name: "text", Type: tablefunc.Varchar},
		{Name: "bytes", Type: tablefunc.Blob},
		{Name: "items", Type: tablefunc.List{Elem: item}},
		{Name: "tags", Type: tablefunc.Map{Key: tablefunc.Varchar, Value: tablefunc.BigInt}},
	}
	return &tablefunc.Table{Spec: spec("nested", "rows"), Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		return serial(columns, int(args.Int("rows")), func(v *tablefunc.Vector, column, row, n int) error {
			switch columns[column].Name {
			case "text":
				return v.SetString(row, strings.Repeat("é", n))
			case "bytes":
				return v.SetString(row, strings.Repeat("\xff\x00", n))
			case "items":
				return setItems(v, row, n)
			case "tags":
				err := v.SetList(row)
				entry := v.Append()
				return errors.Join(err, v.Key().SetString(entry, strconv.Itoa(n)), v.Value().SetInt(entry, int64(n)))
			}
			return v.SetInt(row, int64(n))
		}), nil
	}}
}

func setItems(v *tablefunc.Vector, row, n int) error {
	if n%11 == 0 {
		return nil
	}
	err := v.SetList(row)
	for k := range n % 9 {
		at := v.Append()
		if k == 3 {
			continue
		}
		words := v.Elem().Field(1)
		err = errors.Join(err, v.Elem().SetStruct(at), v.Elem().Field(0).SetInt(at, int64(k)), words.SetList(at))
		for w := range k {
			if word := words.Append(); w != 2 {
				err = errors.Join(err, words.Elem().SetString(word, strings.Repeat(strconv.Itoa(n), w)))
			}
		}
	}
	return err
}
