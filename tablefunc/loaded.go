package tablefunc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc/internal/capi"
)

func init() { capi.Install = install }

// install adds an extension's functions to the database that is loading it.
func install(host *capi.Host, conn mapping.Connection) error {
	var functions []Function
	for _, offer := range capi.Offers {
		functions = append(functions, offer.(func() []Function)()...)
	}
	if functions = slices.DeleteFunc(functions, isFormat); len(functions) == 0 {
		return errors.New("it has no table or scalar functions: call extension.Register from an init function, not from main")
	}
	db := &database{host: host}
	if err := db.add(conn, functions, everyFunction+" WHERE database_name = 'system'"); err != nil {
		return err
	}
	return forbidSecondScans(conn)
}

// forbidSecondScans turns off the optimizers of DuckDB 1 that copy a scan. They take every
// source to give the same rows twice, and an extension cannot refuse the copy. DuckDB 2 makes
// none of a function from API v1.
func forbidSecondScans(conn mapping.Connection) error {
	names, err := ask(conn, `SELECT name FROM system.main.duckdb_optimizers() WHERE version() LIKE 'v1.%' AND
		(name IN ('window_self_join', 'cte_inlining') OR list_contains(string_split(current_setting('disabled_optimizers'), ','), name))`)
	if err == nil && len(names) > 0 {
		_, err = ask(conn, "SET GLOBAL disabled_optimizers = "+sqltext.String(strings.Join(names, ",")))
	}
	return err
}

// checkHostTypes refuses a type that the host is too old for. DuckDB would leave the
// column out without a word, and the later ones would take its place.
func checkHostTypes(columns []Column) error {
	for _, c := range columns {
		if takeType(logicalType(c.Type)).String() != c.Type.String() {
			return fmt.Errorf("column %q: DuckDB %s cannot take the type %v from an extension: choose another type, or upgrade DuckDB", c.Name, mapping.LibraryVersion(), c.Type)
		}
	}
	return nil
}

// askHost runs query on a connection of its own. Its error wraps that of a function
// which failed to bind.
func (db *database) askHost(query string) (texts []string, err error) {
	err = db.host.Connect(func(conn mapping.Connection) error {
		if texts, err = ask(conn, query); err == nil {
			return nil
		}
		explained := &queryError{message: db.finder().Message(err.Error(), query)}
		if cause := db.failure.Load(); cause != nil && strings.Contains(err.Error(), cause.Error()) {
			explained.causes = []error{cause}
		}
		return explained
	})
	return texts, err
}

// ask runs query within the stable API. If the result is one VARCHAR column, it
// returns the values that are not NULL.
func ask(conn mapping.Connection, query string) (texts []string, err error) {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if mapping.Query(conn, query, &result) == mapping.StateError {
		return nil, errors.New(mapping.ResultError(&result))
	}
	if mapping.ColumnCount(&result) != 1 || takeType(mapping.ColumnLogicalType(&result, 0)) != Varchar {
		return nil, nil
	}
	for chunk := bindings.FetchChunk(result); chunk.Ptr != nil; chunk = bindings.FetchChunk(result) {
		read(chunk, []Column{{Type: Varchar}}, nil, func(b *Batch) {
			for row := range b.Len() {
				if !b.Column(0).IsNull(row) {
					texts = append(texts, b.Column(0).Text(row))
				}
			}
		})
		mapping.DestroyDataChunk(&chunk)
	}
	return texts, nil
}
