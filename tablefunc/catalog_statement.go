package tablefunc

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
	"github.com/gadwall-db/gadwall/tablefunc/internal/vault"
)

// browse does the part of a statement that concerns remote catalogs, and returns what is left to DuckDB.
func (c *conn) browse(ctx context.Context, s *statement, r request) (_ request, err error) {
	if err := c.checkFileNames(s); err != nil || r.onlyBinds || r.Prepares != "" || s.does.Defines() {
		return r, err
	}
	if a := r.Attach(); a != nil {
		return c.attach(ctx, s, r, a)
	}
	if name := r.Uses(); name != nil {
		r.Statement, err = c.lookup(s).use(r.Statement, name)
		return r, err
	}
	if name, clause := r.ShowsTablesFrom(); name != nil {
		if r.Statement, err = c.lookup(s).showTables(r.Statement, name, clause); err != nil {
			return r, err
		}
	}
	if len(c.connector.db.attachments.current()) == 0 {
		return r, nil
	}
	l := c.lookup(s)
	if err := l.checkWholeCatalog(s.does); err != nil {
		return r, err
	}
	// DuckDB binds the views while it runs, and would swallow a request to be explained first.
	listing := s.does.Lists()
	r.rebindable = r.rebindable && listing != intent.AllColumns
	return r, l.prepareViews(listing)
}

// nothing is a statement without an effect, whose result is like that of ATTACH.
var nothing = intent.Parse(`DETACH DATABASE IF EXISTS "gadwall-nothing"`)

func (c *conn) attach(ctx context.Context, s *statement, r request, a *intent.Attach) (request, error) {
	db := c.connector.db
	isRemote := func(target string) bool {
		_, named := connections.Cut(target)
		return named && len(db.catalogs()) > 0 || db.catalogFor(target) != nil
	}
	target, known := a.Path.Text()
	if known && !isRemote(target) || slices.ContainsFunc(a.Options, func(o intent.Option) bool { return o.Name == "type" }) {
		return r, nil
	}
	if err := c.parses(r.Text); err != nil {
		return r, err
	}
	operands := append([]intent.Operand{a.Path}, each.Map(a.Options, func(o intent.Option) intent.Operand { return o.Value })...)
	texts, err := c.evaluate(ctx, s, r, operands)
	if err != nil || !isRemote(texts[0]) {
		return r, err
	}
	want := attaching{target: texts[0], name: a.Name, replaces: a.Replaces, ifAbsent: a.IfAbsent, options: map[string]string{}}
	for i, o := range a.Options {
		want.options[strings.NewReplacer("readonly", "read_only", "readwrite", "read_write").Replace(o.Name)] = texts[i+1]
	}
	if want.name == "" {
		want.name = nameIn(want.target)
	}
	if want.name == "" {
		return r, errors.New("ATTACH: the URL names no database: give the catalog a name, with AS name")
	}
	if _, err := c.session(s).attach(want); err != nil {
		return r, err
	}
	r.Statement, r.args = nothing, nil
	return r, nil
}

// nameIn returns the name that ATTACH gives a database without AS.
func nameIn(target string) string {
	if name, ok := connections.Cut(target); ok {
		return name
	}
	address, _, _ := strings.Cut(redact.Text(target), "?")
	_, rest, _ := strings.Cut(address, ":")
	if server, ok := strings.CutPrefix(rest[strings.Index(rest, "://")+1:], "//"); ok {
		_, rest, _ = strings.Cut(server, "/")
	}
	name, _, _ := strings.Cut(path.Base(rest), ".")
	return name
}

// evaluate returns the text of each operand, and JSON for a nested value.
func (c *conn) evaluate(ctx context.Context, s *statement, r request, operands []intent.Operand) ([]string, error) {
	db, texts := c.connector.db, make([]string, len(operands))
	holdsSecret := db.finder().Within(r.Text)
	columns := []string{"''"} // so that even constants fail in a transaction that is aborted
	var asked []int
	for i, o := range operands {
		var known bool
		if texts[i], known = o.Text(); known {
			continue
		}
		expression, done := "", o[0].At
		for _, t := range o {
			if _, plain := (intent.Operand{t}).Text(); plain && t.Kind == sqllex.String && holdsSecret(t) { // which a log would keep
				expression += r.Text[done:t.At] + vault.WithdrawFunction + "('" + db.vault.Deposit(t.Value()) + "')"
				done = t.End()
			}
		}
		columns, asked = append(columns, fmt.Sprintf("(%s%s) AS c%d", expression, r.Text[done:o[len(o)-1].End()], i)), append(asked, i)
	}
	query := `SELECT CASE WHEN COLUMNS(*) IS NULL THEN error('the path or an option of ATTACH is NULL')
		WHEN regexp_matches(typeof(COLUMNS(*)), '^(STRUCT|MAP)') THEN to_json(COLUMNS(*))::VARCHAR ELSE COLUMNS(*)::VARCHAR END
		FROM (SELECT ` + strings.Join(columns, ", ") + ")"
	rows, err := (&Query{ctx: ctx, conn: c, statement: s, args: r.args}).Ask(query)
	if engine, ok := errors.AsType[*duckdb.Error](err); ok {
		engine.Msg, _, _ = strings.Cut(engine.Msg, "\n\nLINE ") // which is not the user's
	}
	if err != nil {
		return nil, err
	}
	for column, i := range asked {
		texts[i] = rows[0][column+1]
	}
	return texts, nil
}

// use attaches the connection that USE names, and names the schema as DuckDB has it.
func (l lookup) use(use intent.Statement, name []string) (intent.Statement, error) {
	a, schema := l.db.attachments.named(name[0]), strings.Join(name[1:], ".")
	if a == nil && len(name) == 1 {
		a, schema = l.owner(name[0]), name[0]
	}
	if a == nil {
		named, err := l.connection(name[0])
		if named == nil {
			return use, err
		}
		if a, err = l.attach(attaching{target: named.Address, name: named.name}); err != nil {
			return use, err
		}
		schema = strings.Join(name[1:], ".")
	}
	if _, exact := a.views.Load().schemas.local[schema]; !exact && schema != "" {
		if _, err := l.refresh([]*attachment{a}, intent.AllTables); err != nil {
			return use, err
		}
	}
	v := a.views.Load()
	schema, err := v.schema(schema)
	return use.With(intent.Edit{Of: use.Code[1:], SQL: sqltext.Name(a.name) + "." + sqltext.Name(v.schemas.local[schema])}), err
}

// owner returns the catalog in use if it is attached, and a name that stands alone can only mean
// a schema of it.
func (l lookup) owner(name string) *attachment {
	if len(l.path) == 0 {
		return nil
	}
	a := l.db.attachments.named(l.path[0].catalog)
	if a == nil || l.isLocal(name) && foldName(name) != mainSchema {
		return nil
	}
	if _, err := connections.Find(name); err == nil && a.views.Load().schemas.find(name) == nil {
		return nil
	}
	return a
}

// showTables answers SHOW TABLES FROM for an attached catalog or a connection, which it does not attach.
func (l lookup) showTables(show intent.Statement, name []string, clause sqllex.Tokens) (_ intent.Statement, err error) {
	a, schema := l.db.attachments.named(name[0]), name[1:]
	if a == nil && len(name) == 1 {
		if a = l.owner(name[0]); a != nil {
			schema = name
		}
	}
	var r *remoteDB
	if a != nil {
		r = &a.remoteDB
	} else if r, err = l.connection(name[0]); r == nil {
		return show, err
	}
	d, err := r.list(l.session)
	if err != nil {
		return show, err
	}
	only, err := d.schema(strings.Join(schema, "."))
	tables := each.Where(d.Tables, func(t TableName) bool { return len(schema) == 0 || t.Schema == only })
	names := each.Join(tables, ", ", func(t TableName) string { return sqltext.String(t.Name) })
	return show.With(intent.Edit{Of: clause, SQL: "SELECT unnest([" + names + "]::VARCHAR[]) AS name ORDER BY name"}), err
}
