package job

import (
	"fmt"
	"math/big"
	"strings"
)

// speed is the most records and bytes that may pass in a second. 0 is no limit.
type speed struct{ records, bytes int64 }

// An errorLimit is how many rows may be dirty. At most one of its parts is set.
type errorLimit struct {
	place    node
	records  int64 // or -1
	fraction *big.Rat
}

func (j *Job) parseSetting(setting, core node) {
	j.dryRun = setting.key("dryRun").boolean(false)

	n := setting.key("speed")
	n.ignore("bytes")
	j.speed = speed{max(n.key("record").integer(0), 0), max(n.key("byte").integer(0), 0)}
	j.channels = max(n.key("channel").integer(1), 1)
	// Where a channel's own speed is set, Addax derives the channels from the job's.
	perChannel, derived := core.key("transport").key("channel").key("speed"), false
	for key, total := range map[string]int64{"record": j.speed.records, "byte": j.speed.bytes} {
		if each := perChannel.key(key).integer(0); each > 0 && total > 0 && (!derived || total/each < j.channels) {
			j.channels, derived = max(total/each, 1), true
		}
	}

	n = setting.key("errorLimit")
	record, percentage := n.key("record"), n.key("percentage")
	j.errorLimit = errorLimit{place: record, records: record.atLeast(0, -1)}
	if percentage.blank() {
		return
	}
	fraction, ok := parseDecimal(strings.TrimSpace(percentage.text()))
	if !ok || fraction.digits.Sign() < 0 || fraction.rat().Cmp(big.NewRat(1, 1)) > 0 {
		percentage.fail("%q is not a fraction from 0 to 1; 0.02 means 2%%", percentage.text())
	} else if j.errorLimit.records < 0 {
		j.errorLimit.place, j.errorLimit.fraction = percentage, fraction.rat()
	}
}

func (l errorLimit) isSet() bool { return l.records >= 0 || l.fraction != nil }

// allowsNone reports whether the first dirty row fails the job. Kept says that dirty rows
// are saved, which is all that a job without a limit asks.
func (l errorLimit) allowsNone(kept bool) bool { return l.records == 0 || !l.isSet() && !kept }

const allowDirty = "keep dirty rows with --rejects FILE, or allow some with job.setting.errorLimit"

// checkCount can be asked at any time.
func (l errorLimit) checkCount(dirty int64) error {
	if l.records >= 0 && dirty > l.records {
		return l.place.errorf("%s dirty, and the limit is %d", plural(dirty, "row is", "rows are"), l.records)
	}
	return nil
}

// checkShare must wait for the last row, or an early burst would fail a good job.
func (l errorLimit) checkShare(dirty, read int64) error {
	switch {
	case dirty == 0:
	case l.fraction != nil && big.NewRat(dirty, read).Cmp(l.fraction) > 0:
		return l.place.errorf("%d of %d rows are dirty, which is more than the share of %s", dirty, read, l.place.text())
	case dirty == read:
		return fmt.Errorf("every row is dirty (%d of %[1]d), which no errorLimit allows: see the reasons in the warnings", dirty)
	}
	return nil
}

func plural[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
