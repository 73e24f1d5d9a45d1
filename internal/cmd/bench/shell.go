package main

import (
	"fmt"

	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func init() { suites["shell"] = shellSuite }

// shellSuite gives the same arguments to gadwall and to the duckdb command. Their
// output is thrown away.
func shellSuite(b *bench) error {
	duckdb, err := tools.Find("duckdb", "duckdb-cli")
	if err != nil {
		return err
	}
	rows := func(n int) string {
		return fmt.Sprintf(`SELECT range AS id, range / 7 AS ratio, (range %% 100000 / 100)::DECIMAL(10, 2) AS price,
			'customer ' || range AS name, DATE '2020-01-01' + (range %% 2000)::INT AS day FROM range(%d)`, n)
	}
	ours := func(label string, args ...string) command {
		return command{label: label, args: append([]string{b.gadwall, "-no-init"}, args...)}
	}
	against := func(limit float64, label string, args ...string) error {
		return b.compare(ours(label, args...), command{label: "`duckdb`", args: append([]string{duckdb, "-no-init"}, args...), limit: limit})
	}

	// Start-up is so short that a few rounds would measure noise.
	rounds := b.rounds
	b.rounds *= 2
	err = against(2, "Start and `SELECT 1`", "-c", "SELECT 1")
	if b.rounds = rounds; err != nil {
		return err
	}
	n := b.rows(5_000_000)
	if err := against(1.5, fmt.Sprintf("Print %d rows as CSV", n), "-csv", "-c", rows(n)); err != nil {
		return err
	}
	if err := against(0, fmt.Sprintf("Show the ends of %d rows in a box", n), "-c", rows(n)); err != nil {
		return err
	}

	// These two are about peak memory, which does not vary much.
	b.rounds = 1
	defer func() { b.rounds = rounds }()
	for _, n := range []int{10_000, b.rows(10_000_000)} {
		if err := b.compare(ours(fmt.Sprintf("Memory to print %d rows as CSV", n), "-csv", "-c", rows(n))); err != nil {
			return err
		}
	}
	return nil
}
