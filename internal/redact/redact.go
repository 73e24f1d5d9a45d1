// Package redact keeps passwords out of messages, logs and history. It has the one list
// of secret names.
package redact

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// Mask stands for a secret.
const Mask = "***"

// A Finder finds secrets: the password of a URL or of an account, and a value given to a
// secret name. It looks into the strings of SQL, and follows ||, concat, format and printf.
type Finder struct{ patterns func() *patterns }

// NewFinder returns a Finder that also takes the given parameter names as secret.
func NewFinder(names ...string) Finder {
	return Finder{sync.OnceValue(func() *patterns { return compile(names) })}
}

var plain = NewFinder()

// IsSecret reports whether the value of a key, an option or a parameter of that name is a secret.
func IsSecret(name string) bool { return plain.patterns().secret.MatchString(name) }

// Text is [Finder.Text] with no further names.
func Text(text string) string { return plain.Text(text) }

// Secrets is [Finder.Secrets] with no further names.
func Secrets(text string) []string { return plain.Secrets(text) }

// Message is [Finder.Message] with no further names.
func Message(message, statement string) string { return plain.Message(message, statement) }

func (f Finder) find(text string) []secret {
	if !mayHoldSecret(text) {
		return nil
	}
	return f.patterns().find(traced(text), 0)
}

// Text returns text, which may be SQL, JSON or a URL, with all that may be a secret masked.
func (f Finder) Text(text string) string { return mask(text, f.find(text)) }

func mask(text string, secrets []secret) string {
	var masked strings.Builder
	var done int32
	for _, s := range covered(secrets) {
		masked.WriteString(text[done:s.start] + Mask)
		done = s.end
	}
	return masked.String() + text[done:]
}

// Holds reports whether sql certainly spells out a credential: in a URL, as the secret
// parameter of a table function, or as an account's password. Unlike Text it gives the
// benefit of the doubt, so a comparison with a column called password is none.
func (f Finder) Holds(sql string) bool { return slices.ContainsFunc(f.find(sql), secret.isReal) }

// Within returns a function that reports whether a token of sql has a part of a secret.
func (f Finder) Within(sql string) func(sqllex.Token) bool {
	spans := covered(f.find(sql))
	return func(t sqllex.Token) bool {
		i := sort.Search(len(spans), func(i int) bool { return int(spans[i].end) > t.At })
		return i < len(spans) && int(spans[i].start) < t.End()
	}
}

// Secrets returns each secret in text, as written and as meant.
func (f Finder) Secrets(text string) (secrets []string) {
	found := f.find(text)
	for _, s := range covered(found) {
		secrets = append(secrets, text[s.start:s.end])
	}
	for _, s := range found {
		// A driver may cut one at an & that was not escaped, and quote the rest.
		secrets = append(append(secrets, s.known()), strings.Split(s.known(), "&")...)
		if decoded, err := url.PathUnescape(s.known()); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

var excerptLine = regexp.MustCompile(`(?m)^(LINE \d+: (?:\.\.\.)?)(.*?)((?:\.\.\.)?)$`)

// Message returns DuckDB's message about a statement without that statement's
// secrets. The excerpt keeps its width, so the caret still points at the place.
func (f Finder) Message(message, statement string) string {
	spans := covered(f.find(statement))
	if len(spans) == 0 {
		return Known(message, nil)
	}
	starred := []byte(statement)
	for _, s := range spans {
		copy(starred[s.start:], strings.Repeat("*", int(s.end-s.start)))
	}
	// The excerpt may begin or end in the middle of a secret.
	message = excerptLine.ReplaceAllStringFunc(message, func(line string) string {
		parts := excerptLine.FindStringSubmatch(line)
		at := strings.Index(statement, parts[2])
		if at < 0 {
			return parts[1] + Mask
		}
		return parts[1] + string(starred[at:at+len(parts[2])]) + parts[3]
	})
	secrets := f.Secrets(statement)
	for _, secret := range secrets {
		// DuckDB may take what follows a dot for a file's extension, and show it in lower case.
		if tail := strings.ToLower(secret[strings.LastIndexByte(secret, '.')+1:]); strings.Contains(secret, ".") {
			message = strings.ReplaceAll(message, " "+tail+"@", " "+Mask+"@")
		}
	}
	return Known(message, secrets)
}

// Known returns a message with the given secrets masked, and the password of any URL in it.
// A short secret is masked only as a whole word, or a password like "a" would ruin every message.
func Known(text string, secrets []string) string {
	const short = 6
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	// One secret may be a part of another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if strings.Trim(secret, "*") == "" {
			continue
		}
		var out strings.Builder
		for {
			before, after, found := strings.Cut(text, secret)
			out.WriteString(before)
			if !found {
				break
			}
			if len(secret) < short && (inWord(utf8.DecodeLastRuneInString(out.String())) || inWord(utf8.DecodeRuneInString(after))) {
				out.WriteString(secret)
			} else {
				out.WriteString(Mask)
			}
			text = after
		}
		text = out.String()
	}
	if !strings.ContainsAny(text, "@=") {
		return text
	}
	return mask(text, each.Where(plain.patterns().quotedURLs(traced(text), text), secret.isReal))
}

// Error returns err with another message. It still answers errors.Is as err
// does, but hands out no inner error, whose message holds the secret.
func Error(err error, message string) error {
	if message == err.Error() {
		return err
	}
	return &masked{err, message}
}

type masked struct {
	inner   error
	message string
}

func (m *masked) Error() string        { return m.message }
func (m *masked) Is(target error) bool { return errors.Is(m.inner, target) }
