package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/functions/sqldb/internal/postgres"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func changesFunction() *tablefunc.Table {
	texts := tablefunc.List{Elem: tablefunc.Varchar}
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "sql_changes",
			Doc: "Reads PostgreSQL's log, from a replication slot up to the present, and leaves the slot where it is. " +
				"The last row is a checkpoint, whose lsn is the one to confirm.",
			Params: []tablefunc.Param{
				{Name: "url", Type: tablefunc.Varchar, Doc: "The database: @name, or postgres://user:password@host/database."},
				{Name: "slot", Type: tablefunc.Varchar, Doc: "A logical replication slot with the plugin test_decoding."},
			},
			Named: slices.Concat([]tablefunc.Param{
				{Name: "confirm", Type: tablefunc.BigInt, Doc: "The lsn of a commit or a checkpoint that has been dealt with. The slot moves there first, for good."},
				{Name: "tables", Type: texts, Doc: "Only the changes of these tables, each perhaps as schema.table, in the server's letter case."},
				{Name: "columns", Type: texts, Doc: "Only these columns, in old_row and new_row."},
			}, connectionParams),
			Examples: []string{"SELECT operation, table_name, new_row['id'] FROM sql_changes('postgres://ann@localhost/shop', 'audit')"},
			External: true,
		},
		Bind: bindChanges,
	}
}

var loggedRow = tablefunc.Map{Key: tablefunc.Varchar, Value: tablefunc.Varchar}

// changeColumns are in the order that setChange takes them in.
var changeColumns = []tablefunc.Column{
	{Name: "operation", Type: tablefunc.Varchar},
	{Name: "table_schema", Type: tablefunc.Varchar},
	{Name: "table_name", Type: tablefunc.Varchar},
	{Name: "old_row", Type: loggedRow},
	{Name: "new_row", Type: loggedRow},
	{Name: "xid", Type: tablefunc.BigInt},
	{Name: "lsn", Type: tablefunc.BigInt},
	{Name: "time", Type: tablefunc.TimestampTZ},
}

func bindChanges(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	db, err := databaseOf(ctx, args)
	if err != nil {
		return nil, err
	}
	request, err := logRequest(args)
	switch {
	case db.Dialect() != dialect.Postgres:
		err = errors.New("only PostgreSQL's log can be read: give a postgres:// URL")
	case db.stored && request.Confirm != 0:
		err = errors.New("a view or a macro may not move the slot of a named connection: give confirm in the statement itself")
	}
	return &tablefunc.Plan{Columns: changeColumns, Effects: request.Confirm != 0, Init: func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		return tablefunc.Serial(&changeScanner{db: db, request: request, columns: req.Columns}), nil
	}}, err
}

func logRequest(args *tablefunc.Args) (postgres.LogRequest, error) {
	request := postgres.LogRequest{Slot: args.String("slot"), Confirm: args.Int("confirm")}
	if !args.Value("columns").IsNull() {
		request.Columns = append([]string{}, args.Strings("columns")...)
	}
	if !args.Value("tables").IsNull() {
		request.Tables = []postgres.LoggedTable{}
	}
	for _, text := range args.Strings("tables") {
		switch name := outline.ParseName(text); len(name) {
		case 1:
			request.Tables = append(request.Tables, postgres.LoggedTable{Name: name[0]})
		case 2:
			request.Tables = append(request.Tables, postgres.LoggedTable{Schema: name[0], Name: name[1]})
		default:
			return request, fmt.Errorf("tables has %q: write table, or schema.table", text)
		}
	}
	return request, nil
}

// A changeScanner has a session of its own also inside BEGIN, since a slot knows no transactions.
type changeScanner struct {
	db      database
	request postgres.LogRequest
	columns []int

	session *rdbms.Session
	log     *postgres.Log
}

// changeBytes ends a chunk early, so that 2048 large rows are not held at once.
const changeBytes = 1 << 20

func (s *changeScanner) Fill(ctx context.Context, out *tablefunc.Chunk) (rows int, err error) {
	if s.log == nil {
		if s.session, err = s.db.Open(ctx, s.db.setup...); err != nil {
			return 0, err
		}
		if s.log, err = postgres.OpenLog(ctx, s.session.Conn, s.request); err != nil {
			return 0, err
		}
	}
	for size := 0; rows < tablefunc.ChunkRows && size < changeBytes; rows++ {
		change, err := s.log.Next(ctx)
		if change == nil {
			return rows, err
		}
		for i, column := range s.columns {
			if err := setChange(out.Vector(i), rows, column, change); err != nil {
				return 0, err
			}
		}
		size += rowBytes(change.OldRow) + rowBytes(change.NewRow)
	}
	return rows, nil
}

func (s *changeScanner) Close() error {
	if s.session == nil {
		return nil
	}
	return s.session.Close()
}

func setChange(v *tablefunc.Vector, row, column int, c *postgres.Change) error {
	switch {
	case column == 0:
		return v.SetString(row, c.Operation)
	case column == 1 && c.Name != "":
		return v.SetString(row, c.Schema)
	case column == 2 && c.Name != "":
		return v.SetString(row, c.Name)
	case column == 3 && c.OldRow != nil:
		return setLoggedRow(v, row, c.OldRow)
	case column == 4 && c.NewRow != nil:
		return setLoggedRow(v, row, c.NewRow)
	case column == 5 && c.XID != 0:
		return v.SetInt(row, int64(c.XID))
	case column == 6:
		return v.SetInt(row, c.LSN)
	case column == 7 && !c.Time.IsZero():
		return v.SetTime(row, c.Time)
	}
	return nil
}

func setLoggedRow(v *tablefunc.Vector, row int, fields []postgres.Field) error {
	err := v.SetList(row)
	for i := 0; i < len(fields) && err == nil; i++ {
		at := v.Append()
		if err = v.Key().SetText(at, fields[i].Column); err == nil && fields[i].Text != nil {
			err = v.Value().SetText(at, fields[i].Text)
		}
	}
	return err
}

func rowBytes(fields []postgres.Field) (size int) {
	for _, f := range fields {
		size += len(f.Column) + len(f.Text)
	}
	return size
}
