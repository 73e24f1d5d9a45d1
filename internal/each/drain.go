package each

import "iter"

// Drain gives every element to use, and stops at the first failure of either.
func Drain[T any](all iter.Seq2[T, error], use func(T) error) error {
	for one, err := range all {
		if err == nil {
			err = use(one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
