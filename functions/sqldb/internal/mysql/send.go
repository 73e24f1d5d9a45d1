package mysql

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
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
	if changed, err = l.Conn.Exec(ctx, statement.String()); err != nil || l.merge == "" {
		return changed, err
	}
	_, failure := l.Conn.Exec(ctx, l.merge)
	_, err = l.Conn.Exec(ctx, "DELETE FROM "+l.into)
	return changed, errors.Join(failure, err)
}

// rowErrors are the fault of a row, beside those whose SQLSTATE says so: a cut value, an
// unknown character, and a trigger's SIGNAL.
var rowErrors = []uint16{errOtherRow, 1265, 1267, 1270, 1271, 1366, 1644, 3819, 3854, 3988}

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
		refusal.Err = rdbms.ErrOtherKey
	}
	return refusal
}
