package tablefunc

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc/internal/intent"
)

// A TargetKind says what a [Format] writes to, and who looks after it.
type TargetKind int

// The kinds of target.
const (
	// EngineFile is a file that DuckDB looks after. If one exists, the Sink is given a
	// temporary name, which DuckDB renames at the end. If the statement fails, DuckDB
	// deletes what the Sink has written.
	EngineFile TargetKind = iota
	// OwnFile is a file that the Sink looks after. DuckDB touches none, except to make
	// the folders of PARTITION_BY and its like.
	OwnFile
	// Server is no file. COPY's options for files are refused.
	Server
)

// DuckDB keeps these options of COPY from every format, and ignores those that do not apply.
var (
	// splitOptions make it write a folder of files, and folderOptions say how.
	splitOptions  = []string{"partition_by", "per_thread_output", "order_by"}
	folderOptions = []string{"append", "filename_pattern", "file_extension", "write_partition_columns", "hive_file_pattern", "return_files"}
	// replaceOptions ask that the rows take the place of what is there.
	replaceOptions = []string{"overwrite", "overwrite_or_ignore", "use_tmp_file"}
	foreignOptions = []string{"batch_size", "batch_size_bytes", "batches_per_file", "row_group_size", "row_group_size_bytes",
		"row_groups_per_file", "file_size_bytes", "return_stats"}
)

func splits(statement *intent.Copy) bool {
	return slices.ContainsFunc(splitOptions, func(name string) bool { return statement.Options[name] })
}

// nowhere begins a path that cannot exist, so that DuckDB renames and deletes nothing.
const nowhere = "/dev/null/"

// runBytes ends a run of wide rows early. Only an option of the statement can say so.
const runBytes = "batch_size_bytes 8000000, "

// hideTarget returns the text to give DuckDB for s, and what takes the change out of a message.
func (db *database) hideTarget(s intent.Statement) (text string, restore *strings.Replacer) {
	text, moved := db.moveTarget(s)
	text, hidden := db.hideSecrets(s, text)
	return text, strings.NewReplacer(append(moved, hidden...)...)
}

// realTarget undoes moveTarget.
func (db *database) realTarget(path string) string {
	path = strings.TrimPrefix(path, nowhere)
	if url, err := db.vault.withdraw(path); err == nil {
		return url
	}
	return path
}

// moveTarget returns s with its target nowhere, and each change followed by what it has replaced.
func (db *database) moveTarget(s intent.Statement) (text string, pairs []string) {
	statement := s.Copy()
	if statement == nil || splits(statement) {
		return s.Text, nil
	}
	kind, _ := db.formats.Load(statement.Format)
	if kind == nil || kind == EngineFile {
		return s.Text, nil
	}
	opening := "('" + nowhere + "' || "
	hidden := opening + statement.Target.SQL + ")"
	if kind == Server && db.vault.recorded.Load() { // a log names the file that it believes to be written
		hidden = opening + depositFunction + "(" + statement.Target.SQL + "))"
	}
	paths, changed := []intent.Path{statement.Target}, []string{hidden}
	_, given := statement.Options["batch_size_bytes"]
	if statement.Opening.SQL != "" && !given && !statement.Options["row_group_size_bytes"] {
		paths, changed = append(paths, statement.Opening), append(changed, "("+runBytes)
	}
	return s.With(paths, changed).Text, []string{runBytes, "", hidden, statement.Target.SQL, opening, "", nowhere, ""}
}

// checkOptions refuses each option that DuckDB has taken and that would not be honoured.
func (f *Format) checkOptions(statement *intent.Copy, plan *CopyPlan) error {
	if statement == nil || statement.Format != f.Name {
		if f.Target == EngineFile {
			return nil
		}
		return fmt.Errorf("this format must be named plainly, in a statement of its own: COPY ... TO 'target' (FORMAT %s)", f.Name)
	}
	split := splits(statement)
	replaces := plan.Replaces || f.Target == EngineFile
	for _, name := range slices.Sorted(maps.Keys(statement.Options)) {
		on, option := statement.Options[name], strings.ToUpper(name)
		switch {
		case f.Target == EngineFile && (name == "return_files" || slices.Contains(foreignOptions, name)):
		case slices.Contains(foreignOptions, name) && on:
			return fmt.Errorf("%s is not an option of this format: leave it out", option)
		case f.Target == Server && on && (slices.Contains(splitOptions, name) || slices.Contains(folderOptions, name) || name == "use_tmp_file"):
			return fmt.Errorf("%s is an option for files: leave it out%s", option, f.modeHint(name))
		case split:
		case slices.Contains(folderOptions, name) && on:
			return fmt.Errorf("%s needs PARTITION_BY or PER_THREAD_OUTPUT, which write a folder of files%s", option, f.modeHint(name))
		case slices.Contains(replaceOptions, name) && on && !replaces:
			return fmt.Errorf("%s would not remove what the target holds: leave it out%s", option, f.modeHint(name))
		case strings.HasPrefix(name, "overwrite") && !on && replaces && f.Target != EngineFile:
			return errors.New(option + " false would not keep a file that exists: leave it out" + f.modeHint(name))
		}
	}
	return nil
}

func (f *Format) modeHint(option string) string {
	if (option == "append" || strings.HasPrefix(option, "overwrite")) && slices.Contains(paramNames(f.Named), "write_mode") {
		return "; write_mode says what becomes of what is there"
	}
	return ""
}
