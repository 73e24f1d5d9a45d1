package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// csvOptions are those of COPY FROM that mean the same when every column is read as text.
var csvOptions = []string{"header", "delimiter", "delim", "sep", "separator", "quote", "escape", "null", "nullstr", "allow_quoted_nulls",
	"skip", "comment", "new_line", "encoding", "compression", "max_line_size", "null_padding", "strict_mode", "sample_size"}

var madeUpName = regexp.MustCompile(`^column0+$`)

// load reads a CSV file as text, since DuckDB's casts would round.
func (t Table) load(w *intent.Write) (*Copy, error) {
	l := w.Loaded()
	args := []string{l.File, "hive_partitioning = false"}
	switch l.Format {
	case "csv":
		args = append(args, "all_varchar = true")
	case "parquet":
	default:
		return nil, refuse("only CSV and Parquet files can be copied in: write INSERT INTO %s BY NAME FROM %s", w.Table(), l.File)
	}
	for _, name := range l.Names {
		if l.Format != "csv" || !slices.Contains(csvOptions, name) {
			return nil, refuse("%s is not supported here: write INSERT INTO %s FROM read_%s(%s, ...), with the options in that call",
				strings.ToUpper(name), w.Table(), l.Format, l.File)
		}
		args = append(args, `"`+name+`" = `+l.Options[name])
	}
	guesses := l.Format == "csv" && l.Options["header"] == ""
	names, err := t.namesFor(l.Columns, true)
	if err != nil {
		return nil, err
	}
	fit := func(header []string) ([]string, error) {
		if len(header) != len(names) {
			return nil, wrongCount(len(header), names)
		}
		// DuckDB guesses that any file which holds only text has a header.
		if guesses && !madeUpName.MatchString(header[0]) && !slices.EqualFunc(header, names, strings.EqualFold) {
			return nil, errors.New("the file's first line may be a header, but does not name the columns in their order: " +
				"give (HEADER true) to skip it, or (HEADER false) to load it")
		}
		return names, nil
	}
	return &Copy{To: copying(w, fmt.Sprintf("FROM read_%s(%s)", l.Format, strings.Join(args, ", "))), Fit: fit}, nil
}
