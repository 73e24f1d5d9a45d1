package intent

import (
	"strconv"
	"strings"
)

// Copied returns the query whose rows a COPY ... TO writes.
func (s Statement) Copied() string {
	source := s.body[1:s.body.Index("to")]
	if source.At(0).Is("(") {
		query, _ := source.Group()
		return query.In(s.Text)
	}
	table, rest := source.Name()
	if columns, _ := rest.Group(); len(columns) > 0 {
		return "SELECT " + columns.In(s.Text) + " FROM " + table.In(s.Text)
	}
	return "FROM " + source.In(s.Text)
}

// ExecutedBy returns a prepared statement with the arguments of an EXECUTE written into it.
func (s Statement) ExecutedBy(execute Statement) Statement {
	list, _ := execute.body.From(2).Group()
	args := map[string]string{}
	for i, arg := range list.Split(",") {
		name := strconv.Itoa(i + 1)
		if value := arg.From(1).Skip(":", "=", ">", ":=", "=>"); arg.At(1).Is(":=", "=>") || len(arg)-len(value) == 3 {
			name, arg = strings.ToLower(arg[0].Value()), value
		}
		args["$"+name] = "(" + arg.In(execute.Text) + ")"
	}
	var parameters []Path
	var values []string
	for i, t := range s.body {
		name := strings.ToLower(t.Text)
		if t.Is("?") {
			name = "$" + strconv.Itoa(len(values)+1)
		}
		if value, ok := args[name]; ok {
			parameters, values = append(parameters, s.path(s.body[i:i+1], "")), append(values, value)
		}
	}
	return s.With(parameters, values)
}
