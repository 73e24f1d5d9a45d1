package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// changes matches each word by which a procedure's body might do more than read. It looks into
// strings and comments too, since those may be run.
var changes = regexp.MustCompile(`(?i)\b((insert|replace)\s*[^(\s\w]|(insert|replace)\s+\w|(update|delete|load|call|execute|create|alter|drop|truncate|rename|` +
	`grant|revoke|password|kill|flush|reset|purge|global|persist|persist_only|outfile|dumpfile|commit|rollback|transaction|xa|lock|` +
	`start|stop|change|install|uninstall|shutdown|restart|analyze|optimize|repair|backup|clone|nextval|setval)\b)`)

// describeCall finds what it can without effects, since the server tells a procedure's columns
// only by running it. One that only reads is tried, where no function of its own can write.
func (c *conn) describeCall(ctx context.Context, s *outline.Statement, params []any) (columns []rdbms.Column, _ error) {
	name, _ := c.dialect.Syntax.Code(s.Text).From(1).Name()
	body, err := c.Texts(ctx, `SELECT routine_definition FROM information_schema.routines WHERE routine_type = 'PROCEDURE'
		AND routine_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND routine_name = ? LIMIT 1`, name.At(len(name)-2).Value(), name.At(len(name)-1).Value())
	switch {
	case err != nil:
		return nil, err
	case len(body) == 0 || body[0][0] == "":
		return nil, fmt.Errorf("the procedure is missing, or its body is hidden, so %w", rdbms.ErrUndescribed)
	case !slices.ContainsFunc(c.dialect.Syntax.Code(body[0][0]).Split(";"), givesRows):
		return []rdbms.Column{}, rdbms.ErrUndescribed
	case changes.MatchString(body[0][0]):
		return nil, fmt.Errorf("the procedure may change something, so %w", rdbms.ErrUndescribed)
	}
	c.Spent, columns = true, []rdbms.Column{}
	err = c.Try(ctx, &sql.TxOptions{ReadOnly: true}, s.Text, params, func(rows *sql.Rows) error {
		for more := true; more; more = rows.NextResultSet() {
			next, err := generic.Columns(rows, columnOf)
			if err != nil {
				return err
			}
			columns = merged(columns, next)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("a trial that could only read has failed (%w), so %w", err, rdbms.ErrUndescribed)
	}
	return columns, rdbms.ErrUndescribed
}

func givesRows(statement sqllex.Tokens) bool {
	return statement.Has("select", "show", "call", "execute") && !statement.Has("into", "cursor", "create") || statement.Has("returning")
}

// merged returns columns that hold the next result too. They have no Native, since no
// other forms of their values can be asked for.
func merged(columns, next []rdbms.Column) []rdbms.Column {
	first := len(columns) == 0
	for i, c := range next {
		switch {
		case first:
			columns = append(columns, rdbms.Column{Name: c.Name, Type: c.Type, Geometry: c.Geometry})
		case len(next) != len(columns), c.Type == columns[i].Type: // reading refuses other columns
		case tablefunc.IsInteger(c.Type) && tablefunc.IsInteger(columns[i].Type):
			columns[i].Type = tablefunc.BigInt
		default:
			columns[i].Type = tablefunc.Varchar
		}
	}
	return columns
}
