// Package tablefunc makes any source of rows a DuckDB table function, in plain Go.
//
// The quick way is [FromSeq], which turns an iterator of structs into a [Table].
// A source that wants more control declares a Table itself:
//
//   - Bind reads the [Args] and returns a [Plan]: the columns, and how to start.
//   - Init starts one execution. Its [Request] names the columns that the query
//     uses and the conditions that it will apply.
//   - Each thread of the [Scan] gets a [Scanner], whose Fill writes up to 2048 rows
//     straight into the [Vector] of each column.
//   - Close always runs: at the end, and on LIMIT, error and cancellation.
//
// A panic in any of them is an SQL error. A vector's setters store a value exactly
// or return an error, so a function cannot round, wrap or cut one by accident.
//
// A [Scalar] is a scalar function, and a [Format] is a target of COPY.
//
// [Open] opens a database with functions in it. [Register] adds them through a
// connection that a program already has: the rows are the same, but a table function
// sees no conditions there, and formats cannot be added.
//
// Callbacks run on DuckDB's threads, to which Go locks them. An iterator made by
// [iter.Pull] cannot move between such threads, and crashes the program if it is
// kept from one callback to the next. FromSeq has no such limit.
package tablefunc
