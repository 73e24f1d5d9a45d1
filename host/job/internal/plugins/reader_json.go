package plugins

import (
	"github.com/gadwall-db/gadwall/functions/jsonfile"
	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
)

func jsonFileReader(_ *Ends, p config.Node) Reader {
	files := parseFileSet(p)
	var options, paths []string
	options = gen.AppendText(gen.AppendText(options, "encoding =", files.encoding), "compress =", files.compress)
	singleLine := p.Key("singleLine").Boolean(true)
	if !singleLine {
		options = append(options, "single_line = false")
	}
	fields := gen.Each(p.Key("column").Required().List(), parseField)
	for _, c := range fields {
		if c.checkOneOf(c.index.Given()); c.index.Given() {
			if err := jsonfile.CheckPath(c.index.Text()); err != nil {
				c.index.Fail("%w", err)
			}
			paths = append(paths, c.index.Text())
		}
	}
	if len(paths) == 0 {
		paths = []string{"$"}
	}

	return func(e *Env) ([]*flow.Flow, error) {
		existing, err := files.existing(e)
		if err != nil {
			return nil, err
		}
		f, err := e.read("FROM " + gen.Call("jsonfile_read", append([]string{gen.Strings(existing), gen.Strings(paths)}, options...)...))
		if err != nil {
			return nil, p.Wrap(err)
		}
		parseFields(f, fields)
		return []*flow.Flow{f}, nil
	}
}
