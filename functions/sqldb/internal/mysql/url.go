package mysql

import (
	"bufio"
	"cmp"
	"context"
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

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/near"
)

func connect(ctx context.Context, a *rdbms.Address) (rdbms.Conn, error) {
	config, setup, err := configOf(a)
	if err != nil {
		return nil, err
	}
	var failures []error
	for host := range strings.SplitSeq(a.Hosts, ",") {
		config := config.Clone()
		if config.Net == "tcp" {
			config.Addr = host
			if _, _, err := net.SplitHostPort(host); err != nil {
				config.Addr = cmp.Or(host, "localhost") + ":3306"
			}
		}
		c, err := dial(ctx, config, setup)
		if err == nil {
			return c, nil
		}
		failures = append(failures, fmt.Errorf("cannot connect to %s: %w", config.Addr, err))
	}
	return nil, errors.Join(failures...)
}

func dial(ctx context.Context, config *gomysql.Config, setup []string) (rdbms.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	var socket net.Conn
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return bufferedConn{socket, bufio.NewReaderSize(socket, rdbms.ReadBuffer)}, err
	}
	connector, err := gomysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	alone, err := driver.Connect(ctx, connector)
	if err != nil {
		return nil, err
	}
	alone.Abort = socket.Close
	return adopt(ctx, alone, setup...)
}

func configOf(a *rdbms.Address) (config *gomysql.Config, setup []string, err error) {
	a.Password = cmp.Or(a.Password, os.Getenv("MYSQL_PWD"))
	config = gomysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Net = a.User, a.Password, a.Database, "tcp"
	config.Logger, config.Timeout, config.CheckConnLiveness = new(gomysql.NopLogger), rdbms.ConnectTimeout, false
	// The server's own client asks for this one. A server that lacks it takes its default.
	config.Collation = "utf8mb4_0900_ai_ci"
	if socket := cmp.Or(a.Take("socket"), a.Take("unix_socket")); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	if millis, _ := strconv.Atoi(a.Take("connectTimeout")); millis > 0 {
		config.Timeout = time.Duration(millis) * time.Millisecond
	}
	if variables := a.Take("sessionVariables"); variables != "" {
		setup = append(setup, "SET "+variables)
	}
	if err := errors.Join(config.Apply(gomysql.TinyInt1IsBool(false)), encrypt(a, config)); err != nil {
		return nil, nil, err
	}
	// These and JDBC's other options say how a driver converts values, or tune it.
	for _, name := range []string{"charset", "parseTime", "loc", "useUnicode", "characterEncoding", "serverTimezone", "allowPublicKeyRetrieval"} {
		a.Take(name)
	}
	if unknown := slices.Sorted(maps.Keys(a.Options)); len(unknown) > 0 && !a.JDBC {
		return nil, nil, fmt.Errorf("unknown option %q in the URL%s", unknown[0],
			near.Hint(unknown[0], []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connectTimeout", "sessionVariables"}))
	}
	return config, setup, nil
}

type bufferedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }
