package each

import (
	"errors"
	"io"
	"testing"
)

func TestDrainStopsAtTheFirstFailure(t *testing.T) {
	numbers := func(yield func(int, error) bool) { _ = yield(1, nil) && yield(2, nil) && yield(4, io.EOF) }
	for refusal, want := range map[error]struct {
		sum int
		err error
	}{nil: {3, io.EOF}, io.ErrClosedPipe: {1, io.ErrClosedPipe}} {
		sum := 0
		err := Drain(numbers, func(n int) error {
			sum += n
			return refusal
		})
		if sum != want.sum || !errors.Is(err, want.err) {
			t.Errorf("got %d and %v, want %v", sum, err, want)
		}
	}
}
