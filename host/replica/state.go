package replica

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/host/replica/internal/target"
	"github.com/gadwall-db/gadwall/host/replica/internal/way"
)

// stateVersion changes when a state, or a way's position in it, gets another meaning.
const stateVersion = 1

// A state says what a copy has had. It is JSON in _gadwall_sync, and commits with the rows.
type state struct {
	Version int `json:"version"`
	// Way is the name of the one that the Position belongs to, or "" if the copy must be compared.
	Way      string       `json:"way,omitempty"`
	Position way.Position `json:"position,omitempty"`
	Key      []string     `json:"key,omitempty"`
	// Columns is a digest of the source's. ALTER TABLE changes rows, and no log or cursor shows it.
	Columns string `json:"columns,omitempty"`
	side.Learnt
	Load *loadState `json:"load,omitempty"`
}

// A loadState is how far a first load has come.
type loadState struct {
	After string `json:"after,omitempty"`
	// Done says that only the key and the name are missing.
	Done bool `json:"done,omitempty"`
}

func (s state) String() string {
	text, _ := json.Marshal(s) // it has only texts and numbers
	return string(text)
}

func parseState(text string) (s state, err error) {
	if text == "" {
		return s, nil
	}
	err = json.Unmarshal([]byte(text), &s)
	switch {
	case s.Version > stateVersion:
		return state{}, fmt.Errorf("its state in %ssync is from a later version of gadwall: upgrade, or give --full to compare it anew", side.OwnPrefix)
	case err != nil || s.Version < 1:
		return state{}, fmt.Errorf("its state in %ssync cannot be read: give --full to compare it anew", side.OwnPrefix)
	}
	return s, nil
}

// columnsDigest is "" for a collection, whose fields change only with its documents.
func columnsDigest(t *side.Table) string {
	if t.Side.Kind == side.Mongo {
		return ""
	}
	digest := sha256.New()
	for _, c := range t.Columns {
		fmt.Fprintf(digest, "%q %v\n", c.Name, c.Type)
	}
	return fmt.Sprintf("%.12x", digest.Sum(nil))
}

// Shapes returns how the collections were read of which a side has copies. Any shape reads a
// collection exactly, but only this one spells it as the copy does, after all that has drifted.
// A state that cannot be read gives none.
func Shapes(ctx context.Context, copies *side.Side) map[side.Name]string {
	texts, _ := target.Progresses(ctx, copies)
	for name, text := range texts {
		s, _ := parseState(text)
		texts[name] = s.Shape
	}
	return texts
}
