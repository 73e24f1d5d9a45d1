// Package sqltext writes users' text into DuckDB SQL so that it stays text.
package sqltext

import "strings"

// Name returns name as a quoted identifier.
func Name(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// String returns s as a string constant.
func String(s string) string {
	literal := "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if strings.Contains(s, "\x00") { // would end the statement
		return "(" + strings.ReplaceAll(literal, "\x00", "' || chr(0) || '") + ")"
	}
	return literal
}
