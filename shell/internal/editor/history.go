package editor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// historySize is how many entries a shell starts with at most.
const historySize = 10000

// A History is what the user has entered, without its passwords. Its file has a quoted
// entry on each line, so shells can share it.
type History struct {
	path    string // "" if it is not kept
	entries []string
}

// Load reads the user's file, and keeps further entries there.
func (h *History) Load() error {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		state = filepath.Join(home, ".local", "state")
	}
	path := filepath.Join(state, "gadwall", "history")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(text)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.entries = append(h.entries, entry)
		}
	}
	h.path = path
	if len(h.entries) <= historySize {
		return nil
	}
	// Leaving room keeps the file from being rewritten at every start.
	h.entries = h.entries[len(h.entries)-historySize*9/10:]
	return files.Write(path, []byte(each.Join(h.entries, "\n", strconv.Quote)+"\n")) // which keeps the file's mode
}

// Add keeps an entry, unless it repeats the last one.
func (h *History) Add(entry string) error {
	entry = redact.Text(strings.TrimSpace(entry))
	if entry == "" || len(h.entries) > 0 && entry == h.entries[len(h.entries)-1] {
		return nil
	}
	if h.entries = append(h.entries, entry); h.path == "" {
		return nil
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(file, strconv.Quote(entry))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		h.path = "" // one warning is enough
	}
	return err
}

// A source is a History as the library reads it.
type source struct{ *History }

// Write does nothing: the shell calls Add, and can then show an error.
func (s source) Write(string) (int, error) { return len(s.entries), nil }
func (s source) Len() int                  { return len(s.entries) }
func (s source) Dump() any                 { return s.entries }

func (s source) GetLine(i int) (string, error) {
	if i < 0 || i >= len(s.entries) {
		return "", errors.New("no such entry")
	}
	return s.entries[i], nil
}
