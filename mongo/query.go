package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/tablefunc"
)

var (
	collectionParam = tablefunc.Param{Name: "collection", Type: tablefunc.Varchar, Doc: "A collection or view."}
	filterParam     = tablefunc.Param{Name: "filter", Type: tablefunc.Varchar, Optional: true, Doc: "A MongoDB filter, in Extended JSON or as mongosh writes it."}
	orderParams     = []tablefunc.Param{
		{Name: "sort", Type: tablefunc.Varchar, Doc: "The order in which the server sends documents, such as '{date: -1}'."},
		{Name: "max_rows", Type: tablefunc.BigInt, Doc: "The most documents that the server sends. It applies before WHERE."},
	}
	findParams = slices.Concat(schemaParams, orderParams, []tablefunc.Param{
		{Name: "partitions", Type: tablefunc.Integer, Default: "1",
			Doc: "Parallel cursors over ranges of _id, up to 64. Views, time series, sort and max_rows use one."},
	})
)

func queryFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name:   "mongo_query",
			Doc:    "Finds the documents that match a MongoDB filter. The filter goes to the server unchanged.",
			Params: []tablefunc.Param{collectionParam, filterParam},
			Named:  slices.Concat(serverParams, findParams),
			Examples: []string{
				`FROM mongo_query('orders', '{status: "shipped"}', database = 'app')`,
				`FROM mongo_query('orders', '{}', database = 'app', columns = {amount: 'DECIMAL(10,2)'}, sort = '{amount: -1}', max_rows = 3)`,
			},
			External: true,
		},
		Bind: func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			a, err := addressOf(args)
			if err != nil {
				return nil, err
			}
			s, err := newSchema(ctx, args)
			if err != nil {
				return nil, err
			}
			return planFind(ctx, a, s, args, false)
		},
	}
}

// schemaModes has the on_mismatch for each of duckdb-mongo's schema modes.
var schemaModes = map[string]tablefunc.Leniency{"failfast": tablefunc.Fail, "permissive": tablefunc.SetNull, "dropmalformed": tablefunc.DropRow}

func scanFunction() *tablefunc.Table {
	return &tablefunc.Table{
		Spec: tablefunc.Spec{
			Name: "mongo_scan",
			Doc:  "Reads a collection, and sends the conditions of WHERE to the server so that it can use its indexes.",
			Params: []tablefunc.Param{
				{Name: "uri", Type: tablefunc.Varchar, Doc: "A connection string, a handle from mongo_connect, or '' for $" + uriVariable + "."},
				{Name: "database", Type: tablefunc.Varchar, Doc: "The database."},
				collectionParam,
			},
			Named: slices.Concat([]tablefunc.Param{filterParam}, findParams, loginParams, []tablefunc.Param{
				{Name: "schema_mode", Type: tablefunc.Enum{"failfast", "permissive", "dropmalformed"}, Doc: "Other names for on_mismatch's error, null and drop."},
			}),
			Examples: []string{`FROM mongo_scan('mongodb://localhost', 'app', 'orders') WHERE customer_id = 7`},
			External: true,
		},
		Bind: func(ctx context.Context, args *tablefunc.Args) (*tablefunc.Plan, error) {
			s, err := newSchema(ctx, args)
			if err != nil {
				return nil, err
			}
			if args.Has("schema_mode") {
				if args.Has("on_mismatch") {
					return nil, errors.New("give on_mismatch or schema_mode, not both")
				}
				s.tolerance.Leniency = schemaModes[args.String("schema_mode")]
			}
			return planFind(ctx, addressAt(args.String("uri"), args), s, args, true)
		},
	}
}

// newFind returns the find that the arguments collection and filter ask for.
func newFind(ctx context.Context, a address, args *tablefunc.Args) (f find, err error) {
	filter, err := parseDocument("filter", args.String("filter"))
	if err != nil {
		return f, err
	}
	if len(body(filter)) > 0 {
		f = f.and(filter)
	}
	f.collection, err = openCollection(ctx, a, args.String("collection"))
	return f, err
}

// orderOf returns the arguments sort and max_rows, each zero if there is none.
func orderOf(args *tablefunc.Args) (sort bson.Raw, limit int64, err error) {
	if limit = args.Int("max_rows"); args.Has("max_rows") && limit < 1 {
		return nil, 0, errors.New("max_rows must be above 0; leave it out for all documents")
	}
	if sort, err = parseDocument("sort", args.String("sort")); err != nil || len(body(sort)) == 0 {
		return nil, limit, err
	}
	return sort, limit, nil
}

func planFind(ctx context.Context, a address, s *schema, args *tablefunc.Args, pushDown bool) (*tablefunc.Plan, error) {
	partitions := int(args.Int("partitions"))
	if partitions < 1 || partitions > maxPartitions {
		return nil, fmt.Errorf("partitions must be from 1 to %d", maxPartitions)
	}
	sort, limit, err := orderOf(args)
	if err != nil {
		return nil, err
	}
	f, err := newFind(ctx, a, args)
	if err != nil {
		return nil, err
	}
	f.sort, f.limit = sort, limit
	f.noteRead(ctx, !f.indexedByID)
	sampled, size := f, s.size
	if !s.needsSample() { // a glance still tells whether a projection pays
		sampled, size = find{collection: f.collection, limit: 10}, sampleSize{10, 1 << 20}
	}
	seen, err := sampled.sample(ctx, size)
	if err == nil {
		err = s.infer(ctx, seen)
	}
	if err != nil {
		return nil, err
	}

	// Each cursor holds a reply, so large documents get fewer cursors and shorter replies.
	const cursorsBytes = 16 << 20
	average := int(1 + seen.root.bytes/max(1, seen.documents()))
	partitions = max(1, min(partitions, cursorsBytes/average))
	f.firstBatch = max(1, min(serverFirstBatch, batchBytes/partitions/average))

	s.vets = true
	plan := s.plan(ctx)
	if plan.Rows = seen.documents(); !seen.complete || !s.needsSample() {
		plan.Rows = f.estimate(ctx)
	}
	if f.sort == nil {
		plan.Threads = partitions
	}
	plan.Init = func(ctx context.Context, req tablefunc.Request) (*tablefunc.Scan, error) {
		if !pushDown || f.limit > 0 { // a filter would change which documents come first
			req.Where = nil
		}
		f, route := f.where(ctx, s, req.Where)
		f.projection = f.projectionFor(s, req.Columns, seen)
		if err := f.vet(ctx, s, req.Columns, seen); err != nil {
			return nil, err
		}
		return f.start(ctx, s, req, route, partitions)
	}
	return plan, nil
}

// largeGuess is the estimate for a source of unknown size. Without one DuckDB takes a
// source to be tiny, and may hold all of it in memory for a join.
const largeGuess = 1_000_000

func (f find) estimate(ctx context.Context) int64 {
	rows := int64(largeGuess)
	if f.indexedByID { // counting a view would run it
		if n, err := f.EstimatedDocumentCount(ctx); err == nil {
			rows = n
		}
	}
	if f.limit > 0 {
		return min(rows, f.limit)
	}
	return rows
}

func (f find) start(ctx context.Context, s *schema, req tablefunc.Request, r route, partitions int) (*tablefunc.Scan, error) {
	parts, err := f.split(ctx, partitions)
	if err != nil {
		return nil, err
	}
	projection := "none"
	if f.projection != nil {
		projection = jsonOf(f.projection)
	}
	tablefunc.Notify(ctx, tablefunc.Notice{Verbose: true, Text: fmt.Sprintf("%s: filter %s, projection %s, %s",
		f.fullName(), jsonOf(f.filter()), projection, prose.Count(len(parts), "cursor"))})
	var size int64
	if r.movable && f.indexedByID {
		size = max(1, find{collection: f.collection}.estimate(ctx)/int64(len(parts)))
	}
	producers := make([]producer, len(parts))
	for i, part := range parts {
		producers[i] = f.eachOnce(part.query(len(parts)), r, size, f.limit)
	}
	scan, err := startScan(ctx, s, req, f.fullName(), producers...)
	if err == nil && (len(f.filters) > 0 || !f.indexedByID) {
		scan.Progress = unknownProgress
	}
	return scan, err
}

func unknownProgress() float64 { return 0 }
