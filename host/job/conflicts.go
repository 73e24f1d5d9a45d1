package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// A staging is a temporary table in which rows compete for their keys. Its rowid is the
// order of the source. What is left in it is what inserting one row at a time would keep.
type staging struct {
	*load
	s    *session
	name string
	row  []value
}

// A key is a unique constraint, as it applies to staged rows.
type key struct {
	constraint
	values []string
}

func (k key) list() string { return commas(k.values) }

// complete is the condition under which a key counts: one with a NULL never conflicts.
func (k key) complete() string { return strings.Join(k.values, " IS NOT NULL AND ") + " IS NOT NULL" }

// matches compares the key with that of the row of the target named old.
func (k key) matches() string {
	terms := make([]string, len(k.values))
	for i, c := range k.columns {
		terms[i] = fmt.Sprintf("%s = old.%v", k.values[i], c)
	}
	return strings.Join(terms, " AND ")
}

func (k key) reason(holder string) string {
	return sqltext.String(fmt.Sprintf("%s: %s has the same %s", stageKey, holder, k.text))
}

func (st *staging) fill(query string) (err error) {
	var columns []string
	for i, c := range st.columns {
		st.row = append(st.row, value{sql: inputName(i), typ: c.Type})
		columns = append(columns, fmt.Sprintf("%v AS %s", c, inputName(i)))
	}
	// The columns come from the target, so that keys compare by its collations.
	_, err = st.s.change(fmt.Sprintf("CREATE TEMP TABLE %s AS SELECT %s FROM %s WHERE false UNION ALL\n%s", st.name, commas(columns), st.table.name, query))
	return err
}

func (st *staging) keyOf(c constraint) (k key, known bool) {
	k.constraint = c
	for _, column := range c.columns {
		sql, known := st.valueOf(column, each(st.row, value.String))
		if !known {
			return k, false
		}
		k.values = append(k.values, sql)
	}
	return k, true
}

// resolve removes the rows that lose a key. The first row wins an insert, and the others
// are dirty. The last row wins an upsert, and the others are merely overwritten.
func (st *staging) resolve() error {
	var keys []key
	var upsert *key
	for i, c := range st.table.keys {
		if k, known := st.keyOf(c); known && st.upsert == &st.table.keys[i] {
			upsert = &k
		} else if known {
			keys = append(keys, k)
		}
	}
	for _, k := range keys {
		condition := k.matches()
		if upsert != nil { // a row is no rival of the one that it updates
			condition += " AND (" + upsert.matches() + ") IS NOT TRUE"
		}
		losers := fmt.Sprintf("SELECT staged.rowid AS _id, *, %s AS _reason FROM %s AS staged SEMI JOIN %s AS old ON %s", k.reason("a row of the table"), st.name, st.table.name, condition)
		if _, err := st.reject(losers); err != nil {
			return err
		}
	}
	if len(keys) > 1 {
		st.s.comment("Repeated until it deletes nothing, since a row that loses one key frees its others.")
	}
	for again := len(keys) > 0; again; {
		rejected, err := st.reject(st.latecomers(keys, upsert))
		if err != nil {
			return err
		}
		again = rejected > 0 && len(keys) > 1
	}
	if upsert == nil {
		return nil
	}
	_, err := st.s.change(fmt.Sprintf("DELETE FROM %s WHERE rowid IN (\n  SELECT rowid FROM %[1]s WHERE %s\n  QUALIFY rowid < max(rowid) OVER (PARTITION BY %s))",
		st.name, st.contested(*upsert), upsert.list()))
	return err
}

// inserted returns what follows INSERT INTO, for each statement that empties the stage.
func (st *staging) inserted() []string {
	all := "FROM " + st.name
	if st.upsert == nil {
		return []string{all}
	}
	k, _ := st.keyOf(*st.upsert)
	if !slices.ContainsFunc(k.columns, func(c *column) bool { return !c.notNull }) {
		return []string{all + st.onConflict()}
	}
	// ON CONFLICT would keep just one of the rows whose keys are alike but for a NULL.
	return []string{all + " WHERE " + k.complete() + st.onConflict(), all + " WHERE NOT (" + k.complete() + ")"}
}

// reject deletes the rows of a query that have a _reason, and counts them as dirty.
func (st *staging) reject(losers string) (int64, error) {
	return st.s.change(fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT _id FROM (\n"+
		"  SELECT _id, CASE WHEN _reason IS NULL THEN true ELSE job_reject(_reason, %s) END AS _keep FROM (\n  %s))\nWHERE NOT _keep)",
		st.name, asJSONArray(st.row), losers))
}

// contested is true of the few rows that share a key. Only they need to be ranked.
func (st *staging) contested(k key) string {
	return fmt.Sprintf("(%s) IN (SELECT %[1]s FROM %s WHERE %s GROUP BY ALL HAVING count(*) > 1)", k.list(), st.name, k.complete())
}

// latecomers gives a reason to each row that comes after a sure winner of one of its keys.
func (st *staging) latecomers(keys []key, upsert *key) string {
	// Rows with one owner become one row of the table, so they are no rivals.
	owner := "rowid"
	if upsert != nil {
		owner = fmt.Sprintf("CASE WHEN %s THEN min(rowid) OVER (PARTITION BY %s) ELSE rowid END", upsert.complete(), upsert.list())
	}
	var windows, late, lateNames, reasons []string
	for i, k := range keys {
		windows = append(windows, fmt.Sprintf("key%d AS (PARTITION BY %s ORDER BY _id)", i, k.list()))
		late = append(late, fmt.Sprintf("%s AND _owner <> first(_owner) OVER key%d AS _late%[2]d", k.complete(), i))
		lateNames = append(lateNames, fmt.Sprint("_late", i))
	}
	for i, k := range keys {
		reasons = append(reasons, fmt.Sprintf("WHEN _late%d AND NOT first(%s) OVER key%[1]d THEN %[3]s", i, strings.Join(lateNames, " OR "), k.reason("an earlier row")))
	}
	return fmt.Sprintf("SELECT *, CASE %s END AS _reason FROM (\n    SELECT *, %s FROM (\n      SELECT rowid AS _id, %s AS _owner, * FROM %s\n      WHERE %s)\n    WINDOW %s)\n  WINDOW %[6]s",
		strings.Join(reasons, " "), commas(late), owner, st.name, strings.Join(each(keys, st.contested), " OR "), commas(windows))
}
