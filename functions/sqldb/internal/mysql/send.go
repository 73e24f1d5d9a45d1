package mysql

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
)

func (l *loader) write(ctx context.Context, pieces iter.Seq[rdbms.Rows]) (taken int64, err error) {
	done := 0
	for piece := range pieces {
		if l.suitsInfile(piece) {
			if l.infile, err = l.loadData(ctx, piece); err != nil {
				return taken, err
			} else if l.infile {
				done, taken = done+piece.Len(), taken+int64(piece.Len())
				continue
			}
		}
		for piece.Len() > 0 {
			rows := piece.Slice(0, l.fitting(piece))
			n, err := l.send(ctx, rows)
			if err != nil {
				if (done > 0 || rows.Len() > 1) && !l.mayRepeat(ctx) {
					return taken, err
				}
				return taken, blame(err, rows, done)
			}
			if l.Mode == rdbms.Upsert { // for which the server counts 0, 1 or 2
				n = int64(rows.Len())
			}
			piece, done, taken = piece.Slice(rows.Len(), piece.Len()), done+rows.Len(), taken+n
		}
	}
	return taken, nil
}

// mayRepeat reports whether rows can be sent again in search of a bad one. They cannot once a
// view or a trigger has passed some on to a table without transactions.
func (l *loader) mayRepeat(ctx context.Context) bool {
	if l.Permanent || !l.Native.(table).relays {
		return true
	}
	for _, statement := range []string{"SAVEPOINT gadwall_check", "ROLLBACK TO gadwall_check"} {
		if _, err := l.Texts(ctx, statement); err != nil {
			return false
		}
	}
	return l.checkRollback(ctx) == nil
}

// size returns that of the packet for rows of so many bytes.
func (l *loader) size(rowBytes int) int {
	const header = 16
	size := header + rowBytes*(len(l.parts)-1)
	for _, part := range l.parts {
		size += len(part)
	}
	return size
}

// fitting returns how many of the rows the next statement takes: at least one.
func (l *loader) fitting(rows rdbms.Rows) int {
	most := rows.Len()
	if l.Mode == rdbms.Delete {
		most = min(most, max(1, keysAtOnce/len(l.Columns)))
	} else if l.lenient { // so that a warning beyond one for each row is seen
		most = min(most, l.keptWarnings-1)
	}
	room := (min(l.packet, statementBytes) - l.size(0)) / (len(l.parts) - 1)
	end, _ := slices.BinarySearch(rows.Starts, rows.Starts[0]+room)
	return max(1, min(end-1, most))
}

var errLongRow = errors.New("the row is longer than the server takes")

func (l *loader) send(ctx context.Context, rows rdbms.Rows) (changed int64, err error) {
	list := rows.Bytes()
	if l.size(len(list)) > l.packet { // the server would drop the connection
		return 0, fmt.Errorf("%w: raise its max_allowed_packet from %d to more than %d", errLongRow, l.packet, l.size(len(list)))
	}
	var statement strings.Builder
	statement.Grow(l.size(len(list)))
	for i, part := range l.parts {
		if i > 0 {
			statement.Write(list[:len(list)-len(",")])
		}
		statement.WriteString(part)
	}
	switch changed, err = l.Conn.Exec(ctx, statement.String()); {
	case err != nil:
	case l.lenient:
		err = l.ignoredError(ctx)
	case l.merge != "":
		_, err = l.Conn.Exec(ctx, l.merge)
		err = errors.Join(err, l.tidy(ctx, "DELETE FROM "+l.into))
	}
	return changed, err
}

// ignoredError returns the first error other than a duplicate that INSERT IGNORE has made a warning.
func (l *loader) ignoredError(ctx context.Context) error {
	const duplicate = "1062"
	warnings, err := l.Texts(ctx, "SHOW WARNINGS")
	for _, w := range warnings {
		if level, code, message := w[0], w[1], w[2]; level != "Note" && code != duplicate {
			number, _ := strconv.ParseUint(code, 10, 16) // the server wrote it
			return &gomysql.MySQLError{Number: uint16(number), Message: message}
		}
	}
	return err
}

// rowErrors are the fault of a row, though their SQLSTATE does not say so or, in a warning, is unknown.
var rowErrors = []uint16{
	errOtherRow,
	1118, 1264, 1265, 1292, 1406, 1416, 3157, 3643, // a value that does not fit
	1267, 1270, 1271, 1366, 3854, 3988, // an unknown character
	1048, 1369, 1452, 3819, 4025, // a constraint, or a view's CHECK OPTION
	1526, // no partition
	1644, // a trigger's SIGNAL
}

var rowInMessage = regexp.MustCompile(` at row \d+$`)

// blame turns the error of a statement into a refusal if one of its rows is at fault. They come
// after so many others of the Write.
func blame(err error, rows rdbms.Rows, after int) error {
	refusal := &rdbms.Refusal{Err: err}
	if rows.Len() == 1 {
		refusal.Row = int64(after) + 1
	}
	failure, ok := errors.AsType[*gomysql.MySQLError](err)
	switch {
	case errors.Is(err, errLongRow):
		return refusal
	case !ok, !slices.Contains([]string{"22", "23"}, string(failure.SQLState[:2])) && !slices.Contains(rowErrors, failure.Number):
		return err
	}
	// Its row is one of the statement, which means nothing to the user.
	refusal.Err = fmt.Errorf("%s (error %d)", rowInMessage.ReplaceAllString(failure.Message, ""), failure.Number)
	if failure.Number == errOtherRow {
		refusal.Err = fmt.Errorf("%w, or give key '*' to have it overwrite that row", rdbms.ErrOtherKey)
	}
	return refusal
}
