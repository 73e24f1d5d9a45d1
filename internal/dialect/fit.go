package dialect

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// longestName is PostgreSQL's limit in bytes. MySQL's is 64 characters.
const longestName = 63

var postgresColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// FitName returns the name of a column or a table as it is, if the product takes it. Otherwise it
// returns one like it, which depends on nothing else and tells it from other names.
func (d *Dialect) FitName(name string) string {
	fit, tooLong := name, false
	switch d {
	case Postgres:
		if slices.Contains(postgresColumns, name) {
			return name + "_"
		}
		tooLong = len(name) > longestName
	case MySQL:
		fit = strings.TrimRight(strings.Map(func(r rune) rune {
			if r > 0xFFFF {
				return -1
			}
			return r
		}, name), " \t\n\v\f\r")
		tooLong = len([]rune(name)) > longestName+1
	}
	if fit == name && !tooLong {
		return name
	}
	suffix := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.ToValidUTF8(fit[:min(len(fit), longestName-len(suffix))], "") + suffix
}
