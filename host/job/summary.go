package job

import (
	"fmt"
	"strings"
	"time"
)

// A Summary has the counts of a run.
type Summary struct {
	Start, End time.Time
	// Records counts the rows that were read and not filtered out. Dirty counts those
	// among them that were not written.
	Records, Dirty int64
	// Filtered counts the rows that dx_filter dropped.
	Filtered int64
	// Bytes is the size of the rows that reached the writer.
	Bytes int64

	transformers *transformerCounts
}

type transformerCounts struct{ succeeded, failed int64 }

// String returns the lines with which Addax ends a job.
func (s Summary) String() string {
	var out strings.Builder
	line := func(label string, value any) { fmt.Fprintf(&out, "%-26s: %19v\n", label, value) }
	took := int64(s.End.Sub(s.Start).Seconds())
	line("Job start  at", s.Start.Format(time.DateTime))
	line("Job end    at", s.End.Format(time.DateTime))
	line("Job took secs", fmt.Sprint(took, "s"))
	line("Total   bytes", s.Bytes)
	line("Average   bps", byteSize(s.Bytes/max(took, 1))+"/s")
	line("Average   rps", fmt.Sprint(s.Records/max(took, 1), "rec/s"))
	line("Number of rec", s.Records)
	line("Failed record", s.Dirty)
	if s.transformers != nil {
		line("Transformer success records", s.transformers.succeeded)
		line("Transformer failed records", s.transformers.failed)
		line("Transformer filter records", s.Filtered)
	}
	return out.String()
}

func byteSize(n int64) string {
	text := fmt.Sprint(n, "B")
	size := float64(n)
	for _, unit := range []string{"KB", "MB", "GB", "TB"} {
		if size /= 1024; size >= 1 {
			text = fmt.Sprintf("%.2f%s", size, unit)
		}
	}
	return text
}
