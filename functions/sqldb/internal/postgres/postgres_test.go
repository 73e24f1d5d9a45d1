package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/testkit/sqltest"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func parsed(text string) *rdbms.Address { return rdbms.ParseURL(text, rdbms.Login{}) }

func TestPostgresURLs(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://ann:p@ss/w#rd?@h:1/db?sslmode=disable":                        "h:1/db?password=p%40ss%2Fw%23rd%3F&sslmode=disable&user=ann",
		"postgresql+psycopg2://ann:a%20b+100%25@h/my%20db":                        "h/my%20db?password=a%20b%2B100%25&user=ann",
		"postgres://ann:se?cr=et@h/db":                                            "h/db?password=se%3Fcr%3Det&user=ann",
		"postgres://ann:1a/?b=c?d=@h:1/db?sslmode=disable":                        "h:1/db?password=1a%2F%3Fb%3Dc%3Fd%3D&sslmode=disable&user=ann",
		"postgres://a:1,[::1]:2?user=ann@corp":                                    "a:1,[::1]:2/?user=ann%40corp",
		"postgres://ann:100%@h":                                                   "h/?password=100%25&user=ann",
		"postgresql:///db?host=/run/pg":                                           "/db?host=%2Frun%2Fpg",
		"jdbc:postgresql:db":                                                      "localhost/db?",
		"jdbc:postgresql://h/db?ssl":                                              "h/db?sslmode=verify-full",
		"jdbc:postgresql://h/db?ssl&user=a":                                       "h/db?sslmode=verify-full&user=a",
		"jdbc:postgresql://h/db?user=a&ssl=":                                      "h/db?sslmode=verify-full&user=a",
		"jdbc:postgresql://h/db?ssl=TRUE&sslMode=disable":                         "h/db?sslmode=verify-full",
		"jdbc:postgresql://h/db?ssl&sslmode=REQUIRE":                              "h/db?sslmode=require",
		"jdbc:postgresql://h/db?sslmode=verify-ca&sslrootcert=r":                  "h/db?sslmode=verify-ca&sslrootcert=r",
		"jdbc:postgresql://h/db?ssl&sslfactory=x.NonValidatingFactory":            "h/db?sslmode=require",
		"jdbc:postgresql://h/db?sslfactory=x.DefaultJavaSSLFactory":               "h/db?sslmode=verify-full",
		"postgres://h/db?ssl":                                                     "h/db?sslmode=require",
		"jdbc:postgresql://h/db?ssl=true":                                         "h/db?sslmode=verify-full",
		"jdbc:postgresql://h/db?user=ann@corp&stringtype=unspecified&ssl=false":   "h/db?user=ann%40corp",
		"jdbc:postgresql://a:1,[::1]:2/db?currentSchema=s&targetServerType=slave": "a:1,[::1]:2/db?search_path=s&target_session_attrs=standby",
	} {
		if got, err := libpqURL(parsed(text)); got != "postgres://"+want || err != nil {
			t.Errorf("%s\n got %s\nwant postgres://%s", text, got, want)
		}
	}
}

func TestEncryptionThatCannotBeHonouredIsRefused(t *testing.T) {
	for _, option := range []string{"ssl=yes", "gssEncMode=require", "sslfactory=org.postgresql.ssl.SingleCertValidatingFactory&sslmode=require"} {
		if got, err := libpqURL(parsed("jdbc:postgresql://h/db?" + option)); err == nil {
			t.Errorf("%s gave %s", option, got)
		}
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"//ann:p@ss@h:1/db?a=b&c", "db", "//a:1,b:2/?password=%zz"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		const password = "Sw0rdfish"
		url, login := "postgres:"+rest, rdbms.Login{User: "ann", Password: password}
		source, err := rdbms.NewSource(url, login, Product)
		if err != nil {
			t.Fatal(err)
		}
		if url, err = libpqURL(rdbms.ParseURL(url, login)); err == nil {
			_, err = pgconn.ParseConfig(url)
		}
		if err = source.Redact(err); err != nil && strings.Contains(err.Error(), password) {
			t.Error(err)
		}
	})
}

// FuzzPostgresValues gives every decoder, binary and text, any bytes. It must store a
// value that DuckDB can print, or refuse.
func FuzzPostgresValues(f *testing.F) {
	var columns []column
	for _, oid := range append(slices.Sorted(maps.Keys(builtInTypes)), numericOID) {
		c, _ := builtInColumn(oid, -1)
		for _, c := range []column{c, arrayColumn(c, ",")} {
			if c.wire.binary != nil {
				columns = append(columns, c)
			}
			c.wire.binary = c.wire.textDecoder(c.Type)
			columns = append(columns, c)
		}
	}
	var planned rdbms.Query
	for _, c := range columns {
		planned.Columns = append(planned.Columns, c.Column)
	}
	var data []byte
	db := sqltest.Open(f, &tablefunc.Table{Spec: tablefunc.Spec{Name: "decoded"}, Bind: func(context.Context, *tablefunc.Args) (*tablefunc.Plan, error) {
		return &tablefunc.Plan{Columns: planned.Declared(), Init: func(_ context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
			rows := 2
			return tablefunc.Serial(tablefunc.FillFunc(func(_ context.Context, out *tablefunc.Chunk) (int, error) {
				for i, column := range req.Columns {
					if columns[column].wire.binary(out.Vector(i), 0, data) != nil {
						out.Vector(i).SetNull(0)
					}
				}
				rows--
				return rows, nil
			})), nil
		}}, nil
	}})
	for _, seed := range []string{
		"0002000000000002000c0d48", "0005000240000008000100020003000400050000", "00000000c0000000", "7fffffff", "8000000000000001",
		"000000010000000100000017000000020000000100000004000000ffffffffff", fmt.Sprintf("%x", `{a,"b\"c",NULL,{1}}`),
	} {
		b, _ := hex.DecodeString(seed)
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		data = b
		if rows := db.Rows(t, "FROM decoded()"); len(rows) != 1 {
			t.Errorf("got %d rows", len(rows))
		}
	})
}
