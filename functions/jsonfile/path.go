package jsonfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A jsonPath is the part of JSONPath that names places: keys, positions and wildcards.
// DuckDB's own JSON functions would respell the numbers that they find.
type jsonPath []step

type step struct {
	key      string
	position int // from the end if negative
	kind     stepKind
}

type stepKind int

const (
	byKey stepKind = iota
	byPosition
	wildcard
)

var stepText = regexp.MustCompile(`^(?:\.\*|\.?\[\s*\*\s*\]|\.([^.\[\]()*]+)|\.?\[\s*(?:'([^']*)'|"([^"]*)"|(-?\d{1,9}))\s*\])`)

func parsePath(text string) (path jsonPath, err error) {
	rest, rooted := strings.CutPrefix(strings.TrimSpace(text), "$")
	if !rooted {
		rest = "." + rest
	}
	for rest != "" {
		m := stepText.FindStringSubmatch(rest)
		switch {
		case m == nil:
			return nil, fmt.Errorf("cannot follow the path %q from %q on: it may have .key, ['key'], [0] and [*], but no filter, slice, function or ..key", text, rest)
		case m[4] != "":
			position, _ := strconv.Atoi(m[4])
			path = append(path, step{kind: byPosition, position: position})
		case m[1]+m[2]+m[3] == "" && strings.Contains(m[0], "*"):
			path = append(path, step{kind: wildcard})
		default:
			path = append(path, step{key: m[1] + m[2] + m[3]})
		}
		rest = rest[len(m[0]):]
	}
	return path, nil
}

// find appends what the path names in v. A place that is missing gives null, so that
// the values after it keep their positions.
func (p jsonPath) find(found []gjson.Result, v gjson.Result, equal func(a, b string) bool) []gjson.Result {
	for i, s := range p {
		var next gjson.Result
		switch {
		case v.Type != gjson.JSON && s.kind == wildcard:
			return found
		case s.kind == wildcard:
			v.ForEach(func(_, member gjson.Result) bool {
				found = p[i+1:].find(found, member, equal)
				return true
			})
			return found
		case s.kind == byKey && v.IsObject():
			v.ForEach(func(key, member gjson.Result) bool {
				if equal(key.Str, s.key) {
					next = member
				}
				return true
			})
		case s.kind == byPosition && v.IsArray():
			elems, position := v.Array(), s.position
			if position < 0 {
				position += len(elems)
			}
			if 0 <= position && position < len(elems) {
				next = elems[position]
			}
		}
		v = next
	}
	return append(found, v)
}

func same(a, b string) bool { return a == b }

func (s step) isWildcard() bool { return s.kind == wildcard }

// definite reports whether the path names exactly one place.
func (p jsonPath) definite() bool { return !slices.ContainsFunc(p, step.isWildcard) }

func (p jsonPath) isRoot() bool      { return len(p) == 0 }
func (p jsonPath) needsObject() bool { return len(p) > 0 && p[0].kind == byKey }
func (p jsonPath) entersArray() bool { return len(p) > 0 && p[0].kind != byKey }

// reaches reports whether v has what the path names, or an empty list where that would be.
func (p jsonPath) reaches(v gjson.Result, equal func(a, b string) bool) bool {
	found := p.find(nil, v, equal)
	if len(found) == 0 {
		return p[:slices.IndexFunc(p, step.isWildcard)].reaches(v, equal)
	}
	return slices.ContainsFunc(found, gjson.Result.Exists)
}
