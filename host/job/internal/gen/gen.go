// Package gen has the small helpers with which the parts of a job write SQL.
package gen

import (
	"encoding/json"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Commas joins parts into a list.
func Commas(parts []string) string { return strings.Join(parts, ", ") }

// Strings returns a constant list of text.
func Strings(texts []string) string { return "[" + each.Join(texts, ", ", sqltext.String) + "]" }

// Call writes a call of a function, or the options of a COPY if the name is empty.
func Call(name string, args ...string) string { return name + "(" + Commas(args) + ")" }

// AppendText adds an option whose value is text, unless that is empty.
func AppendText(options []string, name, text string) []string {
	if text == "" {
		return options
	}
	return append(options, name+" "+sqltext.String(text))
}

// JSON returns text as a JSON string.
func JSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}
