package each

import (
	"slices"
	"strconv"
	"testing"
)

func TestEach(t *testing.T) {
	numbers, odd := []int{1, 2, 3}, func(n int) bool { return n%2 == 1 }
	if got := Join(numbers, "+", strconv.Itoa); got != "1+2+3" {
		t.Errorf("Join gives %q", got)
	}
	if got, err := Try([]string{"1", "x"}, strconv.Atoi); got != nil || err == nil {
		t.Errorf("Try gives %v, %v", got, err)
	}
	if Map(nil, strconv.Itoa) == nil {
		t.Error("Map gives nil")
	}
	kept := Where(numbers, odd)
	if !slices.Equal(kept, []int{1, 3}) || !slices.Equal(numbers, []int{1, 2, 3}) {
		t.Errorf("Where gives %v, and leaves %v", kept, numbers)
	}
	if !Passes(kept, odd) || !Passes(nil, odd) || Passes(numbers, odd) {
		t.Error("Passes is wrong")
	}
}
