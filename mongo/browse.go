package mongo

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// rowsOf turns a function that lists all its rows into the iterator of a table function.
func rowsOf[T any](list func(context.Context, *tablefunc.Args) ([]T, error)) func(context.Context, *tablefunc.Args) iter.Seq2[T, error] {
	return func(ctx context.Context, args *tablefunc.Args) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			rows, err := list(ctx, args)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

type collectionRow struct {
	Database, Name, Type string
	Documents            *int64
}

func collectionsFunction() *tablefunc.Table {
	return tablefunc.FromSeq(tablefunc.Spec{
		Name: "mongo_collections",
		Doc: "Lists the collections and views of a database, or of all databases if none is named. " +
			"The number of documents is the server's estimate.",
		Named:    serverParams,
		Examples: []string{`FROM mongo_collections(database = 'app')`},
		External: true,
	}, rowsOf(listCollections))
}

func listCollections(ctx context.Context, args *tablefunc.Args) (rows []collectionRow, err error) {
	a, err := addressOf(args)
	if err != nil {
		return nil, err
	}
	c, named, err := connect(ctx, a)
	if err != nil {
		return nil, err
	}
	databases := []string{named}
	if named == "" {
		if databases, err = c.databases(ctx); err != nil {
			return nil, err
		}
		databases = slices.DeleteFunc(databases, func(name string) bool { return name == "admin" || name == "config" || name == "local" })
	}
	for _, database := range databases {
		listings, err := c.listAll(ctx, database)
		if err != nil {
			return nil, err
		}
		for _, l := range slices.DeleteFunc(listings, listing.isInternal) {
			row := collectionRow{Database: database, Name: l.Name, Type: l.Type}
			if l.Type == "collection" {
				n, err := c.Database(database).Collection(l.Name).EstimatedDocumentCount(ctx)
				if err == nil {
					row.Documents = &n
				} else if !hasCode(err, codeUnauthorized) {
					return nil, c.explain(err)
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (l listing) isInternal() bool { return strings.HasPrefix(l.Name, "system.") }

type schemaRow struct {
	Path      string
	BSONTypes map[string]int64
	Type      *string
	Columns   *string
}

func schemaFunction() *tablefunc.Table {
	return tablefunc.FromSeq(tablefunc.Spec{
		Name: "mongo_schema",
		Doc: "Shows what a sample holds: each field's path, its BSON types with counts, and the type chosen for it. " +
			"The first row is the document itself, with a value for columns to paste and edit.",
		Params:   []tablefunc.Param{collectionParam},
		Named:    slices.Concat(serverParams, []tablefunc.Param{filterParam, typesParam, sampleSizeParam}),
		Examples: []string{`FROM mongo_schema('orders', database = 'app', sample_size = -1)`},
		External: true,
	}, rowsOf(listSchema))
}

func listSchema(ctx context.Context, args *tablefunc.Args) ([]schemaRow, error) {
	a, addressErr := addressOf(args)
	s, err := sampledSchema(args)
	if err = errors.Join(addressErr, err); err != nil {
		return nil, err
	}
	f, err := newFind(ctx, a, args)
	if err != nil {
		return nil, err
	}
	seen, err := f.sample(ctx, s.size)
	if err == nil {
		err = s.infer(ctx, seen)
	}
	if err != nil {
		return nil, err
	}
	rows := []schemaRow{{Path: wholeDocument, BSONTypes: seen.root.kindCounts(), Columns: new(s.columnsText())}}
	for _, c := range s.columns {
		rows = appendSchemaRows(rows, c.path[0], seen.root.at(c.path), c.layout)
	}
	return rows, nil
}

// appendSchemaRows describes a place and those below it. Inside JSON, l is nil.
func appendSchemaRows(rows []schemaRow, path string, at *shape, l *layout) []schemaRow {
	if at == nil {
		return rows
	}
	row := schemaRow{Path: strings.ToValidUTF8(path, "\uFFFD"), BSONTypes: at.kindCounts()}
	var element *layout
	fields := map[string]*layout{}
	if l != nil {
		row.Type = new(l.typ.String())
		if _, isList := l.typ.(tablefunc.List); isList {
			element = l.children[0]
		}
		for i, key := range l.keys {
			fields[key] = l.children[i]
		}
	}
	rows = appendSchemaRows(append(rows, row), path+"[]", at.elements, element)
	if !at.isMap() {
		for _, key := range at.keys {
			rows = appendSchemaRows(rows, path+"."+key, at.fields[key], fields[key])
		}
	}
	return rows
}

func (s *shape) kindCounts() map[string]int64 {
	counts := map[string]int64{}
	for kind, n := range s.counts {
		counts[kindNames[kind]] = n
	}
	return counts
}

// columnsText returns the argument columns that asks for the schema's columns.
func (s *schema) columnsText() string {
	entries := make([]string, len(s.columns))
	for i, c := range s.columns {
		entry := quoteJSON(c.declarable().String())
		if key := c.path[0]; key != c.name || key == wholeDocument || strings.Contains(key, ".") {
			entry = `{"type": ` + entry + `, "path": [` + quoteJSON(key) + `]}`
		}
		entries[i] = quoteJSON(c.name) + ": " + entry
	}
	if s.extra != "" { // columns cannot ask for just the rest
		entries = append(entries, quoteJSON(s.extra)+`: {"type": "JSON", "path": "$"}`)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// declarable returns the layout's type, or JSON if that would not say which key fills
// which field.
func (l *layout) declarable() tablefunc.Type {
	fields, _ := l.typ.(tablefunc.Struct)
	for i, child := range l.children {
		if fields != nil && fields[i].Name != l.keys[i] || child.typ != tablefunc.JSON && child.declarable() == tablefunc.JSON {
			return tablefunc.JSON
		}
	}
	return l.typ
}
