package job

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/files"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A database is the DuckDB database of a reader or a writer.
type database struct {
	place    node
	path     string // "" for one in memory
	settings map[string]string
	// isTarget says that it is the writer's, and hasDDL that the writer may create it.
	isTarget, hasDDL bool
	// writable is what a reader asks for with access_mode.
	writable bool
}

// addDatabase reads a URL such as jdbc:duckdb:path;threads=4.
func (j *Job) addDatabase(url node, isTarget bool) *database {
	url = url.required().only("Addax uses the first")
	d := &database{place: url, settings: map[string]string{}, isTarget: isTarget}
	rest, ok := strings.CutPrefix(strings.TrimSpace(url.text()), "jdbc:duckdb:")
	if !ok {
		url.fail("must begin with jdbc:duckdb:")
	}
	options := strings.Split(rest, ";")
	if d.path = files.ExpandHome(options[0]); strings.HasPrefix(d.path, ":memory:") || strings.HasPrefix(d.path, "memory:") {
		d.path = ""
	}
	if _, query, _ := strings.Cut(d.path, "?"); strings.Contains(query, "=") && !d.remote() {
		url.fail("options follow a semicolon, as in jdbc:duckdb:file;threads=4")
	}
	for i, option := range options[1:] {
		name, value, ok := strings.Cut(option, "=")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch {
		case name == "" && !ok, strings.HasPrefix(name, "jdbc_"):
		case !ok:
			// It is not shown, since it may be the end of a secret that holds a semicolon.
			url.fail("option %d has no value: write name=value", i+1)
		case name == "access_mode", name == "duckdb.read_only":
			mode := strings.ToLower(value)
			d.writable = mode == "read_write"
			if !slices.Contains([]string{"read_only", "read_write", "automatic", "true", "false"}, mode) {
				url.fail("access_mode is %q, and must be READ_ONLY, READ_WRITE or AUTOMATIC", value)
			} else if isTarget && (mode == "read_only" || mode == "true") {
				url.fail("a writer cannot open its database read-only")
			}
		default:
			d.settings[name] = value
		}
	}
	j.databases = append(j.databases, d)
	return d
}

func (d *database) remote() bool { return strings.Contains(d.path, "://") }

func (d *database) missing() bool {
	_, err := os.Stat(d.path)
	return d.path != "" && !d.remote() && errors.Is(err, fs.ErrNotExist)
}

func (d *database) location() string {
	if absolute, err := filepath.Abs(d.path); err == nil && !d.remote() {
		return absolute
	}
	return d.path
}

func (d *database) sameFile(other *database) bool {
	mine, _ := os.Stat(d.path)
	theirs, _ := os.Stat(other.path)
	return d.path != "" && (d.location() == other.location() || os.SameFile(mine, theirs))
}

// engineSettings merges the options of the URLs, since one engine serves both ends.
// The writer's come last, and win.
func (s *session) engineSettings() map[string]string {
	settings := map[string]string{"temp_directory": s.scratch}
	for _, d := range s.job.databases {
		maps.Copy(settings, d.settings)
	}
	if s.rehearsal {
		settings["autoinstall_known_extensions"] = "false"
	}
	return settings
}

// blameSettings gives an error from opening the engine the place of its options.
func (j *Job) blameSettings(err error) error {
	var places []string
	for _, d := range j.databases {
		if len(d.settings) > 0 {
			places = append(places, d.place.path)
		}
	}
	if len(places) == 0 {
		return err
	}
	return node{path: strings.Join(places, " or ")}.wrap(err)
}

// attachAll attaches the job's files. The writer's goes first, and a reader of the same
// file shares it.
func (s *session) attachAll() error {
	for _, d := range slices.Backward(s.job.databases) {
		if err := s.attach(d); err != nil {
			return d.place.wrap(err)
		}
		if err := s.spare(d.path); err != nil {
			return d.place.wrap(err)
		}
	}
	return nil
}

func (s *session) attach(d *database) error {
	// DuckDB names a catalog after its file, and a job's SQL may use that name.
	name, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(d.path), "."), ".")
	taken := []string{"", "main", "temp", "system", "memory"}
	for other, catalog := range s.catalogs {
		if d.sameFile(other) {
			s.catalogs[d] = catalog
			return nil
		}
		taken = append(taken, strings.ToLower(catalog))
	}
	for slices.Contains(taken, strings.ToLower(name)) {
		name += "_db"
	}
	location, options, isNew := d.location(), " (READ_ONLY)", false
	switch {
	case d.missing() && d.isTarget && !d.hasDDL:
		return errors.New(d.path + " does not exist: create it and its table first, or give the writer a ddl")
	case d.path == "" && !d.isTarget, d.missing() && !d.isTarget:
		s.catalogs[d] = "memory"
		return nil
	case d.path == "", d.missing() && s.rehearsal:
		location, options = ":memory:", ""
	case d.missing():
		isNew, options = true, ""
	case d.hasDDL, (d.isTarget || d.writable) && !s.rehearsal:
		options = ""
	}
	s.catalogs[d] = name
	attach := func(location, options string) string {
		return "ATTACH " + sqltext.String(location) + " AS " + sqltext.Name(name) + options
	}
	// The script shows what a real run would do.
	if d.path != "" && (d.isTarget || d.writable) {
		s.record(attach(d.location(), ""))
	} else {
		s.record(attach(location, options))
	}
	if _, err := s.exec(attach(location, options)); err != nil {
		return cmp.Or(files.DuckDB.Check(d.path), err)
	} else if !isNew {
		return nil
	}
	// Another job may have made the file since it was found missing.
	tables, err := s.lookUp("SELECT 1 FROM duckdb_tables() WHERE database_name = ? LIMIT 1", name)
	if err == nil && len(tables) == 0 {
		s.created = location
	}
	return err
}

func (s *session) use(d *database) error { return s.set("USE " + sqltext.Name(s.catalogs[d])) }
