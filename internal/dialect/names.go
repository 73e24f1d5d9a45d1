package dialect

import (
	_ "embed"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// eitherQuotes is how users may type a name, whatever the product.
var eitherQuotes = sqllex.Syntax{Backticks: true}

// isPlainName reports whether name is letters, digits and _, with no digit first.
func isPlainName(name string) bool {
	return name != "" && strings.IndexFunc(name, unicode.IsNumber) != 0 &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' })
}

func isQuotedName(t sqllex.Token) bool {
	return t.Kind == sqllex.QuotedName && !t.Open && t.Value() != ""
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func backslashed(quote, text string) string {
	return quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(text) + quote
}

// quoteUnlessPlain suits a product that may fold names to either case.
func quoteUnlessPlain(name string) string {
	if isPlainName(name) && name[0] != '_' && utf8.RuneCountInString(name) == len(name) {
		return name
	}
	return sqltext.Name(name)
}

// QuotePath quotes the parts of a name such as schema.table.
func (d *Dialect) QuotePath(parts ...string) string { return each.Join(parts, ".", d.Quote) }

// QuoteList quotes names, with commas between them.
func (d *Dialect) QuoteList(names ...string) string { return each.Join(names, ", ", d.Quote) }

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
	} else if t := eitherQuotes.Code(name).At(0); isQuotedName(t) && t.Text == name {
		name = t.Value()
	}
	if d.Syntax.LikeMySQL {
		return d.Quote(name)
	}
	return sqltext.Name(name) // no string can stand here, so the standard's quotes are safe
}

// InsertTable is InsertName for a table, which may follow a schema and a dot.
func (d *Dialect) InsertTable(name string) string {
	first := eitherQuotes.Code(name).At(0)
	if rest, ok := strings.CutPrefix(name, first.Text+"."); ok && rest != "" && (isPlainName(first.Text) || isQuotedName(first)) {
		return d.InsertName(first.Text) + "." + d.InsertTable(rest)
	}
	return d.InsertName(name)
}
