package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// glob returns the paths that match, and those that would if they were not hidden.
func glob(pattern string) (shown, hidden []string, err error) {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
	match := func(options ...doublestar.GlobOption) ([]string, error) {
		root := &tree{FS: os.DirFS(base), base: base}
		if strings.Contains(rest, "**") {
			root.entered = map[string]string{realPath(base): ""}
		}
		paths, err := doublestar.Glob(root, rest, options...)
		for i, path := range paths {
			paths[i] = filepath.Join(base, path)
		}
		slices.Sort(paths)
		return slices.Compact(paths), err
	}
	if shown, err = match(doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()); err != nil {
		return nil, nil, err
	}
	all, err := match()
	return shown, slices.DeleteFunc(all, func(path string) bool {
		_, found := slices.BinarySearch(shown, path)
		return found
	}), err
}

// A tree is a directory in which ** meets each directory once, however links loop.
type tree struct {
	fs.FS
	base string
	// entered holds the real paths of the base and of the links that are followed. It is
	// nil for a pattern with no **, which cannot loop.
	entered map[string]string
}

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(t.FS, name)
	if errors.Is(err, syscall.ELOOP) { // a link to itself leads to nothing
		err = fs.ErrNotExist
	}
	return info, err
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(t.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return t.entered != nil && entry.Type() == fs.ModeSymlink && t.leadsBack(filepath.Join(t.base, name, entry.Name()))
	}), err
}

func (t *tree) leadsBack(link string) bool {
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		return false
	}
	target := realPath(link)
	if by, ok := t.entered[target]; ok {
		return by != link
	}
	for dir := range t.entered {
		if contains(dir, target) || contains(target, filepath.Dir(link)) {
			return true
		}
	}
	t.entered[target] = link
	return false
}

func contains(dir, path string) bool {
	below, err := filepath.Rel(dir, realPath(path))
	return err == nil && filepath.IsLocal(below)
}
