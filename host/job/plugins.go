package job

import (
	"maps"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/near"
)

// A reader returns the flows of rows that it reads, one for each table or query.
type reader func(*session) ([]*flow, error)

// A transformer changes or filters the rows of a flow.
type transformer func(*flow) error

// A writer runs the statements that write the flows. It calls the session's settle
// before it makes anything final.
type writer func(*session, []*flow) error

// A plugin checks its parameters and reports mistakes to their nodes. What it
// returns is used only if there were none.
type plugin[T any] func(j *Job, parameter node) T

var readers = map[string]plugin[reader]{
	"duckdbreader":     duckdbReader,
	"jsonfilereader":   jsonFileReader,
	"mongodbreader":    mongoReader,
	"mysqlreader":      sqlReader(mysql),
	"postgresqlreader": sqlReader(postgresql),
	"sqlitereader":     sqlReader(sqlite),
	"streamreader":     streamReader,
	"txtfilereader":    txtFileReader,
}

var writers = map[string]plugin[writer]{
	"duckdbwriter":  duckdbWriter,
	"mongodbwriter": mongoWriter,
	"streamwriter":  streamWriter,
	"txtfilewriter": txtFileWriter,
}

var transformers = map[string]plugin[transformer]{
	"dx_filter":          dxFilter,
	"dx_map":             dxMap,
	"dx_null_to_default": dxNullToDefault,
	"dx_pad":             dxPad,
	"dx_replace":         dxReplace,
	"dx_substr":          dxSubstr,
}

func parsePlugin[T any](j *Job, n node, role string, plugins map[string]plugin[T]) (parsed T) {
	name, parameter := n.required().key("name").required(), n.key("parameter")
	if parse := plugins[name.text()]; parse != nil {
		return parse(j, parameter.orEmpty())
	}
	if name.given() {
		names, hint := slices.Sorted(maps.Keys(plugins)), ""
		// Every name ends in its role, which says nothing about nearness.
		var stems []string
		for _, name := range names {
			stems = append(stems, strings.TrimSuffix(name, role))
		}
		if stem, ok := near.Name(strings.TrimSuffix(name.text(), role), stems); ok {
			hint = " (did you mean " + names[slices.Index(stems, stem)] + "?)"
		}
		name.fail("Gadwall has no %s %q%s; it has %s", role, name.text(), hint, strings.Join(names, ", "))
	}
	return parsed
}
