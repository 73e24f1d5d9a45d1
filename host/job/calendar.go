package job

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A calendar is how a job reads and writes dates where no plugin names a pattern.
type calendar struct {
	zone *time.Location
	// These are nil unless common.column sets them.
	datetime, date, time *datepattern.Pattern
	// own has those and the extraFormats, in the order in which they are tried.
	own []*datepattern.Pattern
}

var fixedZone = regexp.MustCompile(`^(?:GMT|UTC)([+-])0?(\d\d?)(?::?00)?$`)

func parseCalendar(n node) calendar {
	n.ignore("encoding")
	c := calendar{zone: time.Local, datetime: n.key("datetimeFormat").pattern(), date: n.key("dateFormat").pattern(), time: n.key("timeFormat").pattern()}
	c.own = []*datepattern.Pattern{c.datetime, c.date, c.time}
	for _, extra := range n.key("extraFormats").list() {
		c.own = append(c.own, extra.pattern())
	}
	c.own = slices.DeleteFunc(c.own, func(p *datepattern.Pattern) bool { return p == nil })

	if zone := n.key("timeZone"); !zone.blank() {
		name := zone.text()
		if m := fixedZone.FindStringSubmatch(name); m != nil {
			name = "Etc/GMT" + map[string]string{"+": "-", "-": "+"}[m[1]] + m[2] // these count westward
		}
		var err error
		if c.zone, err = time.LoadLocation(name); err != nil {
			zone.fail("%q is not a time zone; use a name such as Asia/Shanghai", zone.text())
		}
	}
	return c
}

// pattern returns a date pattern, or nil if the value is blank.
func (n node) pattern() *datepattern.Pattern {
	if n.blank() {
		return nil
	}
	pattern, err := datepattern.Compile(n.text())
	if err != nil {
		n.fail("%w", err)
	}
	return pattern
}

// usualPatterns are Addax's default patterns, and ISO 8601.
var usualPatterns = sync.OnceValue(func() (patterns []*datepattern.Pattern) {
	texts := []string{"yyyy-MM-dd", "yyyyMMdd", "HH:mm:ss"}
	for _, clock := range []string{" HH:mm:ss", "'T'HH:mm:ss"} {
		for _, rest := range []string{"", ".SSSSSSSSS", "XXX", ".SSSSSSSSSXXX"} {
			texts = append(texts, "yyyy-MM-dd"+clock+rest)
		}
	}
	for _, text := range texts {
		patterns = append(patterns, datepattern.MustCompile(text))
	}
	return patterns
})

var errNoDate = errors.New("not a date")

// setText stores the date or time that text spells. A time without an offset is one on
// the job's clock, and a column without a zone takes what that clock shows.
func (c *calendar) setText(out *tablefunc.Vector, row int, text []byte) error {
	if c.setBy(c.own, out, row, text) == nil {
		return nil
	}
	_, clock, _ := bytes.Cut(text, []byte(":"))
	hasOffset := bytes.ContainsAny(clock, "Zz+-")
	// The vector's own parser is right where no zone has to be supplied or removed.
	zoned := out.Type() == tablefunc.TimestampTZ || out.Type() == tablefunc.TimeTZ
	if (zoned == hasOffset || strings.HasSuffix(string(text), "infinity")) && out.SetText(row, text) == nil {
		return nil
	}
	return c.setBy(usualPatterns(), out, row, text)
}

func (c *calendar) setBy(patterns []*datepattern.Pattern, out *tablefunc.Vector, row int, text []byte) error {
	for _, pattern := range patterns {
		t, err := pattern.Parse(text)
		switch {
		case err != nil:
			continue
		case pattern.HasZone():
			t = t.In(c.zone)
		case out.Type() == tablefunc.TimestampTZ:
			shown := t
			if t = c.onClock(t); t.Hour() != shown.Hour() || t.Minute() != shown.Minute() {
				return errNoDate // summer time skipped it
			}
		}
		if isClock(out.Type()) && (t.Year() != 1970 || t.YearDay() != 1) {
			return errNoDate
		}
		return out.SetTime(row, t)
	}
	return errNoDate
}

// onClock returns the instant at which the job's clock shows what t does.
func (c *calendar) onClock(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.zone)
}

// patternFor returns the pattern that the job has set for writing v, or nil.
func (c *calendar) patternFor(v value) *datepattern.Pattern {
	switch {
	case v.kind != kindDate:
		return nil
	case v.typ == tablefunc.Date:
		return c.date
	case isClock(v.typ):
		return c.time
	}
	return c.datetime
}
