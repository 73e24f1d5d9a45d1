package exact

import (
	"testing"
	"time"
)

func TestEachDateIsTheDayThatTimeCounts(t *testing.T) {
	for _, year := range []int{-9_999_999, -401, -2, 1599, 1899, 1968, 9_999_995} {
		for day := range 4 * 366 {
			date := time.Date(year, time.January, 1+day, 0, 0, 0, 0, time.UTC)
			if m, ok := ParseMoment(date.AppendFormat(nil, time.DateOnly), true); !ok || m.Seconds != date.Unix() {
				t.Fatalf("%v is %v, %v", date, m, ok)
			}
		}
	}
}
