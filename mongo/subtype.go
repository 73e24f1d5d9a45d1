package mongo

import (
	"errors"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A binaryField stands for the BLOB at one path, in every scan of a statement. A column
// of that name is written with the subtype that its values had.
type binaryField struct {
	subtype atomic.Int32 // one more than it, 0 for none yet, or -1 for several
}

func (f *binaryField) note(subtype byte) {
	if own := int32(subtype) + 1; !f.subtype.CompareAndSwap(0, own) && f.subtype.Load() != own {
		f.subtype.Store(-1)
	}
}

func (f *binaryField) encoder(v *tablefunc.Values) appender {
	var subtype int32
	if f != nil {
		subtype = f.subtype.Load()
	}
	return func(dst []byte, row int) ([]byte, bson.Type, error) {
		if subtype < 0 {
			return nil, 0, errors.New("its binaries were read with several subtypes: pass it on with SELECT *, or rename it to write subtype 0")
		}
		return bsoncore.AppendBinary(dst, byte(max(0, subtype-1)), v.AppendText(nil, row)), bson.TypeBinary, nil
	}
}
