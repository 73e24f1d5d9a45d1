package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/gadwall-db/gadwall/host"
	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// getenv is the shell's own, as it is the duckdb command's: a program that embeds the
// host may not want its environment within reach of SQL.
var getenv = &tablefunc.Scalar{
	Spec: tablefunc.Spec{
		Name: "getenv",
		Doc: "Returns an environment variable, or an empty string if it is not set. " +
			"It keeps passwords out of statements. Only the gadwall command has it.",
		Params:   []tablefunc.Param{{Name: "name", Type: tablefunc.Varchar, Doc: "The name of the variable."}},
		Examples: []string{"SELECT getenv('HOME');"},
		External: true,
	},
	Returns: tablefunc.Varchar,
	Call: func(_ context.Context, in *tablefunc.Batch, out *tablefunc.Vector) error {
		for row := range in.Len() {
			if names := in.Column(0); !names.IsNull(row) {
				if err := out.SetString(row, os.Getenv(names.Text(row))); err != nil {
					return fmt.Errorf("%s is not UTF-8 text", names.Text(row)) // err would quote it
				}
			}
		}
		return nil
	},
}

// declared returns the functions that the command adds to DuckDB: by name, formats last.
// They are for reading; each database gets a set of its own.
var declared = sync.OnceValue(func() []tablefunc.Function {
	var calls, formats []tablefunc.Function
	byName := func(a, b tablefunc.Function) int { return cmp.Compare(a.Describe().Name, b.Describe().Name) }
	for _, f := range slices.SortedFunc(slices.Values(append(host.Functions(), getenv)), byName) {
		if isFormat(f) {
			formats = append(formats, f)
		} else {
			calls = append(calls, f)
		}
	}
	return append(calls, formats...)
})

func isFormat(f tablefunc.Function) bool {
	_, ok := f.(*tablefunc.Format)
	return ok
}

func functionsCommand() *cli.Command {
	return &cli.Command{
		Name:      "functions",
		Usage:     "list Gadwall's SQL functions, or describe one",
		ArgsUsage: "[NAME]",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "markdown", Usage: "print the reference in Markdown", DisableDefaultText: true}},
		Action: func(c *cli.Context) (err error) {
			functions, text := declared(), ""
			if c.NArg() > 1 {
				return errors.New("gadwall functions takes one NAME at most")
			} else if c.NArg() == 1 {
				if functions, err = findFunction(c.Args().First()); err != nil {
					return err
				}
			}
			switch width := textWidth(c.App.Writer); {
			case c.Bool("markdown"):
				text = referencePage(functions)
			case c.NArg() == 0:
				text = listFunctions(functions, width)
			default:
				text = describeFunctions(functions, width)
			}
			_, err = io.WriteString(c.App.Writer, text)
			return err
		},
	}
}

// textWidth returns the width that help is wrapped at.
func textWidth(w io.Writer) int { return min(100, cmp.Or(terminalWidth(w), 100)) }

// findFunction returns the function and the COPY format of that name.
func findFunction(name string, others ...string) (found []tablefunc.Function, err error) {
	for _, f := range declared() {
		if others = append(others, f.Describe().Name); strings.EqualFold(f.Describe().Name, name) || strings.EqualFold(title(f), name) {
			found = append(found, f)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("there is no help on %q%s", name, near.Hint(name, others))
	}
	return found, nil
}

func title(f tablefunc.Function) string {
	if isFormat(f) {
		return "FORMAT " + f.Describe().Name
	}
	return f.Describe().Name
}

func signature(f tablefunc.Function) string {
	spec := f.Describe()
	if isFormat(f) {
		return fmt.Sprintf("COPY (query) TO 'target' (FORMAT %s, option value, ...)", spec.Name)
	}
	var params []string
	for _, p := range spec.Params {
		if p.Optional {
			p.Name = "[" + p.Name + "]"
		}
		params = append(params, p.Name)
	}
	if len(spec.Named) > 0 {
		params = append(params, "[parameter = value, ...]")
	}
	call := fmt.Sprintf("%s(%s)", spec.Name, strings.Join(params, ", "))
	if scalar, ok := f.(*tablefunc.Scalar); ok {
		return fmt.Sprintf("%s → %v", call, scalar.Returns)
	}
	return call
}

// summary returns the first sentence of a description.
func summary(doc string) string {
	sentence, _, _ := strings.Cut(oneLine(doc), ". ")
	return strings.TrimSuffix(sentence, ".") + "."
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func paramType(p tablefunc.Param) string {
	switch t := p.Type.(type) {
	case nil:
		return "any"
	case tablefunc.Enum:
		return "'" + strings.Join(t, "', '") + "'"
	}
	return p.Type.String()
}

// twoColumns lays out terms beside their wrapped descriptions.
func twoColumns(rows [][2]string, indent string, width int) string {
	termWidth := 0
	for _, row := range rows {
		termWidth = max(termWidth, widthOf(row[0]))
	}
	var text strings.Builder
	for _, row := range rows {
		text.WriteString(hanging(indent+pad(row[0], termWidth+2, left), row[1], width))
	}
	return text.String()
}

// hanging wraps a paragraph to the right of its label.
func hanging(label, paragraph string, width int) string {
	var text strings.Builder
	for _, line := range fill(paragraph, max(20, width-widthOf(label)), len(paragraph)) {
		text.WriteString(strings.TrimRight(label+line, " ") + "\n")
		label = strings.Repeat(" ", widthOf(label))
	}
	return text.String()
}

func listFunctions(functions []tablefunc.Function, width int) string {
	var rows [][2]string
	for _, f := range functions {
		rows = append(rows, [2]string{title(f), summary(f.Describe().Doc)})
	}
	return twoColumns(rows, "", width)
}

func describeFunctions(functions []tablefunc.Function, width int) string {
	var sections []string
	for _, f := range functions {
		spec := f.Describe()
		sections = append(sections, signature(f)+"\n")
		for paragraph := range strings.SplitSeq(spec.Doc, "\n\n") {
			sections = append(sections, hanging("", oneLine(paragraph), width))
		}
		var rows [][2]string
		for i, p := range slices.Concat(spec.Params, spec.Named) {
			facts := paramType(p)
			if i < len(spec.Params) && !p.Optional {
				facts += "; required"
			} else if p.Default != "" {
				facts += "; default " + printable(p.Default)
			}
			rows = append(rows, [2]string{p.Name, fmt.Sprintf("%s (%s)", oneLine(p.Doc), facts)})
		}
		if rows != nil {
			sections = append(sections, "Parameters:\n"+twoColumns(rows, "  ", width))
		}
		if spec.Examples != nil {
			sections = append(sections, "Examples:\n  "+strings.ReplaceAll(examples(spec), "\n", "\n  ")+"\n")
		}
	}
	return strings.Join(sections, "\n")
}

// examples returns a function's examples, ready to be pasted.
func examples(spec tablefunc.Spec) string {
	statements := make([]string, len(spec.Examples))
	for i, example := range spec.Examples {
		if statements[i] = strings.TrimSpace(example); !complete(example) {
			statements[i] += ";"
		}
	}
	return strings.Join(statements, "\n")
}

// referencePage returns docs/functions.md.
func referencePage(functions []tablefunc.Function) string {
	var page strings.Builder
	row := func(cells ...string) {
		for _, c := range cells {
			page.WriteString("| " + strings.ReplaceAll(markdownText(oneLine(c)), "|", `\|`) + " ")
		}
		page.WriteString("|\n")
	}
	page.WriteString("# Function reference\n\n" +
		"`make docs` writes this page from the functions' declarations. `gadwall functions NAME`, and\n" +
		"`.help NAME` in the shell, show the same text.\n\n" +
		"| Function | Purpose |\n|---|---|\n")
	for _, f := range functions {
		anchor := strings.ToLower(strings.ReplaceAll(title(f), " ", "-"))
		row(fmt.Sprintf("[`%s`](#%s)", title(f), anchor), summary(f.Describe().Doc))
	}
	for _, f := range functions {
		spec := f.Describe()
		fmt.Fprintf(&page, "\n## %s\n\n`%s`\n\n%s\n", title(f), signature(f), markdownText(spec.Doc))
		for i, p := range slices.Concat(spec.Params, spec.Named) {
			if i == 0 {
				page.WriteString("\n| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n")
			}
			fallback := ""
			if i < len(spec.Params) && !p.Optional {
				fallback = "required"
			} else if p.Default != "" {
				fallback = "`" + printable(p.Default) + "`"
			}
			row("`"+p.Name+"`", paramType(p), fallback, p.Doc)
		}
		if spec.Examples != nil {
			fmt.Fprintf(&page, "\n```sql\n%s\n```\n", examples(spec))
		}
	}
	return page.String()
}

var markdownMarks = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "$", `\$`)

// markdownText keeps globs and operators outside of backticks from being read as markup.
func markdownText(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markdownMarks.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
