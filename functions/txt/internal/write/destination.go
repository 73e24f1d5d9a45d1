package write

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Mode says what becomes of the files that have the name of the new one.
type Mode string

// The values of write_mode.
const (
	Truncate    Mode = "truncate"
	Append      Mode = "append"
	NonConflict Mode = "nonConflict"
)

// A destination says where a COPY puts its file.
type destination struct {
	codec *coding.Codec
	// prefix, if set, makes the path a directory, in which the file is named
	// stem+extension+suffix. The suffix is that of the compression.
	prefix, stem, extension, suffix string
	mode                            Mode
}

func newDestination(path string, options *tablefunc.Args) (d destination, err error) {
	d = destination{prefix: options.String("file_name"), mode: cmp.Or(Mode(options.String("write_mode")), NonConflict)}
	if d.codec, err = coding.CodecNamed(options.String("compress")); err != nil {
		return d, err
	}
	if d.codec == nil {
		d.codec = coding.CodecOf(cmp.Or(d.prefix, path))
	}
	info, statErr := os.Stat(files.ExpandHome(path))
	isDir := statErr == nil && info.IsDir()
	switch {
	case strings.Contains(path, "://"):
		return d, errors.New("only local files can be written, not URLs")
	case !options.Has("file_name") && options.Has("write_mode"):
		return d, errors.New("write_mode needs file_name, which makes the path a directory")
	case !options.Has("file_name"):
		return d, nil
	case strings.Trim(d.prefix, ".") == "" || strings.ContainsAny(d.prefix, "/\\\x00"):
		return d, fmt.Errorf("file_name must be the name of a file, with no directory, not %q", d.prefix)
	case statErr == nil && !isDir:
		return d, fmt.Errorf("%s is a file, and with file_name the path must be a directory", path)
	}
	name := d.codec.TrimSuffix(d.prefix)
	d.suffix = cmp.Or(d.prefix[len(name):], d.codec.Suffix())
	d.extension = filepath.Ext(name)
	d.stem = strings.TrimSuffix(name, d.extension)
	if !strings.Contains(d.prefix, ".") {
		if d.extension = ".txt"; options.Has("file_format") {
			d.extension = "." + options.String("file_format")
		}
	}
	return d, nil
}

// create starts the file for the path that DuckDB gives, and names its entry in an archive.
func (d destination) create(path string) (o *output, entry string, err error) {
	o = &output{destination: d, path: files.ExpandHome(path)}
	if d.prefix == "" {
		if info, err := os.Stat(o.path); err == nil && info.IsDir() {
			return nil, "", fmt.Errorf("%s is a directory: give file_name to write in it", o.path)
		}
		o.Output, err = files.Create(o.path)
		return o, cmp.Or(strings.TrimLeft(d.codec.TrimSuffix(filepath.Base(o.path)), "."), "data.txt"), err
	}
	if err := cmp.Or(os.MkdirAll(o.path, 0o777), o.checkConflict()); err != nil {
		return nil, "", err
	}
	o.Output, err = files.CreateOverLink(o.named(""))
	return o, d.stem + d.extension, err
}

// An output is a file on its way to its name. With a prefix, it joins or replaces the files
// that have it in the directory at path.
type output struct {
	*files.Output
	destination
	path string
}

func (o *output) named(infix string) string {
	return filepath.Join(o.path, o.stem+infix+o.extension+o.suffix)
}

// freshInfix matches what append, like Addax, adds to a stem.
var freshInfix = regexp.MustCompile(`^_\d{8}_\d{6}_\d{3}_[0-9a-z]{8}`)

func newInfix() string {
	return strings.Replace(time.Now().Format("_20060102_150405.000_"), ".", "_", 1) + strings.ToLower(rand.Text()[:8])
}

// siblings returns the files that have the prefix, and those that append has named after it.
func (o *output) siblings() (paths []string, err error) {
	entries, err := os.ReadDir(o.path)
	for _, entry := range entries {
		name := entry.Name()
		if rest, ok := strings.CutPrefix(name, o.stem); ok {
			name = o.stem + freshInfix.ReplaceAllString(rest, "")
		}
		path := filepath.Join(o.path, entry.Name())
		matches := strings.HasPrefix(name, o.prefix) || strings.HasPrefix(entry.Name(), o.prefix)
		if matches && !entry.IsDir() && !files.IsPending(entry.Name()) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (o *output) checkConflict() error {
	if o.mode != NonConflict {
		return nil
	}
	old, err := o.siblings()
	if len(old) > 0 {
		return conflict(old[0])
	}
	return err
}

func conflict(path string) error {
	return fmt.Errorf("%s exists, and write_mode is nonConflict: give write_mode 'truncate' to replace it, or 'append' to add a file", path)
}

func (o *output) Commit() error {
	switch {
	case o.prefix == "":
		return o.Output.Commit()
	case o.mode == Truncate:
		return o.replaceSiblings()
	}
	if err := o.checkConflict(); err != nil {
		return err
	}
	err := o.CommitNew(o.named(""))
	for errors.Is(err, fs.ErrExist) {
		if o.mode == NonConflict {
			return conflict(o.named(""))
		}
		err = o.CommitNew(o.named(newInfix()))
	}
	return err
}

func (o *output) replaceSiblings() error {
	old, err := o.siblings()
	if err != nil {
		return err
	}
	if err := o.Output.Commit(); err != nil {
		return err
	}
	// The new name must outlast a crash before the old ones go.
	if dir, err := os.Open(o.path); err == nil {
		_ = dir.Sync() // not every system can
		_ = dir.Close()
	}
	for _, path := range old {
		// The name may now be that of another writer's file. Where letter case is ignored,
		// so may another spelling of it.
		if path == o.named("") || isSameFile(path, o.named("")) {
			continue
		}
		if gone := os.Remove(path); !errors.Is(gone, fs.ErrNotExist) {
			err = errors.Join(err, gone)
		}
	}
	return err
}

func isSameFile(a, b string) bool {
	first, _ := os.Lstat(a)
	second, _ := os.Lstat(b)
	return os.SameFile(first, second)
}
