package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/gadwall-db/gadwall/host/job/internal/gen"
)

// maxDepth bounds nesting in YAML, where an alias can even hold itself.
const maxDepth = 200

// yamlToJSON goes through YAML's nodes, because decoding would turn 1.50 into 1.5 and
// 007 into 7.
func yamlToJSON(data []byte, vars variables) (string, error) {
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return "", yamlError(err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (len(second.Content) == 0 || second.Content[0].ShortTag() != "!!null") {
		return "", errors.New("the file has a second YAML document: put each job in a file of its own")
	}
	w := yamlWriter{vars: vars}
	err := w.write(&root, 0)
	return w.out.String(), err
}

// yamlError says what is wrong and where, but quotes nothing: it may be a password.
func yamlError(err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return errors.New("the job is not valid YAML")
	case strings.Contains(load.Message, "anchor") && strings.ContainsAny(load.Message, `'"`), strings.Contains(load.Message, "alias-data"):
		return fmt.Errorf("line %d is not valid YAML: an alias has no anchor; text that begins with * needs quotes", load.Mark.Line)
	}
	problem := quotedCharacter.ReplaceAllString(load.Message, "character")
	if load.ContextMsg != "" {
		problem += fmt.Sprintf(", %s from line %d", load.ContextMsg, load.ContextMark.Line)
	}
	return fmt.Errorf("line %d is not valid YAML: %s", load.Mark.Line, problem)
}

type yamlWriter struct {
	out     strings.Builder
	vars    variables
	visited int
}

func (w *yamlWriter) enter(n *yaml.Node, depth int) error {
	if w.visited++; w.out.Len() > MaxSize || w.visited > MaxSize/4 {
		return errTooLarge
	}
	if depth > maxDepth {
		return fmt.Errorf("line %d is nested more than %d deep", n.Line, maxDepth)
	}
	return nil
}

func (w *yamlWriter) write(n *yaml.Node, depth int) error {
	if err := w.enter(n, depth); err != nil {
		return err
	}
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.AliasNode:
		return w.write(n.Alias, depth+1)
	case n.Kind == yaml.ScalarNode && losesText(n):
		return fmt.Errorf("line %d: YAML takes a word that begins with ! or & for a tag or an anchor, and drops it: put the text in quotes", n.Line)
	case n.Kind == yaml.DocumentNode && len(n.Content) > 0:
		return w.write(n.Content[0], depth)
	case n.Kind == yaml.SequenceNode:
		return w.writeAll("[]", n.Content, depth)
	case n.Kind == yaml.MappingNode:
		entries, err := w.entries(n, depth)
		if err != nil {
			return err
		}
		return w.writeAll("{}", entries, depth)
	case n.Kind != yaml.ScalarNode || tag == "!!null":
		w.out.WriteString("null")
	case (tag == "!!int" || tag == "!!float" || tag == "!!bool") && json.Valid([]byte(n.Value)):
		w.out.WriteString(n.Value)
	default:
		w.out.WriteString(gen.JSON(w.vars.text(n.Value)))
	}
	return nil
}

// losesText reports whether a scalar was most likely meant with its tag or anchor, as in
// "where: !deleted".
func losesText(n *yaml.Node) bool {
	ownTag := strings.HasPrefix(n.Tag, "!") && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}, n.Tag)
	return ownTag || n.Anchor != "" && n.Value == "" && n.Style == 0
}

// writeAll writes the elements of an array, or the keys and values of an object.
func (w *yamlWriter) writeAll(brackets string, nodes []*yaml.Node, depth int) error {
	w.out.WriteByte(brackets[0])
	for i, n := range nodes {
		isKey := brackets == "{}" && i%2 == 0
		if i > 0 && (isKey || brackets == "[]") {
			w.out.WriteByte(',')
		}
		if isKey {
			w.out.WriteString(gen.JSON(n.Value) + ":")
		} else if brackets == "{}" && nodes[i-1].Value == "nullFormat" && n.Value == "NULL" {
			w.out.WriteString(`"NULL"`) // the word is meant, not the lack of one
		} else if err := w.write(n, depth+1); err != nil {
			return err
		}
	}
	w.out.WriteByte(brackets[1])
	return nil
}

// entries returns the keys and values of a mapping in turn, and then those that "<<"
// merges into it. Of a sequence it returns the entries of its mappings.
func (w *yamlWriter) entries(n *yaml.Node, depth int) (entries []*yaml.Node, err error) {
	if err := w.enter(n, depth); err != nil {
		return nil, err
	}
	merged, has := n.Content, map[string]bool{}
	switch n.Kind {
	case yaml.AliasNode:
		return w.entries(n.Alias, depth+1)
	case yaml.MappingNode:
		merged = nil
		for entry := range slices.Chunk(n.Content, 2) {
			if w.visited++; entry[0].ShortTag() == "!!merge" {
				merged = append(merged, entry[1])
			} else {
				entries, has[entry[0].Value] = append(entries, entry...), true
			}
		}
	}
	for _, other := range merged {
		more, err := w.entries(other, depth+1)
		if err != nil {
			return nil, err
		}
		for entry := range slices.Chunk(more, 2) {
			if !has[entry[0].Value] {
				entries, has[entry[0].Value] = append(entries, entry...), true
			}
		}
	}
	return entries, nil
}
