package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/prose"
)

// MaxSize bounds a job, before and after its expansion.
const MaxSize = 8 << 20

var errTooLarge = fmt.Errorf("the job is larger than %d MiB", MaxSize>>20)

// toJSON returns a job file as strict JSON, with its variables replaced.
func toJSON(name string, data []byte, vars variables) (string, error) {
	if err := coding.CheckText("the file", data); err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", errTooLarge
	}
	data, err := toUTF8(data)
	if err != nil {
		return "", err
	}
	if extension := strings.ToLower(path.Ext(name)); extension == ".yaml" || extension == ".yml" {
		return yamlToJSON(data, vars)
	}
	return strictJSON(string(data), vars)
}

func toUTF8(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("the file is not valid UTF-8: save it in that encoding")
	}
	return data, nil
}

var (
	// A token is a string in either quotes, a comment, or a variable outside both.
	token = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//[^\r\n]*|/\*.*?\*/|` + variablePattern)
	// respell turns the inside of a lenient string into that of a strict one.
	respell = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

// strictJSON accepts what Addax's parser does: comments, trailing commas, single
// quotes, and line breaks in strings.
func strictJSON(text string, vars variables) (string, error) {
	var unset string
	text = token.ReplaceAllStringFunc(text, func(t string) string {
		switch t[0] {
		case '/':
			return strings.Repeat("\n", strings.Count(t, "\n")) + " "
		case '$':
			value := vars.expand(t, pasted)
			if value == t && t[1] == '{' { // without braces it may be part of a password
				unset = t
			}
			return value
		}
		// A value stays inside its string, whatever quotes or backslashes it has.
		inside := respell.Replace(t[1 : len(t)-1])
		if variable.MatchString(inside) {
			vars.text(gjson.Parse(`"` + inside + `"`).Str)
			inside = vars.expand(inside, inJSONString)
		}
		// The line breaks follow the string, so that errors have the file's line numbers.
		return `"` + inside + `"` + strings.Repeat("\n", strings.Count(t, "\n"))
	})
	if unset != "" {
		return "", errUnset(unset)
	}
	if len(text) > MaxSize {
		return "", errTooLarge
	}
	strict := pretty.Spec([]byte(text))
	var syntax *json.SyntaxError
	if err := json.Unmarshal(strict, new(json.RawMessage)); errors.As(err, &syntax) {
		line := 1 + prose.LineEnds(strict[:max(syntax.Offset-1, 0)])
		problem := quotedCharacter.ReplaceAllString(err.Error(), "character")
		if bytes.HasPrefix(strict[max(syntax.Offset-1, 0):], []byte("$")) {
			problem = "it has a variable without a value, or text without quotes"
		}
		return "", fmt.Errorf("line %d is not valid JSON: %s", line, problem)
	}
	return string(strict), nil
}

// quotedCharacter is what a parser's message shows of the file, where it may be a password's.
var quotedCharacter = regexp.MustCompile(`character '(?:\\[^']+|\\'|.)'`)
