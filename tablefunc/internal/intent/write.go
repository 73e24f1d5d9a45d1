package intent

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
)

// A Write is a statement that changes a table or its like. Only its beginning has been read,
// since most are DuckDB's own business.
type Write struct {
	// Verb is the statement's words before the name, without their options, as in "INSERT INTO".
	Verb string
	Name []string
	// Replaces and Ignores are OR REPLACE and OR IGNORE. Lenient is IF EXISTS or IF NOT EXISTS.
	Replaces, Ignores, Lenient bool

	of Statement
	// These follow one another in the statement. The first may be empty.
	with, head, name, rest sqllex.Tokens
}

// The verbs that have more than a refusal.
const (
	InsertInto  = "INSERT INTO"
	CreateTable = "CREATE TABLE"
	DropTable   = "DROP TABLE"
	Truncate    = "TRUNCATE"
	CopyFrom    = "COPY"
	Update      = "UPDATE"
	DeleteFrom  = "DELETE FROM"
	MergeInto   = "MERGE INTO"
	CreateView  = "CREATE VIEW"
)

// Write returns nil for any other statement, and for one that makes something temporary.
func (s Statement) Write() *Write {
	with, body := s.cutWith()
	if !body.At(0).Is("insert", "update", "delete", "merge", "truncate", "copy", "create", "drop", "alter") {
		return nil
	}
	w := &Write{of: s, with: with, Verb: strings.ToUpper(body[0].Text)}
	rest := body[1:]
	if rest.At(0).Is("or") {
		w.Replaces, w.Ignores, rest = rest.At(1).Is("replace"), rest.At(1).Is("ignore"), rest.From(2)
	}
	switch object := rest.Skip("unique", "recursive"); {
	case body[0].Is("insert", "merge", "delete"):
		w.Verb, rest = w.Verb+" "+strings.ToUpper(rest.At(0).Text), rest.From(1)
	case body[0].Is("truncate"):
		rest = rest.Skip("table")
	case body[0].Is("update", "copy"):
	case !object.At(0).Is("table", "view", "index", "schema"):
		return nil
	default:
		w.Verb, rest = w.Verb+" "+strings.ToUpper(object[0].Text), object[1:]
		if w.Lenient = rest.At(0).Is("if") && rest.At(1).Is("not", "exists"); w.Lenient {
			rest = rest.From(rest.Index("exists") + 1)
		}
		if w.Verb == "CREATE INDEX" {
			rest = rest.From(rest.Index("on") + 1)
		}
	}
	var parts sqllex.Tokens
	if parts, w.rest = rest.Name(); len(parts) == 0 || w.Verb == CopyFrom && !w.copiesFrom() || w.Verb == "DROP INDEX" && len(parts) == 1 {
		return nil
	}
	w.head, w.name, w.Name = body[:len(body)-len(rest)], rest[:len(rest)-len(w.rest)], each.Map(parts, sqllex.Token.Value)
	return w
}

// cutWith cuts a leading WITH from the statement.
func (s Statement) cutWith() (with, rest sqllex.Tokens) {
	if !s.body.At(0).Is("with") {
		return nil, s.body
	}
	for rest = s.body; rest.Has("as"); {
		_, rest = rest.From(rest.Index("as")+1).Skip("not", "materialized").Group()
		if !rest.At(0).Is(",") {
			break
		}
	}
	return s.body[:len(s.body)-len(rest)], rest
}

func (w *Write) copiesFrom() bool {
	_, rest := cutNames(w.rest)
	return rest.At(0).Is("from") && len(rest) > 1
}

// cutNames cuts a list of names in brackets, if tokens start with one.
func cutNames(tokens sqllex.Tokens) (names []string, rest sqllex.Tokens) {
	if !tokens.At(0).Is("(") {
		return nil, tokens
	}
	list, rest := tokens.Group()
	for _, item := range list.Split(",") {
		if len(item) != 1 || !item[0].IsName() {
			return nil, tokens
		}
		names = append(names, item[0].Value())
	}
	return names, rest
}

// Creates reports whether the name is of something that the statement makes.
func (w *Write) Creates() bool { return w.head[0].Is("create") && w.Verb != "CREATE INDEX" }

// Table returns the name as it is written.
func (w *Write) Table() string { return w.name.In(w.of.Text) }

// Where returns the statement's WHERE clause, with a space before it, or "".
func (w *Write) Where() string {
	if at := w.rest.Index("where"); at >= 0 {
		return " " + w.rest[at:].Split("returning")[0].In(w.of.Text)
	}
	return ""
}

// Joins reports whether an UPDATE, a DELETE or a MERGE names further tables.
func (w *Write) Joins() bool { return w.rest.Split("where")[0].Has("from", "using") }

// Around returns the text before and after the name, in which other names have lost their catalog.
func (w *Write) Around(catalog string) (before, after string) {
	s := w.of
	between := func(from, to int) string {
		var text strings.Builder
		for i, t := range s.body {
			if t.At >= from && t.At < to && t.IsName() && strings.EqualFold(t.Value(), catalog) && s.body.At(i+1).Is(".") && !s.body.At(i-1).Is(".") {
				text.WriteString(s.Text[from:t.At])
				from = s.body[i+1].End()
			}
		}
		return text.String() + s.Text[from:to]
	}
	return between(s.body[0].At, w.name[0].At), between(w.name[len(w.name)-1].End(), s.body[len(s.body)-1].End())
}

// Plain reports whether nothing of note follows the name.
func (w *Write) Plain() bool { return len(w.rest.Skip("restrict")) == 0 }

// Becomes returns the statement with sql in its place, under the same EXPLAIN.
func (w *Write) Becomes(sql string) Statement { return w.of.With(Edit{w.of.body, sql}) }

// Copying returns the statement as a COPY of query, a part of it that comes before tail. The query
// goes between before and after, and edits change it.
func (w *Write) copying(query sqllex.Tokens, before, after string, edits ...Edit) Statement {
	body := w.of.body
	place := func(t sqllex.Token) int {
		return slices.IndexFunc(body, func(u sqllex.Token) bool { return u.At == t.At })
	}
	first, last := place(query[0]), place(query[0])+len(query)-1
	if len(w.with) > 0 {
		edits = append(edits, Edit{body[:1], "COPY (" + body[0].Text}, Edit{body[len(w.with):first], "/**/" + before})
	} else {
		edits = append(edits, Edit{body[:first], "COPY (" + before})
	}
	return w.of.With(append(edits, Edit{body[last:], body[last].Text + after})...)
}

// Parameters returns a statement that prepares the same name with the same parameters, and does nothing else.
func (s Statement) Parameters() Statement {
	parameters := each.Where(s.body, isParameter)
	return s.With(Edit{s.body, "SELECT NULL" + each.Join(parameters, "", func(t sqllex.Token) string { return ", " + t.Text })})
}

func isParameter(t sqllex.Token) bool {
	return t.Is("?") || t.Kind == sqllex.Symbol && t.Text[0] == '$'
}

// Under returns s under the EXPLAIN that other has, if it has one.
func (s Statement) Under(other Statement) Statement {
	return Parse(other.Text[:other.body[0].At] + s.Text)
}

// Body returns the statement without its EXPLAIN.
func (s Statement) Body() string { return s.body.In(s.Text) }

// Source returns the table of an UPDATE or a DELETE with its alias, and what else it reads.
func (w *Write) Source() string {
	clauses := w.rest.Split("where", "returning")[0]
	source := strings.TrimSpace(w.Table() + " " + clauses.Split("set", "using")[0].In(w.of.Text))
	if w.Joins() {
		source += ", " + clauses[clauses.Index("from", "using")+1:].In(w.of.Text)
	}
	return source
}

// Settings returns the SET of an UPDATE as a select list.
func (w *Write) Settings() string {
	sets := w.rest.From(w.rest.Index("set")+1).Split("where", "returning")[0]
	return each.Join(items(sets), ", ", func(set sqllex.Tokens) string {
		equals := set.Index("=")
		return set.From(equals+1).In(w.of.Text) + " AS " + set[:max(equals, 0)].In(w.of.Text)
	})
}
