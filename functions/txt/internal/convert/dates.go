package convert

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/functions/txt/internal/record"
	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A dateForm is one way to write a date, alone and with each usual way to write a time.
type dateForm = []*datepattern.Pattern

var dateForms = sync.OnceValue(func() (forms []dateForm) {
	clocks := []string{"", " HH:mm:ss", " HH:mm", " HH:mm:ss.SSS", " h:mm:ss a", " h:mm a"}
	for _, date := range []string{
		"yyyy/M/d", "yyyy.M.d", "yyyy年M月d日", "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy", "MMM d yyyy",
		"dd/MM/yyyy", "MM/dd/yyyy", "dd.MM.yyyy", "MM.dd.yyyy", "dd-MM-yyyy", "MM-dd-yyyy",
	} {
		forms = append(forms, each.Map(clocks, func(clock string) *datepattern.Pattern { return datepattern.MustCompile(date + clock) }))
	}
	return forms
})

// addaxDates are Addax's default patterns, beyond ISO 8601.
var addaxDates = []*datepattern.Pattern{datepattern.MustCompile("yyyyMMdd"), datepattern.MustCompile("HH:mm:ss")}

// parseTime tries patterns in order. Its error is that of the first.
func parseTime(patterns []*datepattern.Pattern, text []byte) (t time.Time, match int, err error) {
	for i, pattern := range patterns {
		t, failure := pattern.Parse(text)
		if failure == nil {
			return t, i, nil
		}
		if i == 0 {
			err = failure
		}
	}
	return t, -1, err
}

// Parses reports whether one of patterns reads text.
func Parses(patterns []*datepattern.Pattern, text []byte) bool {
	_, match, _ := parseTime(patterns, text)
	return match >= 0
}

// countParsed gives up on values whose first hundred are no such dates.
func countParsed(patterns []*datepattern.Pattern, values [][]byte) (n int) {
	for i, text := range values {
		if Parses(patterns, text) {
			n++
		} else if n == 0 && i == 100 {
			break
		}
	}
	return n
}

// IsUsualDate reports whether text has one of the forms that are inferred, other than ISO 8601.
func IsUsualDate(text []byte) bool {
	return slices.ContainsFunc(dateForms(), func(form dateForm) bool { return Parses(form, text) })
}

// A timeForm is the set of parts that a date or time has. It is 0 for anything else.
type timeForm uint8

const (
	withDate timeForm = 1 << iota
	withClock
	withZone
	withNanos
	// withFarYear is one that a timestamp with nanoseconds cannot reach.
	withFarYear
)

func formIf(part timeForm, has bool) timeForm {
	if has {
		return part
	}
	return 0
}

func (f timeForm) sqlType() tablefunc.Type {
	switch has := func(parts timeForm) bool { return f&parts == parts }; {
	case has(withDate | withZone | withNanos):
		return tablefunc.TimestampTZNS
	case has(withDate | withZone):
		return tablefunc.TimestampTZ
	case has(withDate | withNanos):
		return tablefunc.TimestampNS
	case has(withDate | withClock):
		return tablefunc.Timestamp
	case has(withDate):
		return tablefunc.Date
	case has(withZone):
		return tablefunc.TimeTZ
	case has(withNanos):
		return tablefunc.TimeNS
	}
	return tablefunc.Time
}

func formOfPatterns(patterns []*datepattern.Pattern) (form timeForm) {
	for _, p := range patterns {
		form |= formIf(withDate, p.HasDate()) | formIf(withClock, p.HasTime()) | formIf(withZone, p.HasZone()) | formIf(withNanos, p.FractionDigits() > 6)
	}
	return form
}

// formByPatterns returns the parts that values have, of those that patterns read.
func formByPatterns(patterns []*datepattern.Pattern, values ...[]byte) (form timeForm) {
	for _, text := range values {
		if t, match, _ := parseTime(patterns, text); match >= 0 {
			form |= formOfPatterns(patterns[match:match+1]) | formIf(withNanos, t.Nanosecond()%1000 != 0)
		}
	}
	return form
}

// allowsISO reports whether text that fails the patterns may be read as ISO 8601.
func allowsISO(patterns []*datepattern.Pattern) bool {
	return !slices.ContainsFunc(patterns, func(p *datepattern.Pattern) bool { return strings.Contains(p.String(), "y-d") })
}

// hasZone reports whether an ISO 8601 timestamp has an offset.
func hasZone(text []byte) bool {
	clock := bytes.IndexByte(text, ':')
	return clock >= 0 && bytes.ContainsAny(text[clock:], zoneStarts)
}

// zoneStarts are the first characters of Z, +02:00, UTC and GMT.
const zoneStarts = "Z+-UG"

// inZone returns when the clocks of a zone show what t does. Like DuckDB, it takes the
// later of two such instants, and for a time that was skipped the offset from before.
func inZone(t time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	const day = 24 * time.Hour
	if after := offsetAt(t.Add(day)); offsetAt(t.Add(-after)) == after {
		return t.Add(-after)
	}
	return t.Add(-offsetAt(t.Add(-day)))
}

var isoOffset = datepattern.MustCompile("XXX")

func isInfinity(text []byte) bool { return string(bytes.TrimPrefix(text, []byte("-"))) == "infinity" }

// isoType returns the type that holds values which are all in ISO 8601, or nil.
func isoType(values [][]byte) tablefunc.Type {
	var widest timeForm
	for _, text := range values {
		if isInfinity(text) {
			continue
		}
		_, form := parseISO(text)
		if form == 0 || widest != 0 && (form^widest)&(withDate|withZone) != 0 {
			return nil
		}
		widest |= form
	}
	if widest == 0 || widest&withNanos != 0 && widest&withFarYear != 0 || widest&withDate == 0 && slices.ContainsFunc(values, isInfinity) {
		return nil
	}
	return widest.sqlType()
}

// parseISO reads a date, a time of day, or both and perhaps a zone. Of what a declared type takes,
// it refuses the likely codes, ranges and durations: 12345-1-2, 10:00-11:00 and 24:00.
func parseISO(text []byte) (time.Time, timeForm) {
	dated, colon, zone := countDigits(text) == 4, bytes.IndexByte(text, ':'), time.UTC
	form := formIf(withDate, dated) | formIf(withClock, colon >= 0) | formIf(withZone, hasZone(text))
	if form&withZone != 0 {
		at := colon + bytes.IndexAny(text[colon:], zoneStarts)
		epoch, err := isoOffset.Parse(text[at:])
		if err != nil || !dated {
			return time.Time{}, 0
		}
		text, zone = bytes.TrimSuffix(text[:at], []byte(" ")), epoch.Location()
	}
	m, ok := exact.ParseMoment(text, dated)
	if !ok || bytes.HasSuffix(text[:colon+1], []byte("24:")) || bytes.Contains(text, []byte("BC")) {
		return time.Time{}, 0
	}
	t := time.Date(1970, 1, 1, 0, 0, int(m.Seconds), int(m.Nanos), zone)
	return t, form | formIf(withNanos, m.Nanos%1000 != 0) | formIf(withFarYear, t.Year() < 1678 || t.Year() > 2261)
}

// choosePatterns settles how to read a column that is declared a date or a time.
func (h *Hints) choosePatterns(c *Column, values [][]byte) (problem *record.Fault) {
	switch {
	case c.Patterns != nil:
	case h.Dates != nil:
		c.Patterns, c.alsoISO = h.Dates, allowsISO(h.Dates)
	case c.strict:
		c.fallback = addaxDates
	default:
		c.fallback = addaxDates[:1]
		c.Patterns, _, problem = likeliestPatterns(values)
		c.alsoISO = true
	}
	return problem
}

// inferPatterns makes a column a date if its values all have one of the usual forms.
func (c *Column) inferPatterns(values [][]byte) *record.Fault {
	patterns, matches, problem := likeliestPatterns(values)
	if matches < len(values) {
		return nil
	}
	c.Type, c.Patterns = formByPatterns(patterns, values...).sqlType(), patterns
	return problem
}

// likeliestPatterns returns the form that reads the most values, and how many. There
// is a problem if another form reads as many.
func likeliestPatterns(values [][]byte) (patterns []*datepattern.Pattern, matches int, problem *record.Fault) {
	for _, form := range dateForms() {
		n := countParsed(form, values)
		if n == 0 || n < matches {
			continue
		}
		example := values[slices.IndexFunc(values, func(text []byte) bool { return Parses(form, text) })]
		_, match, _ := parseTime(form, example)
		if n > matches {
			// The pattern that is in use goes first.
			patterns, matches, problem = slices.Clone(form), n, nil
			patterns[0], patterns[match] = patterns[match], patterns[0]
		} else if Parses(patterns, example) {
			problem = &record.Fault{
				Reason: record.Excerpt(example) + " may have the day or the month first",
				Cure:   fmt.Sprintf("give date_format = '%v' or '%v'", patterns[0], form[match]),
			}
		}
	}
	return patterns, matches, problem
}

// TypeOfPatterns returns the type that holds what patterns read.
func TypeOfPatterns(patterns []*datepattern.Pattern) tablefunc.Type {
	return formOfPatterns(patterns).sqlType()
}

// IsISO reports whether text is a date or a time in ISO 8601.
func IsISO(text []byte) bool {
	_, form := parseISO(text)
	return form != 0
}
