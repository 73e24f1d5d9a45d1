// Package help writes what the functions' declarations say: as a list, as help on one of
// them, and as the reference page.
package help

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/shell/internal/engine"
	"github.com/gadwall-db/gadwall/shell/internal/script"
	"github.com/gadwall-db/gadwall/shell/internal/tty"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Width returns the width that help is wrapped at.
func Width(w io.Writer) int { return min(100, cmp.Or(tty.Columns(w), 100)) }

// Find returns the function, the COPY format and the catalog of that name. Others are
// further names that the user may have meant.
func Find(name string, others ...string) ([]tablefunc.Function, error) {
	found := each.Where(engine.Functions(), func(f tablefunc.Function) bool {
		return strings.EqualFold(f.Describe().Name, name) || strings.EqualFold(title(f), name)
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("there is no help on %q%s", name, prose.Hint(name, append(others, Names()...)))
	}
	return found, nil
}

// Names returns the names of the functions.
func Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(each.Map(engine.Functions(), func(f tablefunc.Function) string { return f.Describe().Name }))))
}

func title(f tablefunc.Function) string {
	return map[engine.Kind]string{engine.Format: "FORMAT ", engine.Catalog: "ATTACH "}[engine.KindOf(f)] + f.Describe().Name
}

func signature(f tablefunc.Function) string {
	spec := f.Describe()
	switch f := f.(type) {
	case *tablefunc.Format:
		return fmt.Sprintf("COPY (query) TO 'target' (FORMAT %s, option value, ...)", spec.Name)
	case *tablefunc.Catalog:
		return fmt.Sprintf("ATTACH '%s...' AS name (option value, ...)", f.Schemes[0])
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

// TwoColumns lays out terms beside their wrapped descriptions.
func TwoColumns(rows [][2]string, indent string, width int) string {
	termWidth := 0
	for _, row := range rows {
		termWidth = max(termWidth, tty.Width(row[0]))
	}
	return each.Join(rows, "", func(row [2]string) string {
		return hanging(indent+tty.Pad(row[0], termWidth+2, tty.Left), row[1], width)
	})
}

// hanging wraps a paragraph to the right of its label.
func hanging(label, paragraph string, width int) string {
	var text strings.Builder
	for _, line := range tty.Fill(paragraph, max(20, width-tty.Width(label)), len(paragraph)) {
		text.WriteString(strings.TrimRight(label+line, " ") + "\n")
		label = strings.Repeat(" ", tty.Width(label))
	}
	return text.String()
}

// List returns a line or two for each function.
func List(width int) string {
	rows := each.Map(engine.Functions(), func(f tablefunc.Function) [2]string { return [2]string{title(f), summary(f.Describe().Doc)} })
	return TwoColumns(rows, "", width)
}

// Describe returns the whole help on each function.
func Describe(functions []tablefunc.Function, width int) string {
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
				facts += "; default " + tty.Printable(p.Default)
			}
			rows = append(rows, [2]string{p.Name, fmt.Sprintf("%s (%s)", oneLine(p.Doc), facts)})
		}
		if rows != nil {
			sections = append(sections, "Parameters:\n"+TwoColumns(rows, "  ", width))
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
		if statements[i] = strings.TrimSpace(example); !script.IsComplete(example) {
			statements[i] += ";"
		}
	}
	return strings.Join(statements, "\n")
}

// ReferencePage returns docs/functions.md.
func ReferencePage(functions []tablefunc.Function) string {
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
				fallback = "`" + tty.Printable(p.Default) + "`"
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
