package txt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A dateForm is one way to write a date, alone and with each usual way to write a time.
type dateForm struct {
	patterns []*datepattern.Pattern
}

var dateForms = sync.OnceValue(func() (forms []dateForm) {
	for _, date := range []string{
		"yyyy/M/d", "yyyy.M.d", "yyyy年M月d日", "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy", "MMM d yyyy",
		"dd/MM/yyyy", "MM/dd/yyyy", "dd.MM.yyyy", "MM.dd.yyyy", "dd-MM-yyyy", "MM-dd-yyyy",
	} {
		var form dateForm
		for _, clock := range []string{"", " HH:mm:ss", " HH:mm", " HH:mm:ss.SSS", " h:mm:ss a", " h:mm a"} {
			form.patterns = append(form.patterns, datepattern.MustCompile(date+clock))
		}
		forms = append(forms, form)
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

func parses(patterns []*datepattern.Pattern, text []byte) bool {
	_, match, _ := parseTime(patterns, text)
	return match >= 0
}

// countParsed gives up on values whose first hundred are no such dates.
func countParsed(patterns []*datepattern.Pattern, values [][]byte) (n int) {
	for i, text := range values {
		if parses(patterns, text) {
			n++
		} else if n == 0 && i == 100 {
			break
		}
	}
	return n
}

func typeOfPatterns(patterns []*datepattern.Pattern) tablefunc.Type {
	has := func(test func(*datepattern.Pattern) bool) bool { return slices.ContainsFunc(patterns, test) }
	date, zone := has((*datepattern.Pattern).HasDate), has((*datepattern.Pattern).HasZone)
	switch {
	case !date && zone:
		return tablefunc.TimeTZ
	case !date:
		return tablefunc.Time
	case zone:
		return tablefunc.TimestampTZ
	case has(func(p *datepattern.Pattern) bool { return p.FractionDigits() > 6 }):
		return tablefunc.TimestampNS
	case has((*datepattern.Pattern).HasTime):
		return tablefunc.Timestamp
	}
	return tablefunc.Date
}

// allowsISO reports whether text that fails the patterns may be read as ISO 8601.
func allowsISO(patterns []*datepattern.Pattern) bool {
	return !slices.ContainsFunc(patterns, func(p *datepattern.Pattern) bool { return strings.Contains(p.String(), "y-d") })
}

// hasZone reports whether an ISO 8601 timestamp has an offset.
func hasZone(text []byte) bool {
	clock := bytes.IndexByte(text, ':')
	return clock >= 0 && bytes.ContainsAny(text[clock:], "Z+-")
}

var (
	isoDate   = []*datepattern.Pattern{datepattern.MustCompile("yyyy-MM-dd")}
	isoOffset = []*datepattern.Pattern{datepattern.MustCompile("XXX")}
	isoClocks = []*datepattern.Pattern{
		datepattern.MustCompile("HH:mm:ss"), datepattern.MustCompile("HH:mm:ss.S"), datepattern.MustCompile("HH:mm"),
	}
)

// isoType returns the type that holds values which are all in ISO 8601, or nil.
func isoType(values [][]byte) tablefunc.Type {
	var widest tablefunc.Basic
	for _, text := range values {
		if string(bytes.TrimPrefix(text, []byte("-"))) == "infinity" && widest != tablefunc.Time {
			continue
		}
		t := isoTypeOf(text)
		if t == 0 || widest != 0 && t != widest && (isolated(t) || isolated(widest)) {
			return nil
		}
		widest = max(widest, t)
	}
	if widest == 0 {
		return nil
	}
	return widest
}

// isolated reports whether values of t can share a column with no other form.
func isolated(t tablefunc.Basic) bool { return t == tablefunc.Time || t == tablefunc.TimestampTZ }

func isoTypeOf(text []byte) tablefunc.Basic {
	cut := bytes.IndexAny(text, "T ")
	switch {
	case cut < 0 && parses(isoDate, text):
		return tablefunc.Date
	case cut < 0 && fractionOfClock(text)%1000 == 0:
		return tablefunc.Time
	case cut < 0 || !parses(isoDate, text[:cut]):
		return 0
	}
	clock := text[cut+1:]
	if zone := bytes.IndexAny(clock, "Z+-"); zone >= 0 {
		if parses(isoOffset, clock[zone:]) && fractionOfClock(bytes.TrimSuffix(clock[:zone], []byte(" ")))%1000 == 0 {
			return tablefunc.TimestampTZ
		}
		return 0
	}
	switch nanos := fractionOfClock(clock); {
	case nanos < 0:
		return 0
	case nanos%1000 != 0:
		return tablefunc.TimestampNS
	}
	return tablefunc.Timestamp
}

// fractionOfClock returns the nanoseconds of a time of day, or -1 if text is none.
func fractionOfClock(text []byte) int {
	t, match, _ := parseTime(isoClocks, text)
	if match < 0 || countDigits(text[bytes.IndexByte(text, ':')+1:]) != 2 { // 3:1 is a score
		return -1
	}
	return t.Nanosecond()
}

// choosePatterns settles how to read a column that is declared a date or a time.
func (p *readPlan) choosePatterns(c *column, values [][]byte) (problem *fault) {
	switch {
	case c.patterns != nil:
	case p.dates != nil:
		c.patterns, c.alsoISO = p.dates, allowsISO(p.dates)
	case c.strict:
		c.fallback = addaxDates
	default:
		c.fallback = addaxDates[:1]
		c.patterns, _, problem = likeliestPatterns(values)
		c.alsoISO = true
	}
	return problem
}

// inferPatterns makes a column a date if its values all have one of the usual forms.
func (c *column) inferPatterns(values [][]byte) *fault {
	patterns, matches, problem := likeliestPatterns(values)
	if matches < len(values) {
		return nil
	}
	c.Type, c.patterns = tablefunc.Date, patterns
	if slices.ContainsFunc(values, func(text []byte) bool { return bytes.IndexByte(text, ':') >= 0 }) {
		c.Type = tablefunc.Timestamp
	}
	return problem
}

// likeliestPatterns returns the form that reads the most values, and how many. There
// is a problem if another form reads as many.
func likeliestPatterns(values [][]byte) (patterns []*datepattern.Pattern, matches int, problem *fault) {
	for _, form := range dateForms() {
		n := countParsed(form.patterns, values)
		if n == 0 || n < matches {
			continue
		}
		example := values[slices.IndexFunc(values, func(text []byte) bool { return parses(form.patterns, text) })]
		_, match, _ := parseTime(form.patterns, example)
		if n > matches {
			// The pattern that is in use goes first.
			patterns, matches, problem = slices.Clone(form.patterns), n, nil
			patterns[0], patterns[match] = patterns[match], patterns[0]
		} else if parses(patterns, example) {
			problem = &fault{
				reason: excerpt(example) + " may have the day or the month first",
				cure:   fmt.Sprintf("give date_format = '%v' or '%v'", patterns[0], form.patterns[match]),
			}
		}
	}
	return patterns, matches, problem
}
