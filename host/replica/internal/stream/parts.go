package stream

import (
	"context"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// rowBytes is how much BSON counts as one of a part's rows.
const rowBytes = 128

// Parts cuts a collection by _id, whichever way follows it afterwards.
type Parts struct{}

// Cut draws all the cuts before the first part. A place has those that are left, in hex.
func (Parts) Cut(ctx context.Context, t *side.Table, at way.Place) (way.Part, error) {
	var bounds []string
	bound := func(name, cut string) { bounds = append(bounds, name+" = from_hex("+sqltext.String(cut)+")") }
	cuts := strings.Fields(at.After)
	if len(cuts) > 0 {
		bound("min", cuts[0])
		cuts = cuts[1:]
	} else {
		plan := t.MongoCall("mongo_shape", "sample_size = 100", "part_bytes = "+strconv.FormatInt(rowBytes*way.PartRows(), 10))
		rows, err := t.Side.Engine.Texts(ctx, "SELECT array_to_string([hex(cut) FOR cut IN cuts], ' ') FROM "+plan)
		if err != nil {
			return way.Part{}, err
		}
		cuts = strings.Fields(rows[0][0])
	}
	if len(cuts) > 0 {
		bound("max", cuts[0])
	}
	at.After = strings.Join(cuts, " ")
	return way.Part{Rows: "FROM " + t.Documents(bounds...), Next: at, Last: len(cuts) == 0}, nil
}
