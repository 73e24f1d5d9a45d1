// Package each has the loops over a slice that package slices lacks.
package each

import (
	"slices"
	"strings"
)

// Map converts every element. Its result is never nil.
func Map[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}

// Join spells every element, with a separator between them.
func Join[T any](all []T, separator string, spell func(T) string) string {
	return strings.Join(Map(all, spell), separator)
}

// Where returns a new slice of the elements that pass a test.
func Where[T any](all []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !test(one) })
}

// Passes reports whether no element fails a test.
func Passes[T any](all []T, test func(T) bool) bool {
	return !slices.ContainsFunc(all, func(one T) bool { return !test(one) })
}

// Try is Map for a conversion that may fail. It stops at the first error, and gives nil for no elements.
func Try[From, To any](all []From, convert func(From) (To, error)) (converted []To, err error) {
	for _, one := range all {
		next, err := convert(one)
		if err != nil {
			return nil, err
		}
		converted = append(converted, next)
	}
	return converted, nil
}
