package datepattern

import (
	"strings"
	"testing"
	"time"
)

// Each text is both what the pattern reads and what it writes.
var spellings = []struct{ pattern, text, iso string }{
	{"yyyy.MM.dd", "2024.02.29", "2024-02-29T00:00:00Z"},
	{"yyyyMMddHHmmssSSS", "20240102030405678", "2024-01-02T03:04:05.678Z"},
	{"yyyy年M月d日", "2024年1月2日", "2024-01-02T00:00:00Z"},
	{"dd/MM/yy", "31/12/99", "1999-12-31T00:00:00Z"},
	{"YYYY-MM-dd hh:mm", "2024-12-30 12:00", "2024-12-30T12:00:00Z"},
	{"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "2024-01-02T03:04:05.123456+05:30", "2024-01-02T03:04:05.123456+05:30"},
	{"yyyy-MM-dd HH:mmZ", "2024-01-02 03:04-0800", "2024-01-02T03:04:00-08:00"},
	{"yyyy-MM-dd HHX", "2024-01-02 03Z", "2024-01-02T03:00:00Z"},
	{"EEE, d MMM yyyy kk:mm z", "Tue, 2 Jan 2024 24:04 GMT+08:00", "2024-01-02T00:04:00+08:00"},
	{"EEEE MMMM d yyyy u", "Sunday September 1 2024 7", "2024-09-01T00:00:00Z"},
	{"h 'o''clock' a", "12 o'clock AM", "1970-01-01T00:00:00Z"},
	{"KK:mm a", "00:30 PM", "1970-01-01T12:30:00Z"},
	{"yyyyDDD", "2024366", "2024-12-31T00:00:00Z"},
	{"''yy", "'24", "2024-01-01T00:00:00Z"},
}

func TestParseAndFormat(t *testing.T) {
	for _, c := range spellings {
		p := MustCompile(c.pattern)
		got, err := p.Parse([]byte(c.text))
		if err != nil || got.Format(time.RFC3339Nano) != c.iso || string(p.Append(nil, got)) != c.text {
			t.Errorf("%s of %q = %v, %v; written as %q", c.pattern, c.text, got, err, string(p.Append(nil, got)))
		}
		text, buffer := []byte(c.text), make([]byte, 0, 64)
		if n := testing.AllocsPerRun(10, func() { got, _ = p.Parse(text); p.Append(buffer, got) }); n > 0 {
			t.Errorf("%s allocates %v times", c.pattern, n)
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range [][3]string{
		{"yyyy-MM-dd", "2024-1-2", "2024-01-02T00:00:00Z"},
		{"dd-MMM-yy", "02-JAN-2024", "2024-01-02T00:00:00Z"},
		{"ss.SSS", "05.5", "1970-01-01T00:00:05.5Z"},
		{"yyyy-MM-dd", "2023-02-29", "there is no such day"},
		{"yyyy-MM-dd", "2024-13-01", "no valid month"},
		{"yyyy-MM-dd", "24-01-01", "no valid year"},
		{"yyyy-MM-dd", "2024/01/01", "it has another form"},
		{"yyyy-MM-dd", "2024-01-02T03:04:05", "text is left over"},
		{"yyyyMMdd", "2024011", "no valid day"},
		{"yyyyDDD", "2023366", "there is no such day"},
		{"HH:mm", "24:00", "no valid hour"},
		{"HH:mm a", "03:00 PM", "two values for the hour"},
		{"MM HH:MM", "01 10:02", "two values for the month"},
		{"E yyyy-MM-dd", "Mon 2024-01-02", "the weekday is not that of the date"},
		{"HH z", "10 CST", "no valid time zone"},
		{"yyyy", "", "no valid year"},
	} {
		parsed, err := MustCompile(c[0]).Parse([]byte(c[1]))
		got := parsed.Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if got != c[2] {
			t.Errorf("%s of %q = %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for pattern, want := range map[string]string{
		"":              "no field",
		"%Y-%m-%d":      "as Java does",
		"yyyy-MM-ddTHH": "write 'T'",
		"yyyy 'at":      "not closed",
		"yyyy-mm-dd":    "the month is MM",
		"YYYY-MM-DD":    "the day of the month is dd",
		"HH:mm:SS":      "the second is ss",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%q) = %v, want %q", pattern, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.pattern, c.text)
	}
	full := MustCompile("yyyy-MM-dd HH:mm:ss.SSSSSSSSSXXX")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if err != nil {
			return
		}
		parsed, err := p.Parse([]byte(text))
		if err != nil {
			return
		}
		p.Append(nil, parsed)
		if again, err := full.Parse(full.Append(nil, parsed)); err != nil || !again.Equal(parsed) {
			t.Errorf("%v came back as %v, %v", parsed, again, err)
		}
	})
}
