package shell

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/redact"
)

// historySize is how many entries a shell starts with at most.
const historySize = 10000

// A history is what the user has entered, without its passwords. It is the line editor's
// history source. Its file has a quoted entry on each line, so shells can share it.
type history struct {
	path    string // "" if it is not kept
	secrets redact.Finder
	entries []string
}

func historyPath() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "gadwall", "history"), nil
}

// load reads the file at path, and keeps further entries there.
func (h *history) load(path string) error {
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
	return h.rewrite()
}

func (h *history) rewrite() error {
	file, err := files.Create(h.path)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, entry := range h.entries {
		text.WriteString(strconv.Quote(entry) + "\n")
	}
	if err = file.Chmod(0o600); err == nil {
		_, err = file.Write([]byte(text.String()))
	}
	if err == nil {
		err = file.Commit()
	}
	return errors.Join(err, file.Discard())
}

func (h *history) add(entry string) error {
	entry = h.secrets.Text(strings.TrimSpace(entry))
	if slips := mistypedPasswords(entry); slips != nil {
		entry = redact.NewFinder(slips...).Text(entry)
	}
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

// mistypedPasswords returns the words, in calls of our functions, that were meant to be "password".
func mistypedPasswords(sql string) (slips []string) {
	p := phraseOf(sql)
	for i, t := range p {
		if t.kind != wordToken || p.at(i-1) != "," {
			continue
		}
		if _, isNear := near.Name(t.text, []string{"password"}); isNear {
			if _, ours := callee(p[:i]); ours {
				slips = append(slips, t.text)
			}
		}
	}
	return slips
}

// Write does nothing: the shell calls add, and can then show an error.
func (h *history) Write(string) (int, error) { return len(h.entries), nil }
func (h *history) Len() int                  { return len(h.entries) }
func (h *history) Dump() any                 { return h.entries }

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.entries) {
		return "", errors.New("no such entry")
	}
	return h.entries[i], nil
}
