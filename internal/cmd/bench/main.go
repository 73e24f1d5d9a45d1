// Command bench builds its data, times whole processes against each other, and prints
// the ratios as a Markdown table. Its arguments name the suites to run; none is all
// but the longest.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// suites holds each suite by name. The file of a suite adds it.
var suites = map[string]func(*bench) error{}

// onlyByName has the suites that take too long to run with all the others.
var onlyByName = map[string]bool{}

// helpers holds the programs that run as "bench helper NAME ARGS...", so that a
// baseline written in Go is timed as a process too.
var helpers = map[string]func(args []string) error{}

func main() {
	log.SetFlags(0)
	b := new(bench)
	flag.StringVar(&b.gadwall, "gadwall", "bin/gadwall", "the program to measure")
	flag.IntVar(&b.rounds, "rounds", 5, "the least number of timed runs of each command")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the size of the data")
	flag.BoolVar(&b.alone, "alone", false, "measure only Gadwall's time and memory")
	flag.Func("base", "another build to compare with, on standard error; may be repeated", func(path string) (err error) {
		path, err = filepath.Abs(path)
		b.bases = append(b.bases, path)
		return err
	})
	flag.StringVar(&b.chart, "chart", "", "an SVG file to draw the ratios in")
	flag.Parse()

	run := b.run
	if flag.Arg(0) == "helper" {
		run = func(args []string) error { return helpers[args[1]](args[2:]) }
	}
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(names []string) (err error) {
	all := slices.Sorted(maps.Keys(suites))
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return onlyByName[name] })
	}
	if b.gadwall, err = filepath.Abs(b.gadwall); err != nil {
		return err
	}
	if err := uncache(b.gadwall); err != nil {
		return err
	}
	fmt.Println("| Work | Against | Ratio | Time | CPU time | Their time | Peak memory |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	for _, name := range names {
		if suites[name] == nil {
			return fmt.Errorf("no suite %q: there are %v", name, all)
		}
		if b.dir, err = os.MkdirTemp("", "gadwall-bench-"); err != nil {
			return err
		}
		err = suites[name](b)
		_ = os.RemoveAll(b.dir) // the suite's own error matters more
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if b.traffic != nil {
		fmt.Println("\n| Work | Round trips in a row | At most | Bytes | Time |\n|---|--:|--:|--:|--:|\n" + strings.Join(b.traffic, "\n"))
	}
	if b.inShell != nil {
		fmt.Println("\n| Work in a running shell | Against | Ratio | Time | Their time | At most | Bytes moved |\n|---|---|--:|--:|--:|--:|--:|\n" + strings.Join(b.inShell, "\n"))
	}
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, chart(b.ratios), 0o666)
}
