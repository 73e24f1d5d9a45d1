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

// A diskOutput is written under a hidden name in the folder where it will appear.
type diskOutput struct {
	file *os.File
	// path is where a hidden file will appear, and empty if file is written in place.
	path     string
	closed   bool
	unsynced int
	syncing  errgroup.Group
}

// descriptor matches the names of a process's open files. Replacing the file behind
// one would cut off the others who write to it.
var descriptor = regexp.MustCompile(`^/(?:dev|proc/\d+)/fd/\d+$`)

// create writes even a regular file in place if it is given a flag to open that with.
func create(given, path string, inPlace int) (_ Output, err error) {
	if err := CheckTarget(given); err != nil {
		return nil, err
	}
	o := new(diskOutput)
	old, statErr := os.Lstat(path)
	exists := statErr == nil && old.Mode().Type() != fs.ModeSymlink
	switch isDescriptor := descriptor.MatchString(path); {
	case InBucket(given):
		given, err = Shown(given), errors.New("an object can be written only whole")
	case given == Standard, isDescriptor && path == Canonical("/dev/stdout"):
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

func (o *diskOutput) InPlace() *os.File {
	if o.path != "" {
		return nil
	}
	return o.file
}

// IsPending reports whether a name in a folder is that of an Output before its commit.
func IsPending(name string) bool { return strings.HasPrefix(name, pendingPrefix) }

func (o *diskOutput) Chmod(mode fs.FileMode) error {
	if o.path == "" {
		return nil
	}
	return o.file.Chmod(mode)
}

// Write also keeps the disk busy in the background, so that Commit has little to wait for.
func (o *diskOutput) Write(p []byte) (int, error) {
	const syncEvery = 4 << 20
	if o.unsynced += len(p); o.path != "" && o.unsynced > syncEvery && o.syncing.TryGo(o.file.Sync) {
		o.unsynced = 0
	}
	return o.file.Write(p)
}

func (o *diskOutput) WriteAt(p []byte, offset int64) (int, error) { return o.file.WriteAt(p, offset) }

func (o *diskOutput) Sync() error {
	if o.path == "" || o.closed {
		return nil
	}
	// The system reports a failure only once, perhaps in the background.
	return errors.Join(o.syncing.Wait(), o.file.Sync())
}

func (o *diskOutput) Close() error {
	if err := o.Sync(); err != nil {
		return err
	}
	return o.release()
}

func (o *diskOutput) release() error {
	if o.closed || o.file == os.Stdout || o.file == os.Stderr {
		return nil
	}
	o.closed = true
	return o.file.Close()
}

func (o *diskOutput) Commit() error {
	if err := o.Close(); err != nil || o.path == "" {
		return err
	}
	return os.Rename(o.file.Name(), o.path)
}

func (o *diskOutput) CommitNew(path string) error {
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

func (o *diskOutput) Discard() error {
	if o.path == "" {
		return o.release()
	}
	_, _ = o.syncing.Wait(), o.release()                                  // its contents are being thrown away
	if err := os.Remove(o.file.Name()); !errors.Is(err, fs.ErrNotExist) { // a commit has taken the hidden name away
		return err
	}
	return nil
}
