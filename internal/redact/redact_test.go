package redact_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gadwall-db/gadwall/internal/redact"
)

var plain = redact.NewFinder()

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

// Each line of the file has a verdict of Holds, and a text whose secrets stand in «».
func TestPlaces(t *testing.T) {
	cases, err := os.ReadFile("testdata/places.txt")
	if err != nil {
		t.Fatal(err)
	}
	marked := regexp.MustCompile(`«(.*?)»`)
	for line := range strings.Lines(string(cases)) {
		verdict, spelled, _ := strings.Cut(strings.TrimSpace(line), " ")
		if verdict == "" || verdict == "#" {
			continue
		}
		text, want := marked.ReplaceAllString(spelled, "$1"), marked.ReplaceAllString(spelled, redact.Mask)
		if got := redact.Text(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
		if got := plain.Holds(text); got != (verdict == "holds") {
			t.Errorf("Holds gives %v for %s", got, text)
		}
	}
}

func TestKnownMasksTheURLsOfAMessage(t *testing.T) {
	for message, want := range map[string]string{
		`No files match "postgres://u:a b@h/db"`:           `No files match "postgres://u:***@h/db"`,
		`cannot cast 'mysql://h/db?password=a;b&x=1' here`: `cannot cast 'mysql://h/db?password=***&x=1' here`,
		`mongodb://u:a'b@h is down`:                        `mongodb://u:***@h is down`,
		`GET https://h:8080/@ann/a.csv failed`:             `GET https://h:8080/@ann/a.csv failed`,
		`Access denied (using password: YES)`:              `Access denied (using password: YES)`,
	} {
		if got := redact.Known(message, nil); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestOwnNames(t *testing.T) {
	const sql = "FROM f(1, pin = 1234)"
	if f := redact.NewFinder("pin"); !f.Holds(sql) || f.Text(sql) != "FROM f(1, pin = ***)" || plain.Holds(sql) {
		t.Error(f.Text(sql))
	}
}

func TestIsSecret(t *testing.T) {
	for _, name := range strings.Fields("password userPassword passwd ENCRYPTION_KEY BEARER_TOKEN sessionToken SECRET tlsCertificateKeyFilePassword sslpassword accessKey") {
		if !redact.IsSecret(name) {
			t.Errorf("%s is not secret", name)
		}
	}
	for _, name := range strings.Fields("key upsertKey bypass passwords_table username") {
		if redact.IsSecret(name) {
			t.Errorf("%s is secret", name)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("FROM f(format('a://u:{1}@h', 1, replace(e'\\'', '', $a$b$a$)) || concat_ws(':', x::y), password := 'p")
	f.Fuzz(func(t *testing.T, text string) {
		if plain.Holds(text) && len(redact.Secrets(text)) == 0 {
			t.Errorf("%q holds a secret, and none is found in %q", text, redact.Text(text))
		}
	})
}
