package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/files/internal/bucket"
)

// An Output is a file on its way to its name, where it appears whole or not at all.
// A pipe or a device takes the bytes as they come.
type Output interface {
	io.Writer
	// WriteAt changes what has been written, but never in place. An object has only its first
	// 5 MiB for that, and keeps them only if they are changed before more is written.
	io.WriterAt
	// InPlace returns the file if what is written shows at once, and otherwise nil.
	InPlace() *os.File
	// Chmod sets the permissions that a local file will have.
	Chmod(fs.FileMode) error
	// Sync finds out now whatever it can of why Commit would fail.
	Sync() error
	// Close ends the writing and makes it durable, so that a file which waits for its Commit
	// holds no descriptor and no memory.
	Close() error
	// Commit makes the file durable and gives it its name, replacing any file that has it.
	Commit() error
	// CommitNew is Commit that replaces nothing. After an error that matches [fs.ErrExist], a local
	// file may be tried with another path in its folder. An object has only the one that it began with.
	CommitNew(path string) error
	// Discard removes the file unless it has been committed or is written in place.
	Discard() error
}

// Grace is how long an upload that is worth finishing may outlast an interruption.
const Grace = 5 * time.Second

// LeavesTraces reports whether err says that a bucket may not be as it was: a Commit may have
// taken place, or parts or old objects remain.
func LeavesTraces(err error) bool { return errors.As(err, new(bucket.TraceError)) }

// Create starts the file that Commit will put at path, or where a link there leads.
// Call Discard when done with it. An upload fails when ctx ends.
func Create(ctx context.Context, path string) (Output, error) {
	if InBucket(path) {
		return upload(ctx, path)
	}
	return create(path, Canonical(path), 0)
}

// CreateOverLink is Create that replaces a link at path, and leaves what it leads to.
func CreateOverLink(ctx context.Context, path string) (Output, error) {
	if InBucket(path) {
		return upload(ctx, path)
	}
	return create(path, path, 0)
}

// CreateInPlace is Create for a local file that others may read while it grows. What the file
// held is lost at once.
func CreateInPlace(path string) (Output, error) { return create(path, Canonical(path), os.O_TRUNC) }

// Append is CreateInPlace that keeps what the file holds. Each Write goes to its end.
func Append(path string) (Output, error) { return create(path, Canonical(path), os.O_APPEND) }

// CheckTarget refuses a path that nothing could be written to, without looking at it.
func CheckTarget(path string) error {
	if strings.Contains(path, "://") && !InBucket(path) {
		return fmt.Errorf("cannot write %s: the only URLs that can be written are s3://BUCKET/KEY", Shown(path))
	}
	return nil
}

// Write creates a local file with the given content.
func Write(path string, content []byte) error {
	o, err := create(path, Canonical(path), 0)
	if err != nil {
		return err
	}
	if _, err = o.Write(content); err == nil {
		err = o.Commit()
	}
	return errors.Join(err, o.Discard())
}

type objectOutput struct{ *bucket.Upload }

func upload(ctx context.Context, url string) (Output, error) {
	b, key, err := bucket.Parse(ctx, url)
	if err != nil {
		return nil, err
	}
	if key == asFolder(key) {
		return nil, fmt.Errorf("cannot write %s: it is a folder, so add the name of a file", b.URL(key))
	}
	return objectOutput{b.Upload(ctx, key)}, nil
}

func (objectOutput) InPlace() *os.File        { return nil }
func (objectOutput) Chmod(fs.FileMode) error  { return nil }
func (o objectOutput) Commit() error          { return o.Upload.Commit(true) }
func (o objectOutput) CommitNew(string) error { return o.Upload.Commit(false) }
