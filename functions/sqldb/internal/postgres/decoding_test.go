package postgres

import (
	"strings"
	"testing"
)

func FuzzLoggedNamesAndValues(f *testing.F) {
	f.Add(`a"b: c`, "it's", `table public.t: UPDATE: old-key: id[integer]:1 new-tuple: id[integer]:'`)
	f.Add(" new-tuple:", "", `table "public`)
	f.Add("x[y]:", "'' null", "PREPARE TRANSACTION 'x'")
	f.Fuzz(func(t *testing.T, name, value, junk string) {
		if e, err := parseEntry([]byte(junk)); (err == nil) == (e.operation == "") {
			t.Errorf("%q gives %+v and %v", junk, e, err)
		}
		quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		field := " " + quoted + "[" + quoted + "[]]:"
		e, err := parseEntry([]byte("table s." + quoted + ": UPDATE: old-key:" + field + "'" + strings.ReplaceAll(value, "'", "''") + "' new-tuple:" + field + "unchanged-toast-datum"))
		if err != nil || e.tables[0].Name != name || len(e.newRow) != 1 || string(e.newRow[0].Column) != name || string(e.newRow[0].Text) != value {
			t.Errorf("%q and %q give %+v and %v", name, value, e, err)
		}
	})
}

func TestASnapshotSeesAcrossTheWrapOfXIDs(t *testing.T) {
	s := parseSnapshot("4294967290:4294967300:4294967290,4294967299")
	for xid, want := range map[uint32]bool{4294967289: true, 4294967290: false, 4294967295: true, 3: false, 4: false, 5: false} {
		if s.sees(xid) != want {
			t.Errorf("sees(%d) is not %t", xid, want)
		}
	}
}
