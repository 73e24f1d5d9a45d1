package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/generic"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

func (c *conn) Ask(ctx context.Context, questions ...rdbms.Question) (answers []rdbms.Answer, err error) {
	if !c.batches() {
		if err := c.start(ctx); err != nil {
			return nil, err
		}
		return rdbms.AskInTurn(ctx, c, questions)
	}
	var first []string
	if !c.started {
		first, questions = []string{c.baseline().statement()}, append(slices.Clone(inspection), questions...)
	}
	answers, err = c.batch(ctx, first, questions)
	if first != nil && len(answers) >= len(inspection) {
		if err := c.suit(ctx, answers); err != nil {
			return nil, err
		}
		answers = answers[len(inspection):]
	}
	return answers, err
}

// batches reports whether several statements may be sent as one.
func (c *conn) batches() bool { return c.several && !c.InTransaction() }

// batch runs statements that have no result, and then asks questions. With an error come the answers before it.
func (c *conn) batch(ctx context.Context, statements []string, questions []rdbms.Question) (answers []rdbms.Answer, err error) {
	if len(questions) == 0 {
		return nil, nil
	}
	describes := false
	for _, q := range questions {
		if q.Table == "" {
			statements = append(statements, c.withLiterals(q.SQL, q.Params))
		} else { // the optimizer may evaluate a view, with its effects
			statements, describes = append(statements, "START TRANSACTION", "SELECT * FROM "+q.Table+" LIMIT 0", "ROLLBACK"), true
		}
	}
	// Only that is worth stopping on the server. After a failover, the id of a connection that
	// does not answer may be another's.
	result, err := c.Script(ctx, strings.Join(statements, "; "), nil, describes)
	defer func() {
		if err != nil && describes {
			_, _ = c.Texts(ctx, "ROLLBACK") // if that fails too, the connection is lost
		}
	}()
	if err != nil {
		return nil, err
	}
	for more := true; more && err == nil && len(answers) < len(questions); more = result.Rows.NextResultSet() {
		var answer rdbms.Answer
		if questions[len(answers)].Table != "" {
			answer.Columns, err = generic.Columns(result.Rows, columnOf)
		} else {
			answer.Rows, err = sqltext.Result(result.Rows)
		}
		if err == nil {
			answers = append(answers, answer)
		}
	}
	if err = cmp.Or(result.Finish(), err); err == nil && len(answers) < len(questions) {
		err = rdbms.ErrLost
	}
	return answers, err
}

// withLiterals puts texts and floats in the places of a query's parameters, spelt so that they mean the
// same in every sql_mode. It is for Gadwall's own queries, whose strings hold no backslash.
func (c *conn) withLiterals(query string, params []any) string {
	var whole strings.Builder
	for t := range c.dialect.Syntax.All(query) {
		if !t.Is("?") {
			whole.WriteString(t.Text)
			continue
		}
		param := params[0]
		params = params[1:]
		if text, ok := param.(string); !ok {
			whole.WriteString(strconv.FormatFloat(param.(float64), 'e', -1, 64))
		} else if strings.ContainsAny(text, "\\\x00") {
			fmt.Fprintf(&whole, "_utf8mb4 X'%x'", text)
		} else {
			whole.WriteString(sqltext.String(text))
		}
	}
	return whole.String()
}

func (c *conn) Reset(ctx context.Context, pristine bool) bool {
	valid := func(raw any) error {
		if !raw.(sqldriver.Validator).IsValid() {
			return sqldriver.ErrBadConn
		}
		return nil
	}
	if c.Raw(valid) != nil || c.aborted.Load() || c.Spent || c.InTransaction() { // Raw first stops an unread query
		return false
	}
	if pristine {
		return true
	}
	// A reset would lose what the server's init_connect or the URL has set.
	if c.customized || c.collation == "" || c.command(ctx, resetConnection) != nil {
		return false
	}
	c.started = false
	return c.allowSeveral(ctx, true) == nil
}

// The commands of the protocol that the driver lacks.
const (
	setOption       = 0x1b
	resetConnection = 0x1f
)

// allowSeveral says whether the server takes several statements as one. It is left to refuse
// that in a user's text, where only it can tell for certain.
func (c *conn) allowSeveral(ctx context.Context, allowed bool) error {
	if !c.OwnsDB || c.several == allowed {
		return nil
	}
	option := byte(1)
	if allowed {
		option = 0
	}
	err := c.command(ctx, setOption, option, 0)
	if err == nil {
		c.several = allowed
	}
	return err
}

// command sends one whose answer is one packet.
func (c *conn) command(ctx context.Context, payload ...byte) error {
	return c.Raw(func(raw any) error {
		socket, ok := socketOf(raw)
		if !ok {
			return errors.New("this release of the MySQL driver does not show its connection")
		}
		defer context.AfterFunc(ctx, func() { _ = c.Abort() })()
		var header [4]byte
		_, err := socket.Write(append([]byte{byte(len(payload)), 0, 0, 0}, payload...))
		if err == nil {
			_, err = io.ReadFull(socket, header[:])
		}
		answer := make([]byte, binary.LittleEndian.Uint32(header[:])&0xffffff)
		if err == nil {
			_, err = io.ReadFull(socket, answer)
		}
		const refused = 0xff
		switch {
		case err != nil:
			_ = c.Abort()
			return fmt.Errorf("%w: %w", rdbms.ErrLost, err)
		case len(answer) == 0 || answer[0] == refused:
			return fmt.Errorf("the server refuses the command %#x: %q", payload[0], answer[min(len(answer), 3):])
		}
		return nil
	})
}

// socketOf returns the connection on which the driver speaks, above any encryption. The driver
// keeps it in a private field.
func socketOf(driverConn any) (net.Conn, bool) {
	field := reflect.ValueOf(driverConn).Elem().FieldByName("netConn")
	if !field.IsValid() {
		return nil, false
	}
	return reflect.TypeAssert[net.Conn](reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
}

// nextTexts reads a further result of a batch.
func nextTexts(rows *sql.Rows) ([][]string, error) {
	if !rows.NextResultSet() {
		return nil, cmp.Or(rows.Err(), rdbms.ErrLost)
	}
	return sqltext.Result(rows)
}
