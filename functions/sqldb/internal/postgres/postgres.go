// Package postgres reads and writes PostgreSQL in its own protocol, directly or behind PgBouncer.
package postgres

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// Product is PostgreSQL.
var Product = &rdbms.Product{
	Dialect: dialect.Postgres, Server: true, Connect: connect, Snapshot: snapshot, Confine: confine, OnlyPrepares: true,
	Transactions: transactions,
	Drivers:      []string{"stdlib.Driver", "pq.Driver"}, Borrow: borrow,
	Conditions: conditions, Pushdown: pushdown,
	Catalog: catalog,
	Writer:  writer,
	Job: rdbms.Job{
		Identity:  "SELECT current_database() || extract(epoch FROM pg_postmaster_start_time()), current_schema()::text AS s, current_user::text AS u",
		Views:     "SELECT relname::text FROM pg_catalog.pg_class WHERE relkind = 'v' AND oid >= 16384",
		Functions: "SELECT proname::text FROM pg_catalog.pg_proc WHERE oid >= 16384 AND prolang > 13",   // not in C
		ReadOnly:  []string{"SET default_transaction_read_only = on", "SET transaction_read_only = on"}, // behind PgBouncer one has begun
		Loose:     tablefunc.Is[tablefunc.Decimal],                                                      // a numeric may be NaN, or have any number of digits
		Zone: func(job rdbms.JobZone) (zone rdbms.SessionZone, err error) {
			if !choosesZone.MatchString(job.Given) {
				zone.Statement = "SET TIME ZONE " + sqltext.String(job.Name)
			}
			return zone, nil
		},
	},
}

// choosesZone matches a URL's options. A session statement simply comes later than the job's.
var choosesZone = regexp.MustCompile(`(?i)-c(\s|\+|%20)*timezone`)

var catalog = rdbms.Catalog{
	Tables: `SELECT nspname, relname, CASE WHEN relkind IN ('v', 'm') THEN 'view' ELSE 'table' END, reltuples::bigint
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname <> 'information_schema' AND nspname !~ '^pg_'`,
	Names: `SELECT nspname, relname, (nspname = current_schema())::int FROM pg_catalog.pg_namespace n, LATERAL (
			SELECT relname FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'f', 'v', 'm') UNION ALL SELECT NULL) c
		WHERE nspname <> 'information_schema' AND nspname !~ '^pg_'`,
	IsMissing: func(err error) bool {
		return rdbms.SQLState(err) == undefinedTable || rdbms.SQLState(err) == undefinedSchema
	},
	Facts: func(schema, table string) (string, []any) {
		// A NOT NULL holds only if it is validated and enforced, in every table below this one too.
		return `WITH RECURSIVE family(member) AS (
				SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = member
			), nullable AS (
				SELECT attname FROM family JOIN pg_catalog.pg_class c ON c.oid = member JOIN pg_catalog.pg_attribute ON attrelid = member
				WHERE NOT attnotnull OR relkind = 'f' OR EXISTS (
					SELECT FROM pg_catalog.pg_constraint WHERE conrelid = member AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey))
			)
			SELECT attname, (attname NOT IN (TABLE nullable))::int,
				CASE current_setting('server_encoding') WHEN 'UTF8' THEN 'all' ELSE 'ascii' END, reltuples::bigint, attrelid, NULL, ` + collationFact + `
			FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
			WHERE attrelid = $1::text::regclass AND attnum > 0`, relation(schema, table)
	},
	// Each change of a column gives its row of the catalog another xmin. The hash tells restored copies apart.
	Stamp: func(schema, table string) (string, []any) {
		return `SELECT concat_ws(' ', c.oid, current_setting('lc_monetary'), (
				SELECT sum(a.xmin::text::bigint) || ' ' || sum(hashtext(concat_ws(' ', attnum, attname, atttypid, atttypmod, attcollation)))
				FROM pg_catalog.pg_attribute a WHERE attrelid = c.oid)),
			(relkind IN ('r', 'p', 'm') AND NOT relrowsecurity)::int, reltuples::bigint
			FROM pg_catalog.pg_class c WHERE c.oid = to_regclass($1)`, relation(schema, table)
	},
}

// relation returns the one parameter that names a table.
func relation(schema, table string) []any {
	if schema == "" {
		return []any{dialect.Postgres.Quote(table)}
	}
	return []any{dialect.Postgres.QuotePath(schema, table)}
}

func connect(ctx context.Context, a *rdbms.Address) (rdbms.Conn, error) {
	url, err := libpqURL(a)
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
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, rdbms.ConnectTimeout)
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, rdbms.ReadBuffer), w)
	}
	c := &conn{searchPath: searchPath, notify: passOn(ctx)}
	config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
		return &canceller{DeadlineContextWatcherHandler: pgconn.DeadlineContextWatcherHandler{Conn: pg.Conn()}, conn: c}
	}
	config.OnNotice = func(pg *pgconn.PgConn, n *pgconn.Notice) {
		if c.notify != nil {
			c.notify(pg, n)
		}
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if refusal := new(pgconn.PgError); errors.As(err, &refusal) && (refusal.Code == wrongPassword || strings.HasSuffix(refusal.Message, "authentication failed")) {
		return nil, fmt.Errorf("cannot log in as %s: %w", config.User, refusal) // without the attempts before it, such as one with TLS
	} else if err != nil {
		return nil, err
	}
	c.pg = pg
	if err := c.chooseCharset(encoding); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// borrow speaks the protocol itself on a connection of pgx's.
func borrow(ctx context.Context, db *sql.DB) (rdbms.Conn, error) {
	lent, err := (&generic.Driver{Dialect: dialect.Postgres, Column: generic.Column}).Take(ctx, db)
	if err != nil {
		return nil, err
	}
	c := &conn{lent: lent}
	err = lent.Conn.Raw(func(driverConn any) error {
		if own, ok := driverConn.(interface{ Conn() *pgx.Conn }); ok {
			c.pg = own.Conn().PgConn() // nothing else uses it until lent is closed
		}
		return nil
	})
	if err == nil && c.pg == nil {
		return lent, nil
	}
	if err == nil {
		err = c.chooseCharset(os.Getenv("PGCLIENTENCODING"))
	}
	if err != nil {
		lent.Spent = true
		return nil, errors.Join(err, lent.Close())
	}
	return c, nil
}

// wrongPassword is the server's code. PgBouncer has only a message for it.
const wrongPassword = "28P01"

// jdbcOptions maps JDBC's options to libpq's. JDBC's others only tune its driver.
var jdbcOptions = map[string]string{
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
	"options": "options", "service": "service", "sslcert": "sslcert", "sslkey": "sslkey", "sslrootcert": "sslrootcert",
	"sslpassword": "sslpassword", "sslNegotiation": "sslnegotiation", "channelBinding": "channel_binding",
	"requireAuth": "require_auth", "client_encoding": "client_encoding",
}

var serverTypes = map[string]string{
	"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
}

// libpqURL returns a as libpq would take it.
func libpqURL(a *rdbms.Address) (string, error) {
	mode, err := tlsMode(a)
	if err != nil {
		return "", err
	}
	options := url.Values{"user": {a.User}, "password": {a.Password}, "sslmode": {mode}}
	for jdbc, libpq := range jdbcOptions {
		options.Set(libpq, a.Take(jdbc))
	}
	options.Set("target_session_attrs", serverTypes[strings.ToLower(a.Take("targetServerType"))])
	if !a.JDBC {
		maps.Copy(options, a.Options)
	} else if a.Hosts == "" {
		a.Hosts = "localhost"
	}
	maps.DeleteFunc(options, func(_ string, values []string) bool { return values[0] == "" })
	return "postgres://" + a.Hosts + "/" + strings.ReplaceAll(url.QueryEscape(a.Database)+"?"+options.Encode(), "+", "%20"), nil
}

// tlsMode returns an sslmode that is at least as strict as the URL's own driver would be.
func tlsMode(a *rdbms.Address) (string, error) {
	exact, bare := a.Options.Has("sslmode"), a.Options.Has("ssl") && a.Options.Get("ssl") == ""
	mode, ssl := strings.ToLower(a.Take("sslmode")), strings.ToLower(a.Take("ssl"))
	switch {
	case exact && mode != "", ssl == "false", ssl == "" && !bare:
	case ssl != "true" && !bare:
		return "", fmt.Errorf("ssl is %q: write true or false, or give an sslmode", ssl)
	case a.JDBC:
		mode = "verify-full"
	default:
		mode = cmp.Or(mode, "require")
	}
	if !a.JDBC {
		return mode, nil
	}
	if strings.EqualFold(a.Take("gssEncMode"), "require") {
		return "", errors.New("gssEncMode=require is not supported: encrypt with sslmode=verify-full")
	}
	switch factory := a.Take("sslfactory"); factory[strings.LastIndexByte(factory, '.')+1:] {
	case "", "LibPQFactory":
	case "NonValidatingFactory":
		if !exact && mode == "verify-full" {
			mode = "require"
		}
	case "DefaultJavaSSLFactory": // it checks the certificate in every mode
		if mode != "disable" && mode != "verify-ca" {
			mode = "verify-full"
		}
	default:
		if mode != "disable" {
			return "", fmt.Errorf("sslfactory %s is Java code: take it out, and give sslmode=verify-full and sslrootcert=PATH", factory)
		}
	}
	switch inherited := os.Getenv("PGSSLMODE"); {
	case mode == "" && (inherited == "disable" || inherited == "allow"): // JDBC does not read it
		mode = "prefer"
	case mode == "verify-ca" && !hasRootCertificate(a): // anyone can get a certificate that the system trusts
		mode = "verify-full"
	}
	return mode, nil
}

func hasRootCertificate(a *rdbms.Address) bool {
	home, _ := os.UserHomeDir() // without one there is no such file
	_, err := os.Stat(filepath.Join(home, ".postgresql", "root.crt"))
	return err == nil || cmp.Or(a.Options.Get("sslrootcert"), os.Getenv("PGSSLROOTCERT")) != ""
}
