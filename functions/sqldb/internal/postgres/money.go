package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func (s *slot) ofMoney(r *table) {
	s.Domain = rdbms.Domain{Kind: rdbms.DecimalKind, Whole: 19 - r.MoneyScale, Scale: r.MoneyScale}
	s.binary = func(dst []byte, v *rdbms.Value) ([]byte, error) {
		whole, fraction, _ := strings.Cut(string(v.Text), ".")
		coins, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", s.Scale-len(fraction)), 10, 64)
		if err != nil {
			return nil, errors.New("it is out of range")
		}
		return sized8(dst, uint64(coins)), nil
	}
	_, point, _ := strings.Cut(r.Money, "1")
	point, _, _ = strings.Cut(point, "5")
	point = cmp.Or(point, ".")
	s.text = func(dst []byte, v *rdbms.Value) ([]byte, error) {
		return append(dst, bytes.Replace(v.Text, []byte("."), []byte(point), 1)...), nil
	}
	// The server rounds, and skips a thousands separator wherever it stands: in German, 1.5 would be 15.
	exact := regexp.MustCompile(fmt.Sprintf(`^(\D*[^\d.,])?(\d*|\d{1,3}([^\d%[1]s]\d{2,3})*[^\d%[1]s]\d{3})([%[1]s]\d{0,%[2]d}0*)?\D*$`, point, s.Scale))
	s.checkText = func(text []byte) error {
		if !exact.Match(text) {
			return fmt.Errorf("the server's money is spelt like %s, with up to %d decimals", r.Money, s.Scale)
		}
		return nil
	}
}
