package sqldb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A planner plans what a call reads, with the types that the user has chosen.
type planner func(context.Context, database, *tablefunc.Args, rdbms.Types) (*rdbms.Query, error)

func planQuery(ctx context.Context, db database, args *tablefunc.Args, types rdbms.Types) (*rdbms.Query, error) {
	return db.plan(ctx, func(ctx context.Context, s *rdbms.Session) (*rdbms.Query, error) {
		q, err := s.Describe(ctx, args.String("query"), parameters(args.Value("params")), types.Columns)
		if err != nil {
			return nil, err
		}
		types.Apply(q)
		return q, s.Infer(ctx, q, sampleSize(ctx, args))
	})
}

func planTable(ctx context.Context, db database, args *tablefunc.Args, types rdbms.Types) (*rdbms.Query, error) {
	text := args.String("table")
	table := rdbms.TableName{Parts: outline.ParseName(text), Exact: db.named && strings.HasPrefix(text, `"`)}
	finish := func(ctx context.Context, s *rdbms.Session, q *rdbms.Query) error {
		types.Apply(q)
		return s.Infer(ctx, q, sampleSize(ctx, args))
	}
	if db.joined == nil && len(db.setup) == 0 { // either may give the name another meaning
		return db.PlanTable(ctx, table, finish)
	}
	return db.plan(ctx, func(ctx context.Context, s *rdbms.Session) (*rdbms.Query, error) {
		q, err := s.Find(ctx, table)
		if err != nil {
			return nil, err
		}
		return q, finish(ctx, s, q)
	})
}

// plan runs describe in a session that does nothing else.
func (d database) plan(ctx context.Context, describe func(context.Context, *rdbms.Session) (*rdbms.Query, error)) (*rdbms.Query, error) {
	session, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	q, err := describe(ctx, session)
	return q, errors.Join(err, session.ClosePlanned(q))
}

func binder(plan planner) func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) {
	return func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
		tablefunc.Shared(ctx).Store(readsDatabase{}, nil)
		types, err := typesOf(args)
		if err != nil {
			return nil, err
		}
		tolerance, err := tablefunc.ToleranceOf(args, "on_error")
		if err != nil {
			return nil, err
		}
		db, err := databaseOf(ctx, args)
		if err != nil {
			return nil, err
		}
		query, err := plan(ctx, db, args, types)
		if err != nil {
			return nil, err
		}
		if query.Effects && db.stored {
			return nil, errStoredWrite
		}
		query.Leniency = tolerance.Leniency
		start := func(ctx context.Context, req tablefunc.Request) (_ *tablefunc.Scan, err error) {
			s := &scanner{db: db, whole: query, request: req, autocommit: query.Table == nil && args.Bool("autocommit")}
			if s.query, s.fields, err = query.Narrow(req); err != nil {
				return nil, err
			}
			s.tally, err = tolerance.Start(ctx)
			return tablefunc.Serial(s), err
		}
		wholeRows := query.Leniency == tablefunc.DropRow
		return &tablefunc.Plan{Columns: query.Declared(), Rows: query.Rows, WholeRows: wholeRows, Effects: query.Effects, Init: start,
			Push: pusher(db, query), Eager: db.joined != nil || writesWithin(ctx, query)}, types.Check(query)
	}
}

// sampleMissed marks a statement that is bound again because of a late value.
type sampleMissed struct{}

func sampleSize(ctx context.Context, args *tablefunc.Args) int64 {
	if _, missed := tablefunc.Shared(ctx).Load(sampleMissed{}); missed {
		return rdbms.AllRows
	}
	return args.Int("sample_size")
}

// A scanner connects at its first Fill, so that no server waits while DuckDB is busy
// with the other side of a join.
type scanner struct {
	db      database
	whole   *rdbms.Query
	request tablefunc.Request
	// query and fields are what whole makes of the request.
	query  *rdbms.Query
	fields []int
	tally  *tablefunc.Tally

	autocommit bool

	session *rdbms.Session
	reader  *rdbms.Reader
	filled  bool // some rows have been delivered
	guarded bool // the session refuses writes
}

func (s *scanner) start(ctx context.Context) (err error) {
	if s.session, err = s.db.openFor(ctx, s.query, s.autocommit); err != nil {
		return err
	}
	if s.mustNotWrite(ctx) {
		if s.guarded, err = s.session.ForbidWrites(ctx); err != nil {
			return err
		}
	}
	tablefunc.Notify(ctx, tablefunc.Notice{Text: redact.Text(s.query.Brief()), Verbose: true})
	reader, err := s.session.Read(ctx, s.query, s.fields)
	if err == nil {
		s.reader, reader.Tally = reader, s.tally
	}
	return err
}

// mustNotWrite reports whether the query looks like a read, yet may call a function whose writes
// would escape the open transaction, or be made for a database file from somebody else.
func (s *scanner) mustNotWrite(ctx context.Context) bool {
	if s.query.Effects || s.query.Plain || s.db.joined != nil {
		return false
	}
	return s.isStoredQuery() || tablefunc.StatementOf(ctx).InTransaction && !s.autocommit
}

func (s *scanner) isStoredQuery() bool { return s.db.stored && s.query.Table == nil }

// Fill starts again as a write of the open transaction, if the query proves to be one.
func (s *scanner) Fill(ctx context.Context, out *tablefunc.Chunk) (int, error) {
	rows, err := s.fillPushed(ctx, out)
	switch {
	case !s.guarded:
		return rows, err
	case !s.session.IsRefusedWrite(err):
		if rows == 0 && err == nil {
			err = s.session.Rollback(ctx) // so that the connection can be kept
		}
		return rows, err
	case s.isStoredQuery():
		return 0, fmt.Errorf("%w: %w", errStoredWrite, err)
	case s.reader != nil && s.reader.Rows() > 0:
		return 0, errLateWrite
	}
	if err := s.Close(); err != nil {
		return 0, err
	}
	write := *s.query
	write.Effects = true
	*s = scanner{db: s.db, query: &write, fields: s.fields, tally: s.tally}
	if rows, err = s.fill(ctx, out); err != nil && s.session == nil {
		err = fmt.Errorf("the query writes, or locks rows: %w; or let it commit by itself, with sql_query(..., autocommit = true)", err)
	}
	return rows, err
}

var errLateWrite = errors.New("the query has begun to write after its first rows, and ROLLBACK would leave that behind: " +
	"to make it a part of the transaction, run it after another write to this database")

func (s *scanner) fill(ctx context.Context, out *tablefunc.Chunk) (int, error) {
	if s.reader == nil {
		if err := s.start(ctx); errors.Is(err, rdbms.ErrChanged) && s.query.Table != nil {
			return 0, tablefunc.Rebind(err)
		} else if err != nil {
			return 0, err
		}
	}
	rows, err := s.reader.Fill(ctx, out)
	if bad, ok := errors.AsType[*rdbms.ValueError](err); ok {
		cure := fmt.Sprintf("types = {%s: '%v'}", sqltext.String(bad.Column.Name), bad.Refuge())
		if err = fmt.Errorf("%w; keep it with another type, such as %s, or give it up with on_error = 'null' or 'drop'", err, cure); s.query.Effects && !writesWithin(ctx, s.query) {
			err = fmt.Errorf("the statement has run and its changes stand, but its result cannot be read: %w", err)
		}
	} else if misfit, ok := errors.AsType[*rdbms.MisfitError](err); ok {
		tablefunc.Shared(ctx).Store(sampleMissed{}, nil)
		const cure = "%w; look at every row with sample_size = -1, or give a type, such as types = {%s: 'VARCHAR'}"
		return 0, tablefunc.Rebind(fmt.Errorf(cure, err, sqltext.String(misfit.Column.Name)))
	}
	return rows, err
}

func (s *scanner) Close() error {
	if s.session == nil {
		return nil
	}
	return s.session.Close()
}

var tableColumns = []tablefunc.Column{
	{Name: "table_schema", Type: tablefunc.Varchar},
	{Name: "table_name", Type: tablefunc.Varchar},
	{Name: "table_type", Type: tablefunc.Varchar},
	{Name: "estimated_rows", Type: tablefunc.BigInt},
}

func bindTables(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
	db, err := databaseOf(ctx, args)
	if err != nil {
		return nil, err
	}
	return &tablefunc.Plan{Columns: tableColumns, Init: func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		session, err := db.open(ctx)
		if err != nil {
			return nil, err
		}
		tables, err := session.Tables(ctx)
		return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (rows int, err error) {
			for ; rows < tablefunc.ChunkRows && len(tables) > 0; rows, tables = rows+1, tables[1:] {
				t, kind := tables[0], "table"
				if t.View {
					kind = "view"
				}
				texts := []string{t.Schema, t.Name, kind}
				for i, column := range req.Columns {
					if column < len(texts) {
						err = errors.Join(err, out.Vector(i).SetString(rows, texts[column]))
					} else if t.Rows > 0 {
						err = errors.Join(err, out.Vector(i).SetInt(rows, t.Rows))
					}
				}
			}
			return rows, err
		})), errors.Join(err, session.Close())
	}}, nil
}
