package mysql

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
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
	ts := c.dialect.Syntax.Code(q.SQL)
	selects := len(each.Where(ts, func(t sqllex.Token) bool { return t.Is("select", "table") }))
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

// choosesZone matches a URL or a session statement that gives the session a zone of its own.
var choosesZone = regexp.MustCompile(`(?i)\btime_zone\s*(=|:=|%3D)`)

// jobZone does its best with a server that knows no zone by name, as most do not.
func jobZone(job rdbms.JobZone) (rdbms.SessionZone, error) {
	if choosesZone.MatchString(job.Given) {
		return rdbms.SessionZone{}, nil
	}
	name, zone := job.Name, job.Location
	// The offsets of the job's zone, and whether the server's are the same, at each change of this century.
	offsets, agree := map[int]bool{}, []string(nil)
	for t := time.Date(2000, 1, 1, 0, 0, 0, 0, zone); t.Year() < 2038 && !t.IsZero(); {
		_, offset := t.Zone()
		offsets[offset] = true
		for _, at := range []time.Time{t.Add(-time.Second), t} {
			agree = append(agree, fmt.Sprintf("FROM_UNIXTIME(%d) = '%s'", at.Unix(), at.Format(time.DateTime)))
		}
		_, t = t.Add(24 * time.Hour).ZoneBounds() // which may end with the year, and not with a change
	}
	now := time.Now().In(zone)
	offset, fixed := now.Format("-07:00"), len(offsets) == 1
	if fixed && offset == "+00:00" && zone == time.Local && os.Getenv("TZ") == "" {
		return rdbms.SessionZone{}, nil // nobody has chosen a zone, so the server's holds
	}
	rows, err := job.Ask(fmt.Sprintf("SELECT CONVERT_TZ(NOW(), '+00:00', %s) IS NOT NULL, %s", sqltext.String(name), strings.Join(agree, " AND ")))
	switch {
	case err != nil:
		return rdbms.SessionZone{}, err
	case rows[0][0] == "1":
		return rdbms.SessionZone{Statement: "SET time_zone = " + sqltext.String(name)}, nil
	case fixed:
		return rdbms.SessionZone{Statement: "SET time_zone = " + sqltext.String(offset)}, nil
	case rows[0][1] == "1":
		return rdbms.SessionZone{}, nil
	}
	return rdbms.SessionZone{Statement: "SET time_zone = " + sqltext.String(offset), Check: func(query string) error {
		use, err := useOfZone(job, query, map[string]bool{})
		if use == "" {
			return err
		}
		return fmt.Errorf("its use of %s depends on the job's time zone, %s, which the server does not know: load the server's zone tables "+
			`(mysql_tzinfo_to_sql), or choose the query's zone with "session": ["SET time_zone = '%s'"]`, use, name, offset)
	}}, nil
}

// useOfZone returns a name in a MySQL query, or in a view below it, whose meaning depends on
// more of the session's zone than its present offset. A TIMESTAMP that is only fetched does not.
func useOfZone(job rdbms.JobZone, query string, seen map[string]bool) (string, error) {
	ts := dialect.MySQL.Syntax.Code(strings.ToLower(query))
	for _, function := range []string{"from_unixtime", "unix_timestamp"} {
		if ts.Mentions(function) {
			return strings.ToUpper(function), nil
		}
	}
	named := fmt.Sprintf(" WHERE LOWER(table_name) IN %s AND (table_schema = DATABASE() OR LOWER(table_schema) IN %[1]s)", namesIn(ts))
	found, err := job.Ask("SELECT 'column', column_name FROM information_schema.columns" + named + " AND data_type = 'timestamp'" +
		" UNION SELECT 'view', view_definition FROM information_schema.views" + named)
	for _, row := range found {
		if row[0] == "column" && computesWith(ts, row[1]) {
			return "the TIMESTAMP " + row[1], nil
		}
		if row[0] == "view" && !seen[row[1]] {
			seen[row[1]] = true
			if use, err := useOfZone(job, row[1], seen); use != "" || err != nil {
				return use, err
			}
		}
	}
	return "", err
}

// computesWith reports whether a query does more with a column than fetch it, sort by it or test it for NULL.
func computesWith(ts sqllex.Tokens, column string) bool {
	var opened []bool // for each bracket, whether it holds a query
	for i, t := range ts {
		switch {
		case t.Is("("):
			opened = append(opened, ts.At(i+1).Is("select"))
		case t.Is(")") && len(opened) > 0:
			opened = opened[:len(opened)-1]
		case strings.EqualFold(t.Value(), column) && !ts.At(i-1).Is("as") && !ts.At(i+1).Is("is", "."):
			first := i
			for ts.At(first - 1).Is(".") {
				first -= 2
			}
			alone := ts.At(first-1).Is("select", "distinct", ",", "by") && (i+1 == len(ts) || ts[i+1].Is(",", "as", "from", "asc", "desc", "limit", ";"))
			if !alone || slices.Contains(opened, false) {
				return true
			}
		}
	}
	return false
}
