package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// A load fills one DuckDB table. A violated constraint would end the transaction, so it
// finds the rows that would violate one before it inserts any.
type load struct {
	table   *table
	list    node
	columns []*column // those that are written, in the job's order
	// upsert is the key whose conflicts update the row. It is nil for an insert.
	upsert *constraint
}

func newLoad(t *table, list node, mode writeMode) (*load, error) {
	l := &load{table: t, list: list}
	if list.isStar() {
		l.columns = slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.generated })
	} else {
		for _, n := range list.list() {
			switch c := t.column(strings.TrimSpace(n.text())); {
			case c == nil:
				return nil, t.noColumn(n, n.text())
			case c.generated:
				return nil, n.errorf("the column %v is generated, and cannot be written", c)
			case slices.Contains(l.columns, c):
				return nil, n.errorf("the column %v is listed twice", c)
			default:
				l.columns = append(l.columns, c)
			}
		}
	}
	for _, c := range t.columns {
		if c.notNull && c.fallback == "" && !slices.Contains(l.columns, c) {
			return nil, list.errorf("the column %v is NOT NULL and has no default, so it must be listed", c)
		}
	}
	return l, l.chooseKey(mode)
}

func (l *load) chooseKey(mode writeMode) error {
	t := l.table
	if mode.replace {
		if len(t.keys) == 0 || len(t.keys) > 1 && !t.hasPrimary {
			return mode.place.errorf("replace needs a primary key or just one unique constraint, and %s has %d; update(key) can name one of several", t.name, len(t.keys))
		}
		// A key that is not written comes from defaults, so no row has one to replace.
		if containsAll(l.columns, t.keys[0].columns) {
			l.upsert = &t.keys[0]
		}
		return nil
	}
	if len(mode.keys) == 0 {
		return nil
	}
	named := each(mode.keys, t.column)
	for i, c := range named {
		if c == nil {
			return t.noColumn(mode.place, mode.keys[i])
		} else if !slices.Contains(l.columns, c) {
			return mode.place.errorf("the key %v is not among the writer's columns", c)
		}
	}
	for i, key := range t.keys {
		if containsAll(key.columns, named) && containsAll(named, key.columns) {
			l.upsert = &t.keys[i]
			return nil
		}
	}
	return mode.place.errorf("%s has no primary key or unique constraint on (%s)", t.name, names(named))
}

func containsAll(all, some []*column) bool {
	return !slices.ContainsFunc(some, func(c *column) bool { return !slices.Contains(all, c) })
}

func uses(constraints []constraint, c *column) bool {
	return slices.ContainsFunc(constraints, func(k constraint) bool { return slices.Contains(k.columns, c) })
}

func names(columns []*column) string { return commas(each(columns, (*column).String)) }

func (l *load) run(s *session, flows []*flow) error {
	query, err := union(flows, l.fit)
	if err != nil {
		return err
	}
	if len(l.table.keys) == 0 {
		return l.insert(s, query)
	}
	// Where the first conflict fails the job anyway, DuckDB's own error will do.
	if s.job.errorLimit.allowsNone(false) && s.options.Rejects == "" && l.upsert == nil {
		err := l.insert(s, query)
		if err != nil && strings.Contains(strings.ToLower(err.Error()), "duplicate key") {
			return fmt.Errorf("%w\nOverwrite such rows with the writeMode update(key), %s", err, allowDirty)
		}
		return err
	}
	stage := staging{load: l, s: s, name: s.newStage()}
	if err := s.keepingOrder(func() error { return stage.fill(query) }); err != nil {
		return err
	}
	if err := stage.resolve(); err != nil {
		return err
	}
	for _, rows := range stage.inserted() {
		if err := l.insert(s, rows); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) insert(s *session, rows string) error {
	_, err := s.change(fmt.Sprintf("INSERT INTO %s (%s)\n%s", l.table.name, names(l.columns), rows))
	return err
}

// fit converts a flow's row to the table's types, and holds it to NOT NULL and CHECK.
func (l *load) fit(f *flow) ([]string, error) {
	if err := f.checkWidth(l.list, len(l.columns)); err != nil {
		return nil, err
	}
	values := make([]string, len(l.columns))
	for i, c := range l.columns {
		values[i] = f.convert(f.row[i], c.Type, "the column "+c.String()).sql
		if c.Type == tablefunc.Varchar && (uses(l.table.keys, c) || uses(l.table.checks, c)) {
			// The text is to be compared by the target's collation, not by the source's.
			values[i] = f.let("cast_to_type(%s, (SELECT %v FROM %s LIMIT 0))", values[i], c, l.table.name)
		}
		if c.notNull {
			f.dirtyIf(values[i]+" IS NULL", fmt.Sprintf("the column %v is NOT NULL", c))
		}
	}
	if len(l.table.checks) == 0 {
		return values, nil
	}
	// A CHECK speaks of the table's columns, so the row takes their names.
	var known []*column
	var named []string
	for _, c := range l.table.columns {
		if sql, ok := l.valueOf(c, values); ok && uses(l.table.checks, c) {
			known, named = append(known, c), append(named, sql+" AS "+c.String())
		}
	}
	f.addLayer(named)
	for _, check := range l.table.checks {
		if containsAll(known, check.columns) {
			f.dirtyIf("NOT CAST("+check.expression+" AS BOOLEAN)", "the row fails "+check.text)
		}
	}
	return values, nil
}

// valueOf returns what a column will hold, given the values of the written ones.
func (l *load) valueOf(c *column, values []string) (sql string, known bool) {
	if i := slices.Index(l.columns, c); i >= 0 {
		return values[i], true
	}
	sql, known = c.whenOmitted()
	return sql, known && l.upsert == nil // an updated row keeps what it has
}

func (l *load) onConflict() string {
	if l.upsert == nil {
		return ""
	}
	var updates []string
	for _, c := range l.columns {
		if !slices.Contains(l.upsert.columns, c) {
			updates = append(updates, fmt.Sprintf("%v = excluded.%[1]v", c))
		}
	}
	clause := "\nON CONFLICT (" + names(l.upsert.columns) + ") DO "
	if len(updates) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + commas(updates)
}
