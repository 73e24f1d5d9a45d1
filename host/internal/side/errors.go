package side

import (
	"regexp"

	"github.com/gadwall-db/gadwall/internal/redact"
)

// ofTheEngine matches DuckDB's excerpt of a statement, and its label before the message of a function of ours.
var ofTheEngine = regexp.MustCompile(`\n+LINE \d+: .*\n *\^+|Invalid Input Error: (?:(?:sql|mongo)_\w+: )?`)

// Plain returns err without what concerns only the engine's statements, which the user has not written.
func Plain(err error) error {
	if err == nil {
		return nil
	}
	return redact.Error(err, ofTheEngine.ReplaceAllString(err.Error(), ""))
}
