package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

const variablePattern = `\$\{\w+\}|\$\w+`

var (
	variable       = regexp.MustCompile(variablePattern)
	bracedVariable = regexp.MustCompile(`\$\{\w+\}`)
)

// variables are the values of a job's $name and ${name}.
type variables struct {
	given map[string]string
	// inherited has those that the job has taken from the environment.
	inherited map[string]string
	// templates has each string with a ${name} as it is written, by what it has become.
	templates map[string]string
}

// newVariables adds Addax's built-in variables, which beat given ones of the same name.
func newVariables(given map[string]string, now time.Time) variables {
	all := map[string]string{}
	maps.Copy(all, given)
	for prefix, t := range map[string]time.Time{"curr_": now, "biz_": now.AddDate(0, 0, -1)} {
		all[prefix+"date_short"] = t.Format("20060102")
		all[prefix+"date_dash"] = t.Format(time.DateOnly)
		all[prefix+"datetime_short"] = t.Format("20060102150405")
		all[prefix+"datetime_dash"] = t.Format(time.DateTime)
	}
	all["biz_datetime_0_short"] = all["biz_date_short"] + "000000"
	all["biz_datetime_0_dash"] = all["biz_date_dash"] + " 00:00:00"
	return variables{given: all, inherited: map[string]string{}, templates: map[string]string{}}
}

// lookUp returns the value of a variable as it is written, or "". The environment answers only
// to braces, since MongoDB's $type or the end of a password may be anything's name there.
func (vars variables) lookUp(written string) (value string, inherited bool) {
	name := strings.Trim(written, "${}")
	value, given := vars.given[name]
	if inherited = !given && written[1] == '{'; inherited {
		value = os.Getenv(name)
		vars.inherited[name] = value
	}
	if strings.TrimSpace(value) == "" {
		return "", false
	}
	return value, inherited
}

// expand replaces each variable that has a value by what spell makes of it. The others stay as
// written, which MongoDB's $gt and SQL's $1 rely on.
func (vars variables) expand(text string, spell func(value string, inherited bool) string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		if value, inherited := vars.lookUp(written); value != "" {
			return spell(value, inherited)
		}
		return written
	})
}

func pasted(value string, _ bool) string { return value }

func inJSONString(value string, _ bool) string {
	quoted := gen.JSON(value)
	return quoted[1 : len(quoted)-1]
}

// text returns a string of the job with its variables replaced.
func (vars variables) text(template string) string {
	text := vars.expand(template, pasted)
	if text != template {
		vars.templates[text] = template
	}
	return text
}

// code returns a node's text, which is written in a language with strings of its own. There a value
// from the environment is escaped, so it stays text. One from -p is pasted, as Addax does.
func (n Node) code(syntax sqllex.Syntax, escape func(in sqllex.Token, value string) string) string {
	vars := n.doc.variables
	template, hasVariables := vars.templates[n.Text()]
	if !hasVariables {
		return n.Text()
	}
	var code strings.Builder
	done := 0
	for t := range syntax.All(template) {
		// A variable outside a string may be cut into several tokens, so those wait.
		if t.Kind == sqllex.String {
			code.WriteString(vars.expand(template[done:t.At], pasted))
			code.WriteString(vars.expand(t.Text, func(value string, inherited bool) string {
				if inherited {
					return escape(t, value)
				}
				return value
			}))
			done = t.End()
		}
	}
	return code.String() + vars.expand(template[done:], pasted)
}

// SQL returns a query or a condition, in which every ${variable} must have a value.
func (n Node) SQL(syntax sqllex.Syntax) string { return n.Resolved().Fragment(syntax) }

// Fragment returns a piece of SQL.
func (n Node) Fragment(syntax sqllex.Syntax) string {
	return n.code(syntax, func(in sqllex.Token, value string) string {
		_, _, escapes := in.Inside()
		for _, c := range escapes { // each protects itself
			value = strings.ReplaceAll(value, string(c), string(c)+string(c))
		}
		return value
	})
}

// Document returns a MongoDB filter, which may be written as an object or as a string.
func (n Node) Document() string {
	if n.Value.IsObject() {
		return n.Value.Raw
	}
	return strings.TrimSpace(n.code(sqllex.Syntax{LikeMySQL: true}, func(in sqllex.Token, value string) string {
		if value = inJSONString(value, true); in.Text[0] == '\'' {
			return strings.ReplaceAll(value, "'", `\'`)
		}
		return value
	}))
}

// Resolved reports a mistake if a ${variable} is left in what chooses rows, where it would
// choose the wrong ones without a word.
func (n Node) Resolved() Node {
	for _, written := range bracedVariable.FindAllString(n.Value.Raw, -1) {
		if value, _ := n.doc.variables.lookUp(written); value == "" {
			n.Fail("%w", errUnset(written))
		}
	}
	return n
}

func errUnset(variable string) error {
	return fmt.Errorf(`%s has no value: give it one with -p "-D%s=...", or in the environment`, variable, strings.Trim(variable, "${}"))
}
