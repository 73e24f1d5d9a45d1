package connections

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	versionKey = "version"
	// version is the format that is written, and the latest that is read.
	version = 1
	maxSize = 1 << 20
	form    = "write each connection on a line of its own, as NAME: URL with a space after the colon"
)

// Path returns the place of the connections file, which need not exist.
func Path() (string, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("the connections file has no place: %w", err)
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "gadwall", "connections.yaml"), nil
}

// A file is the connections file, as text and as what that says.
type file struct {
	lines       []string // with their ends
	versioned   bool
	connections []Connection
}

func load() (file, error) {
	path, err := Path()
	if err != nil {
		return file{}, nil //nolint:nilerr // a service without a home has only its environment
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return file{}, nil
	case err != nil:
		return file{}, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		return file{}, fmt.Errorf("%s must be a plain file of at most 1 MiB", path)
	case info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows":
		return file{}, fmt.Errorf("%[1]s is for passwords, but other users have access to it (mode %04[2]o): run chmod 600 %[1]s", path, info.Mode().Perm())
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return file{}, err
	}
	f, err := parse(string(text))
	if err != nil {
		return file{}, fmt.Errorf("%s, %w", path, err)
	}
	return f, nil
}

// parse quotes nothing of the text but good names, since anything else may be a password.
func parse(text string) (file, error) {
	f := file{lines: line.FindAllString(text, -1)}
	if bad := slices.IndexFunc(f.lines, func(l string) bool { return !utf8.ValidString(l) }); bad >= 0 {
		return f, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", bad+1)
	}
	entries, err := entriesOf(text)
	if err != nil {
		return f, err
	}
	// The version comes first, since a later format may hold anything.
	for entry := range slices.Chunk(entries, 2) {
		if !strings.EqualFold(entry[0].Value, versionKey) {
			continue
		}
		switch n, _ := strconv.Atoi(entry[1].Value); {
		case n > version:
			return f, fmt.Errorf("line %d: the file has format version %d, and this Gadwall reads only version %d: upgrade Gadwall", entry[0].Line, n, version)
		case n < 1:
			return f, fmt.Errorf("line %d: version is that of the file's format: write version: %d", entry[0].Line, version)
		}
		f.versioned = true
	}
	lineOf := map[string]int{}
	for entry := range slices.Chunk(entries, 2) {
		name, url := entry[0], entry[1]
		if strings.EqualFold(name.Value, versionKey) {
			continue
		}
		if url.Kind == yaml.AliasNode {
			url = url.Alias
		}
		c := Connection{Name: name.Value, written: strings.TrimSpace(url.Value), line: name.Line, comment: cmp.Or(name.LineComment, entry[1].LineComment)}
		switch err = checkName(c.Name); {
		case err != nil:
		case lineOf[strings.ToLower(c.Name)] != 0:
			err = fmt.Errorf("%q is also on line %d, and letter case does not tell names apart", c.Name, lineOf[strings.ToLower(c.Name)])
		case url.Kind != yaml.ScalarNode || c.written == "":
			err = fmt.Errorf("%q has no URL: %s", c.Name, form)
		case url.Style == 0 && !strings.Contains(f.line(url.Line), url.Value): // YAML has joined the next line to it
			err = fmt.Errorf("the URL of %q runs on into the next line: %s", c.Name, form)
		default:
			err = checkURL(c.written)
		}
		if err != nil {
			return f, fmt.Errorf("line %d: %w", c.line, err)
		}
		lineOf[strings.ToLower(c.Name)], f.connections = c.line, append(f.connections, c)
	}
	return f, nil
}

// line returns the line of a number from 1.
func (f file) line(n int) string { return f.lines[min(n, len(f.lines))-1] }

// entriesOf returns keys and values in turn.
func entriesOf(text string) (entries []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, notYAML(err)
		}
		for _, root := range document.Content {
			if root.Kind != yaml.MappingNode && root.ShortTag() != "!!null" {
				return nil, fmt.Errorf("line %d: %s", root.Line, form)
			}
			entries = append(entries, root.Content...)
		}
	}
}

func notYAML(err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return errors.New("which is not valid YAML: " + form)
	}
	at := load.Mark.Line
	if strings.Contains(load.ContextMsg, "simple key") || strings.Contains(load.ContextMsg, "quoted scalar") { // these show only further down
		at = load.ContextMark.Line
	}
	return fmt.Errorf("line %d is not valid YAML: %s", at, form)
}
