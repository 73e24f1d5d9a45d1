package side

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const parquetEnding = ".parquet"

var jsonFile = regexp.MustCompile(`(?i)\.(?:json|jsonl|ndjson)(?:\.\w+)?$`)

// OriginKey is the key of the Origin among a Parquet file's metadata.
const OriginKey = "gadwall.origin"

// An Origin is what an exported file says of itself. Users' folders hold its JSON.
type Origin struct {
	// File is the name that it was given. Under another, it stands for another table.
	File string `json:"file"`
	// Table has the parts of the table's name, which File may have cut or run together.
	Table []string `json:"table"`
	// Shape is that of a collection.
	Shape string `json:"shape,omitempty"`
}

// Tells reports whether the Origin says more than the file's name does.
func (o Origin) Tells() bool {
	return o.Shape != "" || !slices.Equal(o.Table, []string{tableOfFile(o.File)})
}

func tableOfFile(file string) string {
	name := strings.TrimSuffix(file, parquetEnding)
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func (o Origin) String() string {
	text, _ := json.Marshal(o) //nolint:errchkjson // it has only texts
	return string(text)
}

// An exportedFile is a table of a folder.
type exportedFile struct{ reader, shape string }

// IsOneTable reports whether a listed side is files that together are one table. A folder of
// Parquet files is not: it has a table in each, as an export leaves it.
func (s *Side) IsOneTable() bool { return s.Kind == Files && len(s.exported) == 0 }

// ExportedShapes returns the shapes with which the tables of a listed folder were written.
func (s *Side) ExportedShapes() map[Name]string {
	shapes := map[Name]string{}
	for name, file := range s.exported {
		shapes[name] = file.shape
	}
	return shapes
}

// globText keeps a path that exists from being taken for a pattern.
var globText = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (s *Side) fileEntries(ctx context.Context) (entries []Entry, err error) {
	s.exported = map[Name]exportedFile{}
	listed := each.Where(s.listFolder(ctx), func(file string) bool { return strings.HasSuffix(file, parquetEnding) })
	if len(listed) == 0 {
		name, _, _ := strings.Cut(filepath.Base(s.fileName()), ".")
		return []Entry{{Name: Name{Table: name}}}, s.findOneTable(ctx)
	}
	paths, err := s.onDisk(ctx, each.Map(listed, func(file string) string { return files.Join(s.URL, file) })...)
	if err != nil {
		return nil, err
	}
	for i, file := range listed {
		path := globText.Replace(paths[i])
		name, shape := s.originOf(ctx, path, file)
		if _, taken := s.exported[name]; taken {
			return nil, fmt.Errorf("%s is a second file of the table %v: remove the one that an earlier export has left", files.Shown(files.Join(s.URL, file)), name)
		}
		s.exported[name] = exportedFile{Call("read_parquet", []string{path}, "hive_partitioning = false"), shape}
		entries = append(entries, Entry{Name: name})
	}
	return entries, nil
}

// listFolder returns the names in a side that is a folder. For any other, reading it will say what is wrong.
func (s *Side) listFolder(ctx context.Context) (names []string) {
	switch {
	case !s.isCopied():
		entries, _ := os.ReadDir(s.URL) // a table may be a folder of parts
		names = each.Map(entries, os.DirEntry.Name)
	case files.InBucket(s.URL) && !dataFile.MatchString(s.fileName()):
		names, _ = files.List(ctx, s.URL, "")
	}
	return names
}

func (s *Side) originOf(ctx context.Context, path, file string) (name Name, shape string) {
	var o Origin
	// A broken file fails when its table is read, and so does not stop the others.
	rows, _ := s.Engine.Texts(ctx, "SELECT decode(value) FROM "+Call("parquet_kv_metadata", []string{path})+" WHERE key = "+sqltext.String(OriginKey))
	if len(rows) == 1 && json.Unmarshal([]byte(rows[0][0]), &o) == nil && o.File == file && len(o.Table) > 0 {
		last := len(o.Table) - 1
		return Name{strings.Join(o.Table[:last], "."), o.Table[last]}, o.Shape
	}
	return Name{Table: tableOfFile(file)}, o.Shape
}

func (t *Table) fileReader() string {
	switch path := t.Side.local; {
	case !t.Side.IsOneTable():
		return t.Side.exported[t.Name].reader
	case t.IsParquet():
		return Call("read_parquet", []string{path}, "union_by_name = true")
	case t.IsJSON():
		return Call("read_json", []string{path}, "union_by_name = true", "sample_size = -1", "maximum_depth = 2", "map_inference_threshold = -1", "field_appearance_threshold = 0")
	}
	return t.textReader("all_varchar = true")
}

// IsParquet reports whether the table is a Parquet file, or a glob of them.
func (t *Table) IsParquet() bool {
	return t.Side.IsOneTable() && strings.HasSuffix(strings.ToLower(t.Side.ending), parquetEnding)
}

// CheckUnion fails if Parquet files give a column types that their common type may round.
func (t *Table) CheckUnion(ctx context.Context) error {
	rows, err := t.Side.Engine.Texts(ctx, `SELECT name, min(types), arg_min(file_name, types), max(types), arg_max(file_name, types) FROM (
			SELECT file_name, lower(name) AS name, string_agg(DISTINCT kind, ', ' ORDER BY kind) AS types FROM (
				SELECT *, regexp_replace(regexp_replace(duckdb_type, '^U?(TINYINT|SMALLINT|BIGINT|INTEGER)$', 'INTEGER'), '\(\d+,', '(p,') AS kind
				FROM `+Call("parquet_schema", []string{t.Side.local})+` WHERE duckdb_type <> '"NULL"' AND type IS NOT NULL)
			GROUP BY 1, 2)
		GROUP BY 1 HAVING min(types) <> max(types) ORDER BY 1 LIMIT 1`)
	if len(rows) > 0 {
		r := rows[0]
		return fmt.Errorf("column %q is %s in %s, but %s in %s: COPY the files to one with a type that holds both, and compare that", r[0], r[1], r[2], r[3], r[4])
	}
	return err
}

// IsJSON reports whether the table is JSON files. Its Relation may round their numbers.
func (t *Table) IsJSON() bool { return t.Side.IsOneTable() && jsonFile.MatchString(t.Side.ending) }

// textReader takes an empty field for NULL and "" for empty text, as psql and DuckDB write them,
// unless the file marks its NULLs. Beside a database it can only be of use with a header.
func (t *Table) textReader(options ...string) string {
	if !t.marksNulls {
		options = append(options, "null_format = ''")
	}
	if t.Side.Into != Files {
		options = append(options, "header = true")
	}
	return Call("txt_read", []string{t.Side.local}, options...)
}

// findNullMarks looks for a \N, which is how FORMAT txt and MySQL write NULL.
func (t *Table) findNullMarks(ctx context.Context) error {
	t.marksNulls = true
	quiet := tablefunc.WithObserver(ctx, tablefunc.Observer{Notice: func(tablefunc.Notice) {}})
	marked, err := t.Side.Engine.Count(quiet, "FROM "+t.fileReader()+" WHERE list_count([*COLUMNS(*)]) < "+strconv.Itoa(len(t.Columns))+" LIMIT 1")
	t.marksNulls = marked > 0
	return err
}

// IsText reports whether the table is delimited text, whose Columns are all text until it is typed.
func (t *Table) IsText() bool {
	return t.Side.IsOneTable() && !t.IsParquet() && !t.IsJSON()
}

// Typed stages the rows of delimited text, but for the empty ones. The columns take the types
// that all their values show, unless another table has them as text: 1.50 is then not 1.5.
func (t *Table) Typed(ctx context.Context, beside *Table) (relation string, err error) {
	if err := t.findNullMarks(ctx); err != nil {
		return "", err
	}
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
