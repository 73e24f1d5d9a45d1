package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func init() { suites["extension"] = withMongo(extensionSuite) }

// extensionSuite times scans in DuckDB's own command line, LOAD included, against the
// same scans in gadwall. The extension is the one beside the program.
func extensionSuite(m mongoBench) error {
	duckdb, err := tools.Find("duckdb", "duckdb-cli")
	if err != nil {
		return err
	}
	rows, file := m.rows(2_000_000), sqltext.String(filepath.Join(m.dir, "flat.csv"))
	data := fmt.Sprintf(flatDocuments, rows)
	if err := m.load(m.copyTo("flat", data) + "COPY (" + data + ") TO " + file); err != nil {
		return err
	}

	load := "LOAD " + sqltext.String(filepath.Join(filepath.Dir(m.gadwall), "gadwall.duckdb_extension"))
	for _, scan := range []struct{ label, source string }{
		{"Extension: flat documents", m.source("flat", "")},
		{"Extension: a CSV file", "txt_read(" + file + ")"},
	} {
		builtIn := m.readAll("the same scan in gadwall", scan.source, rows)
		builtIn.limit = 1.2
		query := builtIn.args[len(builtIn.args)-1]
		args := []string{duckdb, "-unsigned", "-init", os.DevNull, "-csv", "-noheader", "-c", load, "-c", query}
		if err := m.compare(command{label: scan.label, args: args, want: builtIn.want}, builtIn); err != nil {
			return err
		}
	}
	return nil
}
