package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A driverConn is a connection through database/sql.
type driverConn struct {
	dialect *dialect
	db      *sql.DB
	ownsDB  bool
	spent   bool // its session was changed, so it must not return to a pool
	conn    *sql.Conn
	tx      *sql.Tx // of a snapshot
	// socket is that of a MySQL connection that is ours alone.
	socket io.Closer
	// endQuery stops the last query, if it still runs, and frees what it holds.
	endQuery func()
}

func borrow(ctx context.Context, db *sql.DB, d *dialect) (*driverConn, error) {
	conn, err := db.Conn(ctx)
	return &driverConn{dialect: d, db: db, conn: conn, endQuery: func() {}}, err
}

// connectAlone makes a connection that is in no pool.
func connectAlone(ctx context.Context, connector driver.Connector, d *dialect, setup ...string) (*driverConn, error) {
	db := sql.OpenDB(connector)
	c, err := borrow(ctx, db, d)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	c.ownsDB = true
	for _, statement := range setup {
		if _, err := c.exec(ctx, statement); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

// A querier is a connection or a transaction.
type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

func (c *driverConn) current() querier {
	if c.tx != nil {
		return c.tx
	}
	return c.conn
}

func (c *driverConn) arguments(params []any) []any {
	arguments := slices.Clone(params)
	for i, param := range params {
		if n, ok := param.(Number); ok {
			// SQLite has no decimals, and holds any text to be greater than any number.
			if arguments[i] = string(n); c.dialect.flavor == outline.SQLite {
				arguments[i], _ = strconv.ParseFloat(string(n), 64)
			}
		}
	}
	return arguments
}

// interruptibly arranges for the end of ctx to stop the connection's next statement on
// the server. The function that it returns calls that off, or waits until it is done.
func (c *driverConn) interruptibly(ctx context.Context) (release func(), err error) {
	if c.dialect.interrupter == nil {
		return func() {}, nil
	}
	interrupt, err := c.dialect.interrupter(ctx, c)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	callOff := context.AfterFunc(ctx, func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
		defer cancel()
		interrupt(ctx)
	})
	return sync.OnceFunc(func() {
		if !callOff() {
			<-done
		}
	}), nil
}

// query runs a query, whose rows stay open until endQuery. The caller that has read them
// all calls finished.
func (c *driverConn) query(ctx context.Context, on querier, query string, params []any) (rows *sql.Rows, finished func(), err error) {
	c.endQuery()
	ctx, cancel := context.WithCancel(ctx)
	release, err := c.interruptibly(ctx)
	if err != nil {
		cancel()
		return nil, nil, err
	}
	var statement *sql.Stmt
	c.endQuery = sync.OnceFunc(func() {
		cancel()
		release()
		if rows != nil {
			_ = rows.Close() // a cursor reports the errors of rows that were wanted
		}
		if statement != nil {
			_ = statement.Close()
		}
	})
	if c.dialect.flavor != outline.MySQL {
		rows, err = on.QueryContext(ctx, query, c.arguments(params)...)
	} else if statement, err = on.PrepareContext(ctx, query); err == nil { // unprepared, a FLOAT has only six digits
		rows, err = statement.QueryContext(ctx, c.arguments(params)...)
	}
	if err != nil && ctx.Err() == nil {
		release()
	}
	return rows, release, explainDriver(err)
}

func explainDriver(err error) error {
	if errors.Is(err, gomysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) {
		return fmt.Errorf("%s: %w", connectionLost, err)
	}
	return err
}

func (c *driverConn) describe(ctx context.Context, s *outline.Statement, params []any) (columns []Column, err error) {
	probe := "SELECT * FROM " + subquery(s.Text) + " q WHERE 1 = 0"
	if c.dialect.probe != nil {
		if probe, err = c.dialect.probe(s); probe == "" {
			return nil, err
		}
	}
	// A probe is still a statement that runs, so whatever it might change is taken back.
	on := c.current()
	if tx, err := c.conn.BeginTx(context.WithoutCancel(ctx), nil); err == nil {
		defer func() { _ = tx.Rollback() }() // a connection that fails here is dropped
		on = tx
	}
	defer func() { c.endQuery() }()
	rows, finished, err := c.query(ctx, on, probe, params)
	if err != nil {
		return nil, err
	}
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		column := standardColumn(t)
		if c.dialect.column != nil {
			column = c.dialect.column(c, t)
		}
		columns = append(columns, named(column, t))
	}
	defer finished()
	return columns, rows.Close()
}

func (c *driverConn) open(ctx context.Context, q *Query) (cursor, error) {
	query := q.sql
	if c.dialect.rewrite != nil {
		query = c.dialect.rewrite(q)
	}
	rows, finished, err := c.query(ctx, c.current(), query, q.params)
	if err != nil {
		return nil, err
	}
	if names, err := rows.Columns(); err != nil {
		return nil, err
	} else if len(names) != len(q.Columns) {
		return nil, errChanged
	}
	cursor := newDriverCursor(rows, q.Columns)
	cursor.finished = finished
	return cursor, nil
}

func (c *driverConn) texts(ctx context.Context, query string, params ...any) (texts [][]string, err error) {
	c.endQuery()
	rows, err := c.current().QueryContext(ctx, query, params...)
	if err != nil {
		return nil, explainDriver(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		values, targets, row := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		err = rows.Scan(targets...)
		for i, value := range values {
			row[i] = value.String
		}
		texts = append(texts, row)
	}
	return texts, errors.Join(err, rows.Err())
}

func (c *driverConn) exec(ctx context.Context, statement string, params ...any) (int64, error) {
	c.endQuery()
	release, err := c.interruptibly(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	result, err := c.current().ExecContext(ctx, statement, c.arguments(params)...)
	if err != nil {
		return 0, explainDriver(err)
	}
	changed, _ := result.RowsAffected() // not every driver knows
	return changed, nil
}

// snapshot takes the first kind of transaction that the driver offers, or else none.
func (c *driverConn) snapshot(ctx context.Context) error {
	if c.tx != nil {
		_, c.tx = c.tx.Rollback(), nil // if the connection is broken, the next statement says so
	}
	for _, options := range []sql.TxOptions{
		{Isolation: sql.LevelSnapshot, ReadOnly: true}, {Isolation: sql.LevelRepeatableRead, ReadOnly: true},
		{Isolation: sql.LevelSnapshot}, {Isolation: sql.LevelSerializable}, {},
	} {
		if tx, err := c.conn.BeginTx(context.WithoutCancel(ctx), &options); err == nil {
			c.tx = tx
			break
		}
	}
	return ctx.Err()
}

func (c *driverConn) close() error {
	c.endQuery()
	// Either fails only on a connection that is broken, which database/sql drops.
	if c.tx != nil {
		_ = c.tx.Rollback()
	}
	if c.spent {
		_ = c.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	if _ = c.conn.Close(); c.ownsDB {
		return c.db.Close()
	}
	return nil
}

type driverCursor struct {
	rows     *sql.Rows
	columns  []Column
	fields   []field
	targets  []any
	err      error
	finished func()
}

// A field keeps a driver's value until the next row.
type field struct {
	value   any
	isBytes bool
	// bytes is a copy, since the end of a context lets the driver reuse its buffer at once.
	bytes []byte
}

func (f *field) Scan(value any) error {
	var b []byte
	if b, f.isBytes = value.([]byte); f.isBytes {
		f.bytes = append(f.bytes[:0], b...)
		f.value = nil
	} else {
		f.value = value
	}
	return nil
}

// A textField keeps a string as bytes, for the decoder of PostgreSQL's text.
type textField struct{ *field }

func (f textField) Scan(value any) error {
	if text, ok := value.(string); ok {
		value = []byte(text)
	}
	return f.field.Scan(value)
}

func newDriverCursor(rows *sql.Rows, columns []Column) *driverCursor {
	c := &driverCursor{rows: rows, columns: columns, fields: make([]field, len(columns)), finished: func() {}}
	for i := range c.fields {
		if c.targets = append(c.targets, &c.fields[i]); columns[i].wire.text != nil {
			c.targets[i] = textField{&c.fields[i]}
		}
	}
	return c
}

func (c *driverCursor) next() (size int, ok bool) {
	if !c.rows.Next() {
		return 0, false
	}
	c.err = c.rows.Scan(c.targets...)
	for i := range c.fields {
		if text, ok := c.fields[i].value.(string); ok {
			size += len(text)
		} else if c.fields[i].isBytes {
			size += len(c.fields[i].bytes)
		}
	}
	return size, c.err == nil
}

func (c *driverCursor) set(i int, v *tablefunc.Vector, row int) error {
	switch f := &c.fields[i]; {
	case !f.isBytes:
		return setValue(v, row, f.value)
	case c.columns[i].fromBytes != nil:
		return c.columns[i].fromBytes(v, row, f.bytes)
	case c.columns[i].wire.text != nil:
		return c.columns[i].wire.textDecoder(v.Type())(v, row, f.bytes)
	default:
		return setBytes(v, row, f.bytes)
	}
}

func (c *driverCursor) finish() error {
	if err := cmp.Or(c.rows.Err(), c.err, c.rows.Close()); err != nil {
		return explainDriver(err)
	}
	c.finished()
	return nil
}
