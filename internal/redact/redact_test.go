package redact_test

import (
	"testing"

	"github.com/gadwall-db/gadwall/internal/redact"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"f(password = 'a''b', x = 1)":                   "f(password = '***', x = 1)",
		"f(PASSWORD:=$$a'b$$)":                          "f(PASSWORD:=$$***$$)",
		"f(\"password\" /* c */ =>\n e'a\\'b')":         "f(\"password\" /* c */ =>\n e'***')",
		"f(pasword = 'a', passwrod = 'b')":              "f(pasword = '***', passwrod = '***')",
		"SET VARIABLE db_pass = 'x'; SELECT bypass = 1": "SET VARIABLE db_pass = '***'; SELECT bypass = 1",
		"MAP {'Authorization': 'Bearer x'}":             "MAP {'Authorization': '***'}",
		"f(password = bare, x = 1)":                     "f(password = ***, x = 1)",
		"f(password = 'unclosed":                        "f(password = '***",
		"f(password = getenv('PW'))":                    "f(password = getenv('PW'))",
		"SET VARIABLE db_pwd = 'x'":                     "SET VARIABLE db_pwd = '***'",
		"CREATE SECRET (KEY_ID 'a', SECRET 'b')":        "CREATE SECRET (KEY_ID 'a', SECRET '***')",
		"'mongodb://u:p@ss/w:rd@h:1/db', 'a@b'":         "'mongodb://u:***@h:1/db', 'a@b'",
		"'jdbc:mysql://h:3306/d?user=u&password=p&x='":  "'jdbc:mysql://h:3306/d?user=u&password=***&x='",
		"'host=h password=''p q'''":                     "'host=h password=''***'''",
		"mongodb://u:a@b'c d@h/db":                      "mongodb://u:***@h/db",
		"f('u:pw@h:27017/db', 'mailto:a@b.org')":        "f('u:***@h:27017/db', 'mailto:a@b.org')",
		"u:p@tcp(h)/d":                                  "u:***@tcp(h)/d",
		`{"password": "a\"b", "user": "u"}`:             `{"password": "***", "user": "u"}`,
		"SELECT password, 'mongodb://h:27017' FROM t":   "SELECT password, 'mongodb://h:27017' FROM t",
	} {
		if got := redact.Text(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestKnownLeavesOtherWordsWhole(t *testing.T) {
	if got := redact.Known("bad value 'a' in xhunter2x", []string{"a", "hunter2", ""}); got != "bad value '***' in x***x" {
		t.Error(got)
	}
}
