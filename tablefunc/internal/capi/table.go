package capi

import "github.com/duckdb/duckdb-go/v2/mapping"

// A Table is a table function. Every parameter is declared as ANY, because the
// engine's implicit casts round.
type Table struct {
	Name       string
	Positional []string
	Required   int // how many of the positional parameters; API v1 requires all
	Named      []string
	Ordered    bool // workers report parts
	Bind       func(Caller, Args) (Binding, error)
	Release    func()

	witness uintptr
}

// Close runs when the database lets go of the function.
func (t *Table) Close() { t.Release() }

// A Binding is one call of a table function in one query plan.
type Binding interface {
	Columns() Columns
	Rows() int64 // 0 if unknown
	Unordered() bool
	// Filter shows conditions that the engine will apply to the rows itself.
	Filter([]Expr)
	// Init is told the caller by API v2, which does not bind a prepared statement again.
	Init(caller Caller, columns []int) Execution
}

// An Execution is one run of a Binding.
type Execution interface {
	Threads() int
	NewWorker() (Worker, error)
	Progress() float64
	Close()
}

// A Worker is one thread's share of an Execution.
type Worker interface {
	// Fill writes a chunk and sets its size.
	Fill(mapping.DataChunk) error
	Part() int64
}
