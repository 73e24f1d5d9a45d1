//go:build unix

package side

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestOnlyTheFolderOfAKilledRunIsSwept(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	live, liveErr := newScratch()
	killed, killedErr := newScratch()
	if err := errors.Join(liveErr, killedErr); err != nil {
		t.Fatal(err)
	}
	defer live.folder.Close()
	old := time.Now().Add(-time.Hour)
	if err := errors.Join(os.WriteFile(killed.path()+"/rows", nil, 0o600), killed.folder.Close(), os.Chtimes(live.path(), old, old), os.Chtimes(killed.path(), old, old)); err != nil {
		t.Fatal(err)
	}
	sweep()
	if left, _ := filepath.Glob(os.TempDir() + "/*"); !slices.Equal(left, []string{live.path()}) {
		t.Errorf("%v are left, and only %s is in use", left, live.path())
	}
}
