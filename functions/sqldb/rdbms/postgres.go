package rdbms

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/gadwall-db/gadwall/internal/outline"
)

var postgres = &dialect{
	schemes:   []string{"postgres", "postgresql"},
	drivers:   []string{"stdlib.Driver", "pq.Driver"},
	flavor:    outline.Postgres,
	connector: postgresConnector,
	snapshot:  postgresSnapshot,
	quote:     doubleQuote,
	numbered:  true,
	bytewise:  `%s COLLATE "C"`,
	utcSuffix: "+00",
	tables: `SELECT nspname, relname, CASE WHEN relkind IN ('v', 'm') THEN 'view' ELSE 'table' END, reltuples::bigint
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname <> 'information_schema' AND nspname !~ '^pg_'`,
	facts: func(schema, table string) (string, []any) {
		name := doubleQuote(table)
		if schema != "" {
			name = doubleQuote(schema) + "." + name
		}
		// A NOT NULL holds only if it is validated and enforced, in every table below this one too.
		return `WITH RECURSIVE family(member) AS (
				SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = member
			), nullable AS (
				SELECT attname FROM family JOIN pg_catalog.pg_class c ON c.oid = member JOIN pg_catalog.pg_attribute ON attrelid = member
				WHERE NOT attnotnull OR relkind = 'f' OR EXISTS (
					SELECT FROM pg_catalog.pg_constraint WHERE conrelid = member AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey))
			)
			SELECT attname, (attname NOT IN (TABLE nullable))::int,
				CASE current_setting('server_encoding') WHEN 'UTF8' THEN 'all' ELSE 'ascii' END, reltuples::bigint, attrelid
			FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
			WHERE attrelid = $1::text::regclass AND attnum > 0`, []any{name}
	},
}

func postgresConnector(a *address) (func(context.Context) (conn, error), error) {
	url, err := postgresURL(a)
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	params := config.RuntimeParams
	searchPath, encoding := params["search_path"], cmp.Or(params["client_encoding"], os.Getenv("PGCLIENTENCODING"))
	delete(params, "search_path")
	params["application_name"], params["client_encoding"] = cmp.Or(params["application_name"], "gadwall"), "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBuffer), w)
	}
	return func(ctx context.Context) (conn, error) {
		c, config := new(postgresConn), config.Copy()
		config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
			return &canceller{DeadlineContextWatcherHandler: pgconn.DeadlineContextWatcherHandler{Conn: pg.Conn()}, conn: c}
		}
		config.OnNotice = passOn(ctx)
		pg, err := pgconn.ConnectConfig(ctx, config)
		if refusal := new(pgconn.PgError); errors.As(err, &refusal) && (refusal.Code == wrongPassword || strings.HasSuffix(refusal.Message, "authentication failed")) {
			return nil, fmt.Errorf("cannot log in as %s: %w", config.User, refusal) // without the attempts before it, such as one with TLS
		} else if err != nil {
			return nil, err
		}
		c.pg = pg
		if err := c.start(ctx, searchPath, encoding); err != nil {
			return nil, errors.Join(err, c.close())
		}
		return c, nil
	}, nil
}

// borrowPostgres speaks the protocol itself on a connection of pgx's.
func borrowPostgres(ctx context.Context, lent *driverConn) (conn, error) {
	c := &postgresConn{lent: lent}
	err := lent.conn.Raw(func(driverConn any) error {
		if own, ok := driverConn.(interface{ Conn() *pgx.Conn }); ok {
			c.pg = own.Conn().PgConn() // nothing else uses it until lent is closed
		}
		return nil
	})
	if err == nil && c.pg == nil {
		return lent, nil
	}
	if err == nil {
		err = c.start(ctx, "", os.Getenv("PGCLIENTENCODING"))
	}
	if err != nil {
		lent.spent = true
		return nil, errors.Join(err, lent.close())
	}
	return c, nil
}

// wrongPassword is the server's code. PgBouncer has only a message for it.
const wrongPassword = "28P01"

// readBuffer saves system calls where the drivers would read a few kilobytes at a time.
const readBuffer = 128 << 10
