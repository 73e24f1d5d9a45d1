package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// In mysql, DDL commits by itself. So the state says first what is to be done, and settle does it,
// as often as a run is killed before it has.
type mysql struct {
	server
	// collation tells all texts apart, once it is known.
	collation string
}

func (m *mysql) lock(ctx context.Context) (err error) {
	if m.holder, err = m.source.Open(ctx, "SET SESSION wait_timeout = 2147483, sql_mode = 'STRICT_ALL_TABLES'"); err != nil {
		return m.source.Redact(err)
	}
	return await(ctx, func() (bool, error) {
		rows, err := m.holder.Texts(ctx, fmt.Sprintf("SELECT GET_LOCK('gadwall sync %d', 0)", m.lockID()))
		return len(rows) > 0 && rows[0][0] == "1", err
	})
}

// define runs DDL where the lock is held. The server finishes a statement whose client is killed, and keeps the lock until then.
func (m *mysql) define(ctx context.Context, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	if _, err := m.holder.Texts(ctx, "SELECT 1"); err != nil { // the server may have been restarted
		_ = m.holder.Close()
		if err := m.lock(ctx); err != nil {
			return err
		}
	}
	for _, statement := range statements {
		if _, err := m.holder.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// columns returns the definition of each column of l, by name, and the parts of its key.
func (m *mysql) columns(ctx context.Context, l layout) (definitions map[string]string, key string, err error) {
	if m.collation == "" {
		// Before MySQL 8.0.17 there is only the last, under which 'a' and 'a ' clash, with an error.
		rows, err := m.ask(ctx, `SELECT collation_name FROM information_schema.collations
			WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin', 'utf8mb4_bin') ORDER BY LENGTH(collation_name) DESC`)
		if err != nil {
			return nil, "", err
		}
		m.collation = rows[0][0]
	}
	types, key := dialect.MySQLKey(names(l.Columns), each.Map(l.Columns, m.declare), l.Key, m.collation)
	definitions = map[string]string{}
	for i, c := range l.Columns {
		// A table that a user has made may have another character set.
		definitions[c.Name] = m.Dialect.Quote(c.Name) + " " + strings.Replace(types[i], "LONGTEXT", "LONGTEXT CHARACTER SET utf8mb4", 1)
	}
	return definitions, key, nil
}

func (m *mysql) create(ctx context.Context, name side.Name, l layout, _ bool) (statements []string, err error) {
	definitions, key, err := m.columns(ctx, l)
	body := each.Join(l.Columns, ", ", func(c column) string { return definitions[c.Name] })
	if key != "" {
		body += ", PRIMARY KEY (" + key + ")"
	}
	return []string{"CREATE TABLE " + m.SQL(name) + " (" + body + ")" + dialect.MySQLTable}, err
}

// publish leaves it to settle.
func (m *mysql) publish(side.Name, side.Name, layout) []string { return nil }

// inPlace leaves out what would fail on an index: a key, and a column that turns into text or JSON.
func (m *mysql) inPlace(_ context.Context, _ side.Name, a alteration) (bool, error) {
	return !a.touchesKey() && !slices.ContainsFunc(a.retyped, m.isLong), nil
}

func (m *mysql) isLong(c column) bool {
	return strings.HasPrefix(m.declare(c), "LONG") || m.declare(c) == "JSON"
}

// alter is one statement, which MySQL carries out whole or not at all.
func (m *mysql) alter(ctx context.Context, name side.Name, a alteration) (before, after []string, err error) {
	return m.alterLike(ctx, name, name, a)
}

// alterLike is alter for a table that has, or is about to get, the definition of a model.
func (m *mysql) alterLike(ctx context.Context, name, model side.Name, a alteration) (before, after []string, err error) {
	definitions, key, err := m.columns(ctx, a.to)
	if err != nil {
		return nil, nil, err
	}
	clauses := slices.Concat(
		each.Map(a.added, func(c column) string { return "ADD COLUMN " + definitions[c.Name] }),
		each.Map(a.retyped, func(c column) string { return "MODIFY " + definitions[c.Name] }))
	if a.emptied {
		indexes, err := m.reindex(ctx, model, a, key)
		if err != nil {
			return nil, nil, err
		}
		clauses = append(clauses, indexes...)
	}
	return []string{"ALTER TABLE " + m.SQL(name) + " " + strings.Join(clauses, ", ")}, nil, nil
}

// reindex returns the clauses for a new key, and for the indexes that take only the beginning of a column now.
func (m *mysql) reindex(ctx context.Context, name side.Name, a alteration, key string) (clauses []string, err error) {
	const prefix = 150 // five such columns fit an index
	parts, err := m.ask(ctx, `SELECT s.index_name, s.non_unique, s.column_name, s.sub_part, s.index_type, c.column_type, c.extra
		FROM information_schema.statistics s LEFT JOIN information_schema.columns c ON c.table_schema = ? AND c.table_name = ? AND c.column_name = s.column_name
		WHERE s.table_schema = ? AND s.table_name = ? ORDER BY s.index_name, s.seq_in_index`, m.SchemaOf(name), name.Table, m.SchemaOf(name), name.Table)
	isRetyped := func(part []string) bool { return slices.Contains(names(a.retyped), part[2]) }
	turnsLong := func(part []string) bool { return isRetyped(part) && m.isLong(*a.to.named(part[2])) }
	for len(parts) > 0 {
		index := each.Where(parts, func(part []string) bool { return part[0] == parts[0][0] })
		parts = parts[len(index):]
		switch first := index[0]; {
		case first[0] == "PRIMARY" && (a.rekeyed || a.touchesKey() && rdbms.SameNames(a.to.Key, each.Map(index, func(part []string) string { return part[2] }))):
			clauses, a.rekeyed = append(clauses, "DROP PRIMARY KEY"), true
			for _, part := range index {
				if !isRetyped(part) && !slices.Contains(a.to.Key, part[2]) {
					clauses = append(clauses, fmt.Sprintf("MODIFY %s %s NULL", m.Dialect.Quote(part[2]), m.typeOf(a.to.named(part[2]), part[5])))
				}
			}
		case first[4] == "BTREE" && slices.ContainsFunc(index, turnsLong):
			kind := map[string]string{"0": "UNIQUE INDEX", "1": "INDEX"}[first[1]]
			clauses = append(clauses, fmt.Sprintf("DROP INDEX %s, ADD %s %[1]s (%[3]s)", m.Dialect.Quote(first[0]), kind, each.Join(index, ", ", func(part []string) string {
				if turnsLong(part) {
					return fmt.Sprintf("%s(%d)", m.Dialect.Quote(part[2]), prefix)
				} else if part[3] != "" {
					return fmt.Sprintf("%s(%s)", m.Dialect.Quote(part[2]), part[3])
				}
				return m.Dialect.Quote(part[2])
			})))
		}
	}
	if a.rekeyed && key != "" {
		if slices.ContainsFunc(a.to.key(), func(c column) bool { return c.Given }) { // which may be shorter than our prefix
			key = m.Dialect.QuoteList(a.to.Key...)
		}
		clauses = append(clauses, "ADD PRIMARY KEY ("+key+")")
	}
	return clauses, err
}

func (m *mysql) typeOf(c *column, declared string) string {
	if c == nil || c.Given {
		return declared
	}
	return m.declare(*c)
}

// explainMySQL says what is behind a row that the server has refused.
func explainMySQL(err error, l layout) error {
	const checkFailed, duplicate = "(error 4025)", "(error 1062)"
	for _, c := range l.Columns {
		switch text, stored := err.Error(), c.Stored.Type; {
		case stored == tablefunc.JSON && strings.Contains(text, checkFailed) && strings.Contains(text, "."+c.Name+"`"): // which is all that MariaDB's JSON is
			return &rdbms.Misfit{Column: c.Name, Reason: fmt.Sprintf("column %q: a value does not fit JSON", c.Name)}
		case (stored == tablefunc.Varchar || stored == tablefunc.Blob) && l.isKey(c) && !c.Given && strings.Contains(text, duplicate) && strings.Contains(text, "PRIMARY'"):
			return fmt.Errorf("%w; two rows have one key, or keys that differ only after the 3,072 bytes that MySQL's index holds: give other columns with --key", err)
		}
	}
	return err
}
