package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gadwall-db/gadwall/host/internal/side"
	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/outline"
	"github.com/gadwall-db/gadwall/tablefunc"
)

// everything is the pattern for a whole database.
const everything = "*.*"

func isPattern(name string) bool { return strings.ContainsAny(name, "*?") }

func (from Source) isMongo() bool {
	s, err := side.Parse(from.url)
	return err == nil && s.Kind == side.Mongo
}

// exportChosen writes the tables that names and patterns choose from the database's list.
func (from Source) exportChosen(ctx context.Context, dir string, tables []string, options Options) ([]File, error) {
	if from.db != nil {
		return nil, errors.New("only a database from FromURL can be listed: name its tables, and exclude none")
	}
	e, err := newExporter(dir, options)
	if err != nil {
		return nil, err
	}
	s, err := side.Parse(from.url)
	if !from.isMongo() { // Parse also takes files
		_, failure := from.source()
		err = cmp.Or(failure, err)
	}
	if err != nil {
		return nil, err
	}
	var (
		chosen  []side.Entry
		written []File
	)
	err = e.withSide(ctx, s, func() (err error) {
		if chosen, err = chooseTables(ctx, s, tables, options.Exclude); err == nil && s.Kind == side.Mongo {
			written, err = e.writeCollections(ctx, s, chosen)
		}
		return err
	})
	if err != nil || s.Kind == side.Mongo {
		return written, err
	}
	return from.exportTables(ctx, dir, each.Map(chosen, side.Entry.Quoted), options)
}

// withSide has a side open while use runs.
func (e *exporter) withSide(ctx context.Context, s *side.Side, use func() error) error {
	engine, err := side.Start(ctx, nil, e.conversions()...)
	if err != nil {
		return err
	}
	defer engine.Close()
	if err = s.Open(ctx, engine); err == nil {
		err = use()
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return side.Plain(err)
}

func chooseTables(ctx context.Context, s *side.Side, tables, excluded []string) ([]side.Entry, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	all, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	patterns, err := each.Try(tables, func(name string) (string, error) { return patternOf(name, s, all) })
	if err != nil {
		return nil, err
	}
	if slices.Equal(tables, []string{everything}) {
		patterns = nil
	}
	choice, err := side.NewChoice(patterns, excluded)
	if err != nil {
		return nil, err
	}
	for _, text := range choice.Idle(s, all) {
		tablefunc.Notify(ctx, tablefunc.Notice{Function: "export", Text: text})
	}
	chosen, err := choice.Entries(s, all)
	if err == nil && len(chosen) == 0 {
		err = fmt.Errorf("there is no table to export in %v", s)
	}
	return chosen, err
}

// patternOf puts quotes around a name that a table has, so that its * ? and = are only text.
func patternOf(name string, s *side.Side, all []side.Entry) (string, error) {
	if !strings.ContainsAny(name, "*?=") {
		return name, nil
	}
	written := strings.Join(outline.ParseName(name), ".")
	for _, e := range all {
		if e.Schema == "" && e.Table == written || s.SchemaOf(e.Name)+"."+e.Table == written {
			return e.Quoted(), nil
		}
	}
	if strings.Contains(name, "=") {
		return "", fmt.Errorf("--table %s: there is no such table, and an export gives none another name", name)
	}
	return name, nil
}
