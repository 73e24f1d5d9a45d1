package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// unixTime is the form that tells apart the two hours in which a clock shows the same times.
const unixTime = "CAST(UNIX_TIMESTAMP(%s) AS DECIMAL(16,6))"

// keepInstants mends the forms of a query that reads a TIMESTAMP through a view or a subquery.
// There MySQL hands on only the clock time, unless it copies the column into a table and
// need not check the date.
func (c *conn) keepInstants(ctx context.Context, q *rdbms.Query, forms map[int]string) error {
	if c.mariadb || slices.Compare(c.version[:], []int{8, 0, 14}) < 0 { // before that, no subquery in FROM sees the outer row
		return nil
	}
	ts, selects := c.dialect.Syntax.Code(q.SQL), 0
	for _, t := range ts {
		if t.Is("select", "table") {
			selects++
		}
	}
	views, err := c.Texts(ctx, "SELECT view_definition FROM information_schema.views WHERE table_name IN "+namesIn(ts))
	if _, added := selectForms(q, forms, c.dialect.Syntax); err != nil || selects == 1 && len(views) == 0 && (q.From != "" || added != nil) {
		return err
	}
	for i, form := range forms {
		if form == unixTime {
			forms[i] = "(SELECT " + fmt.Sprintf(unixTime, "gadwall_copy") + " FROM (SELECT %s AS gadwall_copy) gadwall_row)"
		}
	}
	if ts.Mentions("str_to_date") || strings.Contains(fmt.Sprint(views), "str_to_date") { // whose results those checks change
		return nil
	}
	mode := "@@sql_mode"
	for _, check := range []string{"NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ALLOW_INVALID_DATES", "TRADITIONAL"} {
		mode = fmt.Sprintf("REPLACE(%s, '%s', '')", mode, check)
	}
	return c.set(ctx, variables{"sql_mode": mode})
}

// namesIn returns a list for IN of whatever may be a name, as "text" is under ANSI_QUOTES.
func namesIn(ts sqllex.Tokens) string {
	names := []string{"NULL"}
	for _, t := range ts {
		if t.IsName() || strings.HasPrefix(t.Text, `"`) {
			names = append(names, fmt.Sprintf("_utf8mb4 X'%x'", t.Value()))
		}
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// offset returns that of the session's zone, such as +08:00, or "" if it has had several.
func (c *conn) offset(ctx context.Context) (string, error) {
	var samples []string
	for t := time.Date(1970, 1, 15, 0, 0, 0, 0, time.UTC); t.Year() < 2038; t = t.AddDate(0, 3, 0) {
		samples = append(samples, fmt.Sprintf("TIMESTAMPDIFF(SECOND, '%s', FROM_UNIXTIME(%d))", t.Format(time.DateOnly), t.Unix()))
	}
	offsets, err := c.Texts(ctx, "SELECT CONCAT_WS(' ', "+strings.Join(samples, ", ")+") LIMIT 1")
	if err != nil {
		return "", err
	}
	distinct := slices.Compact(strings.Fields(offsets[0][0]))
	if len(distinct) != 1 {
		return "", nil
	}
	seconds, err := strconv.Atoi(distinct[0])
	return time.Unix(0, 0).In(time.FixedZone("", seconds)).Format("-07:00"), err
}

// setUnixTime stores seconds since 1970, which have six decimals.
func setUnixTime(v *tablefunc.Vector, row int, seconds []byte) error {
	var micros int64
	for _, digit := range seconds {
		if digit != '.' {
			micros = micros*10 + int64(digit-'0')
		}
	}
	if micros == 0 {
		return rdbms.SetText(v, row, []byte("0000-00-00 00:00:00"))
	}
	return v.SetTime(row, time.UnixMicro(micros).UTC())
}
