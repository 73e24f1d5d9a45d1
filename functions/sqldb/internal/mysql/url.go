package mysql

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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
	"github.com/gadwall-db/gadwall/internal/prose"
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
	c, abort := newConn(alone), socket.Close
	c.several, c.Abort = true, func() error { c.aborted.Store(true); return abort() }
	if setup == nil {
		return c, nil
	}
	_, err = c.Ask(ctx)
	for i := 0; i < len(setup) && err == nil; i++ {
		err = c.configure(ctx, setup[i])
	}
	if c.customized = true; err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func configOf(a *rdbms.Address) (config *gomysql.Config, setup []string, err error) {
	a.Password = cmp.Or(a.Password, os.Getenv("MYSQL_PWD"))
	config = gomysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Net = a.User, a.Password, a.Database, "tcp"
	config.Logger, config.Timeout, config.CheckConnLiveness = new(gomysql.NopLogger), rdbms.ConnectTimeout, false
	config.MultiStatements = true     // until a user's statement comes
	config.MaxAllowedPacket = 1 << 30 // the most that a server allows; a writer asks for this one's limit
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
			prose.Hint(unknown[0], []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connectTimeout", "sessionVariables"}))
	}
	return config, setup, nil
}

type bufferedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }

// tlsMode reads the mode from the options of any of the clients of MySQL and MariaDB.
func tlsMode(a *rdbms.Address) (mode string, err error) {
	flag := func(name string) (on, given bool) {
		given = a.Has(name)
		value := strings.ToLower(a.Take(name))
		on = given && slices.Contains([]string{"", "1", "true", "yes"}, value)
		if given && !on && !slices.Contains([]string{"0", "false", "no"}, value) {
			err = fmt.Errorf("%s must be true or false", name)
		}
		return on, given
	}
	// MariaDB's driver verifies unless it is told not to. Its older releases serve jdbc:mysql too.
	strict := a.Scheme == "mariadb" || slices.ContainsFunc([]string{"serverSslCert", "trustServerCertificate", "disableSslHostnameVerification"}, a.Has)
	bare := a.Has("ssl") || a.Has("tls")
	mode = strings.ReplaceAll(strings.ToLower(cmp.Or(a.Take("ssl-mode"), a.Take("sslMode"), a.Take("tls"), a.Take("ssl"))), "-", "_")
	use, useGiven := flag("useSSL")
	require, _ := flag("requireSSL")
	verify, _ := flag("verifyServerCertificate")
	trust, _ := flag("trustServerCertificate")
	anyHost, _ := flag("disableSslHostnameVerification")
	verifies := slices.Contains([]string{"verify_identity", "verify_full", "true", "1"}, mode)
	switch {
	case verifies, mode == "" && bare, strict && use && !trust && !anyHost:
		mode = "verify_identity"
	case strict && use && (!trust || mode == "verify_ca"):
		mode = "verify_ca"
	case strict && use:
		mode = "required"
	case mode != "":
	case useGiven && !use:
		mode = "disabled"
	case verify, a.Has("ssl-ca"), a.Has("serverSslCert"):
		mode = "verify_ca"
	case use, require:
		mode = "required"
	default:
		mode = "preferred"
	}
	return mode, err
}

// tlsSettings reads whom to trust, and how to prove who we are.
func tlsSettings(a *rdbms.Address, verifies bool) (*tls.Config, error) {
	settings := new(tls.Config)
	if ca := cmp.Or(a.Take("ssl-ca"), a.Take("serverSslCert")); ca != "" {
		pem, err := []byte(ca), error(nil)
		if !strings.HasPrefix(ca, "-----BEGIN") {
			pem, err = os.ReadFile(ca)
		}
		if settings.RootCAs = x509.NewCertPool(); err != nil || !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl-ca: %w", cmp.Or(err, errors.New("the file holds no certificate in PEM")))
		}
	} else if verifies && (a.Has("trustStore") || a.Has("trustCertificateKeyStoreUrl") || strings.EqualFold(a.Take("fallbackToSystemTrustStore"), "false")) {
		// The system's authorities would let in servers that the store keeps out.
		return nil, errors.New("a Java trust store cannot be read: export its certificate as PEM, and name that file in ssl-ca")
	}
	if cert, key := a.Take("ssl-cert"), a.Take("ssl-key"); cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("ssl-cert: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	if cmp.Or(a.Take("tlsVersions"), a.Take("enabledTLSProtocols"), a.Take("enabledSslProtocolSuites")) == "TLSv1.3" {
		settings.MinVersion = tls.VersionTLS13
	}
	return settings, nil
}

func encrypt(a *rdbms.Address, config *gomysql.Config) error {
	mode, err := tlsMode(a)
	if err != nil {
		return err
	}
	settings, err := tlsSettings(a, strings.HasPrefix(mode, "verify"))
	if err != nil {
		return err
	}
	switch config.TLS = settings; mode {
	case "disabled", "disable", "false", "0":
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
	case "verify_identity":
	default:
		return fmt.Errorf("unknown ssl-mode %q: use disabled, preferred, required, verify_ca or verify_identity", mode)
	}
	return nil
}
