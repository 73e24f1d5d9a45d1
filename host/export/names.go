package export

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// place gives each result its path.
func (e *exporter) place(results []result) error {
	taken := map[string]bool{} // some file systems take names in different letter cases for one
	for i, r := range results {
		base := filepath.Join(e.dir, fileName(r.String()))
		path := base + ".parquet"
		for n := 2; taken[strings.ToLower(path)]; n++ {
			path = fmt.Sprintf("%s~%d.parquet", base, n)
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return fmt.Errorf("cannot write %s: it is a folder", path)
		}
		results[i].path, taken[strings.ToLower(path)] = path, true
	}
	return nil
}

// fileName returns a table's name with %XX for whatever a file system, a glob or a
// terminal would take for more than text.
func fileName(table string) string {
	const longest = 200 // bytes, which leaves room for an ending
	var name strings.Builder
	for i, r := range table {
		if name.Len() > longest {
			return fmt.Sprintf("%s~%.4x", name.String(), sha256.Sum256([]byte(table)))
		}
		if unicode.IsPrint(r) && !strings.ContainsRune(`/\:*?"<>|[]{}%=~`, r) && (r != '.' || i > 0) {
			name.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&name, "%%%02X", b)
		}
	}
	return name.String()
}

// A target is a database that imports the files.
type target struct {
	*dialect.Dialect
	read func(path string) string
	// unspeakable are the characters that it cannot be told to take literally in a path.
	unspeakable string
}

var targets = map[string]target{
	"duckdb": {Dialect: dialect.DuckDB, read: func(path string) string {
		arguments := sqltext.String(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path))
		if strings.Contains(path, "=") { // a folder named k=v would add a column
			arguments += ", hive_partitioning = false"
		}
		return "read_parquet(" + arguments + ")"
	}},
	"clickhouse": {Dialect: dialect.ClickHouse, unspeakable: "*?{", read: func(path string) string {
		literal, _ := dialect.ClickHouse.Text(nil, []byte(path)) // it takes any text
		return fmt.Sprintf("file(%s, Parquet)", literal)
	}},
}

// importStatement names the columns of a collection, whose order may differ from one export to the next.
func (t target) importStatement(r result, fields []field) string {
	into := t.QuotePath(r.name...)
	if r.shape != "" {
		into += " (" + each.Join(fields, ", ", func(f field) string { return t.QuotePath(f.Name) }) + ")"
	}
	return fmt.Sprintf("INSERT INTO %s SELECT * FROM %s;", into, t.read(r.path))
}
