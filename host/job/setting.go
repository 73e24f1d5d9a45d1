package job

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/flow"
)

// speed is the most records and bytes that may pass in a second. 0 is no limit.
type speed struct{ records, bytes int64 }

// An errorLimit is how many rows may be dirty. At most one of its parts is set.
type errorLimit struct {
	place    config.Node
	records  int64 // or -1
	fraction *big.Rat
}

func (j *Job) parseSetting(setting, core config.Node) {
	j.dryRun = setting.Key("dryRun").Boolean(false)
	j.memoryLimit = setting.Key("memoryLimit")
	j.memoryLimit.Text()

	n := setting.Key("speed")
	n.Ignore("bytes")
	j.speed = speed{max(n.Key("record").Integer(0), 0), max(n.Key("byte").Integer(0), 0)}
	j.channels = max(n.Key("channel").Integer(1), 1)
	// Where a channel's own speed is set, Addax derives the channels from the job's.
	perChannel, derived := core.Key("transport").Key("channel").Key("speed"), false
	for key, total := range map[string]int64{"record": j.speed.records, "byte": j.speed.bytes} {
		if each := perChannel.Key(key).Integer(0); each > 0 && total > 0 && (!derived || total/each < j.channels) {
			j.channels, derived = max(total/each, 1), true
		}
	}

	n = setting.Key("errorLimit")
	record, percentage := n.Key("record"), n.Key("percentage")
	j.errorLimit = errorLimit{place: record, records: record.AtLeast(0, -1)}
	if percentage.Blank() {
		return
	}
	fraction, ok := flow.ParseDecimal(strings.TrimSpace(percentage.Text()))
	if !ok || fraction.Sign() < 0 || flow.Rat(fraction).Cmp(big.NewRat(1, 1)) > 0 {
		percentage.Fail("%q is not a fraction from 0 to 1; 0.02 means 2%%", percentage.Text())
	} else if j.errorLimit.records < 0 {
		j.errorLimit.place, j.errorLimit.fraction = percentage, flow.Rat(fraction)
	}
}

// allowsNone reports whether the first dirty row fails the job. Kept says that dirty rows
// are saved, which is all that a job without a limit asks.
func (l errorLimit) allowsNone(kept bool) bool {
	return l.records == 0 || l.records < 0 && l.fraction == nil && !kept
}

// checkShare must wait for the last row, or an early burst would fail a good job.
func (l errorLimit) checkShare(dirty, read int64) error {
	switch {
	case dirty == 0:
	case l.fraction != nil && big.NewRat(dirty, read).Cmp(l.fraction) > 0:
		return l.place.Errorf("%d of %d rows are dirty, which is more than the share of %s", dirty, read, l.place.Text())
	case dirty == read:
		return fmt.Errorf("every row is dirty (%d of %[1]d), which no errorLimit allows: see the reasons in the warnings", dirty)
	}
	return nil
}
