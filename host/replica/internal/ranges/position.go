package ranges

import (
	"encoding/json"

	"github.com/gadwall-db/gadwall/host/replica/internal/way"
)

// A position is what the ways keep of a table between runs. One that cannot be read only costs a whole pass.
type position struct {
	Layout string `json:"layout"`
	// Hashed says that the digests of the Ranges are of whole rows, and not of keys.
	Hashed bool `json:"hashed,omitempty"`
	// Scattered says that the keys are not placed in their order. Digests of such keys alone are not kept.
	Scattered bool      `json:"scattered,omitempty"`
	Ranges    ledger    `json:"ranges,omitempty"`
	Versions  *versions `json:"versions,omitempty"`
	Cursor    *bookmark `json:"cursor,omitempty"`
	// Storage is the table's when the Cursor was taken.
	Storage []string `json:"storage,omitempty"`
}

func (p position) encode() way.Position {
	text, _ := json.Marshal(p) // all its fields can be
	return way.Position(text)
}

func decode(text way.Position) (p position, err error) {
	if err := json.Unmarshal([]byte(text), &p); err != nil || p.Hashed && p.Ranges == nil {
		return p, errUnread
	}
	return p, nil
}

// resume returns a position that still holds for the table.
func (t *table) resume(text way.Position) (position, error) {
	p, err := decode(text)
	if err == nil && p.Layout != t.layout {
		err = way.Lost("the columns have changed")
	}
	return p, err
}

const errUnread = way.Lost("its state cannot be read")
