package rdbms

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gadwall-db/gadwall/internal/rdbms/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A postgresConn speaks PostgreSQL's protocol, so that values go from their binary
// format straight into vectors.
type postgresConn struct{ pg *pgconn.PgConn }

func (c *postgresConn) describe(ctx context.Context, s *outline.Statement, params []any) ([]Column, error) {
	if s.Begins("copy") && s.Mentions("stdin", "stdout") { // the one would wait for ever, and the other's rows be lost
		return nil, errors.New("COPY cannot use STDIN or STDOUT here: give a SELECT or an INSERT")
	}
	description, err := c.pg.Prepare(ctx, "", s.Text, nil)
	if err != nil {
		return nil, explainPostgres(err)
	}
	if wanted := len(description.ParamOIDs); wanted != len(params) {
		return nil, fmt.Errorf("the query takes %d parameters ($1, $2 and so on), but %d are given", wanted, len(params))
	}
	columns := make([]Column, len(description.Fields))
	for i, field := range description.Fields {
		if columns[i], err = c.column(ctx, field.DataTypeOID, field.TypeModifier); err != nil {
			return nil, err
		}
		columns[i].Name, columns[i].wire.oid = field.Name, field.DataTypeOID
	}
	return columns, nil
}

// column returns a column of the given type, asking the catalog about arrays and domains.
func (c *postgresConn) column(ctx context.Context, oid uint32, modifier int32) (Column, error) {
	if column, ok := builtInColumn(oid, modifier); ok {
		return column, nil
	}
	rows, err := c.texts(ctx, `SELECT typbasetype, typtypmod, CASE WHEN typinput = 'array_in'::regproc THEN typelem ELSE 0 END, typdelim
		FROM pg_catalog.pg_type WHERE oid = $1`, oid)
	if err != nil || len(rows) == 0 {
		return Column{Type: tablefunc.Varchar}, err
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(rows[0][i], 10, 64) // the server wrote it
		return n
	}
	switch base, element := uint32(number(0)), uint32(number(2)); {
	case base != 0:
		return c.column(ctx, base, int32(number(1)))
	case element != 0:
		column, err := c.column(ctx, element, modifier)
		return arrayColumn(column, rows[0][3]), err
	}
	return Column{Type: tablefunc.Varchar}, nil
}

func (c *postgresConn) run(ctx context.Context, query string, params []any, formats []int16) *pgconn.ResultReader {
	texts := make([][]byte, len(params))
	for i, param := range params {
		if param != nil {
			texts[i] = []byte(postgresText(param))
		}
	}
	return c.pg.ExecParams(ctx, query, texts, nil, nil, formats)
}

// postgresText spells a parameter. The server gives it the type that its place calls for.
func postgresText(param any) string {
	switch param := param.(type) {
	case []byte:
		return `\x` + hex.EncodeToString(param)
	case time.Time:
		return param.Format(time.RFC3339Nano)
	case []any:
		elements := make([]string, len(param))
		for i, element := range param {
			switch element.(type) {
			case nil:
				elements[i] = "NULL"
			case []any:
				elements[i] = postgresText(element)
			default:
				elements[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(postgresText(element)) + `"`
			}
		}
		return "{" + strings.Join(elements, ",") + "}"
	}
	return fmt.Sprint(param)
}

func (c *postgresConn) open(ctx context.Context, q *Query) (cursor, error) {
	formats := make([]int16, len(q.Columns))
	decoders := make([]decoder, len(q.Columns))
	for i, column := range q.Columns {
		if formats[i], decoders[i] = 1, column.wire.binary; decoders[i] == nil {
			formats[i], decoders[i] = 0, textDecoder(column.Type, column.wire.delimiter)
		}
	}
	result := c.run(ctx, q.sql, q.params, formats)
	same := func(f pgconn.FieldDescription, c Column) bool { return f.DataTypeOID == c.wire.oid && f.Name == c.Name }
	switch fields := result.FieldDescriptions(); {
	case len(fields) == 0:
		if _, err := result.Close(); err != nil {
			return nil, explainPostgres(err)
		}
		return nil, errChanged
	case !slices.EqualFunc(fields, q.Columns, same):
		return nil, errChanged
	}
	return &postgresCursor{result: result, decoders: decoders}, nil
}

func (c *postgresConn) texts(ctx context.Context, query string, params ...any) (rows [][]string, err error) {
	result := c.run(ctx, query, params, nil)
	for result.NextRow() {
		var row []string
		for _, value := range result.Values() {
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
	_, err = result.Close()
	return rows, explainPostgres(err)
}

func (c *postgresConn) exec(ctx context.Context, statement string, params ...any) (int64, error) {
	tag, err := c.run(ctx, statement, params, nil).Close()
	return tag.RowsAffected(), explainPostgres(err)
}

func (c *postgresConn) snapshot(ctx context.Context) error {
	if c.pg.TxStatus() != 'I' {
		if _, err := c.exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	_, err := c.exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
	return err
}

func (c *postgresConn) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	// None of these errors matters to a connection that is given up.
	if c.pg.IsBusy() {
		_ = c.pg.CancelRequest(ctx)
	}
	_ = c.pg.Close(ctx)
	// After an interrupted read, pgconn sends one cancellation in the background. The
	// server drops it if the statement has not begun yet.
	again := time.NewTicker(cancelTimeout / 10)
	defer again.Stop()
	for {
		select {
		case <-c.pg.CleanupDone():
			return nil
		case <-again.C:
			_ = c.pg.CancelRequest(ctx)
		case <-ctx.Done():
			_ = c.pg.Conn().Close()
			return nil
		}
	}
}

// explainPostgres adds what the server said beside its message.
func explainPostgres(err error) error {
	var server *pgconn.PgError
	switch {
	case errors.As(err, &server) && server.Hint != "":
		return fmt.Errorf("%w; %s", err, server.Hint)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, pgconn.ErrConnClosed):
		return fmt.Errorf("%s: %w", connectionLost, err)
	}
	return err
}

const connectionLost = "the connection to the server was lost"

type postgresCursor struct {
	result   *pgconn.ResultReader
	decoders []decoder
	values   [][]byte
	short    bool // a row lacked fields
}

func (c *postgresCursor) next() (size int, ok bool) {
	if !c.result.NextRow() {
		return 0, false
	}
	c.values = c.result.Values()
	for _, value := range c.values {
		size += len(value)
	}
	c.short = len(c.values) != len(c.decoders)
	return size, !c.short
}

func (c *postgresCursor) set(field int, v *tablefunc.Vector, row int) error {
	if c.values[field] == nil {
		return nil
	}
	return c.decoders[field](v, row, c.values[field])
}

func (c *postgresCursor) finish() error {
	if c.short {
		return errChanged
	}
	_, err := c.result.Close()
	return explainPostgres(err)
}

func (c *postgresConn) configure(ctx context.Context, statement string) error {
	_, err := c.exec(ctx, statement)
	return err
}
