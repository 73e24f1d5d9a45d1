package dialect

import (
	_ "embed"
	"regexp"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

const (
	plainName = `[\pL_][\pL\pN_]*`
	// namePattern matches a plain name, or one in either kind of quotes.
	namePattern = plainName + `|"(?:[^"]|"")+"|` + "`(?:[^`]|``)+`"
)

var (
	isPlainName    = regexp.MustCompile(`^` + plainName + `$`).MatchString
	isPortableName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`).MatchString
	oneName        = regexp.MustCompile(`^(?:` + namePattern + `)$`)
	firstName      = regexp.MustCompile(`^(` + namePattern + `)\.`)
)

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func backslashed(quote, text string) string {
	return quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(text) + quote
}

// quoteUnlessPlain suits a product that may fold names to either case.
func quoteUnlessPlain(name string) string {
	if isPortableName(name) {
		return name
	}
	return sqltext.Name(name)
}

// QuotePath quotes the parts of a name such as schema.table.
func (d *Dialect) QuotePath(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = d.Quote(part)
	}
	return strings.Join(quoted, ".")
}

// Fold returns the name that a bare one means.
func (d *Dialect) Fold(bare string) string {
	return strings.Map(func(r rune) rune {
		if d.FoldsToLower && 'A' <= r && r <= 'Z' { // and no other letter, in UTF-8
			return r + 'a' - 'A'
		}
		return r
	}, bare)
}

// keywordList has a line for each word that some database refuses as a bare name: the
// word, then those dialects. TestKeywords asks the databases, and rewrites it.
//
//go:embed keywords.txt
var keywordList string

var keywords = sync.OnceValue(func() map[string]string {
	refusedBy := map[string]string{}
	for line := range strings.Lines(keywordList) {
		word, dialects, _ := strings.Cut(line, " ")
		refusedBy[word] = dialects
	}
	return refusedBy
})

// reserves reports whether a plain name gets quotes. Where they do not change its meaning,
// whatever any database refuses is quoted, which is more portable.
func (d *Dialect) reserves(name string) bool {
	refusedBy, found := keywords()[strings.ToLower(name)]
	if d.FoldsToLower {
		return strings.Contains(refusedBy, d.Name)
	}
	return found || d.Syntax.LikeMySQL && name[0] == '_' // as in _utf8'text'
}

// InsertName returns a name that a user typed, bare or quoted, as one name for the head of an
// INSERT. A plain one is left bare, so that the database folds its case as usual.
func (d *Dialect) InsertName(name string) string {
	if isPlainName(name) {
		if !d.reserves(name) {
			return name
		}
	} else if oneName.MatchString(name) {
		quote := name[:1]
		name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	if d.Syntax.LikeMySQL {
		return d.Quote(name)
	}
	return sqltext.Name(name) // no string can stand here, so the standard's quotes are safe
}

// InsertTable is InsertName for a table, which may follow a schema and a dot.
func (d *Dialect) InsertTable(name string) string {
	if match := firstName.FindStringSubmatch(name); match != nil && len(match[0]) < len(name) {
		return d.InsertName(match[1]) + "." + d.InsertTable(name[len(match[0]):])
	}
	return d.InsertName(name)
}
