// Package files finds, opens and creates the files that users name. It deals in bytes as they
// are stored, and leaves compression and encodings to package coding.
//
// [Find] turns paths and globs into sources. A [Source] opens as a [Reader], which fails if the
// file changes meanwhile. [Create] starts an [Output], which appears whole or not at all unless
// it is a pipe or a device.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// A Set is the files that some paths name.
type Set struct {
	Sources []*Source

	mu     sync.Mutex
	hidden map[string]bool
	kept   stored // of Sources[0]
	closed bool
}

// Find returns the files that paths name, each once. A path is a file, a directory
// or a glob, in which ** spans directories. A directory stands for the files directly
// in it. Both it and a glob give their files by name, and leave out hidden ones.
//
// A path that names no file is an error that matches [fs.ErrNotExist].
func Find(paths ...string) (*Set, error) {
	set, seen := &Set{hidden: map[string]bool{}}, map[string]bool{}
	for _, path := range paths {
		found, err := set.find(ExpandHome(path))
		if err != nil {
			return nil, err
		}
		for _, source := range found {
			absolute, err := filepath.Abs(source.Name)
			if err != nil {
				return nil, err
			}
			if !seen[absolute] {
				seen[absolute], set.Sources = true, append(set.Sources, source)
			}
		}
	}
	if len(set.Sources) == 0 {
		return nil, missingError("the list of paths is empty")
	}
	for _, source := range set.Sources {
		delete(set.hidden, source.Name)
	}
	return set, nil
}

// Size returns the bytes of all the files, as they are stored.
func (s *Set) Size() (size int64) {
	for _, source := range s.Sources {
		size += source.Size
	}
	return size
}

// PassedOver returns a warning that counts the hidden files which were left out, or "".
// Those in an archive are known only once it has been read.
func (s *Set) PassedOver() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch names := slices.Sorted(maps.Keys(s.hidden)); len(names) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("passed over 1 hidden file, %s", names[0])
	default:
		return fmt.Sprintf("passed over %d hidden files, such as %s", len(names), names[0])
	}
}

// passOver counts a hidden file, unless it is what macOS or an unfinished Output leaves.
func (s *Set) passOver(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name := filepath.Base(path); name != ".DS_Store" && !strings.HasPrefix(name, "._") && !IsPending(name) {
		s.hidden[path] = true
	}
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

type missingError string

func (e missingError) Error() string { return string(e) }
func (missingError) Unwrap() error   { return fs.ErrNotExist }

func (s *Set) find(path string) ([]*Source, error) {
	// A name that exists is not a pattern, whatever brackets it holds.
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		shown, hidden, err := list(path)
		if err != nil {
			return nil, err
		}
		return s.regularFiles(shown, hidden, fmt.Sprintf("there is no file directly in %q; a path that ends in /** reads the directories below", path))
	case err == nil && isStream(info):
		return nil, fmt.Errorf("%s is a pipe or a device, which cannot be read twice: save it to a file first", path)
	case err == nil:
		return []*Source{s.onDisk(path, info)}, nil
	case strings.Contains(path, "://"):
		return nil, fmt.Errorf("%s is a URL, and only local files can be read", path)
	case strings.ContainsAny(path, "*?[{"):
		shown, hidden, err := glob(path)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
		return s.regularFiles(shown, hidden, fmt.Sprintf("no file matches %q", path))
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	message := fmt.Sprintf("there is no file %q", path)
	siblings, _, _ := list(filepath.Dir(path)) // only for a hint
	if name, ok := prose.Nearest(filepath.Base(path), each.Map(siblings, filepath.Base)); ok {
		message += fmt.Sprintf("; did you mean %q?", name)
	}
	return nil, missingError(message)
}

func list(dir string) (shown, hidden []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isHidden(path) {
			hidden = append(hidden, path)
		} else {
			shown = append(shown, path)
		}
	}
	return shown, hidden, err
}

func (s *Set) regularFiles(shown, hidden []string, ifNone string) (sources []*Source, err error) {
	for _, path := range hidden {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			s.passOver(path)
		}
	}
	for _, path := range shown {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) { // which must not pass for a path that names nothing
			return nil, fmt.Errorf("%s is a link to nothing, or has just been removed", path)
		} else if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			sources = append(sources, s.onDisk(path, info))
		}
	}
	if len(sources) > 0 {
		return sources, nil
	}
	if passed := s.PassedOver(); passed != "" {
		ifNone += " (" + passed + ")"
	}
	return nil, missingError(ifNone)
}
