package flow

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/internal/datepattern"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Calendar is how a job reads and writes dates where no plugin names a pattern.
type Calendar struct {
	Zone *time.Location
	// These are nil unless common.column sets them.
	datetime, date, time *datepattern.Pattern
	// own has those and the extraFormats, in the order in which they are tried.
	own []*datepattern.Pattern
}

var fixedZone = regexp.MustCompile(`^(?:GMT|UTC)([+-])0?(\d\d?)(?::?00)?$`)

// ParseCalendar reads a job's common.column.
func ParseCalendar(n config.Node) Calendar {
	n.Ignore("encoding")
	c := Calendar{Zone: time.Local, datetime: n.Key("datetimeFormat").Pattern(), date: n.Key("dateFormat").Pattern(), time: n.Key("timeFormat").Pattern()}
	c.own = []*datepattern.Pattern{c.datetime, c.date, c.time}
	for _, extra := range n.Key("extraFormats").List() {
		c.own = append(c.own, extra.Pattern())
	}
	c.own = slices.DeleteFunc(c.own, func(p *datepattern.Pattern) bool { return p == nil })

	if zone := n.Key("timeZone"); !zone.Blank() {
		name := zone.Text()
		if m := fixedZone.FindStringSubmatch(name); m != nil {
			name = "Etc/GMT" + map[string]string{"+": "-", "-": "+"}[m[1]] + m[2] // these count westward
		}
		var err error
		if c.Zone, err = time.LoadLocation(name); err != nil {
			zone.Fail("%q is not a time zone; use a name such as Asia/Shanghai", zone.Text())
		}
	}
	return c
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

// setText stores the date or time that text spells. A time without an offset is one on
// the job's clock, and a column without a zone takes what that clock shows.
func (c *Calendar) setText(out *tablefunc.Vector, row int, text []byte) error {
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

func (c *Calendar) setBy(patterns []*datepattern.Pattern, out *tablefunc.Vector, row int, text []byte) error {
	for _, pattern := range patterns {
		t, err := pattern.Parse(text)
		switch {
		case err != nil:
			continue
		case pattern.HasZone():
			t = t.In(c.Zone)
		case out.Type() == tablefunc.TimestampTZ:
			shown := t
			if t = c.onClock(t); t.Hour() != shown.Hour() || t.Minute() != shown.Minute() {
				return ErrUnfit // summer time skipped it
			}
		}
		if tablefunc.IsTimeOfDay(out.Type()) && (t.Year() != 1970 || t.YearDay() != 1) {
			return ErrUnfit
		}
		return out.SetTime(row, t)
	}
	return ErrUnfit
}

// onClock returns the instant at which the job's clock shows what t does.
func (c *Calendar) onClock(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.Zone)
}

// patternFor returns the pattern that the job has set for writing v, or nil.
func (c *Calendar) patternFor(v Value) *datepattern.Pattern {
	switch {
	case v.Kind != Date:
		return nil
	case v.Type == tablefunc.Date:
		return c.date
	case tablefunc.IsTimeOfDay(v.Type):
		return c.time
	}
	return c.datetime
}
