// Package engine is the DuckDB in which a job runs: its connection, attached files and
// transaction, and the SQL that the job's author wrote. It can rehearse a job, and write its script.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/functions/sqldb"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// A Conn is a connection to a database in memory, to which the job's DuckDB files are attached.
type Conn struct {
	// Context is that of the next statements.
	Context context.Context
	// A Rehearsal writes the script, and runs only what changes nothing.
	Rehearsal bool
	Script    strings.Builder
	// Skipped says that it has left out a statement which later ones may need.
	Skipped bool
	Plans   Plans

	db        *sql.DB
	sql       *sql.Conn
	scratch   string // a folder that ends with the connection
	databases []*Database
	catalogs  map[*Database]string
	created   string // a database file that did not exist before
	stages    int
	begun     bool                                        // the job's transaction
	look      func(context.Context, *rdbms.Session) error // for Inspect
	pending   []tablefunc.Function                        // DuckDB has yet to hear of them
}

// Open starts an engine. One serves both ends, so it takes the settings of every database,
// of which the last win, and then those of config.
func Open(ctx context.Context, config tablefunc.Config, databases []*Database, rehearsal bool) (c *Conn, err error) {
	c = &Conn{Context: ctx, Rehearsal: rehearsal, databases: databases, catalogs: map[*Database]string{}}
	if c.scratch, err = os.MkdirTemp("", "gadwall-job-"); err != nil {
		return nil, err
	}
	var places []string
	settings := map[string]string{
		"temp_directory": c.scratch,
		// By default the allocator keeps up to 512 MiB that DuckDB has freed, on top of the memory_limit.
		"allocator_bulk_deallocation_flush_threshold": "16MB",
		"allocator_flush_threshold":                   "8MB",
	}
	for _, d := range databases {
		if maps.Copy(settings, d.Settings); len(d.Settings) > 0 {
			places = append(places, d.Place.Path)
		}
	}
	maps.Copy(settings, config.Settings)
	config.Settings = settings
	config.Functions = append(slices.Clip(config.Functions), sqldb.Inspector("job_inspect", func(ctx context.Context, s *rdbms.Session) error { return c.look(ctx, s) }))
	if c.db, err = tablefunc.Open(config); err != nil {
		if places != nil {
			err = fmt.Errorf("%s: %w", strings.Join(places, " or "), err)
		}
		return nil, errors.Join(err, os.RemoveAll(c.scratch))
	}
	if c.sql, err = c.db.Conn(ctx); err != nil {
		return nil, errors.Join(err, c.db.Close(), os.RemoveAll(c.scratch))
	}
	return c, nil
}

// Close rolls back what is not committed. After a failure it removes a file that the job has made.
func (c *Conn) Close(failed bool) {
	defer os.RemoveAll(c.scratch)
	defer c.db.Close()
	defer c.sql.Close()
	if failed && c.created != "" {
		// The file is still locked, so no other job can have put rows in it.
		_, _ = os.Remove(c.created+".wal"), os.Remove(c.created) // the log may never have appeared
	}
}

// Warn tells the user of a problem that does not stop the job.
func (c *Conn) Warn(problem error) {
	tablefunc.Notify(c.Context, tablefunc.Notice{Function: "job", Text: problem.Error()})
}

// Record adds a statement to the script that Explain returns.
func (c *Conn) Record(statement string) {
	if c.Rehearsal {
		c.Script.WriteString(redact.Text(statement) + ";\n")
	}
}

// Comment adds a remark to the script.
func (c *Conn) Comment(text string) {
	if c.Rehearsal {
		c.Script.WriteString("-- " + strings.Join(strings.Fields(redact.Text(text)), " ") + "\n")
	}
}

// Declare adds a function of one argument.
func (c *Conn) Declare(f *tablefunc.Scalar) {
	c.Comment(fmt.Sprintf("%s(%v): %s", f.Name, f.Params[0].Type, f.Doc))
	c.pending = append(c.pending, f)
}

// provideFor registers the declared functions only when a statement names one, since each
// registration lists all that DuckDB has.
func (c *Conn) provideFor(statement string) (err error) {
	if slices.ContainsFunc(c.pending, func(f tablefunc.Function) bool { return strings.Contains(statement, f.Describe().Name) }) {
		err, c.pending = tablefunc.Register(c.sql, c.pending...), nil
	}
	return err
}

func (c *Conn) stream(statement string, use func(*tablefunc.Result) error) error {
	if err := c.provideFor(statement); err != nil {
		return err
	}
	return tablefunc.Stream(c.Context, c.sql, statement, use)
}

// Scan runs a statement that the script does not show, and gives its rows to use.
func (c *Conn) Scan(statement string, use func(*tablefunc.Batch) error) error {
	return c.stream(statement, func(result *tablefunc.Result) error { return each.Drain(result.Batches, use) })
}

// Exec is Scan for a statement whose rows are not wanted.
func (c *Conn) Exec(statement string) error {
	return c.Scan(statement, func(*tablefunc.Batch) error { return nil })
}

// Set runs a statement that changes nothing outside the connection.
func (c *Conn) Set(statement string) error {
	c.Record(statement)
	return c.Exec(statement)
}

// Change runs a statement, except in a rehearsal.
func (c *Conn) Change(statement string) error {
	if c.Record(statement); c.Rehearsal {
		return nil
	}
	return c.Exec(statement)
}

// Check binds a statement without running it.
func (c *Conn) Check(statement string) error { return c.Exec("EXPLAIN " + statement) }

// Describe returns the columns of a query without running it.
func (c *Conn) Describe(query string) (columns []tablefunc.Column, err error) {
	err = c.stream("FROM ("+query+") LIMIT 0", func(result *tablefunc.Result) error {
		columns = result.Columns
		return nil
	})
	return columns, err
}

// HasRows runs a query up to its first row.
func (c *Conn) HasRows(ctx context.Context, query string) (found bool, err error) {
	defer func(ctx context.Context) { c.Context = ctx }(c.Context)
	c.Context = ctx
	err = c.Scan("SELECT 1 FROM ("+query+") LIMIT 1", func(b *tablefunc.Batch) error {
		found = found || b.Len() > 0
		return nil
	})
	return found, err
}

// Inspect lends look a session of the SQL database that the arguments of a call name.
func (c *Conn) Inspect(arguments []string, look func(context.Context, *rdbms.Session) error) error {
	c.look = look
	return c.Exec("FROM job_inspect(" + strings.Join(arguments, ", ") + ")")
}

// Stage copies the rows of a query into a temporary table, which DuckDB spills to disk
// as its memory_limit requires, and returns the table's name.
func (c *Conn) Stage(query string) (string, error) {
	table := c.NewStage()
	c.Record("CREATE TEMP TABLE " + table + " AS\n" + query)
	if c.Rehearsal {
		query = "FROM (" + query + ") LIMIT 0"
	}
	return table, c.Exec("CREATE TEMP TABLE " + table + " AS\n" + query)
}

// NewStage returns a name for a temporary table.
func (c *Conn) NewStage() string {
	c.stages++
	return fmt.Sprintf("job_stage_%d", c.stages)
}

// LookUp returns the rows of a small query as text. NULL is "".
func (c *Conn) LookUp(query string, args ...any) ([][]string, error) {
	if err := c.provideFor(query); err != nil {
		return nil, err
	}
	return sqltext.Rows(c.sql.QueryContext(c.Context, query, args...))
}

// Setting returns the value of one of DuckDB's settings.
func (c *Conn) Setting(name string) (value string, err error) {
	err = c.sql.QueryRowContext(c.Context, "SELECT coalesce(current_setting("+sqltext.String(name)+")::VARCHAR, '')").Scan(&value)
	return value, err
}

// With runs work while a setting has a value, whatever the job has set.
func (c *Conn) With(name, value string, work func() error) error {
	was, err := c.Setting(name)
	if err != nil {
		return err
	} else if was == value {
		return work()
	}
	if err := c.Set("SET " + name + " = " + sqltext.String(value)); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return c.Set("SET " + name + " = " + sqltext.String(was))
}

// MakeRoom lowers DuckDB's memory_limit by what it will take, and not count, to index the
// rows of a stage. The process then stays near the limit that the job has given.
func (c *Conn) MakeRoom(stage string) error {
	// The first is measured. The second is what the process has to spare.
	const uncountedPerRow, spareBytes = 3, 50_000_000
	if c.Rehearsal {
		return nil
	}
	lower, err := c.LookUp(fmt.Sprintf(`SELECT (given - least(needed, given // 8))::VARCHAR || 'B'
		FROM (SELECT count(*) * %d - %d AS needed, TRY(parse_formatted_bytes(current_setting('memory_limit')))::BIGINT AS given FROM %s)
		WHERE needed > 0 AND given > 0`, uncountedPerRow, spareBytes, stage))
	if err != nil || len(lower) == 0 {
		return err
	}
	return c.Set("SET memory_limit = " + sqltext.String(lower[0][0]))
}
