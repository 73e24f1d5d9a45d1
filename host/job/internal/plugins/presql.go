package plugins

import (
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Addax reads after the writer's preSql, and so loses the rows of a table that a job empties
// in order to rewrite it. This file tells such a job from one that means to see what preSql does.

// A tableQuery is a query of a reader, whose database may be the writer's too.
type tableQuery struct {
	engine.Query
	// ownSQL says that it is a querySql.
	ownSQL bool
}

// An effect is what a statement plainly does to the rows of the tables that it names.
type effect int

const (
	unknown effect = iota
	none
	changes
	removes
	empties
)

func effectOf(syntax sqllex.Syntax, statement string) (e effect, tables []outline.Name) {
	ts := syntax.Code(statement)
	rest := ts.From(1).Skip("low_priority", "ignore", "or", "replace")
	switch {
	case ts.At(0).Is("drop", "create") && rest.At(0).Is("table") && !rest.At(2).Is("not"):
	case ts.At(0).Is("set", "pragma", "analyze", "vacuum", "drop", "create", "alter"):
		return none, nil
	case !ts.At(0).Is("insert", "replace", "update", "delete", "merge", "truncate"):
		return unknown, nil
	}
	rest = rest.Skip("into", "from", "table", "if", "exists", "only")
	for {
		var name sqllex.Tokens
		if name, rest = rest.Name(); len(name) > 0 {
			tables = append(tables, each.Map(name, sqllex.Token.Value))
		}
		if !rest.At(0).Is(",") {
			break
		}
		rest = rest[1:]
	}
	switch {
	case ts[0].Is("truncate", "drop"), ts[0].Is("create") && !rest.Has("as", "select"), ts[0].Is("delete") && everyRow(rest):
		return empties, tables
	case ts[0].Is("delete"):
		return removes, tables
	}
	return changes, tables
}

// everyRow reports whether what follows the table of a DELETE leaves out no row.
func everyRow(ts sqllex.Tokens) bool {
	condition := each.Join(ts.From(1), "", func(t sqllex.Token) string { return t.Text })
	return len(ts) == 0 || ts[0].Is("where") && (condition == "1=1" || len(ts) == 2 && ts[1].Is("true"))
}

// An aftermath is what a writer's preSql leaves. Its tables have their full names.
type aftermath struct {
	*dialect.Dialect
	// changed has the last statement that changes each table, and emptied the one after which it has no rows.
	changed, emptied map[string]engine.Query
	// clears is set if preSql removes rows of the writer's tables, and does nothing else to rows.
	clears *engine.Query
}

func aftermathOf(d *dialect.Dialect, preSQL []engine.Statement, targets []string, fullName func(outline.Name) string) aftermath {
	a := aftermath{Dialect: d, changed: map[string]engine.Query{}, emptied: map[string]engine.Query{}}
	onlyClears := true
	for _, st := range preSQL {
		effect, names := effectOf(d.Syntax, st.SQL)
		if effect == unknown { // it may be a procedure that refills the reader's table
			onlyClears = false
			for table := range a.emptied {
				if !slices.Contains(targets, table) {
					delete(a.emptied, table)
				}
			}
		}
		for _, table := range each.Map(names, fullName) {
			onlyClears = onlyClears && effect != changes && slices.Contains(targets, table)
			if a.changed[table], a.clears = st.Query, &st.Query; effect == empties {
				a.emptied[table] = st.Query
			} else if effect == changes {
				delete(a.emptied, table)
			}
		}
	}
	if !onlyClears {
		a.clears = nil
	}
	return a
}

// tablesOf returns the full names of the tables that a query names.
func (a aftermath) tablesOf(query string, fullName func(outline.Name) string) []string {
	parsed, err := outline.Parse(query, a.Dialect)
	if err != nil {
		return nil
	}
	return each.Map(parsed.Tables(), fullName)
}

// firstIn returns the statement for the first of tables that has one.
func firstIn(statements map[string]engine.Query, tables []string) (engine.Query, bool) {
	for _, table := range tables {
		if st, found := statements[table]; found {
			return st, true
		}
	}
	return engine.Query{}, false
}

// goesFirst reports whether a query must be read before preSql, which empties all that it reads.
// One that takes rows from other tables too might want the old rows or none, and is an error.
func (a aftermath) goesFirst(q tableQuery, fullName func(outline.Name) string) (bool, error) {
	ts := a.Syntax.Code(q.SQL)
	unfiltered := each.Join(ts.Split("union"), " UNION ", func(branch sqllex.Tokens) string { return branch.Split("where")[0].In(q.SQL) })
	st, emptied := firstIn(a.emptied, a.tablesOf(unfiltered, fullName))
	if !emptied || !q.ownSQL {
		return emptied, nil
	}
	if !combinesSources(ts) && each.Passes(a.tablesOf(q.SQL, fullName), func(table string) bool { return a.emptied[table].SQL != "" }) {
		return true, nil
	}
	return false, st.Place.Errorf("empties a table that the reader's query combines with others, so its old rows would be lost: %s, "+
		"or else leave the table out of the query", readACopy)
}

const readACopy = "to keep them, make a copy in the reader's preSql and read that"

// combinesSources reports whether a query may take rows from a join, or from something that is no table.
func combinesSources(ts sqllex.Tokens) bool {
	for i, t := range ts {
		if !t.Is("from") {
			continue
		}
		name, rest := ts.From(i + 1).Name()
		if end := rest.Index(",", ")", "where", "group", "order", "select"); end >= 0 && rest[end].Is(",") ||
			len(name) > 0 && rest.At(0).Is("(") || rest.At(0).Kind == sqllex.String {
			return true
		}
	}
	return ts.Mentions("join", "values")
}

// A probe is the means to find out whether a reader has rows before preSql.
type probe struct {
	// views and functions are queries of the names behind which a table may be read. The second may be "".
	views, functions string
	// query is the reader's, and readOnly the same where a function cannot write.
	query, readOnly string
}

// refusedAsReadOnly is the SQLSTATE of a write in a read-only transaction.
const refusedAsReadOnly = "25006"

// watch has the job fail if preSql takes all of a query's rows in a way that its text does not
// show, as through a view or a function. It runs the query up to its first row, which it spares a
// user's own that names none of those, and no changed table.
func (a aftermath) watch(e *Env, q tableQuery, fullName func(outline.Name) string, p probe) error {
	if a.clears == nil || e.DB.Rehearsal {
		return nil
	}
	calls, err := listsAny(e, p.functions, a.callsOf(q.SQL))
	if err != nil {
		return q.Place.Wrap(err)
	}
	if calls {
		p.query = p.readOnly
	} else if _, named := firstIn(a.changed, a.tablesOf(q.SQL, fullName)); q.ownSQL && !named {
		bare := a.tablesOf(q.SQL, func(name outline.Name) string { return strings.ToLower(name[len(name)-1]) })
		if viewed, err := listsAny(e, p.views, bare); !viewed {
			return q.Place.Wrap(err)
		}
	}
	uncounted := tablefunc.WithObserver(e.DB.Context, tablefunc.Observer{Reject: func(tablefunc.Reject) error { return nil }})
	hadRows, err := e.DB.HasRows(uncounted, p.query)
	if hadRows {
		e.NeedRows(a.clears.Place.Errorf("removes all the rows that the reader would have read: %s", readACopy))
	}
	if calls && err != nil && strings.Contains(err.Error(), refusedAsReadOnly) { // it must run only once
		return nil
	}
	return q.Place.Wrap(err)
}

// callsOf returns the words of a query that stand before a bracket, in lower case.
func (a aftermath) callsOf(query string) (names []string) {
	ts := a.Syntax.Code(query)
	for i, t := range ts {
		if t.IsName() && ts.At(i+1).Is("(") {
			names = append(names, strings.ToLower(t.Value()))
		}
	}
	return names
}

// listsAny reports whether a query gives one of some names, which are in lower case.
func listsAny(e *Env, list string, names []string) (bool, error) {
	if list == "" || len(names) == 0 {
		return false, nil
	}
	listed, err := e.DB.LookUp(list)
	return slices.ContainsFunc(listed, func(row []string) bool { return slices.Contains(names, strings.ToLower(row[0])) }), err
}
