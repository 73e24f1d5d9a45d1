package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/prose"
)

// The one list of secret names. A name is secret if it ends in one of these, in any letter
// case, as do sslpassword, tlsCertificateKeyFilePassword and s3_secret_access_key.
const (
	// credentials name nothing else. The first takes misspellings too.
	credentials = `pas+w[ord]{1,3}\d?|passphrase|pwd|secret|(?:session|bearer|access|auth|refresh|motherduck)[_-]?token|` +
		`(?:encryption|secret|access|account|private|api)[_-]?key`
	// suspects are worth masking, but innocent data has such names too.
	suspects = `(?:\b|_)(?:pass|pw)|token|authorization|connection_string`
)

// isSlip reports whether the name of a parameter or an option was meant to be "password".
func isSlip(name string) bool {
	meant, _ := prose.Nearest(name, []string{"password", "passport"})
	return meant == "password"
}

// stems has a part of each of those names. The patterns are slow, and most texts have none.
var stems = []string{"pas", "pw", "secret", "token", "key", "authorization", "connection_string", "identified"}

// patterns recognise secret names, and the places where text gives them values.
// Each group of a match is a secret.
type patterns struct {
	stems              []string
	secret, credential *regexp.Regexp
	// leading is a name that a secret may follow.
	leading *regexp.Regexp
	// assigned is name = value, as SQL, JSON and YAML write it.
	assigned *regexp.Regexp
	// option is name value, in the brackets of ATTACH and CREATE SECRET.
	option *regexp.Regexp
	// inQuery is an option of a URL that is the whole text. It ends only where another begins.
	inQuery *regexp.Regexp
	// inQuotedQuery is an option of a URL among other text.
	inQuotedQuery *regexp.Regexp
	// inKeywords is a part of host=h password=p.
	inKeywords *regexp.Regexp
}

// quoted matches the ways to write a string. An unclosed one runs to the end of the text.
const quoted = `(?:[en]?'((?:\\.|[^']|'')*)'?|"((?:\\.|[^"])*)"?|\$\w*\$(.*?)(?:\$\w*\$|$))`

func compile(ownNames []string) *patterns {
	credential := `(?is)(?:` + credentials
	allStems := slices.Clone(stems)
	for _, name := range ownNames {
		allStems = append(allStems, strings.ToLower(name))
		credential += `|\b` + regexp.QuoteMeta(name)
	}
	secret := credential + `|` + suspects + `)`
	credential += `)`
	const (
		gap = `(?:\s|/\*.*?\*/|--[^\n]*\n)*`
		// It has no group, and keeps a column that is compared from passing for a value.
		comparison = `(?i)\b(?:where|and|or|on|when|not|having)\s+[\w.]+\s*=\s*[a-z_]|`
	)
	return &patterns{
		stems:      allStems,
		secret:     regexp.MustCompile(secret + `$`),
		credential: regexp.MustCompile(credential + `$`),
		leading:    regexp.MustCompile(secret + `$|password|identified|add_parquet_key`),
		assigned: regexp.MustCompile(comparison + secret + `(?:["']?` + gap + `(?::=|=>|=|:)` + gap +
			`(?:` + quoted + `|\w+\(|([^\s&;,'():=>|][^\s&;,')]*))|\s+'((?:[^']|'')*))`),
		option:        regexp.MustCompile(secret + `\s+(?:` + quoted + `|\w+\(|([^\s,'()]+)\s*[,)])`),
		inQuery:       regexp.MustCompile(secret + `=([^&]*(?:&[^&=]*)*)(?:&|$)`),
		inQuotedQuery: regexp.MustCompile(`[?&;][\w.-]*?` + credential + `=([^&\s"']+)`),
		inKeywords:    regexp.MustCompile(secret + `\s*=\s*(?:'((?:\\.|[^'])*)|(\S+))`),
	}
}

// mayName reports whether a word of text ends in a secret name, or in one that inStatement looks for.
func (p *patterns) mayName(text string) bool {
	const beforeStem = len("add_parquet_") // the most that a name has
	text = strings.ToLower(text)
	return slices.ContainsFunc(p.stems, func(stem string) bool {
		for end := 0; ; {
			at := strings.Index(text[end:], stem)
			if at < 0 {
				return false
			}
			at += end
			end = len(text) - len(strings.TrimLeft(text[at+len(stem):], "abcdefghijklmnopqrstuvwxyz0123456789_"))
			if p.leading.MatchString(text[max(at-beforeStem, 0):end]) {
				return true
			}
		}
	})
}

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const (
	scheme    = `[\w+:]+://`
	untilUser = scheme + `[^:/?\[\s]*:`
)

var (
	// People paste passwords unescaped, so one runs to the last @ of its URL.
	inURL       = lazily(`(?s)^\s*` + untilUser + `(.+)@`)
	inQuotedURL = lazily(`"` + untilUser + `([^"\n]+)@|'` + untilUser + `([^'\n]+)@|` + untilUser + `([^'\s]\S*)@|\w:(\S+)@(?:tcp|unix)\(`)
	// signed is what an option of a file's URL gives access by. Elsewhere such names are innocent.
	signed = lazily(`(?i)[?&](?:[\w-]*(?:signature|credential|security-token|access_?(?:key_?)?id)|sig|_*token_*|hmac|rlkey|jwt|hdnts|tempauth|auth_?key)=([^&\s"']+)|` +
		`[?&](?:key|code|auth)=([\w.~%+/=-]{20,})`) // a short one names something
	// schemeless is user:password@host/, by itself.
	schemeless = lazily(`^[\w.-]+:([^/\s]\S*)@[\w.-]+[:/]`)
	// inStatement is a password that SQL gives to an account, or a key.
	inStatement = lazily(`(?is)(?:\bidentified\s+(?:(?:with|via)\s+\S+\s+)?(?:by|as|using)\s*(?:password\b\s*\(?\s*)?|` +
		`\bset\s+password\s*(?:for\s[^=]*)?=\s*(?:\w+\s*\(\s*)?|\b(?:role|user)\s[^;]*?\bpassword\s*|\badd_parquet_key\s*\([^,]*,\s*)` +
		quoted + `(?:\s*replace\s*` + quoted + `)?|\bidentified\s+by\s+([^\s;]+)`)

	startsAsURL      = lazily(`^\s*(?:[\w+]+:[^\s?;]*|\x00\S*)[?&;]`)
	startsAsKeywords = lazily(`(?is)^\s*(?:[\w ]+=.*[\s;])?(?:host|server|port|dbname|database|user|uid)\s*=`)
	takesOptions     = lazily(`(?is)(?:^|;)\s*(?:attach|create\s+(?:\w+\s+){0,3}secret)\b`)

	// notPassword is what follows the first colon of a URL whose @ comes in its path or its options.
	notPassword = lazily(`^(?:[\d\x00]+[/?,\s]|\x00*@.*[/?])`)
	// standIn holds the place of a secret in a template or a pattern.
	standIn = lazily(`^(?:\*+|%s?|\$?\{\w*\}|\(?(?:\.|\[.*\]|\\\w)[*+]\??\)?)$`)
)
