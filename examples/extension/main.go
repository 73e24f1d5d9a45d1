// Command extension is a DuckDB extension with one table function. In this folder:
//
//	go run github.com/gadwall-db/gadwall/tablefunc/extension/build -o primes.duckdb_extension
//	duckdb -unsigned -c "LOAD './primes.duckdb_extension'; FROM prime_factors(100)"
package main

import (
	"context"
	"iter"

	"github.com/gadwall-db/gadwall/tablefunc"
	"github.com/gadwall-db/gadwall/tablefunc/extension"
)

type number struct {
	N       int64
	Factors []int64
}

var primeFactors = tablefunc.FromSeq(tablefunc.Spec{
	Name:   "prime_factors",
	Doc:    "The numbers from 2 up, each with its prime factors.",
	Params: []tablefunc.Param{{Name: "last", Type: tablefunc.BigInt, Doc: "The last number."}},
}, func(_ context.Context, args *tablefunc.Args) iter.Seq2[number, error] {
	return func(yield func(number, error) bool) {
		for n, last := int64(2), args.Int("last"); n <= last; n++ {
			if !yield(number{n, factors(n)}, nil) {
				return
			}
		}
	}
})

func factors(n int64) (primes []int64) {
	for p := int64(2); p <= n/p; p++ {
		for ; n%p == 0; n /= p {
			primes = append(primes, p)
		}
	}
	if n > 1 {
		primes = append(primes, n)
	}
	return primes
}

func init() {
	extension.Register(func() []tablefunc.Function { return []tablefunc.Function{primeFactors} })
}

// DuckDB never runs main, but Go asks for one.
func main() {}
