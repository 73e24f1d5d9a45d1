package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

// fewestLoaded is the number of rows from which LOAD DATA makes up for its further round trips.
const fewestLoaded = 1000

// suitsInfile leaves long rows to INSERT, which is as quick for them.
func (l *loader) suitsInfile(rows rdbms.Rows) bool {
	if !l.infile || rows.Len() < fewestLoaded {
		return false
	}
	for i := range rows.Len() {
		if rows.Starts[i+1]-rows.Starts[i] >= longBlob {
			return false
		}
	}
	return true
}

// loadData tries LOAD DATA LOCAL, which skips duplicates and bends bad values with no more than a
// warning. At the least sign of that it takes the rows back, and leaves INSERT to say what is wrong.
func (l *loader) loadData(ctx context.Context, rows rdbms.Rows) (loaded bool, err error) {
	// The driver serves only what is registered, and nobody else can guess this name.
	name := rand.Text()
	gomysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(rows.Bytes()) })
	defer gomysql.DeregisterReaderHandler(name)

	if _, err := l.Texts(ctx, "SAVEPOINT gadwall_infile"); err != nil {
		return false, err
	}
	n, failure := l.Conn.Exec(ctx, "LOAD DATA LOCAL INFILE 'Reader::"+name+"' INTO TABLE "+l.into+l.format())
	if failure != nil && errorCode(failure) == 0 {
		return false, failure
	}
	if failure == nil && n == int64(rows.Len()) {
		if warnings, err := l.Texts(ctx, "SHOW COUNT(*) WARNINGS"); err != nil || warnings[0][0] == "0" {
			return err == nil, err
		}
	}
	if _, err := l.Texts(ctx, "ROLLBACK TO gadwall_infile"); err != nil {
		if failure != nil { // such as a deadlock, which has ended the transaction
			return false, failure
		}
		return false, err
	}
	return false, nil
}

// format says how to read the rows. Their bytes and bits are constants that only INSERT knows.
func (l *loader) format() string {
	var targets, assignments []string
	for i, f := range l.Columns {
		t, target := f.Native.(columnType), quote(f.Name)
		variable := fmt.Sprint("@gadwall_", i)
		switch {
		case f.Kind == rdbms.BytesKind, t.name == "binary":
			target, assignments = variable, append(assignments, target+" = UNHEX(SUBSTRING("+variable+", 3))")
		case t.name == "bit":
			target, assignments = variable, append(assignments, target+" = CAST("+variable+" AS UNSIGNED)")
		}
		targets = append(targets, target)
	}
	format := ` CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\'' ESCAPED BY '\\'` +
		` LINES STARTING BY '(' TERMINATED BY '),' (` + strings.Join(targets, ", ") + ")"
	if assignments != nil {
		format += " SET " + strings.Join(assignments, ", ")
	}
	return format
}
