package tablefunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A vault keeps passwords out of the text that DuckDB is given, which it copies into
// profiles, logs, plans and the names of columns. A call of vaultFunction takes the place
// of each string that has one.
type vault struct {
	texts sync.Map // by key
	// scalars has the name of each Scalar.
	scalars sync.Map
	// recorded says that a profile or a log may have been turned on. Until then a statement
	// is left as it is, so that an error points at the right place.
	recorded atomic.Bool
}

const (
	vaultFunction = "gadwall_secret"
	// depositFunction gives the key of a value that only DuckDB can work out.
	depositFunction = "gadwall_secret_key"
)

var (
	vaultSeed       = maphash.MakeSeed()
	startsRecording = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)enable_(profil|logging)|profiling_`) })
)

func (v *vault) functions() []Function {
	return []Function{
		textFunction(vaultFunction, v.withdraw),
		textFunction(depositFunction, func(text string) (string, error) { return v.deposit(text), nil }),
	}
}

func textFunction(name string, apply func(string) (string, error)) *Scalar {
	return &Scalar{
		Spec:    Spec{Name: name, Params: []Param{{Name: "text", Type: Varchar}}},
		Returns: Varchar,
		Call: func(_ context.Context, in *Batch, out *Vector) error {
			for row := range in.Len() {
				if in.Column(0).IsNull(row) {
					continue
				}
				text, err := apply(in.Column(0).Text(row))
				if err = cmp.Or(err, out.SetString(row, text)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (v *vault) deposit(text string) (key string) {
	key = fmt.Sprintf("%016x", maphash.String(vaultSeed, text))
	v.texts.Store(key, text)
	return key
}

func (v *vault) withdraw(key string) (string, error) {
	if text, ok := v.texts.Load(key); ok {
		return text.(string), nil
	}
	return "", errors.New("this stands for a password in a profile or a log: write the password in its place")
}

// hideSecrets returns the text to give DuckDB for s, whose SQL is by now text, and each
// change followed by what it has replaced.
func (db *database) hideSecrets(s intent.Statement, text string) (_ string, pairs []string) {
	if s.Mentions("set", "pragma", "enable_logging", "enable_profiling") && startsRecording().MatchString(text) {
		db.vault.recorded.Store(true)
	}
	kind, _, _ := s.Creates()
	// A definition may outlast the vault, unless it holds a password, which keeps it out of files.
	stored := slices.Contains([]string{"view", "macro", "function", "trigger"}, kind) && !db.finder().Holds(text)
	if _, open := db.vault.scalars.Load(vaultFunction); !open || stored {
		return text, nil
	}
	code := sqllex.DuckDB.Code(text)
	shown := db.vault.recorded.Load() || code.At(0).Is("explain")
	changes := map[int]string{} // of tokens, by their place in code
	if shown {
		for _, i := range db.secretArguments(text, code) {
			changes[i] = vaultFunction + "('" + db.vault.deposit(code[i].Value()) + "')"
		}
	}
	// A column without an alias is named by its expression, in which a variable is its value.
	for first, last := range db.vault.selectedCalls(code) {
		written := code[first : last+1].In(text)
		if name := db.finder().Text(written); name != written || shown {
			changes[last] = ") AS " + sqltext.Name(name)
		}
	}
	var hidden strings.Builder
	done := 0
	for _, i := range slices.Sorted(maps.Keys(changes)) {
		hidden.WriteString(text[done:code[i].At] + changes[i])
		done, pairs = code[i].End(), append(pairs, changes[i], code[i].Text)
	}
	return hidden.String() + text[done:], pairs
}

// secretArguments returns the places of the strings that hold a secret, where the grammar
// takes a call as well: in our functions' arguments, in options, and in SET VARIABLE.
func (db *database) secretArguments(text string, code sqllex.Tokens) (places []int) {
	holds := db.finder().Within(text)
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
			_, table := db.tables.Load(strings.ToLower(before.Value()))
			_, scalar := db.vault.scalars.Load(strings.ToLower(before.Value()))
			brackets = append(brackets, within || table || scalar || i > options)
		case t.Is(")") && len(brackets) > 0:
			brackets = brackets[:len(brackets)-1]
		case t.Kind != sqllex.String || !within || !holds(t) || code.At(i+1).Kind == sqllex.String:
		case strings.EqualFold(t.Text[:1], "e") && strings.Contains(t.Text, `\`): // the lexer does not decode E'\n'
		case before.Kind == sqllex.Symbol || before.IsName() && i > options:
			places = append(places, i)
		}
	}
	return places
}

// selectedCalls yields the first and last place of each call of a Scalar that is a whole
// item of a select list.
func (v *vault) selectedCalls(code sqllex.Tokens) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		selecting := []bool{false} // for each depth of brackets
		for i, t := range code {
			switch depth := len(selecting) - 1; {
			case t.Is("(", "[", "{"):
				selecting = append(selecting, false)
			case t.Is(")", "]", "}"):
				selecting = selecting[:max(depth, 1)]
			case t.Is("select", "from", "by", "using"):
				selecting[depth] = t.Is("select")
			case selecting[depth] && code.At(i-1).Is("select", ",") && code.At(i+1).Is("("):
				if _, ours := v.scalars.Load(strings.ToLower(t.Value())); !ours {
					continue
				}
				inside, rest := code.From(i + 1).Group()
				last := i + 2 + len(inside)
				if code.At(last).Is(")") && (len(rest) == 0 || rest[0].Is(",", ")", ";", "from", "union")) && !yield(i, last) {
					return
				}
			}
		}
	}
}
