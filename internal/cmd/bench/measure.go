package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
)

// A bench is the setting of one suite.
type bench struct {
	gadwall string
	bases   []string // other builds of it
	dir     string   // scratch space, removed after the suite
	rounds  int
	scale   float64
	alone   bool   // the rivals do not run
	chart   string // where to draw the ratios, if anywhere
	ratios  []ratio
	traffic []string // the rows of a second table, of round trips
	inShell []string // and of a third, of single statements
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
	// limit, of a rival, is the ratio against it that Gadwall should stay under, or 0.
	limit float64
	// ofSlowest, of ours, is such a ratio against the slowest of its rivals.
	ofSlowest float64
	// mostMiB, of ours, is the memory that it should stay under, or 0.
	mostMiB int64
}

// sql returns the arguments that run a query in gadwall.
func (b *bench) sql(query string) []string {
	return []string{b.gadwall, "-csv", "-noheader", "-c", query}
}

// scan is sql for a query that must fetch every row, though a server could total them.
func (b *bench) scan(query string) []string {
	return slices.Insert(b.sql(query), 1, "-set", "gadwall_pushdown=false")
}

// helper returns the arguments that run one of the helpers.
func helper(name string, args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, "helper", name}, args...)
}

// A cost is what a process took.
type cost struct {
	wall, cpu time.Duration
	peakBytes int64
}

// A series has the costs of one work, round by round.
type series []cost

// typical returns the median times, and the greatest memory.
func (s series) typical() cost {
	return cost{
		wall:      median(each.Map(s, func(c cost) time.Duration { return c.wall })),
		cpu:       median(each.Map(s, func(c cost) time.Duration { return c.cpu })),
		peakBytes: slices.Max(each.Map(s, func(c cost) int64 { return c.peakBytes })),
	}
}

// over returns the median of the rounds' own ratios, which a slow spell of the machine moves least.
func (s series) over(other series) float64 {
	ratios := make([]float64, min(len(s), len(other)))
	for i := range ratios {
		ratios[i] = s[i].wall.Seconds() / other[i].wall.Seconds()
	}
	return median(ratios)
}

func median[T float64 | time.Duration](values []T) T {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// takeTurns runs the works one after another, for some rounds after one that warms the caches.
// Short works are the noisiest, so they get up to five times the rounds while there is patience.
func takeTurns(rounds int, works ...func() (cost, error)) ([]series, error) {
	patience := time.Duration(rounds) * 7 * time.Second
	all := make([]series, len(works))
	for start, done := time.Now(), 0; done <= rounds || done <= 5*rounds && time.Since(start) < patience; done++ {
		for i, work := range works {
			took, err := work()
			if err != nil {
				return nil, err
			} else if done > 0 {
				all[i] = append(all[i], took)
			}
		}
	}
	return all, nil
}

func (b *bench) measure(commands ...command) ([]series, error) {
	return takeTurns(b.rounds, each.Map(commands, func(c command) func() (cost, error) {
		return func() (took cost, err error) {
			if took, err = c.run(); err != nil {
				err = fmt.Errorf("%s: %w", c.label, err)
			}
			return took, err
		}
	})...)
}

// compare prints a row for each rival of ours.
func (b *bench) compare(ours command, rivals ...command) error {
	if b.alone {
		rivals = nil
	}
	commands := append([]command{ours}, rivals...)
	for _, base := range b.bases {
		if other := ours; ours.args[0] == b.gadwall {
			other.label, other.args = base, append([]string{base}, ours.args[1:]...)
			commands = append(commands, other)
		}
	}
	all, err := b.measure(commands...)
	if err != nil {
		return err
	}
	own := all[0].typical()
	if ours.mostMiB > 0 && own.peakBytes>>20 > ours.mostMiB {
		log.Printf("%s: %d MiB are over its limit of %d", ours.label, own.peakBytes>>20, ours.mostMiB)
	}
	row := func(rival, ratio, theirs string) {
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %d MiB |\n", ours.label, rival, ratio, seconds(own.wall), seconds(own.cpu), theirs, own.peakBytes>>20)
	}
	if len(rivals) == 0 {
		row("", "", "")
	}
	if len(rivals) > 0 && ours.ofSlowest > 0 {
		if r := slices.Min(each.Map(all[1:1+len(rivals)], all[0].over)); r > ours.ofSlowest {
			log.Printf("%s: %.2f against the slowest rival is over its limit of %v", ours.label, r, ours.ofSlowest)
		}
	}
	for i, other := range commands[1:] {
		theirs := all[i+1].typical()
		r := ratio{ours.label, other.label, all[0].over(all[i+1])}
		if i >= len(rivals) {
			log.Printf("%s: %.2f of the time of %s, and %.2f of its CPU time", r.work, r.value, r.rival, own.cpu.Seconds()/theirs.cpu.Seconds())
			continue
		}
		b.ratios = append(b.ratios, r)
		if row(r.rival, fmt.Sprintf("%.2f", r.value), seconds(theirs.wall)); other.limit > 0 && r.value > other.limit {
			log.Printf("%s: %.2f against %s is over its limit of %v", r.work, r.value, r.rival, other.limit)
		}
	}
	return nil
}

// rough writes no more digits than a time keeps from run to run.
func rough(x float64) string {
	if x < 0.095 {
		return fmt.Sprintf("%.2f", x)
	}
	return fmt.Sprintf("%.1f", x)
}

func seconds(d time.Duration) string { return rough(d.Seconds()) + " s" }

func (c command) run() (took cost, err error) {
	if c.before != nil {
		if err := c.before(); err != nil {
			return took, err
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
		return took, fmt.Errorf("%w\n%s", err, stderr.Bytes())
	}
	if !strings.Contains(stdout.String(), c.want) {
		return took, fmt.Errorf("printed %.200q, want %q", stdout.String(), c.want)
	}
	report := stderr.String()
	_, err = fmt.Sscan(report[strings.LastIndexByte(report, '\n')+1:], &took.wall, &took.cpu, &took.peakBytes)
	return took, err
}

func init() {
	helpers["measure"] = func(args []string) error {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		start := time.Now()
		if err := cmd.Run(); err != nil {
			return err
		}
		state := cmd.ProcessState
		_, err := fmt.Fprintf(os.Stderr, "\n%d %d %d", time.Since(start), state.UserTime()+state.SystemTime(), peakMemory(state))
		return err
	}
}
