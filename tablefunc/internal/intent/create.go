package intent

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// Created returns the rows of a CREATE TABLE AS, or nil if the statement is not just that.
func (w *Write) Created() *Rows {
	r := &Rows{write: w}
	var rest sqllex.Tokens
	if r.Columns, rest = cutNames(w.rest); !rest.At(0).Is("as") {
		return nil
	}
	r.query = rest[1:]
	switch end := len(r.query); {
	case !r.query.At(end - 1).Is("data"):
	case r.query.At(end - 2).Is("with"):
		r.query = r.query[:end-2]
	case r.query.At(end-3).Is("with") && r.query.At(end-2).Is("no"):
		r.query, r.noData = r.query[:end-3], true
	}
	return r
}

// A Definition is the list of columns of a CREATE TABLE.
type Definition struct {
	// Query has the columns, and no rows.
	Query        string
	Key, NotNull []string
	names        []string
}

var constraints = []string{"constraint", "primary", "not", "null", "default", "check", "unique", "references", "foreign", "collate", "generated", "as", "using"}

// Defined reads a CREATE TABLE that has no AS. Its error names what only the server could make.
func (w *Write) Defined() (d Definition, _ error) {
	unsupported := func(part sqllex.Tokens) error { return fmt.Errorf("%s is not supported", part.In(w.of.Text)) }
	list, rest := w.rest.Group()
	if !w.rest.At(0).Is("(") || len(rest) > 0 {
		return d, unsupported(w.rest)
	}
	var columns []string
	for _, item := range items(list) {
		if key, rest := cutNames(item.From(2)); item[0].Is("primary") && key != nil && len(rest) == 0 && d.Key == nil {
			d.Key = key
			continue
		}
		name, typ, rules := item[0].Value(), item[1:], sqllex.Tokens(nil)
		if at := typ.Index(constraints...); at >= 0 {
			typ, rules = typ[:at], typ[at:]
		}
		if len(typ) == 0 || item[0].Is("constraint", "primary", "check", "unique", "foreign") {
			return d, unsupported(item)
		}
		for rules = rules.Skip("null"); len(rules) > 0; rules = rules.From(2).Skip("null") {
			switch {
			case rules[0].Is("primary") && d.Key == nil:
				d.Key = []string{name}
			case rules[0].Is("not") && rules.At(1).Is("null"):
				d.NotNull = append(d.NotNull, name)
			default:
				return d, unsupported(rules)
			}
		}
		if slices.ContainsFunc(d.names, func(other string) bool { return strings.EqualFold(other, name) }) {
			return d, fmt.Errorf("the column %q is named twice", name)
		}
		d.names = append(d.names, name)
		columns = append(columns, "CAST(NULL AS "+typ.In(w.of.Text)+") AS "+sqltext.Name(name))
	}
	d.Query = "SELECT " + strings.Join(columns, ", ") + " LIMIT 0"
	return d, nil
}

// A Load is a COPY ... FROM.
type Load struct {
	// Columns is the list that follows the table's name, or nil.
	Columns []string
	// File is the expression that names it.
	File string
	// Format is in lower case.
	Format string
	// Options has the others, by their names in lower case, as SQL. Names has those in their order.
	Options map[string]string
	Names   []string
}

// Loaded reads a COPY ... FROM that DuckDB has parsed.
func (w *Write) Loaded() *Load {
	columns, rest := cutNames(w.rest)
	file := operand(rest[1:])
	l := &Load{Columns: columns, File: file.In(w.of.Text), Options: map[string]string{}}
	name := ""
	if file[0].IsName() {
		if name = strings.ReplaceAll(l.File, `"`, ""); strings.EqualFold(name, "stdin") {
			name = "/dev/stdin"
		}
		l.File = sqltext.String(name)
	} else if file[0].Kind == sqllex.String {
		name = file[0].Value()
	}
	l.Format = strings.TrimPrefix(path.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")), ".")
	if !slices.Contains([]string{"parquet", "json", "jsonl", "ndjson"}, l.Format) {
		l.Format = "csv"
	}
	for _, option := range loadOptions(rest[1+len(file):].Skip("with")) {
		name, value := strings.ToLower(option[0].Value()), option[1:].Skip("as", "=")
		text := cmp.Or(value.In(w.of.Text), "true")
		if len(value) == 1 && value[0].IsName() && !value[0].Is("true", "false") {
			text = sqltext.String(value[0].Value())
		}
		switch name {
		case "format":
			l.Format = strings.ToLower(unwrap(value).At(0).Value())
		case "csv":
			l.Format = name
		default:
			l.Options[name], l.Names = text, append(l.Names, name)
		}
	}
	return l
}

// loadOptions takes the old way too, without brackets or commas.
func loadOptions(tokens sqllex.Tokens) (options []sqllex.Tokens) {
	if tokens.At(0).Is("(") {
		list, _ := tokens.Group()
		return items(list)
	}
	for len(tokens) > 0 {
		size := 1
		if value := tokens[1:].Skip("as"); value.At(0).Kind == sqllex.String {
			size = len(tokens) - len(value) + 1
		}
		options, tokens = append(options, tokens[:size]), tokens[size:]
	}
	return options
}
