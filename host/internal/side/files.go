package side

import (
	"path/filepath"
	"regexp"
	"strings"
)

var jsonFile = regexp.MustCompile(`(?i)\.(?:json|jsonl|ndjson)(?:\.\w+)?$`)

// fileEntry names the one table of a set of files after them.
func (s *Side) fileEntry() Entry {
	name, _, _ := strings.Cut(filepath.Base(s.Address), ".")
	return Entry{Name: Name{Table: name}}
}

func (s *Side) fileReader() string {
	switch path := []string{s.Address}; {
	case strings.HasSuffix(strings.ToLower(s.Address), ".parquet"):
		return Call("read_parquet", path, "union_by_name = true")
	case jsonFile.MatchString(s.Address):
		return Call("read_json", path, "union_by_name = true", "sample_size = -1")
	default:
		return Call("txt_read", path)
	}
}
