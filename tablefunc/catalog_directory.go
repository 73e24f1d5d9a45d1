package tablefunc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/prose"
	"github.com/gadwall-db/gadwall/internal/sqllex"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// mainSchema is the one that each catalog of DuckDB has, and that a name without a schema
// means to it. So it can stand only for a database's default schema.
const mainSchema = "main"

// A directory is a [Listing] with the names that DuckDB has for its schemas and tables.
type directory struct {
	Listing
	database string
	schemas  spellings
	tables   map[string]spellings // by the server's name for the schema
}

func newDirectory(database string, listed Listing, inMain bool) *directory {
	d := &directory{database: database, Listing: Listing{Default: listed.Default}, tables: map[string]spellings{}}
	names := map[string][]string{}
	schemas := append(slices.Clone(listed.Schemas), d.Default)
	for _, t := range listed.Tables {
		if t.Schema = cmp.Or(t.Schema, d.Default); t.Name != "" && validName(t.Schema+t.Name) {
			d.Tables, schemas, names[t.Schema] = append(d.Tables, t), append(schemas, t.Schema), append(names[t.Schema], t.Name)
		}
	}
	slices.SortFunc(d.Tables, func(a, b TableName) int { return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name)) })
	d.Tables, d.Schemas = slices.Compact(d.Tables), slices.Compact(slices.Sorted(slices.Values(schemas)))
	d.schemas = newSpellings(each.Where(d.Schemas, func(name string) bool { return name != "" && validName(name) }), mainSchema, "information_schema", "pg_catalog")
	// DuckDB would find shop.orders ambiguous while the schema shop.shop is in use.
	if inMain || d.Default == "" || d.Default == mainSchema || foldName(d.Default) == foldName(database) {
		d.schemas.local[d.Default] = mainSchema
	}
	for schema, tables := range names {
		d.tables[schema] = newSpellings(tables)
	}
	return d
}

func (d *directory) same(other *directory) bool {
	return other != nil && d.Default == other.Default && slices.Equal(d.Schemas, other.Schemas) && slices.Equal(d.Tables, other.Tables)
}

func (d *directory) view(t TableName) TableName {
	return TableName{d.schemas.local[t.Schema], d.tables[t.Schema].local[t.Name]}
}

// schemasFor returns the schemas that a name may mean.
func (d *directory) schemasFor(name string) []string {
	found := d.schemas.find(name)
	if name == "" || len(found) == 0 && foldName(name) == mainSchema {
		return []string{d.Default}
	}
	return found
}

// covers reports whether a name is that of a listed schema, or a slip for one. A server may have others.
func (d *directory) covers(schema string) bool {
	_, near := prose.Nearest(schema, d.schemas.names)
	return near || d.schemasFor(schema) != nil
}

// schema returns the server's name for one.
func (d *directory) schema(name string) (string, error) {
	switch found := d.schemasFor(name); len(found) {
	case 0:
		return "", missingError(fmt.Sprintf("%s has no schema %q%s", d.database, name, prose.Hint(name, d.schemas.names)))
	case 1:
		return found[0], nil
	default:
		return "", ambiguous(d.database+"."+name, found)
	}
}

// find returns the server's name for a table. If there is none, the error matches ErrNoTable.
func (d *directory) find(want TableName) (TableName, error) {
	schema, err := d.schema(want.Schema)
	if err != nil {
		return want, err
	}
	switch found := d.tables[schema].find(want.Name); len(found) {
	case 0:
		return TableName{schema, want.Name}, missingError(fmt.Sprintf("%s has no table %q%s", d.spell(want.Schema), want.Name, d.hint(schema, want)))
	case 1:
		return TableName{schema, found[0]}, nil
	default:
		return want, ambiguous(d.spell(want.Schema, want.Name), found)
	}
}

func (d *directory) hint(schema string, want TableName) string {
	for _, t := range d.Tables {
		if strings.EqualFold(t.Name, want.Name) {
			return fmt.Sprintf("; did you mean %s?", d.spell(t.Schema, t.Name))
		}
	}
	if len(d.tables[schema].names) == 0 && want.Schema == "" && len(d.Tables) > 0 {
		return fmt.Sprintf("; name its schema too, as in %s", d.spell(d.Tables[0].Schema, d.Tables[0].Name))
	}
	return prose.Hint(want.Name, d.tables[schema].names)
}

// spell returns the database's name and more parts, as a user would type them.
func (d *directory) spell(parts ...string) string {
	parts = each.Where(append([]string{d.database}, parts...), func(part string) bool { return part != "" })
	return each.Join(parts, ".", func(part string) string {
		if sqllex.DuckDB.IsWord(part) {
			return part
		}
		return sqltext.Name(part)
	})
}

type missingError string

func (e missingError) Error() string { return string(e) }
func (missingError) Unwrap() error   { return ErrNoTable }

func ambiguous(name string, found []string) error {
	return fmt.Errorf("%s may mean %s: write the name in the letter case that it has on the server", name, each.Join(found, " or ", sqltext.Name))
}

// spellings are names among which the server minds letter case, as DuckDB does not. Those that
// DuckDB would confuse all gain a suffix there, so that none is taken for another.
type spellings struct {
	names  []string
	local  map[string]string   // by the server's name
	folded map[string][]string // has the server's names for each name, local ones too, in lower case
}

func newSpellings(names []string, reserved ...string) spellings {
	s := spellings{slices.Compact(slices.Sorted(slices.Values(names))), map[string]string{}, map[string][]string{}}
	for _, name := range s.names {
		key := foldName(name)
		if s.folded[key] = append(s.folded[key], name); len(s.folded[key]) == 2 && !slices.Contains(reserved, key) {
			reserved = append(reserved, key)
		}
	}
	for i, local := range UniqueNames(slices.Concat(reserved, s.names))[len(reserved):] {
		if s.local[s.names[i]] = local; local != s.names[i] {
			s.folded[foldName(local)] = s.names[i : i+1]
		}
	}
	return s
}

// find prefers the name that is spelt exactly so.
func (s spellings) find(name string) []string {
	if _, exact := s.local[name]; exact {
		return []string{name}
	}
	return s.folded[foldName(name)]
}
