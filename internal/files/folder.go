package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gadwall-db/gadwall/internal/files/internal/bucket"
)

// Join returns the path of a file in a folder, which may be in a bucket.
func Join(folder, name string) string {
	if !InBucket(folder) {
		return filepath.Join(folder, name)
	}
	place, options := bucket.Split(folder)
	return asFolder(place) + filepath.ToSlash(name) + options
}

// MakeFolderOf makes the folder that a file will be in. A bucket needs none.
func MakeFolderOf(path string) error {
	if strings.Contains(path, "://") {
		return nil
	}
	return os.MkdirAll(filepath.Dir(path), 0o777)
}

// List returns the names of the files directly in a folder that start with prefix.
// Those that wait for their commit are left out.
func List(ctx context.Context, folder, prefix string) (names []string, err error) {
	if !InBucket(folder) {
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, prefix) && !entry.IsDir() && !IsPending(name) {
				names = append(names, name)
			}
		}
		return names, err
	}
	b, key, err := bucket.Parse(ctx, folder)
	if err != nil {
		return nil, err
	}
	err = b.List(ctx, asFolder(key)+prefix, false, func(o bucket.Object) { names = append(names, strings.TrimPrefix(o.Key, asFolder(key))) })
	return names, err
}

// RemoveReplaced removes the files of a folder whose place has been taken by the one called successor.
func RemoveReplaced(ctx context.Context, folder string, names []string, successor string) (err error) {
	if InBucket(folder) {
		return removeObjects(ctx, folder, names, successor)
	}
	// The new name must outlast a crash before the old ones go.
	if dir, err := os.Open(folder); err == nil {
		_ = dir.Sync() // not every system can
		_ = dir.Close()
	}
	for _, name := range names {
		// The name may now be that of another writer's file. Where letter case is ignored,
		// so may another spelling of it.
		old, _ := os.Lstat(filepath.Join(folder, name))
		if kept, _ := os.Lstat(filepath.Join(folder, successor)); name == successor || os.SameFile(old, kept) {
			continue
		}
		if gone := os.Remove(filepath.Join(folder, name)); !errors.Is(gone, fs.ErrNotExist) {
			err = errors.Join(err, gone)
		}
	}
	return err
}

func removeObjects(ctx context.Context, folder string, names []string, successor string) error {
	b, key, err := bucket.Parse(ctx, folder)
	if err != nil {
		return err
	}
	// To stop now would leave old rows beside the new, so only a failure does.
	removals, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	removals.SetLimit(16)
	for _, name := range names {
		if name != successor && failed.Err() == nil {
			removals.Go(func() error { return b.Remove(ctx, asFolder(key)+name) })
		}
	}
	if err := removals.Wait(); err != nil {
		return bucket.TraceError{Err: err}
	}
	return nil
}
