package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
)

// How many values a statement takes. More make an INSERT no quicker, but a DELETE may have to
// read the whole table each time.
const (
	insertValues = 512
	deleteValues = 8192
)

// A loader has the state of one load.
type loader struct {
	*rdbms.Load
	*table
	// raw lends the driver's own connection. Through database/sql, each value would be copied and checked.
	raw func(func(driverConn any) error) error
	// full is the statement for the most rows, and arguments has room for their values.
	full      driver.Stmt
	arguments []driver.NamedValue
	// patience is how long SQLite waits for a lock, and stalls how often a statement has taken that long.
	patience time.Duration
	stalls   int
}

func start(ctx context.Context, c rdbms.Conn, load *rdbms.Load) (*rdbms.Loader, error) {
	l := &loader{Load: load, table: load.Native.(*table), raw: c.(interface{ Raw(func(any) error) error }).Raw}
	for _, f := range l.Columns {
		f.Domain = domainOf(f)
		s, err := l.learnSpelling(ctx, c, f)
		if err != nil {
			return nil, err
		}
		f.Encode = encoderOf(f, s)
	}
	most := insertValues
	if l.Mode == rdbms.Delete {
		most = deleteValues
	}
	l.arguments = make([]driver.NamedValue, max(1, most/len(l.Columns))*len(l.Columns))
	for i := range l.arguments {
		l.arguments[i].Ordinal = i + 1
	}
	timeout, err := c.Texts(ctx, "PRAGMA busy_timeout")
	if err != nil {
		return nil, err
	}
	millis, _ := strconv.Atoi(timeout[0][0]) // or none
	l.patience = max(time.Second, time.Duration(millis)*time.Millisecond)
	if w, ok := c.(*writeConn); ok && w.lax {
		err = l.guardForeignKeys(ctx, c, load)
	} else {
		err = l.deferOwnKeys(ctx, c)
	}
	return &rdbms.Loader{Layout: rdbms.Layout{Null: string(nullTag)}, Local: true, Write: l.write, Close: l.close}, err
}

func (l *loader) close(context.Context) error {
	if l.full == nil {
		return nil
	}
	return l.raw(func(any) error { return l.full.Close() })
}

func names(format string, fields []*rdbms.Field, separator string) string {
	return each.Join(fields, separator, func(f *rdbms.Field) string { return fmt.Sprintf(format, quote(f.Name)) })
}

// statement returns the SQL for so many rows.
func (l *loader) statement(rows int) string {
	if l.Mode == rdbms.Delete { // the first list is for the index, and the second sets its collation aside
		return fmt.Sprintf("WITH gadwall_keys AS (VALUES %s) DELETE FROM %s WHERE (%s) IN (SELECT * FROM gadwall_keys) AND (%s) IN (SELECT * FROM gadwall_keys)",
			l.values(rows, nil), l.SQL, names("%s", l.Columns, ", "), names("%s COLLATE BINARY", l.Columns, ", "))
	}
	// An INSERT must have the required columns even if it then updates, so it takes them from the old row.
	required := each.Where(l.Target.Columns, func(f *rdbms.Field) bool {
		return l.Mode == rdbms.Upsert && f.NotNull && f.Default == "" && !f.Identity && !f.Generated &&
			!slices.Contains(l.Columns, f) && !slices.Contains(l.Reset, f)
	})
	insert := fmt.Sprintf("INSERT%s INTO %s AS gadwall_old (%s) VALUES %s",
		l.resolution(), l.SQL, names("%s", slices.Concat(l.Columns, required), ", "), l.values(rows, required))
	switch l.Mode {
	case rdbms.Insert:
		return insert
	case rdbms.Ignore: // OR IGNORE would also pass over NULL and CHECK
		return insert + " ON CONFLICT DO NOTHING"
	}
	changed := each.Where(slices.Concat(l.Columns, l.Reset), func(f *rdbms.Field) bool { return !slices.Contains(l.Key, f) })
	if len(changed) == 0 {
		changed = l.Key[:1]
	}
	// excluded has the default of a column that the rows lack.
	insert += " ON CONFLICT (" + names("%s", l.Key, ", ") + ") DO UPDATE SET " + names("%s = excluded.%[1]s", changed, ", ")
	if l.hasCollatedKey() {
		insert += " WHERE " + names("gadwall_old.%s = excluded.%[1]s COLLATE BINARY", l.Key, " AND ")
	}
	return insert
}

func (l *loader) hasCollatedKey() bool {
	return slices.ContainsFunc(l.Key, func(f *rdbms.Field) bool { return l.collations[f.Name] != "" })
}

// returning has a view give a row for each that its triggers handle, since SQLite counts none.
func (l *loader) returning() string {
	if l.view {
		return " RETURNING 1"
	}
	return ""
}

// resolution overrides a table's own ON CONFLICT, which could drop a row or put a default for NULL.
// FAIL spares each statement a journal, as the whole Write is rolled back. But it would also
// override what the statements in triggers say.
func (l *loader) resolution() string {
	if l.hasTriggers && !l.resolves {
		return ""
	}
	return " OR FAIL"
}

func (l *loader) values(rows int, required []*rdbms.Field) string {
	lists := make([]string, rows)
	for row := range lists {
		values := slices.Repeat([]string{"?"}, len(l.Columns))
		for _, f := range required {
			sameKey := each.Join(l.Key, " AND ", func(key *rdbms.Field) string {
				return l.isExactly(key, row*len(l.Columns)+slices.Index(l.Columns, key)+1)
			})
			values = append(values, "(SELECT "+quote(f.Name)+" FROM "+l.SQL+" WHERE "+sameKey+")")
		}
		lists[row] = "(" + strings.Join(values, ", ") + ")"
	}
	return strings.Join(lists, ", ")
}

// isExactly compares a key with a parameter by their bytes, in a way that its index serves.
func (l *loader) isExactly(key *rdbms.Field, parameter int) string {
	equal := fmt.Sprintf("%s = ?%d COLLATE ", quote(key.Name), parameter)
	if collation, ok := l.collations[key.Name]; ok {
		return equal + quote(collation) + " AND " + equal + "BINARY"
	}
	return equal + "BINARY"
}

func (l *loader) write(ctx context.Context, pieces iter.Seq[rdbms.Rows]) (taken int64, err error) {
	err = l.raw(func(driverConn any) error {
		for rows := range pieces {
			data, filled := rows.Bytes(), 0
			for text, at := string(data), 0; at < len(data); {
				value, size := decode(data[at:], text[at:])
				l.arguments[filled].Value = value
				if at, filled = at+size, filled+1; filled < len(l.arguments) && at < len(data) {
					continue
				}
				n, err := l.exec(ctx, driverConn.(driver.Conn), l.arguments[:filled])
				if err != nil {
					return err
				}
				taken, filled = taken+n, 0
			}
		}
		return nil
	})
	for i := range l.arguments { // which would keep their piece in memory
		l.arguments[i].Value = nil
	}
	return taken, err
}

func (l *loader) exec(ctx context.Context, conn driver.Conn, arguments []driver.NamedValue) (taken int64, err error) {
	rows, statement := len(arguments)/len(l.Columns), l.full
	if isFull := len(arguments) == len(l.arguments); !isFull || statement == nil {
		if statement, err = conn.Prepare(l.statement(rows) + l.returning()); err != nil {
			return 0, err
		} else if isFull {
			l.full = statement
		} else {
			defer statement.Close()
		}
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	mayBeSlow := l.Mode == rdbms.Delete || l.hasTriggers
	if !mayBeSlow { // the driver would watch the context from a goroutine
		ctx = context.WithoutCancel(ctx)
	}
	began := time.Now()
	if taken, err = l.run(ctx, statement, arguments); err != nil {
		return 0, blame(conn, err)
	}
	// If a reader keeps SQLite from emptying its cache, it says nothing, and each statement waits anew.
	if !mayBeSlow && time.Since(began) >= l.patience {
		if l.stalls++; l.stalls > 1 {
			return 0, errBusy
		}
	}
	if l.Mode == rdbms.Upsert && taken < int64(rows) && l.hasCollatedKey() {
		return 0, &rdbms.Refusal{Err: rdbms.ErrOtherKey}
	}
	return taken, nil
}

// run returns how many rows the statement has changed.
func (l *loader) run(ctx context.Context, statement driver.Stmt, arguments []driver.NamedValue) (int64, error) {
	if l.view {
		return countRows(ctx, statement, arguments)
	}
	// For a query the driver binds all values in one call to C, but then it tells no count.
	if _, ok := statement.(*sqlite3.SQLiteStmt); ok && l.Mode == rdbms.Insert && !l.hasTriggers {
		_, err := countRows(ctx, statement, arguments)
		return int64(len(arguments) / len(l.Columns)), err
	}
	result, err := statement.(driver.StmtExecContext).ExecContext(ctx, arguments)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// countRows runs a statement whose result has one column at most.
func countRows(ctx context.Context, statement driver.Stmt, arguments []driver.NamedValue) (int64, error) {
	result, err := statement.(driver.StmtQueryContext).QueryContext(ctx, arguments)
	if err != nil {
		return 0, err
	}
	for n, row := int64(0), make([]driver.Value, len(result.Columns())); ; n++ {
		if err := result.Next(row); errors.Is(err, io.EOF) {
			return n, result.Close()
		} else if err != nil {
			return 0, errors.Join(err, result.Close())
		}
	}
}

// blame turns an error into a refusal if a row is at fault, and the transaction can go on.
func blame(conn driver.Conn, err error) error {
	own, ok := conn.(interface{ AutoCommit() bool })
	if slices.Contains([]sqlite3.ErrNo{sqlite3.ErrConstraint, sqlite3.ErrMismatch, sqlite3.ErrTooBig}, sqliteCode(err)) && ok && !own.AutoCommit() {
		return &rdbms.Refusal{Err: err}
	}
	return err
}
