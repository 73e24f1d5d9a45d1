// Package plugins has Addax's readers and writers. A reader makes flows, and a writer the steps
// that store them. To add one, write a file and list it in readers or writers.
package plugins

import (
	"io"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/engine"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
)

// An Env is what a run gives its plugins.
type Env struct {
	DB       *engine.Conn
	Compiler *flow.Compiler
	Stdout   io.Writer
	// Strict says that the first dirty row fails the job, and is not kept.
	Strict bool
	// Trial says that the run ends when the writer has described its target.
	Trial bool
	// Spare refuses a source that the file of dirty rows would replace.
	Spare func(path string) error

	searchPath string // where a duckdbreader's queries look for names
}

// read returns a flow of the rows of a query.
func (e *Env) read(query string) (*flow.Flow, error) {
	columns, err := e.DB.Describe(query)
	return e.Compiler.NewFlow(query, columns), err
}

// AllowDirty is the cure for a dirty row that has failed a job.
const AllowDirty = "keep dirty rows with --rejects FILE, or allow some with job.setting.errorLimit"

// A Reader runs its preSql, and returns a flow for each table or query.
type Reader func(*Env) ([]*flow.Flow, error)

// A Writer describes its target, checks all that can be known before a row is read, and changes
// nothing for good. In a trial there may be no flows.
type Writer func(*Env, []*flow.Flow) (Steps, error)

// Steps are the rest of a writer's work, in the order in which they are run. Any may be nil.
type Steps struct {
	// Prepare changes the target in a way that a failure takes back.
	Prepare func() error
	// Load reads the rows, and the error limit judges them. A COPY commits only if they pass.
	Load func() error
	// Commit does whatever cannot be taken back.
	Commit func() error
	// Discard runs last, however far the others have come.
	Discard func()
}

// Ends are a job's reader and writer, and what those must know of each other.
type Ends struct {
	Reader Reader
	Writer Writer
	// Databases are the DuckDB databases of the two, in that order.
	Databases []*engine.Database
	// Opaque says that only running its statements shows what the reader gives.
	Opaque bool

	channels    int64
	hasPreSQL   bool // the reader
	jsonToMongo bool // the writer makes BSON of JSON
	// These say that the reader gives whole MongoDB documents, and that the writer takes them.
	givesDocuments, takesDocuments bool
}

// keepsBSON reports whether documents pass as they are. JSON cannot spell them all, so it serves
// only to judge them, and the source's second column has their bytes.
func (j *Ends) keepsBSON() bool { return j.givesDocuments && j.takesDocuments }

// A plugin reports the mistakes in its parameters to their nodes. What it returns is used only
// if there were none.
type plugin[T any] func(j *Ends, parameter config.Node) T

var readers = map[string]plugin[Reader]{
	"duckdbreader":   duckdbReader,
	"jsonfilereader": jsonFileReader,
	"mongodbreader":  mongoReader,
	"streamreader":   streamReader,
	"txtfilereader":  txtFileReader,
}

func init() {
	for _, product := range products.All {
		if name := product.Name + "reader"; readers[name] == nil {
			readers[name] = sqlReader(product)
		}
	}
}

var writers = map[string]plugin[Writer]{
	"duckdbwriter":  duckdbWriter,
	"mongodbwriter": mongoWriter,
	"streamwriter":  streamWriter,
	"txtfilewriter": txtFileWriter,
}

// Parse reads the reader and the writer of a job's content.
func Parse(content config.Node, channels int64) *Ends {
	j := &Ends{channels: channels}
	if parse, parameter, found := config.Pick(content.Key("reader"), "reader", readers); found {
		j.Reader = parse(j, parameter)
	}
	if parse, parameter, found := config.Pick(content.Key("writer"), "writer", writers); found {
		j.Writer = parse(j, parameter)
	}
	j.givesDocuments = j.givesDocuments && len(content.Key("transformer").List()) == 0
	return j
}

func (j *Ends) shareFile() bool {
	return len(j.Databases) == 2 && j.Databases[0].SameFile(j.Databases[1])
}

// NeedsTrial reports whether the reader changes something before the writer can be checked. In the
// writer's own file it may make the target, and a failure takes that back.
func (j *Ends) NeedsTrial() bool { return j.hasPreSQL && (!j.Opaque || !j.shareFile()) }
