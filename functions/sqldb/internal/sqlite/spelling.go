package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A spelling is how a column has its times or UUIDs. Each program spells them in its own way, and
// SQLite compares what is stored: in another spelling a key would not match, and a time would sort wrongly.
type spelling struct {
	// separator stands between a date and its time of day, and zone after that.
	separator, zone string
	// digits is the length to which a fraction is padded. Unless always is set, whole seconds have none.
	digits int
	always bool
	// upper and blob are for UUIDs.
	upper, blob bool
}

// sampleRows is how many rows at each end of a table show its spellings.
const sampleRows = 200

// learnSpelling fails if rows are matched by f, and its values have no one spelling that we know.
func (l *loader) learnSpelling(ctx context.Context, c rdbms.Conn, f *rdbms.Field) (spelling, error) {
	var usual spelling
	switch f.Kind {
	case rdbms.InstantKind:
		usual.zone = "+00:00"
	case rdbms.DateKind:
		if f.From == tablefunc.Varchar { // which keeps its own time of day
			return usual, nil
		}
	case rdbms.TimestampKind, rdbms.TimeKind, rdbms.UUIDKind, rdbms.BooleanKind:
	default:
		return usual, nil
	}
	samples, err := l.sample(ctx, c, f)
	if len(samples) == 0 {
		return usual, err
	}
	s := spellingOf(samples)
	odd := slices.IndexFunc(samples, func(stored string) bool { return !s.spells(stored, f.Kind) })
	switch {
	case odd < 0:
		// A zone makes instants of the times, whatever the column is called.
		if f.Kind == rdbms.TimestampKind && s.zone != "" && (tablefunc.IsInstant(f.From) || f.From == tablefunc.Varchar) {
			f.Kind = rdbms.InstantKind
		}
		return s, nil
	case l.matchesBy(f):
		return usual, fmt.Errorf("the key %q has values such as %s, which SQLite would not match with the same ones in another spelling: "+
			"respell them all alike, or write to another table and merge the rows with sql_query", f.Name, strings.Join(slices.Compact([]string{samples[0], samples[odd]}), " and "))
	}
	return usual, nil
}

func (l *loader) matchesBy(f *rdbms.Field) bool {
	if l.Mode == rdbms.Ignore {
		return slices.Contains(slices.Concat(l.Unique...), f.Name)
	}
	return l.Mode != rdbms.Insert && slices.Contains(l.Key, f)
}

// sample returns some values of a column as constants. A view might take long to give any.
func (l *loader) sample(ctx context.Context, c rdbms.Conn, f *rdbms.Field) ([]string, error) {
	if l.view {
		return nil, nil
	}
	last := cmp.Or(each.Join(l.Primary, ", ", func(name string) string { return quote(name) + " DESC" }), "_rowid_ DESC")
	rows, err := c.Texts(ctx, fmt.Sprintf(`SELECT quote(v) FROM (SELECT * FROM (SELECT %s v FROM %s LIMIT %d)
		UNION ALL SELECT * FROM (SELECT %[1]s FROM %[2]s ORDER BY %[4]s LIMIT %[3]d))
		WHERE v NOT IN ('', 'infinity', '-infinity')`, quote(f.Name), l.SQL, sampleRows, last))
	return each.Map(rows, func(row []string) string { return row[0] }), err
}

var (
	storedTime = regexp.MustCompile(`^'(-?\d{4,}-\d\d-\d\d)?([ T])?(?:(\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|\+00|\+00:00)?)?'$`)
	storedUUID = regexp.MustCompile(`^'[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}'$`)
)

// The groups of storedTime.
const (
	datePart = iota + 1
	separatorPart
	clockPart
	fractionPart
	zonePart
)

// spellingOf returns the only spelling that the samples could all have.
func spellingOf(samples []string) spelling {
	s := spelling{always: true, blob: strings.HasPrefix(samples[0], "X'")}
	for _, stored := range samples {
		s.upper = s.upper || strings.ContainsAny(stored, "ABCDEF")
		if parts := storedTime.FindStringSubmatch(stored); parts != nil {
			s.separator, s.zone = cmp.Or(s.separator, parts[separatorPart]), cmp.Or(s.zone, parts[zonePart])
			s.always = s.always && parts[fractionPart] != ""
			if strings.HasSuffix(parts[fractionPart], "0") {
				s.digits = len(parts[fractionPart])
			}
		}
	}
	return s
}

// spells reports whether we would store a value as it is stored.
func (s spelling) spells(stored string, kind rdbms.Kind) bool {
	switch {
	case kind == rdbms.BooleanKind:
		return stored == "0" || stored == "1"
	case kind == rdbms.UUIDKind && s.blob:
		return strings.HasPrefix(stored, "X'")
	case kind == rdbms.UUIDKind:
		return storedUUID.MatchString(stored) && (!s.upper || stored == strings.ToUpper(stored))
	}
	parts := storedTime.FindStringSubmatch(stored)
	if parts == nil {
		return false
	}
	plain := strings.TrimSuffix(parts[clockPart]+"."+strings.TrimRight(parts[fractionPart], "0"), ".")
	if kind == rdbms.DateKind {
		plain = parts[datePart]
	} else if kind != rdbms.TimeKind {
		plain = parts[datePart] + " " + plain
	}
	return stored == "'"+string(s.respell([]byte(plain), kind))+"'"
}

// respell takes a date or a time as its Domain spells it, and changes it in place.
func (s spelling) respell(text []byte, kind rdbms.Kind) []byte {
	if kind == rdbms.DateKind {
		if s.separator == "" {
			return text
		}
		text = append(text, " 00:00:00"...)
	}
	if space := bytes.IndexByte(text, ' '); space >= 0 && s.separator != "" {
		text[space] = s.separator[0]
	}
	if s.digits > 0 {
		_, fraction, has := bytes.Cut(text, []byte("."))
		if !has && s.always {
			text, has = append(text, '.'), true
		}
		for n := len(fraction); has && n < s.digits; n++ {
			text = append(text, '0')
		}
	}
	return append(text, s.zone...)
}

func (s spelling) appendUUID(dst []byte, f *rdbms.Field, v *rdbms.Value) []byte {
	if s.blob {
		return appendBytes(dst, blobTag, v.Text)
	}
	text := f.Spell(make([]byte, 0, 36), v)
	if s.upper {
		text = bytes.ToUpper(text)
	}
	return appendBytes(dst, textTag, text)
}
