package ranges

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Whatever happens to a table, the ledger ends with its digests, in ranges of a fit size.
func TestTheLedgerFollowsATable(t *testing.T) {
	for seed := range uint64(8) {
		random, rows, l := rand.New(rand.NewPCG(seed, 1)), map[int64]int64{}, newLedger()
		digests := func() []int64 {
			sums := make([]int64, len(l))
			for place, hash := range rows {
				sums[l.find(place)] = (sums[l.find(place)] + hash) % digestModulus
			}
			return sums
		}
		for _, size := range []int{100, 10_000, 9_990, 100, 0, 300} {
			for place := range maps.Keys(rows) {
				if len(rows) > size {
					delete(rows, place)
				}
			}
			for len(rows) < size {
				rows[int64(random.Uint64())>>random.IntN(64)] = random.Int64N(1 << 60)
			}
			changed := l.differing(digests())
			l = l.without(changed).with(func(yield func(int64, int64) bool) {
				for _, place := range slices.Sorted(maps.Keys(rows)) {
					if changed[l.find(place)] && !yield(place, rows[place]) {
						return
					}
				}
			}, rowGrain.size(int64(size))).compact(rowGrain)

			text, _ := l.MarshalText()
			var read ledger
			if err := read.UnmarshalText(text); err != nil || !slices.Equal(read, l) {
				t.Fatalf("seed %d: the ledger reads back otherwise: %v", seed, err)
			}
			if slices.Contains(l.differing(digests()), true) || l.rows() != int64(size) || rowGrain.lumpy(l.largest(), l.rows()) || len(l) > 2*size/int(rowGrain.size(int64(size)))+1 {
				t.Fatalf("seed %d: %d rows give a ledger of %d in %d ranges", seed, size, l.rows(), len(l))
			}
			if !slices.IsSortedFunc(l, func(a, b keyRange) int { return cmp.Compare(a.first, b.first) }) {
				t.Fatalf("seed %d: the ranges are out of order", seed)
			}
		}
	}
}

func TestBookmarks(t *testing.T) {
	now := time.Date(2024, 6, 1, 12, 0, 0, 0, time.UTC)
	at := func(offset time.Duration) string { return decimal(now.Add(offset).Unix()) }
	many := func(value string, first ...string) []string {
		return append(first, slices.Repeat([]string{value}, margin-len(first))...)
	}
	for name, c := range map[string]struct {
		kind   cursorKind
		values []string
		want   string
	}{
		"an instant":                  {instants, many(at(-time.Hour)), at(-70 * time.Minute)},
		"stamps in the future":        {instants, many(at(-time.Hour), "Infinity", at(1e6*time.Hour), at(time.Minute)), at(-70 * time.Minute)},
		"all in the future":           {instants, many(at(time.Hour)), at(-10 * time.Minute)},
		"a clock to the east":         {clocks, many(at(9 * time.Hour)), at(9*time.Hour - 70*time.Minute)},
		"a stray clock time":          {clocks, many(at(-5*time.Hour), at(-time.Hour)), at(-5*time.Hour - 70*time.Minute)},
		"a lone stray clock time":     {clocks, []string{at(3 * time.Hour)}, at(-14*time.Hour - 70*time.Minute)},
		"a day":                       {days, many(at(-12 * time.Hour)), at(-36 * time.Hour)},
		"a stray number":              {numbers, many("50", "999999999999"), "49"},
		"a fraction":                  {numbers, many("-0.5"), "-2"},
		"milliseconds":                {numbers, many("1700000600000"), "1700000000000"},
		"NaN":                         {numbers, many("NaN"), ""},
		"text in UTC":                 {texts, many("2024-05-01T10:00:00.5Z"), "2024-05-01 08:50:00"},
		"text with an offset":         {texts, many("2024-05-01 10:00:00+02:00"), "2024-04-30 04:50:00"},
		"a date as text":              {texts, many("2024-05-01", "9999-12-31", "never"), "2024-04-30 00:00:00"},
		"digits":                      {texts, many("0100"), "0099"},
		"other text":                  {texts, many("01HX", "zzz"), "01HX"},
		"an ObjectId":                 {objectIDs, many("665000ff0123456789abcdef"), "664ffea70000000000000000"},
		"no values, so all rows read": {instants, nil, ""},
	} {
		if b, err := bookmarkOf("c", c.kind, c.values, now); err != nil || b.Since != c.want {
			t.Errorf("%s: the bookmark is %q, %v; want %q", name, b.Since, err, c.want)
		}
	}
	for _, date := range []string{"12/31/2024", "1.5.2024 10:00", "Wed, 01 May 2024 10:00:00 GMT", "Wed May  1 10:00:00 2024"} {
		if _, err := bookmarkOf("c", texts, []string{date}, now); err == nil {
			t.Errorf("%q is taken for a cursor", date)
		}
	}
}
