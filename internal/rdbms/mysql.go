package rdbms

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/internal/near"
	"github.com/gadwall-db/gadwall/internal/rdbms/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var mysql = &dialect{
	schemes:      []string{"mysql", "mariadb"},
	drivers:      []string{"mysql.MySQLDriver"},
	flavor:       outline.MySQL,
	connector:    mysqlConnector,
	snapshot:     mysqlSnapshot,
	quote:        backquote,
	bytewise:     "CAST(CONVERT(%s USING utf8mb4) AS BINARY)",
	reportsNulls: true,
	tables: `SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables
		WHERE table_schema = DATABASE() OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`,
	facts: func(schema, table string) (string, []any) {
		const where = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
		return `SELECT column_name, is_nullable = 'NO', IF(character_set_name = 'utf8mb4', 'all', 'ascii'),
			(SELECT MAX(table_rows) FROM information_schema.tables` + where + `), CONCAT(table_schema, '.', table_name)
			FROM information_schema.columns` + where,
			[]any{schema, table, schema, table}
	},
	column: mysqlColumn,
	zone:   "SELECT @@time_zone",
	// The driver keeps to itself the columns that the server reports for a prepared statement.
	probe: func(s *outline.Statement) (string, error) {
		switch {
		case s.IsQuery(): // the optimizer runs a derived table of one row, whatever the outer LIMIT
			return s.WithoutRows(), nil
		case s.Begins("show", "describe", "desc", "explain") && !s.Mentions("analyze"):
			return s.Text, nil
		case s.Begins("call", "execute", "explain", "describe", "desc", "analyze", "check", "checksum", "optimize", "repair"), s.Mentions("returning"):
			return "", errUndescribed
		}
		return "", nil
	},
	interrupter: func(ctx context.Context, c *driverConn) (func(context.Context), error) {
		var id int64
		err := c.current().QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&id)
		return func(ctx context.Context) {
			if c.socket != nil { // else the driver might read every row before it closes
				_ = c.socket.Close()
			}
			_, _ = c.db.ExecContext(ctx, fmt.Sprint("KILL QUERY ", id)) // it may have ended
		}, explainDriver(err)
	},
}

func mysqlColumn(c *driverConn, t *sql.ColumnType) Column {
	column := standardColumn(t)
	switch t.DatabaseTypeName() {
	case "TIMESTAMP":
		if c.inUTC {
			column.Type = tablefunc.TimestampTZ
		} else {
			column.comparison = notCompared // a clock that is put back shows an hour twice
		}
	case "DECIMAL":
		// MySQL widens a SUM by 22 digits that it hardly ever needs.
		precision, scale, _ := t.DecimalSize()
		if precision > tablefunc.MaxDecimalWidth && scale <= int64(unsizedDecimal.Scale) {
			column = decimalColumn(tablefunc.MaxDecimalWidth, int(scale))
			column.narrowed = true
		}
	case "BIT":
		column = Column{Type: tablefunc.UBigInt, fromBytes: func(v *tablefunc.Vector, row int, b []byte) error {
			if len(b) > 8 {
				return errMalformed
			}
			return setValue(v, row, be.Uint64(append(make([]byte, 8-len(b), 8), b...)))
		}}
	case "FLOAT":
		column = Column{Type: tablefunc.Float}
	case "YEAR", "DOUBLE", "BOOLEAN": // 24 equals the year 2024, and DOUBLE(5,2) is compared after rounding
		column.comparison = notCompared
	case "ENUM", "SET":
		column = Column{Type: tablefunc.Varchar, comparison: asPaddedText}
	case "NULL":
		column = Column{Type: tablefunc.Varchar}
	}
	return column
}

func mysqlConnector(a *address) (func(context.Context) (conn, error), error) {
	config, setup, err := mysqlConfig(a)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (conn, error) {
		var failures []error
		for host := range strings.SplitSeq(a.hosts, ",") {
			config := config.Clone()
			if config.Net == "tcp" {
				config.Addr = host
				if _, _, err := net.SplitHostPort(host); err != nil {
					config.Addr = cmp.Or(host, "localhost") + ":3306"
				}
			}
			c, err := connectMySQL(ctx, config, a.dialect, setup)
			if err == nil {
				return c, nil
			}
			failures = append(failures, fmt.Errorf("cannot connect to %s: %w", config.Addr, err))
		}
		return nil, errors.Join(failures...)
	}, nil
}

func connectMySQL(ctx context.Context, config *gomysql.Config, d *dialect, setup []string) (*driverConn, error) {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	var socket net.Conn
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return bufferedConn{socket, bufio.NewReaderSize(socket, readBuffer)}, err
	}
	connector, err := gomysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c, err := connectAlone(ctx, connector, d, setup...)
	if err == nil {
		c.socket = socket
	}
	return c, err
}

func mysqlConfig(a *address) (config *gomysql.Config, setup []string, err error) {
	a.splitServer()
	a.Password = cmp.Or(a.Password, os.Getenv("MYSQL_PWD"))
	config = gomysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Net = a.User, a.Password, a.database, "tcp"
	config.Logger, config.Timeout, config.CheckConnLiveness = new(gomysql.NopLogger), connectTimeout, false
	if socket := cmp.Or(a.take("socket"), a.take("unix_socket")); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	if millis, _ := strconv.Atoi(a.take("connectTimeout")); millis > 0 {
		config.Timeout = time.Duration(millis) * time.Millisecond
	}
	// The server gives up on a reader that pauses for longer than net_write_timeout.
	setup = []string{"SET time_zone = '+00:00', net_write_timeout = 86400"}
	if variables := a.take("sessionVariables"); variables != "" {
		setup = append(setup, "SET "+variables)
	}
	if err := errors.Join(config.Apply(gomysql.TinyInt1IsBool(false)), mysqlTLS(a, config)); err != nil {
		return nil, nil, err
	}
	// These and JDBC's other options say how a driver converts values, or tune it.
	for _, name := range []string{"charset", "parseTime", "loc", "useUnicode", "characterEncoding", "serverTimezone", "allowPublicKeyRetrieval"} {
		a.take(name)
	}
	if unknown := slices.Sorted(maps.Keys(a.options)); len(unknown) > 0 && !a.jdbc {
		return nil, nil, fmt.Errorf("unknown option %q in the URL%s", unknown[0],
			near.Hint(unknown[0], []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connectTimeout", "sessionVariables"}))
	}
	return config, setup, nil
}

// mysqlTLSMode reads the mode from the options of any of MySQL's clients.
func mysqlTLSMode(a *address) string {
	mode := cmp.Or(a.take("ssl-mode"), a.take("sslMode"), a.take("tls"), a.take("ssl"))
	use, require, verify := strings.ToLower(a.take("useSSL")), a.take("requireSSL"), a.take("verifyServerCertificate")
	switch {
	case mode != "":
		return strings.ReplaceAll(strings.ToLower(mode), "-", "_")
	case use == "false":
		return "disabled"
	case strings.EqualFold(verify, "true"), a.options.Has("ssl-ca"):
		return "verify_ca"
	case use == "true", strings.EqualFold(require, "true"):
		return "required"
	}
	return "preferred"
}

func mysqlTLS(a *address, config *gomysql.Config) error {
	mode, settings := mysqlTLSMode(a), new(tls.Config)
	if path := a.take("ssl-ca"); path != "" {
		pem, err := os.ReadFile(path)
		if settings.RootCAs = x509.NewCertPool(); err != nil || !settings.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %w", cmp.Or(err, errors.New("the file holds no certificate in PEM")))
		}
	}
	if cert, key := a.take("ssl-cert"), a.take("ssl-key"); cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("ssl-cert: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	switch config.TLS = settings; mode {
	case "disabled", "disable", "false":
		config.TLS = nil
	case "preferred":
		settings.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, true
	case "required", "skip_verify", "trust":
		settings.InsecureSkipVerify = true
	case "verify_ca": // the chain, but not the host's name
		settings.InsecureSkipVerify = true
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	case "verify_identity", "verify_full", "true":
	default:
		return fmt.Errorf("unknown ssl-mode %q: use disabled, preferred, required, verify_ca or verify_identity", mode)
	}
	return nil
}

type bufferedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }
