// Package redact keeps passwords out of messages, logs and history.
package redact

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Mask stands for a secret.
const Mask = "***"

// quoted matches the ways to write a string, in SQL and inside an SQL string.
// An unclosed one runs to the end of the text.
const quoted = `''([^']+)''|[eE]'((?:[^'\\]|\\.|'')*)|'((?:[^']|'')*)|"((?:[^"\\]|\\.)*)|\$\w*\$(.*?)(?:\$\w*\$|$)`

var inURL = sync.OnceValue(func() *regexp.Regexp {
	// People paste passwords unescaped, so one runs to the last @ of its string.
	return regexp.MustCompile(`^[\w+:]+://[^:/\s]*:(.+)@|` + // a URL by itself
		`://[^:/'\s]*:((?:[^'\n]|'')+)@|` + // in an SQL string
		`(?:^|')[\w.-]+:([^/'\s](?:[^'\s]|'')*)@[\w.-]+[:/]|` + // without its scheme
		`\w:((?:[^'\s]|'')+)@(?:tcp|unix)\(`)
})

// A Finder finds secrets: the password of a URL, and a value given to a name
// that ends in password (misspelt too), pass, pwd, secret or authorization, or to one of its own names.
type Finder struct{ assigned func() *regexp.Regexp }

// NewFinder returns a Finder that also takes the given parameter names as secret.
func NewFinder(names ...string) Finder {
	return Finder{sync.OnceValue(func() *regexp.Regexp {
		name := `(?is)(?:pas+w[ord]{1,3}|pwd|secret|(?:\b|_)pass|authorization`
		for _, n := range names {
			name += `|\b` + regexp.QuoteMeta(n)
		}
		name += `)`
		const gap = `(?:\s|/\*.*?\*/|--[^\n]*\n)*`
		return regexp.MustCompile(name + `["']?` + gap + `(?::=|=>|=|:)` + gap + `(?:` + quoted + `|\w+\(|([^\s&;,')]+))|` +
			name + `\s+'((?:[^']|'')*)`)
	})}
}

var plain = NewFinder()

// Text returns text with the secrets that the plain Finder sees masked.
func Text(text string) string { return plain.Text(text) }

// Secrets returns the secrets that the plain Finder sees in text.
func Secrets(text string) []string { return plain.Secrets(text) }

// spans returns the start and end of each secret, in order and apart.
func (f Finder) spans(text string) (spans [][2]int) {
	if !strings.ContainsAny(text, ":='") {
		return nil
	}
	for _, match := range slices.Concat(inURL().FindAllStringSubmatchIndex(text, -1), f.assigned().FindAllStringSubmatchIndex(text, -1)) {
		for i := 2; i < len(match); i += 2 {
			if match[i] < match[i+1] {
				spans = append(spans, [2]int{match[i], match[i+1]})
			}
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s[0] <= merged[last][1] {
			merged[last][1] = max(merged[last][1], s[1])
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// Text returns text, which may be SQL, JSON or a URL, with its secrets masked.
func (f Finder) Text(text string) string {
	for _, s := range slices.Backward(f.spans(text)) {
		text = text[:s[0]] + Mask + text[s[1]:]
	}
	return text
}

// Secrets returns each secret in text, as written and as meant.
func (f Finder) Secrets(text string) (secrets []string) {
	for _, s := range f.spans(text) {
		written := text[s[0]:s[1]]
		secrets = append(secrets, written, strings.ReplaceAll(written, "''", "'"))
		if decoded, err := url.PathUnescape(written); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	return slices.Compact(secrets)
}

var excerptLine = regexp.MustCompile(`(?m)^(LINE \d+: (?:\.\.\.)?)(.*?)((?:\.\.\.)?)$`)

// Message returns DuckDB's message about a statement without that statement's
// secrets. The excerpt keeps its width, so the caret still points at the place.
func (f Finder) Message(message, statement string) string {
	spans := f.spans(statement)
	if len(spans) == 0 {
		return message
	}
	starred := []byte(statement)
	for _, s := range spans {
		copy(starred[s[0]:], strings.Repeat("*", s[1]-s[0]))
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

// Known returns text with the given secrets masked. A short secret is masked
// only as a whole word, or a password like "a" would ruin every message.
func Known(text string, secrets []string) string {
	const short = 6
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for _, secret := range secrets {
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
	return text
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
