package txt

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gadwall-db/gadwall/internal/coding"
	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// readOptions are the arguments of txt_read, checked.
type readOptions struct {
	syntax   // the delimiter is nil until it has been detected
	codec    *coding.Codec
	encoding coding.Encoding
	skip     int64
	// header is what the call says, until it has been detected.
	header, headerGiven bool
	// exact says that the call has stated the layout, so that no row is taken for
	// decoration.
	exact      bool
	findTitles bool
	quoteGiven bool

	declared    declaration
	nulls       []string
	emptyIsNull bool
	// quotedNulls lets a quoted marker mean NULL too.
	quotedNulls bool
	dates       []*datepattern.Pattern
	notation    notation // zero if it is to be detected
	allVarchar  bool
	// zone is the session's, or nil if Go does not know it.
	zone *time.Location

	tolerance tablefunc.Tolerance
}

// A readPlan is a bound call of txt_read.
type readPlan struct {
	readOptions
	layout
	found   *files.Set
	files   []*files.Source
	size    int64 // of all files
	columns []*column
	// quotesMeant says that the call names its quote, or that the sample needs one.
	quotesMeant bool
	// inspected says that the types come from all rows.
	inspected bool
}

func bindRead(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	p := new(readPlan)
	if err := p.parse(args); err != nil {
		return nil, err
	}
	statement := tablefunc.StatementOf(ctx)
	p.zone = statement.TimeZone
	if err := p.findFiles(args.Strings("path"), args.String("rejects")); err != nil {
		return nil, err
	}
	// What the previews leave open waits for the scan, or else for the end of the statement.
	_, release, _ := tablefunc.Hold(ctx, p.found, func() (*files.Set, error) { return p.found, nil })
	defer release() //nolint:errcheck // it was only read
	if err := p.detectLayout(); err != nil {
		return nil, err
	}
	if err := p.chooseColumns(args.Bool("filename")); err != nil {
		return nil, err
	}
	s, err := p.takeSample(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.chooseTypes(s); err != nil {
		return nil, err
	}
	// A COPY that cannot start again, as to a server, must not fail halfway.
	_, again := tablefunc.Shared(ctx).Load(inspectAll{})
	if p.inspected = again || statement.Format != "" && !statement.Repeatable && p.tolerance.Leniency == tablefunc.Fail; p.inspected {
		if err := p.chooseTypesByAllRows(ctx, s); err != nil {
			return nil, err
		}
	}
	plan := &tablefunc.Plan{Rows: s.estimatedRows, Threads: len(p.files) + int(s.estimatedBytes)/blockSize, Init: p.start}
	plan.WholeRows = p.tolerance.Leniency == tablefunc.DropRow
	for _, c := range p.columns {
		plan.Columns = append(plan.Columns, c.Column)
	}
	return plan, nil
}

func (o *readOptions) parse(args *tablefunc.Args) (err error) {
	*o = readOptions{
		skip:        args.Int("skip"),
		header:      args.Bool("header"),
		headerGiven: args.Has("header"),
		exact:       args.Has("header") && args.Has("delimiter"),
		quoteGiven:  args.Has("quote"),
		nulls:       args.Strings("null_format"),
		notation:    notations[args.String("decimal_separator")],
		allVarchar:  args.Bool("all_varchar"),
	}
	o.findTitles = !o.exact && !args.Has("skip") && (o.header || !o.headerGiven)
	o.emptyIsNull = slices.Contains(o.nulls, "")
	if o.tolerance, err = tablefunc.ToleranceOf(args, "on_error"); err != nil {
		return err
	}
	if o.declared, err = parseColumns(args); err != nil {
		return err
	}
	o.quotedNulls = o.declared.form == addaxColumns && args.Has("null_format")
	if o.codec, err = coding.CodecNamed(args.String("compress")); err != nil {
		return err
	}
	if o.encoding, err = coding.EncodingNamed(args.String("encoding")); err != nil {
		return err
	}
	for _, source := range args.Strings("date_format") {
		pattern, err := datepattern.Compile(source)
		if err != nil {
			return err
		}
		o.dates = append(o.dates, pattern)
	}
	err = o.syntax.parse(args)
	if !o.declared.followsAddax() && !bytes.HasPrefix(o.delimiter, []byte(" ")) {
		o.spaces = spacesMayLeadQuotes
	}
	return err
}

func (s *syntax) parse(args *tablefunc.Args) (err error) {
	if s.quote, err = character(args, "quote"); err != nil {
		return err
	}
	if s.escape, err = character(args, "escape"); err != nil {
		return err
	}
	if s.escape == s.quote {
		s.escape = none // a doubled quote is always understood
	}
	if !args.Has("delimiter") {
		return nil
	}
	if s.delimiter, err = parseDelimiter(args.String("delimiter")); err == nil && s.clashes(s.delimiter) {
		return fmt.Errorf("delimiter %q holds the quote or the escape", s.delimiter)
	}
	return err
}

func (s *syntax) clashes(delimiter []byte) bool {
	return slices.ContainsFunc(delimiter, func(c byte) bool { return int(c) == s.quote || int(c) == s.escape })
}

func character(args *tablefunc.Args, name string) (int, error) {
	switch text := args.String(name); {
	case text == "":
		return none, nil
	case len(text) == 1 && !isLineBreak(text[0]):
		return int(text[0]), nil
	default:
		return none, fmt.Errorf("%s must be one ASCII character or '', not %q", name, text)
	}
}

// typedControls spells the delimiters that an SQL string cannot easily hold.
var typedControls = strings.NewReplacer(`\t`, "\t", `\x01`, "\x01", `\001`, "\x01", `\u0001`, "\x01")

func parseDelimiter(text string) ([]byte, error) {
	if text == "" || strings.ContainsAny(text, "\r\n") || !utf8.ValidString(text) {
		return nil, fmt.Errorf("delimiter must be one or more characters other than line breaks, not %q", text)
	}
	return []byte(typedControls.Replace(text)), nil
}

func (p *readPlan) findFiles(patterns []string, rejects string) (err error) {
	if p.found, err = files.Find(patterns...); err != nil {
		return err
	}
	if p.found.Has(rejects) {
		return fmt.Errorf("rejects would replace %s, which is among the files to read", rejects)
	}
	p.files, p.size = p.found.Sources, p.found.Size()
	return nil
}

func (o *readOptions) isNull(f field) bool {
	if f.literal && !o.quotedNulls {
		return false
	}
	for _, marker := range o.nulls {
		if string(f.text) == marker {
			return true
		}
	}
	return false
}
