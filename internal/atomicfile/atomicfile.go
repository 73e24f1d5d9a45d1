// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// A File is written under a hidden name, in the folder where it will appear.
type File struct {
	*os.File
	path      string
	committed bool
	unsynced  int
	syncing   errgroup.Group
}

// Create starts a file that Commit will put at path. Call Discard when done with it.
func Create(path string) (*File, error) {
	hidden := filepath.Join(filepath.Dir(path), ".gadwall-"+rand.Text()[:12]+".tmp")
	// Unlike os.CreateTemp, this gives the permissions of an ordinary new file.
	file, err := os.OpenFile(hidden, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot write %s: %w", path, pathErr.Err)
	}
	f := &File{File: file, path: path}
	f.syncing.SetLimit(1)
	return f, err
}

// Write also keeps the disk busy in the background, so that Commit has little to wait for.
func (f *File) Write(p []byte) (int, error) {
	const syncEvery = 16 << 20
	if f.unsynced += len(p); f.unsynced > syncEvery && f.syncing.TryGo(f.File.Sync) {
		f.unsynced = 0
	}
	return f.File.Write(p)
}

// Sync also returns a failure in the background, which the system reports only once.
func (f *File) Sync() error { return errors.Join(f.syncing.Wait(), f.File.Sync()) }

// Commit makes the file durable and gives it its name, replacing any file that has it.
func (f *File) Commit() error {
	if old, err := os.Stat(f.path); err == nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	err := os.Rename(f.Name(), f.path)
	f.committed = err == nil
	return err
}

// CommitNew is Commit under a name in the same folder that no file has yet. After an
// error that matches [fs.ErrExist] it may be tried with another name.
func (f *File) CommitNew(path string) error {
	if err := f.Sync(); err != nil {
		return err
	}
	// A link, unlike a rename, fails if another writer has just taken the name.
	err := os.Link(f.Name(), path)
	if err == nil {
		return f.Discard()
	}
	if _, statErr := os.Lstat(path); errors.Is(err, fs.ErrExist) || statErr == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	f.path = path // the file system has no links
	return f.Commit()
}

// Discard removes the file unless it has been committed.
func (f *File) Discard() error {
	if f.committed {
		return nil
	}
	_, _ = f.syncing.Wait(), f.Close() // its contents are being thrown away
	if err := os.Remove(f.Name()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
