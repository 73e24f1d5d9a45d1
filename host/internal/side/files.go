package side

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const parquetEnding = ".parquet"

var jsonFile = regexp.MustCompile(`(?i)\.(?:json|jsonl|ndjson)(?:\.\w+)?$`)

// exported returns the names of the Parquet files in a side that is a folder.
func (s *Side) exported() (names []string) {
	entries, _ := os.ReadDir(s.Address) // any other side has none
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), parquetEnding) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// IsOneTable reports whether the side is files that together are one table. A folder of
// Parquet files is not: it has a table in each, as an export leaves it.
func (s *Side) IsOneTable() bool { return s.Kind == Files && len(s.exported()) == 0 }

func tableOfFile(file string) string {
	name := strings.TrimSuffix(file, parquetEnding)
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func (s *Side) fileEntries() (entries []Entry) {
	for _, file := range s.exported() {
		entries = append(entries, Entry{Name: Name{Table: tableOfFile(file)}})
	}
	if name, _, _ := strings.Cut(filepath.Base(s.Address), "."); len(entries) == 0 {
		return []Entry{{Name: Name{Table: name}}}
	}
	return entries
}

// globText keeps a path that exists from being taken for a pattern.
var globText = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (t *Table) fileReader() string {
	path, exported := t.Side.Address, t.Side.exported()
	if i := slices.IndexFunc(exported, func(file string) bool { return tableOfFile(file) == t.Table }); i >= 0 {
		return Call("read_parquet", []string{globText.Replace(filepath.Join(path, exported[i]))}, "hive_partitioning = false")
	}
	switch {
	case strings.HasSuffix(strings.ToLower(path), parquetEnding):
		return Call("read_parquet", []string{path}, "union_by_name = true")
	case jsonFile.MatchString(path):
		return Call("read_json", []string{path}, "union_by_name = true", "sample_size = -1")
	}
	return t.textReader("all_varchar = true")
}

// textReader takes an empty field for NULL and "" for empty text, as psql and DuckDB write them.
func (t *Table) textReader(option string) string {
	return Call("txt_read", []string{t.Side.Address}, `null_format = ['', '\N']`, option)
}

// IsText reports whether the table is delimited text, whose Columns are all text until it is typed.
func (t *Table) IsText() bool {
	return t.Side.Kind == Files && strings.HasPrefix(t.fileReader(), "txt_read")
}

// Typed stages the rows of delimited text, but for the empty ones. The columns take the types
// that all their values show, unless another table has them as text: 1.50 is then not 1.5.
func (t *Table) Typed(ctx context.Context, beside *Table) (relation string, err error) {
	var selected, inferred []string
	for _, own := range t.Columns {
		name := sqltext.Name(own.Name)
		if beside.IsText() || slices.ContainsFunc(beside.Columns, func(c tablefunc.Column) bool {
			return strings.EqualFold(c.Name, own.Name) && (tablefunc.IsNumber(c.Type) || tablefunc.IsTemporal(c.Type))
		}) {
			selected, inferred = append(selected, "typed."+name), append(inferred, own.Name)
		} else {
			selected = append(selected, "text."+name)
		}
	}
	from := t.fileReader() + " text"
	if len(inferred) > 0 {
		from += " POSITIONAL JOIN " + t.textReader("columns = ["+each.Join(inferred, ", ", sqltext.String)+"]") + " typed"
	}
	filled := each.Join(selected, " OR ", func(column string) string { return column + " IS NOT NULL" })
	return t.Side.Engine.Stage(ctx, "text", "SELECT "+strings.Join(selected, ", ")+" FROM "+from+" WHERE "+filled)
}
