package shell

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/shell/internal/cmdline"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/help"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
)

// A scriptError is the failure of a statement, with the place where that starts.
type scriptError struct {
	script string // "" for typed text
	line   int
	err    error
}

// locate gives err its place, unless it comes from a script further in.
func locate(err error, script string, line int) error {
	if _, located := errors.AsType[*scriptError](err); located {
		return err
	}
	return &scriptError{script, line, err}
}

// excerpt matches the line that DuckDB quotes, and the caret below it.
var excerpt = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(LINE (\d+): )(.*)\n( *)\^`) })

func (e *scriptError) Unwrap() error { return e.err }
func (e *scriptError) Placed()       {}

// Error counts the lines of DuckDB's excerpt from the top of the script.
func (e *scriptError) Error() string {
	message := excerpt().ReplaceAllStringFunc(cmdline.Labelled(e.err), func(match string) string {
		parts := excerpt().FindStringSubmatch(match)
		within, _ := strconv.Atoi(parts[2])
		label, line := fmt.Sprintf("LINE %d: ", e.line+within-1), parts[3]
		// DuckDB's caret allows no room for tabs and control characters.
		before := tty.Fitting(line, len(parts[4])-len(parts[1]))
		return label + line + "\n" + strings.Repeat(" ", tty.Width(label+tty.Printable(strings.ReplaceAll(before, "\t", " ")))) + "^"
	})
	if e.script == "" {
		return message
	}
	return fmt.Sprintf("%s:%d: %s", e.script, e.line, message)
}

var unknownParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^Binder Error: Invalid named parameter "(.*)" for function (\w+)\nCandidates:`)
})

// hiddenParameter is the SDK's own, which DuckDB lists among a function's.
var hiddenParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`, gadwall_internal [^,)]*`) })

// clarify gives an unknown parameter its near name and its place. DuckDB, which refuses
// it before the function is asked, has those only for its own functions.
func clarify(err error, query string) error {
	if err == nil {
		return nil
	}
	err = redact.Error(err, hiddenParameter().ReplaceAllString(err.Error(), ""))
	match := unknownParameter().FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	functions, unknown := help.Find(engine.Functions(), match[2])
	if unknown != nil {
		return err
	}
	var names []string
	for _, p := range functions[0].Describe().Named {
		names = append(names, p.Name)
	}
	message := strings.TrimSuffix(match[0], "\nCandidates:") + near.Hint(match[1], names)
	called := false
	for t := range sqllex.DuckDB.All(query) {
		if called && strings.EqualFold(t.Value(), match[1]) {
			message += "\n\n" + pointAt(query, t.At, t.Text)
			break
		}
		called = called || t.Is(match[2])
	}
	// A mistyped "pasword" hides its value from the finder, so the excerpt ends at the name.
	return redact.Error(err, redact.Message(message, query))
}

// pointAt returns an excerpt, in DuckDB's form, that ends with the token at an offset.
func pointAt(query string, at int, token string) string {
	const lead = 50
	label := fmt.Sprintf("LINE %d: ", 1+strings.Count(query[:at], "\n"))
	before := []rune(query[strings.LastIndexByte(query[:at], '\n')+1 : at])
	if len(before) > lead {
		label, before = label+"...", before[len(before)-lead:]
	}
	start := label + string(before)
	return start + token + "...\n" + strings.Repeat(" ", tty.Width(start)) + strings.Repeat("^", tty.Width(token))
}
