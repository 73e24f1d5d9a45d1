package target

import (
	"cmp"
	"context"
	"hash/fnv"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/dialect"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A server is what the products that FORMAT sql writes have in common.
type server struct {
	*Target
	source *rdbms.Source
	types  dialect.Types
	holding
}

func connect(t *Target) (product, error) {
	source, err := products.FromURL(t.URL, rdbms.Login{})
	if err != nil {
		return nil, err
	}
	s := server{Target: t, source: source.Keeping()}
	switch t.Kind {
	case side.Postgres:
		s.types = dialect.PostgresTypes
		return &postgres{s}, nil
	case side.MySQL:
		s.types = dialect.MySQLTypes
		return &mysql{server: s}, nil
	default:
		s.types = dialect.SQLiteTypes
		return &sqlite{s}, nil
	}
}

func (s *server) close() error {
	s.release()
	return s.source.Close()
}

func (s *server) describe(ctx context.Context, name side.Name) (*rdbms.Target, error) {
	if s.Missing() {
		return nil, nil
	}
	session, err := s.source.Open(ctx)
	if err != nil {
		return nil, s.source.Redact(err)
	}
	defer session.Close() // it has only been asked
	writer, err := session.Writer()
	if err != nil {
		return nil, err
	}
	found, err := writer.Describe(ctx, session.Conn, []string{s.SchemaOf(name), name.Table})
	if found != nil && writer.DomainFor != nil { // SQLite's kinds otherwise wait for a load
		for _, f := range found.Columns {
			f.Domain = writer.DomainFor(*f, tablefunc.Varchar)
		}
	}
	return found, s.source.Redact(err)
}

// ask returns the small result of a query in the server's dialect.
func (s *server) ask(ctx context.Context, query string, params ...any) ([][]string, error) {
	session, err := s.source.Open(ctx)
	if err != nil {
		return nil, s.source.Redact(err)
	}
	defer session.Close() // it has only been asked
	rows, err := session.Texts(ctx, query, params...)
	return rows, s.source.Redact(err)
}

func (s *server) declare(c column) string { return rdbms.TypeName(s.types, c.Stored.Type, false) }

// lockID is the same for all syncs of one source into one schema.
func (s *server) lockID() int64 {
	h := fnv.New64a()
	h.Write([]byte("gadwall sync\x00" + s.Default + "\x00" + cmp.Or(s.options.Lock, s.options.Source)))
	return int64(h.Sum64() >> 1)
}
