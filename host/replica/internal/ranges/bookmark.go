package ranges

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
)

// A bookmark is the least value of a cursor that the next run reads.
type bookmark struct {
	Column string `json:"column"`
	// Kind is "" if every row is read.
	Kind  cursorKind `json:"kind,omitempty"`
	Since string     `json:"since,omitempty"`
}

// A cursorKind says how a cursor's values are spelt and compared.
type cursorKind string

const (
	// These three are spelt as seconds since 1970. A clock is a time without a zone.
	instants cursorKind = "instant"
	clocks   cursorKind = "clock"
	days     cursorKind = "day"

	numbers   cursorKind = "number"
	objectIDs cursorKind = "objectId"
	// Text is told apart by its values.
	texts      cursorKind = "text"
	timeTexts  cursorKind = "time text"
	digitTexts cursorKind = "digits"
)

// A row is stamped before it commits, so it may appear after rows with later stamps. A bookmark
// therefore lies back by some rows, which also outweighs a stray high value, and then by some time.
const (
	timeMargin, margin = 100, 1000 // rows
	overlap            = 10 * time.Minute
	// A clock is put back in autumn, and may be that of any zone.
	autumn, zones = time.Hour, 14 * time.Hour
)

var (
	isoTime   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)[\d:.]* ?(Z|UTC|[+-][\d:]+)?)?$`)
	allDigits = regexp.MustCompile(`^\d+$`)
	localDate = regexp.MustCompile(`^(?:\d\d?[/.-]\d\d?[/.-]\d{4}|[A-Za-z]{3},? \d\d?,? .*\d{4}|[A-Za-z]{3} [A-Za-z]{3} +\d\d? )`)
)

// bookmarkOf takes a cursor's highest values, up to the margin, in descending order.
func bookmarkOf(column string, kind cursorKind, values []string, now time.Time) (b bookmark, err error) {
	if b.Column = column; len(values) == 0 {
		return b, nil
	}
	last := values[len(values)-1]
	switch b.Kind = kind; kind {
	case instants, clocks, days:
		var times []time.Time
		for _, value := range values {
			if seconds, err := strconv.ParseInt(value, 10, 64); err == nil { // and not infinity
				times = append(times, time.Unix(seconds, 0))
			}
		}
		b.Since = decimal(timeBefore(kind, times, now).Unix())
	case numbers:
		if b.Since = numberBefore(last); b.Since == "" {
			b.Kind = ""
		}
	case objectIDs:
		times := each.Map(values, func(id string) time.Time {
			seconds, _ := strconv.ParseInt(id[:8], 16, 64) // the server wrote it
			return time.Unix(seconds, 0)
		})
		b.Since = fmt.Sprintf("%08x%016d", max(timeBefore(instants, times, now).Unix(), 0), 0)
	default:
		return textBookmark(column, values, now)
	}
	return b, nil
}

func textBookmark(column string, values []string, now time.Time) (bookmark, error) {
	kind, shifted, times := clocks, false, []time.Time(nil)
	for _, value := range values {
		if parts := isoTime.FindStringSubmatch(value); parts != nil {
			if parts[2] == "" {
				kind, parts[2] = days, "00:00"
			}
			if t, err := time.Parse("2006-01-02 15:04", parts[1]+" "+parts[2]); err == nil {
				times, shifted = append(times, t), shifted || strings.Trim(parts[3], "ZUTC+-0:") != ""
			}
		}
	}
	switch last := values[len(values)-1]; {
	case slices.ContainsFunc(values, localDate.MatchString):
		return bookmark{}, fmt.Errorf("--cursor %s: a date such as %q does not grow as text: choose another column, or leave --cursor out",
			column, values[slices.IndexFunc(values, localDate.MatchString)])
	case len(times) > 0:
		since := timeBefore(kind, times, now)
		if shifted { // a later time may be written in another zone
			since = since.Add(-2 * zones)
		}
		return bookmark{column, timeTexts, since.UTC().Format(time.DateTime)}, nil
	case allDigits.MatchString(last):
		since := numberBefore(last)
		if since == "-1" {
			since = "0"
		}
		return bookmark{column, digitTexts, strings.Repeat("0", len(last)-len(since)) + since}, nil
	default:
		return bookmark{column, texts, last}, nil
	}
}

// timeBefore takes times in descending order, and heeds none that is yet to come.
func timeBefore(kind cursorKind, times []time.Time, now time.Time) time.Time {
	back, unsure := overlap, time.Duration(0)
	switch kind {
	case clocks:
		back, unsure = overlap+autumn, zones
	case days:
		back, unsure = 24*time.Hour, zones
	}
	past := each.Where(times, func(t time.Time) bool { return !t.After(now.Add(unsure)) })
	if len(past) == 0 {
		return now.Add(-unsure - back)
	}
	since := past[min(len(past), timeMargin)-1]
	if len(past) < timeMargin && since.After(now.Add(-unsure)) { // too few to show the writer's zone
		since = now.Add(-unsure)
	}
	return since.Add(-back)
}

// numberBefore returns an integer, or "" for NaN and the like. A number as large as the seconds since
// 1970, or as their thousandths, millionths or billionths, is taken for a time.
func numberBefore(text string) string {
	value, ok := new(big.Rat).SetString(text)
	if !ok {
		return ""
	}
	whole, back := new(big.Int).Div(value.Num(), value.Denom()), int64(1)
	for unit := int64(1); unit <= 1e9 && whole.Cmp(big.NewInt(1e9*unit)) >= 0; unit *= 1000 {
		back = int64(overlap.Seconds()) * unit
	}
	return whole.Sub(whole, big.NewInt(back)).String()
}

// isAbove reports whether the bookmark lies beyond a value of a kind, as far as the engine can tell.
func (b bookmark) isAbove(kind cursorKind, value string) bool {
	since, isNumber := new(big.Rat).SetString(b.Since)
	other, ok := new(big.Rat).SetString(value)
	return kind == b.Kind && kind != texts && kind != objectIDs && isNumber && ok && since.Cmp(other) > 0
}

// time returns that of a bookmark in seconds.
func (b bookmark) time() time.Time {
	seconds, _ := strconv.ParseInt(b.Since, 10, 64) // bookmarkOf wrote it
	return time.Unix(seconds, 0).UTC()
}

// timeBounds are for a time as text, which has a space or a T after its date. A later one is
// from spaced up to gap, or from lettered on.
func (b bookmark) timeBounds() (spaced, gap, lettered string) {
	date, clock, _ := strings.Cut(strings.TrimSuffix(b.Since, ":00"), " ")
	if clock == "00:00" {
		return date, date, date
	}
	return date + " " + clock, date + "T", date + "T" + clock
}
