package atomicfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gadwall-db/gadwall/internal/atomicfile"
)

func TestOnlyACommitChangesTheFolder(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	for _, step := range []struct {
		text   string
		commit bool
		want   string
	}{{"first", true, "first"}, {"abandoned", false, "first"}, {"second", true, "second"}} {
		file, err := atomicfile.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err = file.WriteString(step.text); step.commit {
			err = errors.Join(err, file.Commit())
		}
		if err := errors.Join(err, file.Discard()); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); string(got) != step.want || len(entries) != 1 {
			t.Errorf("after %q the file holds %q among %v", step.text, got, entries)
		}
	}
}
