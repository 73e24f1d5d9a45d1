package job

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// txtFileReader has txt_read split the lines, and gives the fields their types itself,
// so that numbers keep their spelling and the error limit can stop a bad file early.
func txtFileReader(_ *Job, p node) reader {
	files, list, null := parseFileSet(p), p.key("column").required(), p.key("nullFormat")
	if n := p.key("csvReaderConfig"); n.given() {
		n.warn("is ignored, as in Addax")
	}
	options := []string{
		"delimiter = " + sqltext.String(p.key("fieldDelimiter").delimiter()),
		fmt.Sprint("header = ", p.key("skipHeader").boolean(false)),
		"null_format = []",
		"on_error = 'drop'",
	}
	options = appendText(appendText(options, "encoding =", files.encoding), "compress =", files.compress)
	null.text()

	var fields []field
	var declared []string
	if !list.isStar() {
		fields = each(list.list(), parseField)
	}
	for i, c := range fields {
		fields[i].ifEmpty = `set nullFormat to "" to read that as NULL`
		name := c.place.key("name")
		switch c.checkOneOf(c.index.given() || !name.blank() && !c.isConstant()); {
		case c.index.given():
			declared = append(declared, fmt.Sprintf(`{"index": %d}`, c.index.required().atLeast(0, 0)))
		case !c.isConstant():
			declared = append(declared, `{"name": `+quoteJSON(name.text())+"}")
		}
	}
	if len(declared) == 0 {
		declared = []string{`"*"`}
	}
	options = append(options, "columns = "+sqltext.String("["+commas(declared)+"]"))
	typed := slices.ContainsFunc(fields, func(c field) bool { return c.kind != kindString && !c.isConstant() })
	byPlace := fields == nil || slices.ContainsFunc(fields, func(c field) bool { return c.index.given() })
	expected := shape{delimiter: p.key("fieldDelimiter"), header: p.key("skipHeader").boolean(false), typed: typed, byPlace: byPlace}

	return func(s *session) ([]*flow, error) {
		paths, err := files.existing(s)
		if err != nil {
			return nil, err
		}
		if err := expected.check(s, files, paths); err != nil {
			return nil, err
		}
		f, err := s.read("FROM " + call("txt_read", stringList(paths), commas(options), "rejects = "+sqltext.String(s.droppedLines())))
		if err != nil {
			return nil, p.wrap(err)
		}
		if fields == nil {
			f.ragged = f.shown
		}
		if null.given() {
			f.row = each(f.row, func(v value) value {
				return value{f.let("nullif(%s, %s)", v, sqltext.String(null.text())), tablefunc.Varchar, kindString}
			})
		}
		if fields != nil {
			f.parseFields(fields)
		}
		return []*flow{f}, nil
	}
}

// separator returns text, in which a lone escape such as \t is its character. YAML leaves
// that as it is, except in double quotes.
func (n node) separator(fallback string) string {
	text := n.textOr(fallback)
	if r, _, rest, err := strconv.UnquoteChar(text, 0); err == nil && rest == "" && unicode.IsControl(r) {
		return string(r)
	}
	return text
}

func (n node) delimiter() string {
	delimiter := n.separator(",")
	if delimiter == "" || strings.ContainsAny(delimiter, "\r\n") {
		n.fail("must be one or more characters other than line breaks")
	}
	return delimiter
}

// droppedLines is the file in which txt_read keeps the lines that it cannot split.
func (s *session) droppedLines() string { return filepath.Join(s.scratch, "dropped.csv") }

// countDropped makes dirty rows of those lines, once txt_read has said that it has some.
func (s *session) countDropped() error {
	file, err := os.Open(s.droppedLines())
	if err != nil {
		return err
	}
	defer file.Close()
	lines := csv.NewReader(file)
	for header := true; ; header = false {
		record, err := lines.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name, number, reason, text := record[0], record[1], record[2], record[3]; !header {
			if err := s.tally.addDirty(fmt.Sprintf("%s: %s, line %s: %s", stageReader, name, number, reason), "["+quoteJSON(text)+"]"); err != nil {
				return err
			}
		}
	}
}
