package plugins

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// An asker returns the rows of a small query in the source's dialect.
type asker func(query string) ([][]string, error)

// A sessionZone puts a source's session in the job's zone.
type sessionZone struct {
	// statement is "" if there is nothing to do.
	statement string
	// check, if set, refuses a query for which the statement is not exact enough.
	check func(query string) error
}

func postgresZone(e *Env, _ asker) (sessionZone, error) {
	name, err := e.DB.Setting("TimeZone")
	return sessionZone{statement: "SET TIME ZONE " + sqltext.String(name)}, err
}

// mysqlZone does its best with a server that knows no zone by name, as most do not.
func mysqlZone(e *Env, ask asker) (sessionZone, error) {
	name, err := e.DB.Setting("TimeZone")
	if err != nil {
		return sessionZone{}, err
	}
	zone := e.Compiler.Calendar.Zone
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
		return sessionZone{}, nil // nobody has chosen a zone, so the server's holds
	}
	rows, err := ask(fmt.Sprintf("SELECT CONVERT_TZ(NOW(), '+00:00', %s) IS NOT NULL, %s", sqltext.String(name), strings.Join(agree, " AND ")))
	switch {
	case err != nil:
		return sessionZone{}, err
	case rows[0][0] == "1":
		return sessionZone{statement: "SET time_zone = " + sqltext.String(name)}, nil
	case fixed:
		return sessionZone{statement: "SET time_zone = " + sqltext.String(offset)}, nil
	case rows[0][1] == "1":
		return sessionZone{}, nil
	}
	return sessionZone{"SET time_zone = " + sqltext.String(offset), func(query string) error {
		use, err := useOfZone(ask, query, map[string]bool{})
		if use == "" {
			return err
		}
		return fmt.Errorf("its use of %s depends on the job's time zone, %s, which the server does not know: load the server's zone tables "+
			`(mysql_tzinfo_to_sql), or choose the query's zone with "session": ["SET time_zone = '%s'"]`, use, name, offset)
	}}, nil
}

// useOfZone returns a name in a MySQL query, or in a view below it, whose meaning depends on
// more of the session's zone than its present offset. A TIMESTAMP that is only fetched does not.
func useOfZone(ask asker, query string, seen map[string]bool) (string, error) {
	ts, names := sqllex.Syntax{LikeMySQL: true, Backticks: true}.Code(query), []string{"NULL"}
	for _, t := range ts {
		if t.Is("from_unixtime", "unix_timestamp") {
			return t.Text, nil
		}
		if t.IsName() || t.Kind == sqllex.String { // which is a name under ANSI_QUOTES
			names = append(names, fmt.Sprintf("_utf8mb4 X'%x'", strings.ToLower(t.Value())))
		}
	}
	named := " WHERE LOWER(table_name) IN (" + gen.Commas(names) + ") AND (table_schema = DATABASE() OR LOWER(table_schema) IN (" + gen.Commas(names) + "))"
	found, err := ask("SELECT 'column', column_name FROM information_schema.columns" + named + " AND data_type = 'timestamp'" +
		" UNION SELECT 'view', view_definition FROM information_schema.views" + named)
	for _, row := range found {
		if row[0] == "column" && computesWith(ts, row[1]) {
			return "the TIMESTAMP " + row[1], nil
		}
		if row[0] == "view" && !seen[row[1]] {
			seen[row[1]] = true
			if use, err := useOfZone(ask, row[1], seen); use != "" || err != nil {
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
