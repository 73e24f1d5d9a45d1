package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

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
func libpqURL(a *rdbms.Address) (_ string, err error) {
	options := map[string]string{"user": a.User, "password": a.Password}
	if options["sslmode"], err = tlsMode(a); err != nil {
		return "", err
	}
	for jdbc, libpq := range jdbcOptions {
		options[libpq] = a.Take(jdbc)
	}
	options["target_session_attrs"] = serverTypes[strings.ToLower(a.Take("targetServerType"))]
	if !a.JDBC {
		for name := range a.Options {
			options[name] = a.Options.Get(name)
		}
	} else if a.Hosts == "" {
		a.Hosts = "localhost"
	}
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var query []string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] != "" {
			query = append(query, escape(name)+"="+escape(options[name]))
		}
	}
	return "postgres://" + a.Hosts + "/" + escape(a.Database) + "?" + strings.Join(query, "&"), nil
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
