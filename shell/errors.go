package shell

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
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
var excerpt = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^LINE (\d+)(: .*\n)( *\^)`) })

func (e *scriptError) Unwrap() error { return e.err }

// Error counts the lines of DuckDB's excerpt from the top of the script.
func (e *scriptError) Error() string {
	message := excerpt().ReplaceAllStringFunc(labelled(e.err), func(match string) string {
		parts := excerpt().FindStringSubmatch(match)
		within, _ := strconv.Atoi(parts[1])
		line := strconv.Itoa(e.line + within - 1)
		return "LINE " + line + parts[2] + strings.Repeat(" ", max(0, len(line)-len(parts[1]))) + parts[3]
	})
	if e.script == "" {
		return message
	}
	return fmt.Sprintf("%s:%d: %s", e.script, e.line, message)
}

// labelled returns the message of err, starting with "Error:" or DuckDB's own kind of error.
func labelled(err error) string {
	message := err.Error()
	_, located := errors.AsType[*scriptError](err)
	if kind, _, _ := strings.Cut(message, ": "); located || strings.HasSuffix(kind, " Error") {
		return message
	}
	return "Error: " + message
}

func printError(w io.Writer, err error) {
	if err.Error() == "" {
		return
	}
	// A tab becomes one space, which is what DuckDB's caret counts it as.
	message := printableLines(strings.ReplaceAll(strings.TrimSpace(labelled(err)), "\t", " "))
	label, rest, _ := strings.Cut(message, "Error:")
	fmt.Fprintln(w, paletteFor(w).paint(red, label+"Error:")+rest)
}
