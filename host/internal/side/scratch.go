package side

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

const scratchPrefix = "gadwall-spill-"

// A scratch is a private folder for what outgrows memory. It is locked for as long as its process lives.
type scratch struct{ folder *os.File }

func newScratch() (scratch, error) {
	sweep()
	path, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return scratch{}, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return scratch{}, errors.Join(err, os.Remove(path))
	}
	tryLock(folder) // where that fails, no sweep can lock it either
	return scratch{folder}, nil
}

func (s scratch) path() string { return s.folder.Name() }

func (s scratch) remove() error { return errors.Join(s.folder.Close(), os.RemoveAll(s.path())) }

// sweep removes the folders of processes that were killed, as far as it may.
func sweep() {
	const unlockedAtFirst = time.Minute
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPrefix+"*"))
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < unlockedAtFirst {
			continue
		}
		if folder, err := os.Open(path); err == nil {
			if tryLock(folder) {
				_ = os.RemoveAll(path)
			}
			folder.Close()
		}
	}
}
