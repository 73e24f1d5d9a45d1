// Package schema says how documents become rows. A [Sample] records what documents hold,
// and a [Schema] turns that and the user's arguments into columns. It knows no server.
package schema

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/mongo/internal/bsonval"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// WholeDocument is the name, in columns, of the document itself.
const WholeDocument = "$"

// A Column is a place in the documents, under a name.
type Column struct {
	Name    string
	Path    []string // empty for the whole document
	*Layout          // nil until it is inferred
}

// A Schema says how documents become rows.
type Schema struct {
	Columns []Column
	// Listed says that the user chose the columns, so other fields are not missed.
	Listed bool
	// Extra names a last column for what the others do not hold, or is empty.
	Extra     string
	Tolerance tablefunc.Tolerance
	// SawAll says that a larger sample would change nothing.
	SawAll bool
	Size   SampleSize
	Types  []tablefunc.Column // by path
	// Stores says that the rows are kept, so that a field which the sample missed would be lost.
	Stores bool
	// star says that the statement selects columns that it does not name.
	star bool
	// onTrial says that every document must be inspected, unless a relay finds no need.
	onTrial bool
	// Vets says that the scan can do so itself, when it starts.
	Vets     bool
	spelling bsonval.Spelling
	Carrier  *Carrier // or nil
	// Thorough says that the statement, and not the user, has asked for every document.
	Thorough bool
	Doubt    Doubt // nil unless the sample is remembered
	// Fixed says that no argument changes a type, so that a message must suggest none.
	Fixed bool
}

// misledKey is the key, in [tablefunc.Shared], of a statement that a sample has misled.
type misledKey struct{}

// InspectAll makes the statement's next binds inspect every document.
func InspectAll(ctx context.Context) { tablefunc.Shared(ctx).Store(misledKey{}, true) }

// Sampled returns a schema that has only the arguments sample_size and types.
func Sampled(args *tablefunc.Args) (*Schema, error) {
	size, sizeErr := sampleSizeOf(args)
	types, err := args.Columns("types")
	return &Schema{Size: size, Types: types}, errors.Join(sizeErr, err)
}

// New returns the schema as far as the arguments and the statement settle it. With
// studied set, a relay will decide whether every document must be inspected.
func New(ctx context.Context, args *tablefunc.Args, studied bool) (*Schema, error) {
	s, err := Sampled(args)
	if err != nil {
		return nil, err
	}
	statement := tablefunc.StatementOf(ctx)
	if s.Tolerance, err = tablefunc.ToleranceOf(args, "on_mismatch"); err != nil {
		return nil, err
	}
	s.Listed, s.Extra = args.Has("columns"), args.String("extra")
	s.Stores, s.star = statement.Stores, statement.Star
	_, misled := tablefunc.Shared(ctx).Load(misledKey{})
	noSecondTry := s.Stores && s.star && !s.Listed && !statement.Repeatable && s.Extra == "" && !args.Has("sample_size")
	if studied && !misled {
		s.onTrial, noSecondTry = noSecondTry, false
	}
	if args.Bool("exact_json") {
		s.spelling = bsonval.ExactJSON
	}
	if s.Thorough = misled || noSecondTry; s.Thorough {
		s.Size = SampleSize{}
	}
	if s.Columns, err = columnsOf(args); err != nil {
		return nil, err
	}
	if s.Types != nil && !s.NeedsSample() {
		return nil, errors.New("columns gives every type already, so leave types out")
	}
	return s, nil
}

// columnsOf reads the argument columns. An entry's path is its name, unless it gives a
// dotted path or a list of keys.
func columnsOf(args *tablefunc.Args) ([]Column, error) {
	entries, err := args.Declarations("columns", "path")
	columns := make([]Column, len(entries))
	for i, entry := range entries {
		c, path := &columns[i], entry.Keys["path"]
		declared, err := entry.Column()
		if c.Name = entry.Name; err != nil {
			return nil, err
		} else if declared.Type != nil {
			c.Layout = declaredLayout(declared.Type)
		}
		c.Path = each.Map(path.Elems(), tablefunc.Value.String)
		if dotted := cmp.Or(path.String(), c.Name); !tablefunc.Is[tablefunc.List](path.Type()) && dotted != WholeDocument {
			c.Path = strings.Split(dotted, ".")
		}
	}
	return columns, err
}

// NeedsSample reports whether the arguments leave a column or a type open.
func (s *Schema) NeedsSample() bool {
	return !s.Listed || slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Layout == nil })
}

// Infer settles what the arguments left open.
func (s *Schema) Infer(ctx context.Context, seen *Sample) error {
	// A date is an instant. Only in UTC does a TIMESTAMP mean the same.
	if seen.instant = tablefunc.TimestampTZ; tablefunc.StatementOf(ctx).TimeZone == time.UTC {
		seen.instant = tablefunc.Timestamp
	}
	for _, t := range s.Types {
		if err := seen.Root.declare(t.Name, t.Type); err != nil {
			return fmt.Errorf("types: %w", err)
		}
	}
	if s.SawAll = seen.Complete; s.Listed {
		names := make([]string, len(s.Columns))
		for i, c := range s.Columns {
			if names[i] = c.Name; c.Layout == nil {
				s.Columns[i].Layout = seen.layoutOf(seen.Root.at(c.Path))
			}
		}
		for i, name := range tablefunc.UniqueNames(names) {
			s.Columns[i].Name = name
		}
	} else {
		s.inferColumns(ctx, seen)
	}
	if renamed := slices.Compact(slices.Sorted(slices.Values(seen.renamed))); len(renamed) > 0 {
		tablefunc.Warn(ctx, "SQL names ignore case and are never empty, so it reads the key %s; columns can choose other names", prose.Some(renamed))
	}
	return nil
}

func (s *Schema) inferColumns(ctx context.Context, seen *Sample) {
	keys := seen.Root.keys
	if seen.Root.isMap() {
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
			at := seen.Root.Fields[key]
			return at.total()*10 < seen.Documents() && at.declared == nil && at.required == 0
		})
		s.Extra = cmp.Or(s.Extra, tablefunc.UniqueNames(append(slices.Clone(keys), "_extra"))[len(keys)])
		tablefunc.Warn(ctx, "the documents have too many different fields for a column each; the rest are in the JSON column %q", s.Extra)
	}
	for i, name := range seen.namesOf(&seen.Root, keys) {
		s.Columns = append(s.Columns, Column{name, keys[i : i+1], seen.layoutOf(seen.Root.Fields[keys[i]])})
	}
	if len(keys) == 0 { // a table needs a column
		s.Columns = []Column{{"_id", []string{"_id"}, declaredLayout(tablefunc.Varchar)}}
	}
}

// WantsWhole reports whether a query that uses some columns means every field of the documents.
func (s *Schema) WantsWhole(used []int) bool {
	return !s.Listed && (s.star || s.Carrier.isAmong(used) || len(used) >= len(s.Columns))
}

// Plan returns a plan that lacks only its way to start.
func (s *Schema) Plan() *tablefunc.Plan {
	// What is dropped, and what is extra, must not depend on which columns are used.
	plan := &tablefunc.Plan{WholeRows: s.Tolerance.Leniency == tablefunc.DropRow || s.Extra != ""}
	for _, c := range s.Columns {
		plan.Columns = append(plan.Columns, tablefunc.Column{Name: c.Name, Type: c.Type})
		c.Each(c.Name, func(_ string, l *Layout) { l.Spelling = s.spelling })
		plan.AsksFields = plan.AsksFields || c.Keys != nil && !plan.WholeRows
	}
	if s.Extra != "" {
		plan.Columns = append(plan.Columns, tablefunc.Column{Name: s.Extra, Type: tablefunc.JSON})
	}
	return plan
}

// IsAtRisk reports whether a value that the sample missed would stop a scan that is on trial.
func (s *Schema) IsAtRisk() bool {
	return s.onTrial && !s.SawAll && slices.ContainsFunc(s.Columns, func(c Column) bool { return !c.Spared })
}

// Vet inspects the documents that a scan is about to read, if a value that the sample missed
// would stop it after the first write. Unlike a larger sample, it has the conditions of WHERE.
func (s *Schema) Vet(ctx context.Context, documents bsonval.Producer, used []int, first *Sample) error {
	carried := s.Carrier.isAmong(used)
	if !s.onTrial || s.SawAll || carried && !s.IsAtRisk() {
		return nil
	}
	seen := &Sample{instant: first.instant}
	if _, err := seen.Take(ctx, documents, SampleSize{}, nil); err != nil {
		return err
	}
	seen.Complete = false // so that numbers get the types of a sample
	fits, known := true, map[string]bool{}
	for i, c := range s.Columns {
		known[c.Path[0]] = true
		fits = fits && (carried && c.Spared || !slices.Contains(used, i) || seen.fits(seen.Root.Fields[c.Path[0]], c.Layout))
	}
	if fits && seen.Root.overflow == nil && (carried || each.Passes(seen.Root.keys, func(key string) bool { return known[key] })) {
		return nil
	}
	InspectAll(ctx)
	return tablefunc.Rebind(errors.New("the documents have fields or types that the sample missed: inspect them all with sample_size = -1"))
}

// fits reports whether a layout is sure to hold all that was seen at a place.
func (s *Sample) fits(at *shape, l *Layout) bool {
	if at == nil || at.only() || l.Declared || l.Type == tablefunc.JSON {
		return true
	}
	switch t := l.Type.(type) {
	case tablefunc.List:
		return at.only(bson.TypeArray) && s.fits(at.elements, l.Children[0])
	case tablefunc.Map:
		return at.only(bson.TypeEmbeddedDocument) && s.fits(at.overflow, l.Children[0]) &&
			each.Passes(at.keys, func(key string) bool { return s.fits(at.Fields[key], l.Children[0]) })
	case tablefunc.Struct:
		return at.only(bson.TypeEmbeddedDocument) && at.overflow == nil && !slices.ContainsFunc(at.keys, func(key string) bool {
			i := slices.Index(l.Keys, key)
			return i < 0 || !s.fits(at.Fields[key], l.Children[i])
		})
	case tablefunc.Decimal:
		return at.only(bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128) &&
			!at.unbounded && at.neededScale <= t.Scale && at.digits <= t.Width-t.Scale
	}
	own := s.layoutOf(at)
	return !own.Declared && (own.Type == l.Type || l.Type == tablefunc.Double && own.Type == tablefunc.BigInt && !at.wideInt)
}

// A Carrier is a further column, in which a scan sends each document along with its row.
type Carrier struct {
	Column int
	Number int // of the scan, among those of its statement
	// AsIs says that the scan's columns reach the sink with the values that it gave them.
	AsIs bool
}

// isAmong reports whether a scan of some columns sends its documents along.
func (c *Carrier) isAmong(used []int) bool { return c != nil && slices.Contains(used, c.Column) }

// Pack appends a value of the column, a parcel. It is a document, then the number of its
// scan in four bytes, then 1 if a column could not hold its value, or else 0.
func (c *Carrier) Pack(dst, doc []byte, misfit bool) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, doc...), uint32(c.Number))
	if misfit {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Unpack undoes [Carrier.Pack].
func Unpack(parcel []byte) (doc []byte, number int, misfit, ok bool) {
	size := bsonval.Size(bson.TypeEmbeddedDocument, parcel)
	if size < 0 || size+5 != len(parcel) {
		return nil, 0, false, false
	}
	return parcel[:size], int(binary.LittleEndian.Uint32(parcel[size:])), parcel[size+4] == 1, true
}
