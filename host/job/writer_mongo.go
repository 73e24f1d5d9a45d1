package job

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/mongo"
	"github.com/gadwall-db/gadwall/tablefunc"
)

func mongoWriter(j *Job, p node) writer {
	p.ignore("batchSize")
	server := parseMongoServer(p)
	collection, list := server.connection.key("collection").required().text(), p.key("column").required()
	cleanUp := server.connection.key("preSql").or(p.key("preSql")).resolved()
	removal := parseRemoval(cleanUp)
	for _, key := range []string{"isUpsert", "upsertKey", "upsertInfo"} {
		if p.key(key).given() {
			p.key(key).warn(`is ignored, as in Addax; use the writeMode "update(key)"`)
		}
	}

	fields, whole := []mongoField{{path: []string{"$"}, typ: "json"}}, list.isStar()
	if !whole {
		fields = parseMongoFields(list)
	}
	j.jsonToMongo = slices.ContainsFunc(fields, func(field mongoField) bool { return field.typ == "json" })
	options := []string{"FORMAT mongo", "collection " + sqltext.String(collection)}
	mode := parseWriteMode(p.key("writeMode"))
	if mode.replace {
		mode.place.fail("must be insert or update(key)")
	} else if len(mode.keys) > 0 {
		options = append(options, "write_mode 'replace'", "key "+stringList(mode.keys))
	}
	options = appendText(appendText(options, "username", server.username), "password", server.password)

	return func(s *session, flows []*flow) error {
		query, err := union(flows, func(f *flow) ([]string, error) {
			if err := f.checkWidth(list, len(fields)); err != nil {
				return nil, err
			}
			values := make([]string, len(fields))
			for i, field := range fields {
				values[i] = field.encode(f, f.row[i], len(flows) > 1)
			}
			if whole {
				f.dirtyIf(fmt.Sprintf("json_type(%s) IS DISTINCT FROM 'OBJECT'", values[0]), "not a document", f.row[0])
			}
			for _, key := range mode.keys {
				if v := valueAt(key, fields, values); v != "" {
					f.dirtyIf(v+" IS NULL", fmt.Sprintf("the key %q is NULL", key))
				}
			}
			return nest(fields, values, 0, "%[2]s AS %[1]s"), nil
		})
		if err != nil {
			return err
		}
		// MongoDB cannot take a write back, so every row is read and judged before the first.
		target := " TO " + sqltext.String(server.uri.String()) + " " + call("", options...)
		if err := s.check("COPY (" + query + ")" + target); err != nil {
			return p.wrap(err)
		}
		stage, err := s.stage(query)
		if err != nil {
			return err
		}
		if err := s.settle(); err != nil {
			return err
		}
		if cleanUp.given() {
			dryRun := "COPY " + stage + strings.TrimSuffix(target, ")") + ", dry_run true)"
			if _, err := s.change(dryRun); err != nil {
				return err
			}
			if err := checkIDs(s, stage, fields, mode.keys); err != nil {
				return p.wrap(err)
			}
			if err := server.remove(s, collection, removal); err != nil {
				return cleanUp.wrap(err)
			}
		}
		if _, err = s.change("COPY " + stage + target); err != nil && cleanUp.given() {
			return fmt.Errorf("%w\npreSql had already removed documents from %s", err, collection)
		}
		return err
	}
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
			pointer := strings.Join(append([]string{""}, each(keys[len(own):], escape)...), "/")
			return fmt.Sprintf("nullif(json_extract(%s, %s)::VARCHAR, 'null')", values[i], sqltext.String(cmp.Or(pointer, "$")))
		case len(own) == len(keys):
			return values[i]
		}
	}
	return ""
}

// checkIDs fails if the staged rows would give two documents one _id, or one document two.
func checkIDs(s *session, stage string, fields []mongoField, keys []string) error {
	columns := each(fields, func(field mongoField) string { return strings.Join(each(field.path, sqltext.Name), ".") })
	at := func(path string) string {
		within := slices.ContainsFunc(fields, func(field mongoField) bool { return strings.HasPrefix(strings.Join(field.path, "."), path+".") })
		if within {
			return strings.Join(each(strings.Split(path, "."), sqltext.Name), ".")
		}
		return valueAt(path, fields, columns)
	}
	id, document := at("_id"), "rowid"
	if id == "" {
		return nil
	}
	if len(keys) > 0 {
		document = call("json_array", each(keys, at)...)
	}
	clashes, err := s.lookUp(fmt.Sprintf(`WITH pairs AS (SELECT DISTINCT %s AS id, %s AS document FROM %s)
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
func parseRemoval(n node) (filter string) {
	if !n.given() || n.key("type").required().choice("drop", "remove") == "drop" {
		return ""
	}
	var terms []string
	if json := n.key("json").document(); json != "" {
		terms = append(terms, json)
	}
	for _, item := range n.key("item").list() {
		operator, value := "$eq", item.key("value")
		if condition := item.key("condition"); !condition.blank() {
			operator = "$" + strings.TrimPrefix(condition.text(), "$")
		}
		if !value.value.Exists() {
			value.fail("is required")
		}
		terms = append(terms, fmt.Sprintf("{%s: {%s: %s}}", quoteJSON(item.key("name").required().text()), quoteJSON(operator), value.value.Raw))
	}
	if len(terms) == 0 {
		n.fail(`needs a json filter or a list of item; "json": "{}" removes every document`)
	}
	return `{"$and": [` + commas(terms) + "]}"
}

func (m mongoServer) remove(s *session, collection, filter string) error {
	switch {
	case s.rehearsal && filter == "":
		s.comment("MongoDB: drop the collection " + collection)
	case s.rehearsal:
		s.comment("MongoDB: remove from " + collection + " what matches " + filter)
	default:
		if m.username != "" {
			m.uri.User = url.UserPassword(m.username, m.password)
		}
		return mongo.Remove(s.ctx, m.uri.String(), collection, filter)
	}
	return nil
}

// A mongoField is a column of the writer.
type mongoField struct {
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

func parseMongoFields(list node) (fields []mongoField) {
	items := []string{"string", "int", "long", "double", "bool", "bytes"}
	for _, n := range list.list() {
		name := n.key("name").required()
		field := mongoField{
			path:     strings.Split(name.text(), "."),
			typ:      n.key("type").choice(append(items, "boolean", "date", "objectid", "json", "array")...),
			itemType: n.key("itemtype").or(n.key("itemType")).choice(items...),
			splitter: n.key("splitter").text(),
		}
		if field.typ == "boolean" {
			field.typ = "bool"
		}
		if _, err := regexp.Compile(field.splitter); field.typ == "array" && (err != nil || field.splitter == "") {
			n.key("splitter").fail("an array needs a regular expression to split its text at")
		}
		for _, other := range fields {
			if shared := min(len(field.path), len(other.path)); slices.EqualFunc(field.path[:shared], other.path[:shared], strings.EqualFold) {
				name.fail("%q collides with %q", name.text(), strings.Join(other.path, "."))
			}
		}
		if slices.Contains(field.path, "") || name.text() == "$" {
			name.fail("%q is not the name of a field", name.text())
		}
		fields = append(fields, field)
	}
	return fields
}

// encode returns v as the field's type. An empty string stays one whatever the type, so
// text becomes Extended JSON. So does any value where several flows must agree.
func (c mongoField) encode(f *flow, v value, asJSON bool) string {
	what := fmt.Sprintf("the field %q", strings.Join(c.path, "."))
	target, typed := bsonTypes[c.typ]
	switch c.typ {
	case "string":
		return f.text(v).sql
	case "array":
		return c.split(f, f.text(v), what)
	}
	empty := "false"
	if v.typ == tablefunc.Varchar {
		empty, asJSON = v.sql+" = ''", true
		v.sql = f.let("nullif(%s, '')", v)
	}
	var json string
	switch {
	case typed:
		v = f.convert(v, target.typ, what)
		if c.typ == "date" {
			f.dirtyIf(fmt.Sprintf("NOT isfinite(%s) OR epoch_us(%[1]s) %% 1000 <> 0", v), what+" cannot hold the value, since MongoDB keeps whole milliseconds", v)
		}
		if !asJSON {
			return v.sql
		}
		json = fmt.Sprintf(target.json, v)
	case c.typ == "objectid":
		v = f.text(v)
		f.dirtyIf(fmt.Sprintf("NOT regexp_full_match(%s, '[0-9a-fA-F]{24}')", v), what+" needs the 24 hex digits of an ObjectId", v)
		json = fmt.Sprintf(`'{"$oid": "' || %s || '"}'`, v)
	default:
		json = f.convert(v, tablefunc.JSON, what).sql
	}
	return f.let(`TRY_CAST(CASE WHEN %s THEN '""' ELSE %s END AS JSON)`, empty, json)
}

// split returns text as a list, without the empty items at its end.
func (c mongoField) split(f *flow, text value, what string) string {
	items := f.let("string_split_regex(coalesce(%s, ''), %s)", text, sqltext.String(c.splitter))
	items = f.let("%s[1:coalesce(list_max(list_transform(%[1]s, lambda item, i: if(item = '', 0, i))), 0)]", items)
	target, typed := bsonTypes[c.itemType]
	if !typed {
		return items
	}
	return f.convert(value{items, tablefunc.List{Elem: tablefunc.Varchar}, kindString}, tablefunc.List{Elem: target.typ}, what).sql
}

// nest names each value by its path from the given depth on, with the fields that share
// a step in one STRUCT. The format takes the name and the value.
func nest(fields []mongoField, values []string, depth int, format string) (named []string) {
	done := map[string]bool{}
	for i, field := range fields {
		name, value := field.path[depth], values[i]
		if done[name] {
			continue
		}
		if done[name] = true; len(field.path) > depth+1 {
			var inner []mongoField
			var innerValues []string
			for j, other := range fields {
				if other.path[depth] == name {
					inner, innerValues = append(inner, other), append(innerValues, values[j])
				}
			}
			value = call("struct_pack", nest(inner, innerValues, depth+1, "%s := %s")...)
		}
		named = append(named, fmt.Sprintf(format, sqltext.Name(name), value))
	}
	return named
}
