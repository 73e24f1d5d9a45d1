package plugins

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/host/job/internal/target"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func mongoWriter(j *Ends, p config.Node) Writer {
	p.Ignore("batchSize")
	server := parseMongoServer(p, mongoConnection(p).Only("put each in a job file of its own"))
	collection, list := server.collection.Text(), p.Key("column").Required()
	cleanUp := server.connection.Key("preSql").Or(p.Key("preSql")).Resolved().Unquoted()
	removal := parseRemoval(cleanUp)
	for _, key := range []string{"isUpsert", "upsertKey", "upsertInfo"} {
		if p.Key(key).Given() {
			p.Key(key).Warn(`is ignored, as in Addax and DataX; use the writeMode "update(key)"`)
		}
	}

	fields, whole := []mongoField{{path: []string{"$"}, typ: "json"}}, list.IsStar()
	if !whole {
		fields = parseMongoFields(list)
	}
	j.takesDocuments = whole
	j.jsonToMongo = slices.ContainsFunc(fields, func(field mongoField) bool { return field.typ == "json" })
	options := []string{"FORMAT mongo", "collection " + sqltext.String(collection)}
	mode := parseMongoMode(p.Key("writeMode").Unquoted())
	if mode.Kind != target.Insert && len(mode.Keys) == 0 {
		mode.Place.Fail("must be insert or update(key)")
	} else if len(mode.Keys) > 0 {
		options = append(options, "write_mode 'replace'", "key "+gen.Strings(mode.Keys))
	}
	options = append(options, server.options("")...)

	return func(e *Env, flows []*flow.Flow) (w Steps, err error) {
		query, err := flow.Union(flows, func(f *flow.Flow) ([]string, error) {
			if err := f.CheckWidth(list, len(fields)); err != nil {
				return nil, err
			}
			values := each.Map(fields, func(field mongoField) string { return field.encode(f, f.Row[field.index], len(flows) > 1) })
			if whole {
				f.DirtyIf(fmt.Sprintf("json_type(%s) IS DISTINCT FROM 'OBJECT'", values[0]), "not a document", f.Row[0])
			}
			for _, key := range mode.Keys {
				if v := valueAt(key, fields, values); v != "" {
					f.DirtyIf(v+" IS NULL", fmt.Sprintf("the key %q is NULL", key))
				}
			}
			if j.keepsBSON() {
				return []string{values[0] + ` AS "$"`, flow.InputName(1) + " AS bson"}, nil
			}
			return nest(fields, values, 0, "%[2]s AS %[1]s"), nil
		})
		if err != nil {
			return w, err
		}
		to := " TO " + sqltext.String(server.uri) + " " + gen.Call("", options...)
		dryRun := strings.TrimSuffix(to, ")") + ", dry_run true)"
		if e.Trial { // the login and the right to write need no rows
			nulls := nest(fields, slices.Repeat([]string{"NULL::JSON"}, len(fields)), 0, "%[2]s AS %[1]s")
			return w, p.Wrap(e.DB.Exec("COPY (SELECT " + gen.Commas(nulls) + " LIMIT 0)" + dryRun))
		}
		// MongoDB cannot take a write back, so every row is read and judged before preSql.
		var stage string
		copyOf := func(rows string) string {
			if j.keepsBSON() {
				return `COPY (SELECT bson AS "$" FROM ` + rows + ")"
			}
			return "COPY " + rows
		}
		w.Load = func() (err error) {
			stage, err = e.DB.Stage(query)
			return err
		}
		w.Commit = func() error {
			if !cleanUp.Given() {
				return e.DB.Change(copyOf(stage) + to)
			}
			if err := e.DB.Change(copyOf(stage) + dryRun); err != nil {
				return err
			}
			if err := checkIDs(e, stage, fields, mode.Keys); err != nil {
				return p.Wrap(err)
			}
			if err := server.remove(e, removal); err != nil {
				return cleanUp.Wrap(err)
			}
			if err := e.DB.Change(copyOf(stage) + to); err != nil {
				return fmt.Errorf("%w\npreSql had already removed documents from %s", err, collection)
			}
			return nil
		}
		return w, p.Wrap(e.DB.Check(copyOf("("+query+")") + to))
	}
}

// parseMongoMode reads Addax's text, or DataX's object.
func parseMongoMode(n config.Node) target.Mode {
	if !n.Value.IsObject() {
		return target.ParseMode(n)
	}
	if key := n.Key("replaceKey"); n.Key("isReplace").Boolean(false) {
		return target.Mode{Place: n, Kind: target.Update, Keys: []string{key.Required().Text()}}
	}
	return target.Mode{Place: n, Kind: target.Insert}
}

// valueAt returns the value at a dotted path of the document, or "" if no one field has it.
func valueAt(path string, fields []mongoField, values []string) string {
	keys := strings.Split(path, ".")
	for i, field := range fields {
		own := field.path
		if own[0] == "$" {
			own = nil
		}
		switch {
		case len(own) > len(keys) || !slices.Equal(own, keys[:len(own)]):
		case field.typ == "json":
			escape := strings.NewReplacer("~", "~0", "/", "~1").Replace
			pointer := strings.Join(append([]string{""}, each.Map(keys[len(own):], escape)...), "/")
			return fmt.Sprintf("nullif(json_extract(%s, %s)::VARCHAR, 'null')", values[i], sqltext.String(cmp.Or(pointer, "$")))
		case len(own) == len(keys):
			return values[i]
		}
	}
	return ""
}

// checkIDs fails if the staged rows would give two documents one _id, or one document two.
func checkIDs(e *Env, stage string, fields []mongoField, keys []string) error {
	columns := each.Map(fields, func(field mongoField) string { return each.Join(field.path, ".", sqltext.Name) })
	at := func(path string) string {
		within := slices.ContainsFunc(fields, func(field mongoField) bool { return strings.HasPrefix(strings.Join(field.path, "."), path+".") })
		if within {
			return each.Join(strings.Split(path, "."), ".", sqltext.Name)
		}
		return valueAt(path, fields, columns)
	}
	id, document := at("_id"), "rowid"
	if id == "" {
		return nil
	}
	if len(keys) > 0 {
		document = gen.Call("json_array", each.Map(keys, at)...)
	}
	clashes, err := e.DB.LookUp(fmt.Sprintf(`WITH pairs AS (SELECT DISTINCT %s AS id, %s AS document FROM %s)
		SELECT id::VARCHAR FROM pairs WHERE id IS NOT NULL
		QUALIFY count(*) OVER (PARTITION BY id) > 1 OR count(*) OVER (PARTITION BY document) > 1 LIMIT 1`, id, document, stage))
	switch {
	case err != nil || len(clashes) == 0:
		return err
	case len(keys) == 0:
		return fmt.Errorf(`two rows have the _id %s: remove one, or use the writeMode "update(_id)"`, clashes[0][0])
	}
	return fmt.Errorf(`rows with the _id %s and rows with its key are not the same rows: use the writeMode "update(_id)", or leave _id out`, clashes[0][0])
}

// parseRemoval returns the filter of the documents to remove, or "" to drop them all.
func parseRemoval(n config.Node) (filter string) {
	if !n.Given() || n.Key("type").Required().Choice("drop", "remove") == "drop" {
		return ""
	}
	var terms []string
	if json := n.Key("json").Document(); json != "" {
		terms = append(terms, json)
	}
	for _, item := range n.Key("item").List() {
		operator, value := "$eq", item.Key("value")
		if condition := item.Key("condition"); !condition.Blank() {
			operator = "$" + strings.TrimPrefix(condition.Text(), "$")
		}
		if !value.Value.Exists() {
			value.Fail("is required")
		}
		terms = append(terms, fmt.Sprintf("{%s: {%s: %s}}", gen.JSON(item.Key("name").Required().Text()), gen.JSON(operator), value.Value.Raw))
	}
	if len(terms) == 0 {
		n.Fail(`needs a json filter or a list of item; "json": "{}" removes every document`)
	}
	return `{"$and": [` + gen.Commas(terms) + "]}"
}

// A mongoField is a column of the writer.
type mongoField struct {
	index         int // among the columns
	path          []string
	typ, itemType string
	splitter      string
}

// bsonTypes has the SQL type of each type that is not text, and the same value as
// Extended JSON.
var bsonTypes = map[string]struct {
	typ  tablefunc.Type
	json string
}{
	"int":    {tablefunc.Integer, `'{"$numberInt": "' || %s || '"}'`},
	"long":   {tablefunc.BigInt, `'{"$numberLong": "' || %s || '"}'`},
	"double": {tablefunc.Double, `'{"$numberDouble": "' || replace(replace(%s::VARCHAR, 'inf', 'Infinity'), 'nan', 'NaN') || '"}'`},
	"bool":   {tablefunc.Boolean, `%s::VARCHAR`},
	"date":   {tablefunc.TimestampTZ, `'{"$date": {"$numberLong": "' || epoch_ms(%s) || '"}}'`},
	"bytes":  {tablefunc.Blob, `'{"$binary": {"subType": "00", "base64": "' || base64(%s) || '"}}'`},
}

func parseMongoFields(list config.Node) (fields []mongoField) {
	items := []string{"string", "int", "long", "double", "bool", "bytes"}
	for i, n := range list.List() {
		name := n.Key("name").Required()
		field := mongoField{
			index:    i,
			path:     strings.Split(name.Text(), "."),
			typ:      n.Key("type").Choice(append(items, "boolean", "date", "objectid", "json", "array")...),
			itemType: n.Key("itemtype").Or(n.Key("itemType")).Choice(items...),
			splitter: n.Key("splitter").Text(),
		}
		if field.typ == "boolean" {
			field.typ = "bool"
		}
		if _, err := regexp.Compile(field.splitter); field.typ == "array" && (err != nil || field.splitter == "") {
			n.Key("splitter").Fail("an array needs a regular expression to split its text at")
		}
		for _, other := range fields {
			if shared := min(len(field.path), len(other.path)); slices.EqualFunc(field.path[:shared], other.path[:shared], strings.EqualFold) {
				name.Fail("%q collides with %q", name.Text(), strings.Join(other.path, "."))
			}
		}
		if slices.Contains(field.path, "") || name.Text() == "$" {
			name.Fail("%q is not the name of a field", name.Text())
		}
		fields = append(fields, field)
	}
	return fields
}

// encode returns v as the field's type. An empty string stays one whatever the type, so
// text becomes Extended JSON. So does any value where several flows must agree.
func (c mongoField) encode(f *flow.Flow, v flow.Value, asJSON bool) string {
	what := fmt.Sprintf("the field %q", strings.Join(c.path, "."))
	target, typed := bsonTypes[c.typ]
	switch c.typ {
	case "string":
		return f.Text(v).SQL
	case "array":
		return c.split(f, f.Text(v), what)
	}
	empty := "false"
	if v.Type == tablefunc.Varchar {
		empty, asJSON = v.SQL+" = ''", true
		v.SQL = f.Let("nullif(%s, '')", v)
	}
	var json string
	switch {
	case typed:
		v = f.Convert(v, target.typ, what)
		if c.typ == "date" {
			f.DirtyIf(fmt.Sprintf("NOT isfinite(%s) OR epoch_us(%[1]s) %% 1000 <> 0", v), what+" cannot hold the value, since MongoDB keeps whole milliseconds", v)
		}
		if !asJSON {
			return v.SQL
		}
		json = fmt.Sprintf(target.json, v)
	case c.typ == "objectid":
		v = f.Text(v)
		f.DirtyIf(fmt.Sprintf("NOT regexp_full_match(%s, '[0-9a-fA-F]{24}')", v), what+" needs the 24 hex digits of an ObjectId", v)
		json = fmt.Sprintf(`'{"$oid": "' || %s || '"}'`, v)
	default:
		json = f.Convert(v, tablefunc.JSON, what).SQL
	}
	return f.Let(`TRY_CAST(CASE WHEN %s THEN '""' ELSE %s END AS JSON)`, empty, json)
}

// split returns text as a list, without the empty items at its end.
func (c mongoField) split(f *flow.Flow, text flow.Value, what string) string {
	items := f.Let("string_split_regex(coalesce(%s, ''), %s)", text, sqltext.String(c.splitter))
	items = f.Let("%s[1:coalesce(list_max(list_transform(%[1]s, lambda item, i: if(item = '', 0, i))), 0)]", items)
	target, typed := bsonTypes[c.itemType]
	if !typed {
		return items
	}
	return f.Convert(flow.Value{SQL: items, Type: tablefunc.List{Elem: tablefunc.Varchar}, Kind: flow.String}, tablefunc.List{Elem: target.typ}, what).SQL
}

// nest names each value by its path from the given depth on, with the fields that share
// a step in one STRUCT. The format takes the name and the value.
func nest(fields []mongoField, values []string, depth int, format string) (named []string) {
	for len(fields) > 0 {
		name, value := fields[0].path[depth], values[fields[0].index]
		sharesStep := func(field mongoField) bool { return field.path[depth] == name }
		if len(fields[0].path) > depth+1 {
			value = gen.Call("struct_pack", nest(each.Where(fields, sharesStep), values, depth+1, "%s := %s")...)
		}
		named = append(named, fmt.Sprintf(format, sqltext.Name(name), value))
		fields = slices.DeleteFunc(slices.Clone(fields), sharesStep)
	}
	return named
}
