// Package manual gives tests the examples of the README and of the pages in docs, as they stand there.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

// A Block is what stands between two fences.
type Block struct{ Language, Text string }

var (
	fenced    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	typedLine = regexp.MustCompile(`(?m)^(\$|gadwall>| +\.\.\.>) (.*)$`)
	schedule  = regexp.MustCompile(`(?m)^(\S+ ){5}`)
	address   = regexp.MustCompile(`\b(?:https?|postgres|mysql|mongodb)://(?:[^\s/@']*@)?([\w\[][^\s/']*)`)
)

// Blocks returns those of a page, such as "docs/sql.md". The changes are pairs: a text of the page,
// and what takes its place. If that is "skip", the blocks that have the text, or are in that language, are left out.
func Blocks(page string, changes ...string) (blocks []Block, err error) {
	text, err := os.ReadFile(filepath.Join(tools.Root(), page))
	if err != nil {
		return nil, err
	}
	for _, match := range fenced.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, Block{match[1], match[2]})
	}
	for change := range slices.Chunk(changes, 2) {
		if !strings.Contains(string(text), change[0]) {
			return nil, fmt.Errorf("%s does not have %q", page, change[0])
		}
		if change[1] == "skip" {
			blocks = slices.DeleteFunc(blocks, func(b Block) bool { return strings.Contains("```"+b.Language+"\n"+b.Text, change[0]) })
		}
	}
	for i := range blocks {
		blocks[i].Text = strings.NewReplacer(changes...).Replace(blocks[i].Text)
	}
	return blocks, nil
}

// Find returns the first block of a page that has a text, once it has the changes of [Blocks].
func Find(page, text string, changes ...string) (Block, error) {
	blocks, err := Blocks(page, changes...)
	if err != nil {
		return Block{}, err
	}
	i := slices.IndexFunc(blocks, func(b Block) bool { return strings.Contains(b.Text, text) })
	if i < 0 {
		return Block{}, fmt.Errorf("no block of %s has %q", page, text)
	}
	return blocks[i], onLoopback(blocks[i].Text)
}

// Script returns the arguments with which bash runs blocks in order, and stops at the first failure.
// It passes over those in Go, and those that show a file or an output.
func Script(blocks ...Block) ([]string, error) {
	var script strings.Builder
	for _, b := range blocks {
		script.WriteString(b.commands())
	}
	if script.Len() == 0 {
		return nil, fmt.Errorf("none of the %d blocks can be run", len(blocks))
	}
	const naming = `trap 'echo "failed: $BASH_COMMAND" >&2' ERR` + "\n"
	return []string{"-euo", "pipefail", "-c", naming + script.String()}, onLoopback(script.String())
}

// onLoopback keeps an example from running while it names another host than the test's own.
func onLoopback(example string) error {
	for _, url := range address.FindAllStringSubmatch(example, -1) {
		if !strings.HasPrefix(url[1], "127.0.0.1:") {
			return fmt.Errorf("put a server of the test in the place of %s", url[0])
		}
	}
	return nil
}

// commands returns the block for bash. Of a console it takes only what is typed.
func (b Block) commands() string {
	const withInput = "%s <<'END OF INPUT'\n%sEND OF INPUT\n"
	switch b.Language {
	case "sh":
		return b.Text
	case "crontab":
		return schedule.ReplaceAllString(b.Text, "")
	case "sql":
		return fmt.Sprintf(withInput, "gadwall -csv", b.Text)
	case "python":
		return fmt.Sprintf(withInput, "python", b.Text)
	case "console":
		var commands, sql string
		for _, line := range typedLine.FindAllStringSubmatch(b.Text, -1) {
			if line[1] == "$" {
				commands += line[2] + "\n"
			} else {
				sql += line[2] + "\n"
			}
		}
		if sql != "" { // which the last command has opened the shell for
			return fmt.Sprintf(withInput, strings.TrimSpace(commands), sql)
		}
		return commands
	}
	return ""
}
