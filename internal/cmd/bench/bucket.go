package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gadwall-db/gadwall/internal/sqltext"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
	"github.com/gadwall-db/gadwall/internal/testkit/tools"
)

func init() { suites["bucket"] = bucketSuite }

const bucketMiB = 200

type bucketBench struct {
	*bench
	*s3test.Bucket
	rclone string
}

func bucketSuite(b *bench) (err error) {
	server, err := s3test.Start()
	if err != nil {
		return err
	}
	defer server.Stop()
	s := bucketBench{bench: b}
	if s.rclone, err = tools.Find("rclone", "rclone"); err != nil {
		return err
	}
	if s.Bucket, err = server.NewBucket(); err != nil {
		return err
	}
	s.reachAt(server.Address)
	return errors.Join(s.large(), s.small())
}

func (s bucketBench) reachAt(address string) {
	s.Setenv(func(name, value string) { _ = os.Setenv(name, value) }, address) // the names are valid
}

func (s bucketBench) local(name string) string  { return filepath.Join(s.dir, name) }
func (s bucketBench) remote(name string) string { return "s3:" + s.Name + "/" + name }

func (s bucketBench) large() error {
	rows := s.rows(19_000_000) // 1 GB
	rowsFile := sqltext.String(s.local("rows.parquet"))
	if _, err := (command{args: s.sql(fmt.Sprintf("COPY ("+textRows+") TO %s", rows, rowsFile))}).run(); err != nil {
		return err
	}
	write := func(label, path string) command {
		return command{label: label, mostMiB: bucketMiB, ofSlowest: 1.2,
			args: s.sql(fmt.Sprintf("COPY (FROM %s) TO %s (FORMAT txt, file_format 'csv', header true)", rowsFile, sqltext.String(path)))}
	}
	read := func(label, path string) command {
		return command{label: label, mostMiB: bucketMiB, ofSlowest: 1.2, want: fmt.Sprintf("%d,%d,", rows, rows*(rows-1)/2),
			args: s.sql(fmt.Sprintf("SELECT count(*), sum(id), max(name), sum(amount), max(day), max(note) FROM txt_read(%s)", sqltext.String(path)))}
	}
	rclone := func(from, to string) command {
		return command{label: "`rclone`", args: []string{s.rclone, "copyto", "--ignore-times", from, to}}
	}
	const onDisk = "the same on a local file"
	if err := s.compare(write("`FORMAT txt`, 1 GB to S3", s.URL("rows.csv")), write(onDisk, s.local("rows.csv")), rclone(s.local("rows.csv"), s.remote("moved.csv"))); err != nil {
		return err
	}
	return s.compare(read("`txt_read`, 1 GB from S3", s.URL("rows.csv")), read(onDisk, s.local("rows.csv")), rclone(s.remote("rows.csv"), s.local("moved.csv")))
}

func (s bucketBench) small() error {
	const objects, mostTrips = 1000, 100
	for _, args := range [][]string{
		s.sql(fmt.Sprintf("COPY (SELECT id // 10 AS part, * FROM ("+textRows+")) TO %s (FORMAT csv, PARTITION_BY part)", 10*objects, sqltext.String(s.local("parts")))),
		{s.rclone, "copy", s.local("parts"), s.remote("parts")},
	} {
		if _, err := (command{args: args}).run(); err != nil {
			return err
		}
	}
	p, err := proxy.Start(s.Address)
	if err != nil {
		return err
	}
	defer p.Close()
	p.SetDelay(latency)
	s.reachAt(p.Address())
	glob := command{label: "S3: a glob of 1,000 small objects", want: fmt.Sprint(10 * objects),
		args: s.sql(fmt.Sprintf("SELECT count(*) FROM txt_read(%s)", sqltext.String(s.URL("parts/*/*.csv"))))}
	var all []series
	counts := p.Count(func() { all, err = s.measure(glob) })
	if err != nil {
		return err
	}
	// Many are under way at once, so the time stands for them.
	took := all[0].typical().wall
	trips := float64(took) / float64(latency)
	if trips > mostTrips {
		log.Printf("%s: the time of %.0f round trips is over the limit of %d", glob.label, trips, mostTrips)
	}
	s.traffic = append(s.traffic, fmt.Sprintf("| %s | %.0f | %d | %d | %d ms |", glob.label, trips, mostTrips, int(counts.Bytes)/(len(all[0])+1), took.Milliseconds()))
	return nil
}
