package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A bench is the setting of one suite.
type bench struct {
	gadwall string
	dir     string // scratch space, removed after the suite
	rounds  int
	scale   float64
	alone   bool   // the rivals do not run
	chart   string // where to draw the ratios, if anywhere
	ratios  []ratio
}

// rows scales a suite's usual row count.
func (b *bench) rows(usual int) int { return int(float64(usual) * b.scale) }

// A command is a process to time.
type command struct {
	label string
	args  []string
	// before, if set, runs ahead of each run and is not timed.
	before func() error
	// want, if set, must be in the output, so that a wrong answer cannot win.
	want string
	// limit, of a rival, is the ratio that Gadwall must reach against it, or 0.
	limit float64
}

// sql returns the arguments that run a query in gadwall.
func (b *bench) sql(query string) []string {
	return []string{b.gadwall, "-csv", "-noheader", "-c", query}
}

// helper returns the arguments that run one of the helpers.
func helper(name string, args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, "helper", name}, args...)
}

// compare prints a row for each rival of ours. After a round to warm the caches the
// commands take turns, so that a slow spell hits them all. Times are medians.
func (b *bench) compare(ours command, rivals ...command) error {
	if b.alone {
		rivals = nil
	}
	commands := append([]command{ours}, rivals...)
	times := make([][]time.Duration, len(commands))
	var peak int64
	for round := range b.rounds + 1 {
		for i, c := range commands {
			took, memory, err := c.run()
			if err != nil {
				return fmt.Errorf("%s: %w", c.label, err)
			}
			if round > 0 {
				times[i] = append(times[i], took)
			}
			if i == 0 {
				peak = max(peak, memory)
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[b.rounds/2].Seconds() }
	if len(rivals) == 0 {
		fmt.Printf("| %s | | %.3f s | | | | %d MiB |\n", ours.label, median(0), peak>>20)
	}
	for i, rival := range rivals {
		r, limit := ratio{ours.label, rival.label, median(0) / median(i+1), rival.limit}, ""
		if r.limit > 0 {
			limit = fmt.Sprint(r.limit)
		}
		if r.missed() {
			limit += ", missed"
		}
		b.ratios = append(b.ratios, r)
		fmt.Printf("| %s | %s | %.3f s | %.3f s | %.2f | %s | %d MiB |\n", ours.label, rival.label, median(0), median(i+1), r.value, limit, peak>>20)
	}
	return nil
}

func (c command) run() (took time.Duration, peakBytes int64, err error) {
	if c.before != nil {
		if err := c.before(); err != nil {
			return 0, 0, err
		}
	}
	// A process inherits its parent's peak memory, and this one has held the data. So a
	// fresh helper starts the command, and reports on the last line of its errors.
	var stdout, stderr bytes.Buffer
	args := helper("measure", c.args...)
	cmd := exec.Command(args[0], args[1:]...)
	if cmd.Stderr = &stderr; c.want != "" {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); err != nil {
		return 0, 0, fmt.Errorf("%w\n%s", err, stderr.Bytes())
	}
	if !strings.Contains(stdout.String(), c.want) {
		return 0, 0, fmt.Errorf("printed %.200q, want %q", stdout.String(), c.want)
	}
	report := stderr.String()
	_, err = fmt.Sscan(report[strings.LastIndexByte(report, '\n')+1:], &took, &peakBytes)
	return took, peakBytes, err
}

func init() {
	helpers["measure"] = func(args []string) error {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		start := time.Now()
		if err := cmd.Run(); err != nil {
			return err
		}
		_, err := fmt.Fprintf(os.Stderr, "\n%d %d", time.Since(start), peakMemory(cmd.ProcessState))
		return err
	}
}
