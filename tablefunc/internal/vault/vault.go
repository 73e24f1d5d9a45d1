// Package vault keeps passwords out of the text that DuckDB is given, which it copies into
// profiles, logs, plans and the names of columns. A call of a function takes the place of
// each string that has one.
package vault

import (
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A Vault has the strings that have been taken out of one database's statements.
type Vault struct {
	texts    sync.Map // by key
	recorded atomic.Bool
}

// The names that Withdraw and Deposit have in SQL.
const (
	WithdrawFunction = "gadwall_secret"
	DepositFunction  = "gadwall_secret_key"
)

// A Catalog knows the functions that are written in Go.
type Catalog interface {
	HasTable(name string) bool
	HasScalar(name string) bool
}

var (
	seed            = maphash.MakeSeed()
	startsRecording = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)enable_(profil|logging)|profiling_`) })
)

// Recorded reports whether a profile or a log may have been turned on.
func (v *Vault) Recorded() bool { return v.recorded.Load() }

// Deposit returns the key of a text.
func (v *Vault) Deposit(text string) (key string) {
	key = fmt.Sprintf("%016x", maphash.String(seed, text))
	v.texts.Store(key, text)
	return key
}

// Withdraw returns the text of a key.
func (v *Vault) Withdraw(key string) (string, error) {
	if text, ok := v.texts.Load(key); ok {
		return text.(string), nil
	}
	return "", errors.New("this stands for a password in a profile or a log: write the password in its place")
}

// Hide returns the statement to give DuckDB for s.
func (v *Vault) Hide(s intent.Statement, ours Catalog, finder *redact.Finder) intent.Statement {
	if s.Mentions("set", "pragma", "enable_logging", "enable_profiling") && startsRecording().MatchString(s.Text) {
		v.recorded.Store(true)
	}
	// A definition may outlast the vault, unless it holds a password, which keeps it out of files.
	if !ours.HasScalar(WithdrawFunction) || s.Defines() && !finder.Holds(s.Text) {
		return s
	}
	var edits []intent.Edit
	shown := v.Recorded() || s.Begins("explain")
	within := sync.OnceValue(func() func(sqllex.Token) bool { return finder.Within(s.Text) })
	secrets := secretArguments(s.Code, ours, func(t sqllex.Token) bool { return within()(t) })
	// A column without an alias is named by its expression, in which a variable is its value.
	unnamed := slices.Collect(selectedCalls(s.Code, ours))
	isOurs := func(t sqllex.Token) bool {
		return t.IsName() && (ours.HasTable(t.Value()) || ours.HasScalar(t.Value()))
	}
	for _, i := range secrets {
		// An expression within the call's arguments names nothing, and would not show what in it is secret.
		expression, sure := s.NamingOf(s.Code[i])
		takesAlias := slices.ContainsFunc(expression, isOurs) && !within()(expression[len(expression)-1])
		if takesAlias {
			unnamed = append(unnamed, expression)
		}
		if shown || !sure || expression != nil && !takesAlias {
			edits = append(edits, intent.Edit{Of: s.Code[i : i+1], SQL: WithdrawFunction + "('" + v.Deposit(s.Code[i].Value()) + "')"})
		}
	}
	named := map[int]bool{} // the starts of expressions
	for _, expression := range unnamed {
		if named[expression[0].At] {
			continue
		}
		named[expression[0].At] = true
		written, last := expression.In(s.Text), expression[len(expression)-1:]
		if name := finder.Text(written); name != written || shown {
			edits = append(edits, intent.Edit{Of: last, SQL: last.In(s.Text) + " AS " + sqltext.Name(name)})
		}
	}
	return s.With(edits...)
}

// beforeValue are the words after which a string is a value, and no file, alias or typed constant.
var beforeValue = strings.Fields("select distinct all to case when then else where having and or not like ilike between")

// secretArguments returns the places of the strings that hold a secret, where the grammar
// takes a call as well: in our functions' arguments, in options, and in SET VARIABLE.
func secretArguments(code sqllex.Tokens, ours Catalog, holds func(sqllex.Token) bool) (places []int) {
	setsVariable := code.At(0).Is("set") && code.At(1).Is("variable")
	options := len(code) // where they start
	switch body := code.Skip("explain", "analyze"); {
	case body.At(0).Is("copy") && body.Has("to"):
		options = len(code) - len(body) + body.Index("to")
	case body.At(0).Is("attach"), body.At(0).Is("create") && body.Has("secret") && !body.Has("table"):
		options = 0
	}
	var brackets []bool // whether each open one is, or lies within, such a place
	for i, t := range code {
		within := setsVariable || len(brackets) > 0 && brackets[len(brackets)-1]
		switch before := code.At(i - 1); {
		case t.Is("("):
			brackets = append(brackets, within || ours.HasTable(before.Value()) || ours.HasScalar(before.Value()) || i > options)
		case t.Is(")") && len(brackets) > 0:
			brackets = brackets[:len(brackets)-1]
		case t.Kind != sqllex.String || !within || !holds(t) || code.At(i+1).Kind == sqllex.String:
		case strings.EqualFold(t.Text[:1], "e") && strings.Contains(t.Text, `\`): // the lexer does not decode E'\n'
		case before.Kind == sqllex.Symbol || before.Is(beforeValue...) || before.IsName() && i > options:
			places = append(places, i)
		}
	}
	return places
}

// selectedCalls yields each call of one of our scalar functions that is a whole item of a select list.
func selectedCalls(code sqllex.Tokens, ours Catalog) iter.Seq[sqllex.Tokens] {
	return func(yield func(sqllex.Tokens) bool) {
		selecting := []bool{false} // for each depth of brackets
		for i, t := range code {
			switch depth := len(selecting) - 1; {
			case t.Is("(", "[", "{"):
				selecting = append(selecting, false)
			case t.Is(")", "]", "}"):
				selecting = selecting[:max(depth, 1)]
			case t.Is("select", "from", "by", "using"):
				selecting[depth] = t.Is("select")
			case selecting[depth] && code.At(i-1).Is("select", ",") && code.At(i+1).Is("(") && ours.HasScalar(t.Value()):
				inside, rest := code.From(i + 1).Group()
				last := i + 2 + len(inside)
				if code.At(last).Is(")") && (len(rest) == 0 || rest[0].Is(",", ")", ";", "from", "union")) && !yield(code[i:last+1]) {
					return
				}
			}
		}
	}
}
