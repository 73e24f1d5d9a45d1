package flow

import (
	"strings"
	"testing"
)

// The results are those of Java's BigDecimal, by the rules of dx_map.
func TestCalculate(t *testing.T) {
	for sum, want := range map[string]string{
		"1.50 * 2": "3.00", "1e3 * 0.5": "500.0", "-1 * 0": "0", "1.10 - 1.1": "0.00", ".5 + 5.": "5.5", "0e5 + 0": "0",
		"1 / 3": "0.33", "-0.5 / 2": "-0.3", "-0.1 / 9": "0.0", "-7.5 % 2": "-1.5", "-4 % 2": "0", "1 % 0.30": "0.10",
		"-1.0 ^ 3": "-1.000", "-2 ^ 2.0": "4", "0 ^ 0": "1", "1e40 + 1e-3": "1" + strings.Repeat("0", 40) + ".001",
	} {
		words := strings.Fields(sum)
		d, _ := ParseDecimal(words[0])
		e, _ := ParseDecimal(words[2])
		if got, ok := Calculate(d, words[1], e); got != want || !ok {
			t.Errorf("%s is %q, want %s", sum, got, want)
		}
	}
	for _, text := range []string{"", ".", "-", "NaN", "inf", "1e", "1.-5", " 1", "0x10", "1_0", "1e999999999", "1e10001"} {
		if d, ok := ParseDecimal(text); ok {
			t.Errorf("%q is read as %v", text, d)
		}
	}
}
