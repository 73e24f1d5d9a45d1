package mysql

import (
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func TestMySQLEncryption(t *testing.T) {
	for url, want := range map[string]string{
		"mysql?x=1":                     "preferred",
		"mysql?useSSL=false":            "disabled",
		"mysql?useSSL=true":             "required",
		"mysql?useSSL=YES":              "required",
		"mysql?requireSSL=yes":          "required",
		"mysql?useSSL=ture":             "true or false",
		"mysql?sslMode=VERIFY_IDENTITY": "verify_identity",
		"mysql?ssl-ca=ca.pem":           "verify_ca",
		"mysql?tls=skip-verify":         "skip_verify",
		"mysql?ssl":                     "verify_identity",

		"mysql?useSSL=true&verifyServerCertificate=true":          "verify_ca",
		"mysql?useSSL=true&serverSslCert=ca.pem":                  "verify_identity",
		"mariadb?useSsl=true":                                     "verify_identity",
		"mariadb?useSSL=1":                                        "verify_identity",
		"mariadb?useSsl":                                          "verify_identity",
		"mariadb?useSsl=true&sslMode=disable":                     "verify_identity",
		"mariadb?useSsl=true&trustServerCertificate=false":        "verify_identity",
		"mariadb?useSsl=true&trustServerCertificate=true":         "required",
		"mariadb?useSsl=true&disableSslHostnameVerification=true": "verify_ca",
		"mariadb?useSsl=false&sslMode=verify-full":                "verify_identity",
		"mariadb?sslMode=1":                                       "verify_identity",
		"mariadb?sslMode=trust":                                   "trust",
	} {
		scheme, options, _ := strings.Cut(url, "?")
		a := rdbms.ParseURL("jdbc:"+scheme+"://h/db?"+options, rdbms.Login{})
		if got, err := tlsMode(a); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", url, got, err, want)
		}
	}
}

func TestAJavaTrustStoreIsNotPassedOver(t *testing.T) {
	for _, url := range []string{
		"jdbc:mysql://h/db?sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:store.jks",
		"jdbc:mariadb://h/db?useSsl=true&trustStore=store.jks",
	} {
		if _, _, err := configOf(rdbms.ParseURL(url, rdbms.Login{})); err == nil || !strings.Contains(err.Error(), "ssl-ca") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
