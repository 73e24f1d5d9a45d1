package postgres

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/tablefunc"
)

const moneyOID = 790

// moneyScale asks how many decimals lc_monetary gives a count of the smallest coins.
const moneyScale = "SELECT pg_catalog.scale(1::pg_catalog.money::pg_catalog.numeric)"

// moneyColumn compares nothing, since the server would round a constant to whole coins.
func moneyColumn(scale int) column {
	set := func(v *tablefunc.Vector, row int, coins int64) error {
		if t := v.Type(); t == tablefunc.Varchar || t == tablefunc.JSON {
			perUnit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
			return v.SetString(row, new(big.Rat).SetFrac(big.NewInt(coins), perUnit).FloatString(scale))
		}
		return v.SetDecimal(row, tablefunc.Int128{Lo: uint64(coins), Hi: coins >> 63}, scale)
	}
	return column{rdbms.Column{Type: tablefunc.Decimal{Width: 19, Scale: scale}}, wireType{
		binary: sized(8, func(v *tablefunc.Vector, row int, b []byte) error { return set(v, row, int64(be.Uint64(b))) }),
		// Every locale writes all the decimals, and marks a debt with a minus or brackets.
		text: func(v *tablefunc.Vector, row int, text []byte) error {
			digits := make([]byte, 0, 20)
			if bytes.ContainsAny(text, "-(\u2212") {
				digits = append(digits, '-')
			}
			for _, c := range text {
				if c-'0' < 10 {
					digits = append(digits, c)
				}
			}
			coins, err := strconv.ParseInt(string(digits), 10, 64)
			if err != nil {
				return rdbms.ErrMalformed
			}
			return set(v, row, coins)
		},
	}}
}
