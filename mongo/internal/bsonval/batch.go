package bsonval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A Batch is a run of documents that nothing will overwrite.
type Batch struct {
	Data []byte
	// InArray says that the documents are the elements of an array, as in a server's
	// reply. Otherwise they follow one another, as in a file.
	InArray bool
	// Origin, if not empty, says in an error where they are from.
	Origin string
}

// Next takes off the first document.
func (b *Batch) Next() (doc []byte, err error) {
	if b.InArray {
		if bson.Type(b.Data[0]) != bson.TypeEmbeddedDocument {
			return nil, ErrCorrupt
		}
		b.Data = b.Data[bytes.IndexByte(b.Data, 0)+1:]
	}
	size := Size(bson.TypeEmbeddedDocument, b.Data)
	if size < 0 {
		return nil, ErrCorrupt
	}
	doc, b.Data = b.Data[:size], b.Data[size:]
	return doc, nil
}

// A Producer sends the batches of one cursor or set of files. If send fails, it
// cleans up and returns that error.
type Producer func(ctx context.Context, send func(Batch) error) error

// ErrEnough is how a receiver stops a producer that has done no wrong.
var ErrEnough = errors.New("enough")

// MaxDocumentBytes is the server's limit on a document.
const MaxDocumentBytes = 16 << 20

// SplitDocuments sends the documents that follow one another in r. It checks each one
// whole, since the decoder passes over the fields that a query does not use.
func SplitDocuments(r io.Reader, name string, send func(Batch) error) error {
	const (
		blockBytes = 1 << 20
		// The server's own documents, such as those of the oplog, may be a little larger.
		largest = MaxDocumentBytes + 16<<10
	)
	var rest []byte
	var offset, number int64
	fail := func(problem error) error {
		return fmt.Errorf("%s: document %d, at byte %d: %w. Is this a whole .bson file from mongodump?", name, number+1, offset, problem)
	}
	for need, ended := 0, false; !ended; {
		block := make([]byte, max(need, blockBytes))
		filled := copy(block, rest)
		for filled < len(block) && !ended {
			n, err := r.Read(block[filled:])
			if filled, ended = filled+n, err != nil; ended && !errors.Is(err, io.EOF) {
				return err
			}
		}
		for rest, need = block[:filled], 0; len(rest) >= 4; {
			size := int(le.Uint32(rest))
			if size < 5 || size > largest {
				return fail(fmt.Errorf("its length of %d bytes is impossible", size))
			}
			if size > len(rest) {
				need = size
				break
			}
			if Size(bson.TypeEmbeddedDocument, rest) != size {
				return fail(ErrCorrupt)
			}
			if err := Document(rest[:size]).Check(0, false); err != nil {
				return fail(err)
			}
			rest, offset, number = rest[size:], offset+int64(size), number+1
		}
		if err := send(Batch{Data: block[:filled-len(rest)], Origin: name}); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return fail(errors.New("the file ends in the middle of it"))
	}
	return nil
}
