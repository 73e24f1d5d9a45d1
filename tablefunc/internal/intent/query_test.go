package intent

import "testing"

func TestStar(t *testing.T) {
	for text, want := range map[string]bool{
		"FROM t":               true,
		"SELECT a, t.* FROM t": true,
		"COPY (SELECT * EXCLUDE (a) FROM t) TO 'f'": true,
		"COPY (FROM t) TO 'f'":                      true,
		"COPY v TO 'f'":                             true,
		"INSERT INTO u BY NAME FROM t":              true,
		"SELECT DISTINCT ON (a) * FROM t":           true,
		"SELECT COLUMNS('a.*') FROM t":              true,
		"SELECT a FROM t UNION ALL FROM u":          true,
		"SELECT count(*), a * b, '*' FROM t":        false,
		"FROM t SELECT extract(year FROM d)":        false,
		"COPY (FROM t SELECT a) TO 'f'":             false,
	} {
		if got := Split(text)[0].Star(); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
