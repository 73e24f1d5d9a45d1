package rdbms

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
)

// postgresOptions maps JDBC's options to libpq's. JDBC's others only tune its driver.
var postgresOptions = map[string]string{
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
	"options": "options", "service": "service", "sslcert": "sslcert", "sslkey": "sslkey", "sslrootcert": "sslrootcert",
	"sslpassword": "sslpassword", "sslNegotiation": "sslnegotiation", "channelBinding": "channel_binding",
	"requireAuth": "require_auth", "client_encoding": "client_encoding",
}

var postgresServerTypes = map[string]string{
	"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
}

// postgresURL returns a as libpq would take it.
func postgresURL(a *address) (_ string, err error) {
	a.splitServer()
	options := map[string]string{"user": a.User, "password": a.Password}
	if options["sslmode"], err = postgresTLSMode(a); err != nil {
		return "", err
	}
	for jdbc, libpq := range postgresOptions {
		options[libpq] = a.take(jdbc)
	}
	options["target_session_attrs"] = postgresServerTypes[strings.ToLower(a.take("targetServerType"))]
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
	return "postgres://" + a.hosts + "/" + escape(a.database) + "?" + strings.Join(query, "&"), nil
}

// postgresTLSMode returns an sslmode that is at least as strict as the URL's own driver would be.
func postgresTLSMode(a *address) (string, error) {
	exact, bare := a.options.Has("sslmode"), a.options.Has("ssl") && a.options.Get("ssl") == ""
	mode, ssl := strings.ToLower(a.take("sslmode")), strings.ToLower(a.take("ssl"))
	switch {
	case exact && mode != "", ssl == "false", ssl == "" && !bare:
	case ssl != "true" && !bare:
		return "", fmt.Errorf("ssl is %q: write true or false, or give an sslmode", ssl)
	case a.jdbc:
		mode = "verify-full"
	default:
		mode = cmp.Or(mode, "require")
	}
	if !a.jdbc {
		return mode, nil
	}
	if strings.EqualFold(a.take("gssEncMode"), "require") {
		return "", errors.New("gssEncMode=require is not supported: encrypt with sslmode=verify-full")
	}
	switch factory := a.take("sslfactory"); factory[strings.LastIndexByte(factory, '.')+1:] {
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

func hasRootCertificate(a *address) bool {
	home, _ := os.UserHomeDir() // without one there is no such file
	_, err := os.Stat(filepath.Join(home, ".postgresql", "root.crt"))
	return err == nil || cmp.Or(a.options.Get("sslrootcert"), os.Getenv("PGSSLROOTCERT")) != ""
}
