package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

// pendingPrefix starts the name of an Output until it is committed.
const pendingPrefix = ".gadwall-"

// An Output is a file on its way to its name. It is written under a hidden name in the
// folder where it will appear. A pipe or a device takes the bytes as they come.
type Output struct {
	file *os.File
	// path is where a hidden file will appear, and empty if file is written in place.
	path     string
	closed   bool
	unsynced int
	syncing  errgroup.Group
}

// Create starts the file that Commit will put at path, or where a link there leads.
// Call Discard when done with it.
func Create(path string) (*Output, error) { return create(path, Canonical(path), 0) }

// CreateOverLink is Create that replaces a link at path, and leaves what it leads to.
func CreateOverLink(path string) (*Output, error) { return create(path, path, 0) }

// CreateInPlace is Create for a file that others may read while it grows. What the file
// held is lost at once.
func CreateInPlace(path string) (*Output, error) { return create(path, Canonical(path), os.O_TRUNC) }

// Append is CreateInPlace that keeps what the file holds. Each Write goes to its end.
func Append(path string) (*Output, error) { return create(path, Canonical(path), os.O_APPEND) }

// descriptor matches the names of a process's open files. Replacing the file behind
// one would cut off the others who write to it.
var descriptor = regexp.MustCompile(`^/(?:dev|proc/\d+)/fd/\d+$`)

// create writes even a regular file in place if it is given a flag to open that with.
func create(given, path string, inPlace int) (_ *Output, err error) {
	o := new(Output)
	old, statErr := os.Lstat(path)
	exists := statErr == nil && old.Mode().Type() != fs.ModeSymlink
	switch isDescriptor := descriptor.MatchString(path); {
	case isDescriptor && path == Canonical("/dev/stdout"):
		o.file = os.Stdout
	case isDescriptor && path == Canonical("/dev/stderr"):
		o.file = os.Stderr
	case exists && old.IsDir():
		err = errors.New("it is a directory")
	case statErr != nil && !errors.Is(statErr, fs.ErrNotExist):
		err = statErr
	case isDescriptor, exists && isStream(old):
		o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	case inPlace != 0:
		o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|inPlace, 0o666)
	default:
		o.path = path
		o.syncing.SetLimit(1)
		// Unlike os.CreateTemp, this gives the permissions of an ordinary new file.
		hidden := filepath.Join(filepath.Dir(path), pendingPrefix+rand.Text()[:12]+".tmp")
		if o.file, err = os.OpenFile(hidden, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666); err == nil && exists {
			_ = o.Chmod(old.Mode().Perm()) // not every file system has modes
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", given, err)
	}
	return o, nil
}

// Write creates a file with the given content.
func Write(path string, content []byte) error {
	o, err := Create(path)
	if err != nil {
		return err
	}
	if _, err = o.Write(content); err == nil {
		err = o.Commit()
	}
	return errors.Join(err, o.Discard())
}

// InPlace returns the file if what is written shows at once, and otherwise nil.
func (o *Output) InPlace() *os.File {
	if o.path != "" {
		return nil
	}
	return o.file
}

// IsPending reports whether a name in a folder is that of an Output before its commit.
func IsPending(name string) bool { return strings.HasPrefix(name, pendingPrefix) }

// Chmod sets the permissions that the file will have.
func (o *Output) Chmod(mode fs.FileMode) error {
	if o.path == "" {
		return nil
	}
	return o.file.Chmod(mode)
}

// Write also keeps the disk busy in the background, so that Commit has little to wait for.
func (o *Output) Write(p []byte) (int, error) {
	const syncEvery = 16 << 20
	if o.unsynced += len(p); o.path != "" && o.unsynced > syncEvery && o.syncing.TryGo(o.file.Sync) {
		o.unsynced = 0
	}
	return o.file.Write(p)
}

// WriteAt changes what has been written. It is not for a file that is written in place.
func (o *Output) WriteAt(p []byte, offset int64) (int, error) { return o.file.WriteAt(p, offset) }

// Sync makes what has been written durable.
func (o *Output) Sync() error {
	if o.path == "" || o.closed {
		return nil
	}
	// The system reports a failure only once, perhaps in the background.
	return errors.Join(o.syncing.Wait(), o.file.Sync())
}

// Close ends the writing, so that a file which waits for its Commit holds no descriptor.
func (o *Output) Close() error {
	if err := o.Sync(); err != nil {
		return err
	}
	return o.release()
}

func (o *Output) release() error {
	if o.closed || o.file == os.Stdout || o.file == os.Stderr {
		return nil
	}
	o.closed = true
	return o.file.Close()
}

// Commit makes the file durable and gives it its name, replacing any file that has it.
func (o *Output) Commit() error {
	if err := o.Close(); err != nil || o.path == "" {
		return err
	}
	return os.Rename(o.file.Name(), o.path)
}

// CommitNew is Commit under a name in the same folder that no file has yet. After an
// error that matches [fs.ErrExist] it may be tried with another name.
func (o *Output) CommitNew(path string) error {
	if err := o.Close(); err != nil || o.path == "" {
		return err
	}
	// A link, unlike a rename, fails if another writer has just taken the name.
	err := os.Link(o.file.Name(), path)
	if err == nil {
		return o.Discard()
	}
	if _, statErr := os.Lstat(path); errors.Is(err, fs.ErrExist) || statErr == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	o.path = path // the file system has no links
	return o.Commit()
}

// Discard removes the file unless it has been committed or is written in place.
func (o *Output) Discard() error {
	if o.path == "" {
		return o.release()
	}
	_, _ = o.syncing.Wait(), o.release()                                  // its contents are being thrown away
	if err := os.Remove(o.file.Name()); !errors.Is(err, fs.ErrNotExist) { // a commit has taken the hidden name away
		return err
	}
	return nil
}
