package rdbms

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/gadwall-db/gadwall/internal/rdbms/outline"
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
		return `SELECT attname, attnotnull::int,
				CASE current_setting('server_encoding') WHEN 'UTF8' THEN 'all' ELSE 'ascii' END, reltuples::bigint, attrelid
			FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
			WHERE attrelid = $1::text::regclass AND attnum > 0`, []any{name}
	},
}

// postgresOptions maps JDBC's options to libpq's. JDBC's others only tune its driver.
var postgresOptions = map[string]string{
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
	"options": "options", "sslmode": "sslmode", "sslcert": "sslcert", "sslkey": "sslkey", "sslrootcert": "sslrootcert",
	"sslpassword": "sslpassword", "sslNegotiation": "sslnegotiation", "channelBinding": "channel_binding",
}

var postgresServerTypes = map[string]string{
	"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
}

// postgresURL returns a as libpq would take it.
func postgresURL(a *address) string {
	a.splitServer()
	options := map[string]string{"user": a.User, "password": a.Password}
	for jdbc, libpq := range postgresOptions {
		options[libpq] = a.take(jdbc)
	}
	options["target_session_attrs"] = postgresServerTypes[strings.ToLower(a.take("targetServerType"))]
	if strings.EqualFold(a.take("ssl"), "true") && options["sslmode"] == "" {
		options["sslmode"] = "require"
		if a.jdbc && !strings.HasSuffix(a.take("sslfactory"), "NonValidatingFactory") {
			options["sslmode"] = "verify-full"
		}
	}
	if !a.jdbc {
		for name := range a.options {
			options[name] = a.options.Get(name)
		}
	} else if a.hosts == "" {
		a.hosts = "localhost"
	}
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var query []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] != "" {
			query = append(query, escape(name)+"="+escape(options[name]))
		}
	}
	return "postgres://" + a.hosts + "/" + escape(a.database) + "?" + strings.Join(query, "&")
}

func postgresConnector(a *address) (func(context.Context) (conn, error), error) {
	config, err := pgconn.ParseConfig(postgresURL(a))
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "gadwall")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBuffer), w)
	}
	return func(ctx context.Context) (conn, error) {
		pg, err := pgconn.ConnectConfig(ctx, config)
		if refusal := new(pgconn.PgError); errors.As(err, &refusal) && refusal.Code == wrongPassword {
			return nil, refusal // without the attempts before it, such as one with TLS
		} else if err != nil {
			return nil, err
		}
		c := &postgresConn{pg: pg}
		// A server's own settings may round floats in text. ISO keeps the order in which dates are read.
		if err := pg.Exec(ctx, "SET extra_float_digits = 3; SET bytea_output = hex; SET DateStyle = ISO").Close(); err != nil {
			_ = c.close() // the first error says why
			return nil, explainPostgres(err)
		}
		return c, nil
	}, nil
}

const wrongPassword = "28P01"

// readBuffer saves system calls where the drivers would read a few kilobytes at a time.
const readBuffer = 128 << 10
