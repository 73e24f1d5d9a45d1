package plugins

import (
	"fmt"
	"slices"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/sqltext"
)

// txtFileReader has txt_read split the lines, and gives the fields their types itself,
// so that numbers keep their spelling and the error limit can stop a bad file early.
func txtFileReader(_ *Ends, p config.Node) Reader {
	files, list, null := parseFileSet(p), p.Key("column").Required(), p.Key("nullFormat")
	if n := p.Key("csvReaderConfig"); n.Given() {
		n.Warn("is ignored, as in Addax")
	}
	options := []string{
		"delimiter = " + sqltext.String(p.Key("fieldDelimiter").Delimiter()),
		fmt.Sprint("header = ", p.Key("skipHeader").Boolean(false)),
		"null_format = []",
		"on_error = 'drop'",
	}
	options = gen.AppendText(gen.AppendText(options, "encoding =", files.encoding), "compress =", files.compress)
	null.Text()

	var fields []field
	var declared []string
	if !list.IsStar() {
		fields = gen.Each(list.List(), parseField)
	}
	for i, c := range fields {
		fields[i].ifEmpty = `set nullFormat to "" to read that as NULL`
		name := c.place.Key("name")
		switch c.checkOneOf(c.index.Given() || !name.Blank() && !c.isConstant()); {
		case c.index.Given():
			declared = append(declared, fmt.Sprintf(`{"index": %d}`, c.index.Required().AtLeast(0, 0)))
		case !c.isConstant():
			declared = append(declared, `{"name": `+gen.JSON(name.Text())+"}")
		}
	}
	if len(declared) == 0 {
		declared = []string{`"*"`}
	}
	options = append(options, "columns = "+sqltext.String("["+gen.Commas(declared)+"]"))
	typed := slices.ContainsFunc(fields, func(c field) bool { return c.kind != flow.String && !c.isConstant() })
	byPlace := fields == nil || slices.ContainsFunc(fields, func(c field) bool { return c.index.Given() })
	expected := shape{delimiter: p.Key("fieldDelimiter"), header: p.Key("skipHeader").Boolean(false), typed: typed, byPlace: byPlace}

	return func(e *Env) ([]*flow.Flow, error) {
		paths, err := files.existing(e)
		if err != nil {
			return nil, err
		}
		if err := expected.check(e, files, paths); err != nil {
			return nil, err
		}
		f, err := e.read("FROM " + gen.Call("txt_read", gen.Strings(paths), gen.Commas(options)))
		if err != nil {
			return nil, p.Wrap(err)
		}
		if fields == nil {
			f.Ragged = f.Shown
		}
		if null.Given() {
			f.Row = gen.Each(f.Row, func(v flow.Value) flow.Value {
				return flow.Text(f.Let("nullif(%s, %s)", v, sqltext.String(null.Text())))
			})
		}
		if fields != nil {
			parseFields(f, fields)
		}
		return []*flow.Flow{f}, nil
	}
}
