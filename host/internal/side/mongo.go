package side

import (
	"context"
	"strconv"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

func (s *Side) collections(ctx context.Context) ([]Entry, error) {
	rows, err := s.Engine.Texts(ctx, "FROM mongo_collections(uri = "+sqltext.String(s.Address)+")")
	return each.Map(rows, func(row []string) Entry {
		documents, _ := strconv.ParseInt(row[3], 10, 64) // it may be unknown
		return Entry{Name: s.Named(row[0], row[1]), Derived: row[2] == "view", Key: []string{"_id"}, Rows: documents}
	}), err
}

func (t *Table) collection() string {
	return Call("mongo_scan", []string{t.Side.Address, t.Side.SchemaOf(t.Name), t.Table}, "sample_size = -1")
}
