package diff

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/gadwall-db/gadwall/host/diff/internal/meaning"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// digests is the function by which SQL hashes the meaning of a value. A digest has 96 bits,
// so that two billion of them can be added up. Its seed is new in each run, so that no two
// values could go on being taken for one.
type digests struct {
	mu       sync.RWMutex
	readings []typedReading
}

type typedReading struct {
	typ  tablefunc.Type
	read meaning.Reading
}

// call returns the SQL for the digest of an expression.
func (d *digests) call(expression string, t tablefunc.Type, read meaning.Reading) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.readings = append(d.readings, typedReading{t, read})
	return fmt.Sprintf("gadwall_digest(%d, %s)", len(d.readings)-1, expression)
}

func (d *digests) reading(i int64) typedReading {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.readings[i]
}

func (d *digests) function() *tablefunc.Scalar {
	seed := rand.Uint64()
	return &tablefunc.Scalar{
		Spec:    tablefunc.Spec{Name: "gadwall_digest", Params: []tablefunc.Param{{Name: "reading", Type: tablefunc.BigInt}, {Name: "value"}}},
		Returns: tablefunc.HugeInt,
		Pure:    true,
		Call: func(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
			if in.Len() == 0 {
				return nil
			}
			r, values := d.reading(in.Column(0).Int(0)), in.Column(1)
			if !reflect.DeepEqual(values.Type(), r.typ) {
				return errRetyped
			}
			var buffer []byte
			for row := range in.Len() {
				buffer = r.read(buffer[:0], values, row)
				sum := xxh3.Hash128Seed(buffer, seed)
				if err := out.SetDecimal(row, tablefunc.Int128{Lo: sum.Lo, Hi: int64(sum.Hi >> 32)}, 0); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
