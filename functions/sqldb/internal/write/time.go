package write

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/exact"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// ErrNoZone is for a value that needs a zone where there is none.
var ErrNoZone = errors.New("no zone is known here that would turn an instant into a clock time, or back; convert it in the query, with AT TIME ZONE")

func isDated(d *rdbms.Domain) bool { return rdbms.DateKind <= d.Kind && d.Kind <= rdbms.InstantKind }

// timeConverter returns nil if there is no short way.
func timeConverter(values *tablefunc.Values, d *rdbms.Domain, zone *time.Location) converter {
	t := values.Type()
	if tablefunc.IsTimeOfDay(t) || !isDated(d) {
		return nil
	}
	instant := tablefunc.IsInstant(t)
	var texts *tablefunc.Values // only they tell the sign of an infinity
	return func(row int, v *rdbms.Value) (err error) {
		if at, finite := values.Time(row); finite {
			return setMoment(d, zone, at, instant, v)
		}
		if texts == nil {
			if texts, err = values.Cast(tablefunc.Varchar); err != nil {
				return err
			}
		}
		return parseTime(d, zone, texts.AppendText(nil, row), v)
	}
}

func parseTime(d *rdbms.Domain, zone *time.Location, text []byte, v *rdbms.Value) error {
	m, ok := exact.ParseMoment(text, isDated(d))
	_, clock, _ := bytes.Cut(text, []byte(":"))
	hasOffset := bytes.ContainsAny(clock, "+-Z")
	switch {
	case isDated(d) && ok:
		return setMoment(d, zone, time.Unix(m.Seconds-m.Offset, m.Nanos).UTC(), hasOffset, v)
	case isDated(d):
		sign, known := map[string]int{"infinity": 1, "-infinity": -1}[strings.ToLower(string(text))]
		if !known {
			return errors.New("it is not an ISO 8601 date; read it with strptime in the query")
		}
		v.Odd, v.Float = true, math.Inf(sign)
		return checkFloat(d, v.Float)
	case !ok:
		return errors.New("it is not a time of day")
	case hasOffset && d.Kind == rdbms.TimeKind:
		return errors.New("its offset would be lost; cast it to TIME")
	case !hasOffset && d.Kind == rdbms.ZonedTimeKind:
		return errors.New("it has no offset; cast it to TIMETZ")
	}
	v.Int, v.Offset = m.Seconds*1e9+m.Nanos, int32(m.Offset)
	return checkFraction(d, m.Nanos)
}

// setMoment takes an instant or a clock time, in UTC.
func setMoment(d *rdbms.Domain, zone *time.Location, at time.Time, instant bool, v *rdbms.Value) (err error) {
	if instant != (d.Kind == rdbms.InstantKind) && zone != time.UTC {
		if at, err = rezone(at, instant, zone); err != nil {
			return err
		}
	}
	switch v.Time, v.Odd = at, false; {
	case !d.Latest.IsZero() && (at.Before(d.Earliest) || at.After(d.Latest)):
		return errRange
	case d.Kind != rdbms.DateKind:
		return checkFraction(d, int64(at.Nanosecond()))
	case at.Unix()%exact.SecondsPerDay != 0 || at.Nanosecond() != 0:
		return errors.New("its time of day would be lost; cast it to DATE")
	}
	return nil
}

// rezone returns the clock time of an instant, or the instant of a clock time. Of one that occurs
// twice it takes the later, as DuckDB's CAST does.
func rezone(at time.Time, instant bool, zone *time.Location) (time.Time, error) {
	if zone == nil {
		return at, ErrNoZone
	}
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	if instant {
		return at.Add(offset(at)), nil
	}
	for _, near := range [...]time.Duration{24 * time.Hour, 0, -24 * time.Hour} {
		if guess := offset(at.Add(near)); offset(at.Add(-guess)) == guess {
			return at.Add(-guess), nil
		}
	}
	return at, fmt.Errorf("the clocks of %v skip that time; name its zone in the query, with AT TIME ZONE", zone)
}

var nanosPerDigit = [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func checkFraction(d *rdbms.Domain, nanos int64) error {
	if nanos != 0 && nanos%nanosPerDigit[min(d.Scale, 9)] != 0 {
		return fmt.Errorf("the column keeps %d digits of a second; cut it in the query, as by date_trunc, or widen the column", d.Scale)
	}
	return nil
}
