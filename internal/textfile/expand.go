// Package textfile turns paths into streams of UTF-8, and back: it expands globs,
// opens and writes compressed files and archives, and converts encodings strictly.
package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gadwall-db/gadwall/internal/near"
)

// Expand returns the files that paths name, each once. A path is a file, a directory
// or a glob, in which ** spans directories. A directory stands for the files directly
// in it. Both it and a glob give their files by name, and leave out hidden ones.
//
// A path that names no file is an error that matches [fs.ErrNotExist].
func Expand(paths ...string) (files []string, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := expand(ExpandHome(path))
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			absolute, err := filepath.Abs(file)
			if err != nil {
				return nil, err
			}
			if !seen[absolute] {
				seen[absolute], files = true, append(files, file)
			}
		}
	}
	if len(files) == 0 {
		return nil, missingError("the list of paths is empty")
	}
	return files, nil
}

// ExpandHome replaces a leading ~/ with the home directory, as DuckDB does.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

type missingError string

func (e missingError) Error() string { return string(e) }
func (missingError) Unwrap() error   { return fs.ErrNotExist }

func expand(path string) ([]string, error) {
	// A name that exists is not a pattern, whatever brackets it holds.
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return filesIn(path)
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, which cannot be read twice: save it to a file first", path)
	case err == nil:
		return []string{path}, nil
	case strings.Contains(path, "://"):
		return nil, fmt.Errorf("%s is a URL, and only local files can be read", path)
	case strings.ContainsAny(path, "*?[{"):
		return glob(path)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	message := fmt.Sprintf("there is no file %q", path)
	siblings, _ := filesIn(filepath.Dir(path)) // only for a hint
	for i, sibling := range siblings {
		siblings[i] = filepath.Base(sibling)
	}
	if name, ok := near.Name(filepath.Base(path), siblings); ok {
		message += fmt.Sprintf("; did you mean %q?", name)
	}
	return nil, missingError(message)
}

func filesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return regularFiles(paths, fmt.Sprintf("there is no file directly in %q; a path that ends in /** reads the directories below", dir))
}

func glob(pattern string) ([]string, error) {
	paths, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden(), doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("%q: %w", pattern, err)
	}
	slices.Sort(paths)
	return regularFiles(paths, fmt.Sprintf("no file matches %q", pattern))
}

func regularFiles(paths []string, ifNone string) (files []string, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return nil, missingError(ifNone)
	}
	return files, nil
}
