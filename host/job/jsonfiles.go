package job

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// maxDocument is the most bytes of one JSON document: a line, or a whole file.
const maxDocument = 256 << 20

// jsonFiles is the table function behind jsonfilereader. It gives each path's value as
// the text that the file has.
var jsonFiles = &tablefunc.Table{
	Spec: tablefunc.Spec{
		Name: "job_json",
		Doc:  "Reads values from JSON files by their paths.",
		Params: []tablefunc.Param{
			{Name: "files", Type: tablefunc.List{Elem: tablefunc.Varchar}},
			{Name: "paths", Type: tablefunc.List{Elem: tablefunc.Varchar}},
		},
		Named: []tablefunc.Param{
			{Name: "encoding", Type: tablefunc.Varchar, Default: "utf-8"},
			{Name: "compress", Type: tablefunc.Varchar},
			{Name: "single_line", Type: tablefunc.Boolean, Default: "true"},
		},
		External: true,
	},
	Bind: func(_ context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		found, err := files.Find(args.Strings("files")...)
		if err != nil {
			return nil, err
		}
		codec, codecErr := files.CodecNamed(args.String("compress"))
		encoding, encodingErr := files.EncodingNamed(args.String("encoding"))
		start := jsonScanner{set: found, files: found.Sources, options: files.Options{Codec: codec, Encoding: encoding}, singleLine: args.Bool("single_line")}
		plan := &tablefunc.Plan{Init: func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
			scanner := start
			scanner.columns, scanner.values = req.Columns, make([][]gjson.Result, len(start.paths))
			scanner.found = make([]bool, len(start.paths))
			return tablefunc.Serial(&scanner), nil
		}}
		for i, text := range args.Strings("paths") {
			path, err := parsePath(text)
			if err != nil {
				return nil, err
			}
			start.paths, start.names = append(start.paths, path), append(start.names, text)
			plan.Columns = append(plan.Columns, tablefunc.Column{Name: fmt.Sprint("column", i), Type: tablefunc.Varchar})
		}
		return plan, cmp.Or(codecErr, encodingErr)
	},
}

type jsonScanner struct {
	set        *files.Set
	files      []*files.Source // yet to be opened
	options    files.Options
	singleLine bool
	paths      []jsonPath
	names      []string
	columns    []int
	found      []bool // by path, in any document so far

	file      *files.File
	entry     string
	documents *bufio.Scanner
	line      int

	// values has the rows of the current document, path by path.
	values     [][]gjson.Result
	next, rows int
}

func (s *jsonScanner) Fill(ctx context.Context, out *tablefunc.Chunk) (int, error) {
	const enoughBytes = 16 << 20
	n, size := 0, 0
	for ; n < tablefunc.ChunkRows && size < enoughBytes; n++ {
		for s.next == s.rows {
			if err := cmp.Or(ctx.Err(), s.nextDocument()); errors.Is(err, io.EOF) {
				s.warnOfUnfound(ctx)
				return n, nil
			} else if err != nil {
				return 0, err
			}
		}
		for i, column := range s.columns {
			if values := s.values[column]; s.next < len(values) && values[s.next].Type != gjson.Null {
				text := values[s.next].Raw
				if values[s.next].Type == gjson.String {
					if text = values[s.next].Str; hasLoneSurrogate(values[s.next]) {
						return 0, s.errorf("the string %.60s has half of a surrogate pair, which is no character: mend the file", values[s.next].Raw)
					}
				}
				if err := out.Vector(i).SetString(n, text); err != nil {
					return 0, s.errorf("%w", err)
				}
				size += len(text)
			}
		}
		s.next++
	}
	return n, nil
}

// hasLoneSurrogate reports whether unescaping has put a replacement character into a string.
func hasLoneSurrogate(text gjson.Result) bool {
	replaced := strings.Count(text.Str, "\uFFFD")
	return replaced > 0 && replaced > strings.Count(text.Raw, "\uFFFD")+strings.Count(strings.ToLower(text.Raw), `\ufffd`)
}

// warnOfUnfound names each path that no document had. A missing key is NULL, so a typo
// would otherwise empty a column, or the whole result, without a word.
func (s *jsonScanner) warnOfUnfound(ctx context.Context) {
	if hidden := s.set.PassedOver(); hidden != "" && s.found != nil {
		tablefunc.Warn(ctx, "%s", hidden)
	}
	for i, found := range s.found {
		if !found && s.line > 0 {
			tablefunc.Warn(ctx, "the path %s found nothing in any document; check its spelling, and singleLine", s.names[i])
		}
	}
	s.found = nil
}

func (s *jsonScanner) errorf(format string, args ...any) error {
	if !s.singleLine {
		return fmt.Errorf("%s: %w", s.entry, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s, line %d: %w", s.entry, s.line, fmt.Errorf(format, args...))
}

func (s *jsonScanner) nextDocument() error {
	for s.documents == nil || !s.documents.Scan() {
		if err := s.nextEntry(); err != nil {
			return err
		}
	}
	s.line, s.next, s.rows = s.line+1, 0, 0
	text := strings.TrimSpace(s.documents.Text())
	// Unlike gjson, this limits nesting, and so the stack that following a path takes.
	valid := json.Valid([]byte(text))
	switch {
	case s.documents.Err() != nil, text == "":
		return s.documents.Err()
	case !utf8.ValidString(text):
		return s.errorf("the text is not valid %v: set the reader's encoding", s.options.Encoding)
	case !valid && s.singleLine:
		return s.errorf("not a JSON document; if the whole file is one, set singleLine to false")
	case !valid:
		return s.errorf("not one JSON document; if each line is one, set singleLine to true")
	}
	document := gjson.Parse(text)
	for i, path := range s.paths {
		s.values[i] = path.find(s.values[i][:0], document)
		s.found[i] = s.found[i] || slices.ContainsFunc(s.values[i], gjson.Result.Exists)
	}
	if !s.singleLine {
		return s.zip()
	}
	for i, path := range s.paths {
		if !path.definite() {
			raws := each(s.values[i], func(v gjson.Result) string { return cmp.Or(v.Raw, "null") })
			s.values[i] = append(s.values[i][:0], gjson.Parse("["+strings.Join(raws, ",")+"]"))
		}
	}
	s.rows = 1
	return nil
}

// zip makes rows of the arrays that the paths have found. A lone value is in every row.
func (s *jsonScanner) zip() error {
	var lone []int
	first := -1
	for i, path := range s.paths {
		if path.definite() && !s.values[i][0].IsArray() {
			lone = append(lone, i)
			continue
		}
		if path.definite() {
			s.values[i] = s.values[i][0].Array()
		}
		if first < 0 {
			first, s.rows = i, len(s.values[i])
		} else if len(s.values[i]) > s.rows {
			return s.errorf("%s has %d values but %s has only %d, so some would be lost", s.names[i], len(s.values[i]), s.names[first], s.rows)
		}
	}
	if first < 0 {
		s.rows = 1
	}
	for _, i := range lone {
		for len(s.values[i]) < s.rows {
			s.values[i] = append(s.values[i], s.values[i][0])
		}
	}
	return nil
}

func (s *jsonScanner) nextEntry() (err error) {
	if s.documents != nil && s.documents.Err() != nil {
		if s.line++; errors.Is(s.documents.Err(), bufio.ErrTooLong) {
			return s.errorf("the document is larger than %d MiB", maxDocument>>20)
		}
		return s.documents.Err()
	}
	for s.documents = nil; s.documents == nil; {
		if s.file == nil {
			if len(s.files) == 0 {
				return io.EOF
			}
			if s.file, err = s.files[0].Open(s.options); err != nil {
				return err
			}
			s.files = s.files[1:]
		}
		entry, err := s.file.Next()
		if errors.Is(err, io.EOF) {
			err = s.Close()
		} else if err == nil {
			s.entry, s.line, s.documents = entry.Name, 0, bufio.NewScanner(entry)
			s.documents.Buffer(make([]byte, 64<<10), maxDocument)
			if !s.singleLine {
				s.documents.Split(scanAll)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func scanAll(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

func (s *jsonScanner) Close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
