//go:build unix

// Package faulttest breaks the built command's work at seeded random points, and asks each
// server's own client whether the target is what the manual promises.
//
// As an ordinary test, each work meets a few of the faults. make faults has each meet all, at
// ten times the size and with rows of 1 MB, and crashes the servers too.
package faulttest

import (
	"cmp"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/each"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/s3test"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the faults and their points")
	word   = flag.String("fault", "", "has each round meet only the faults with this word in their name")
	rounds = flag.Int("rounds", 0, "how often each work meets every fault; with 0 it meets three of them")
	rowsOf = flag.Int("rows", 2500, "the rows of a table")
	width  = flag.Int("width", 128, "the bytes of a row")
)

func TestMain(m *testing.M) {
	defer s3test.StopAll()
	synctest.Main(m)
}

// A fault is one way to break a run.
type fault struct {
	name string
	// signal is sent at the point, or a moment later.
	signal syscall.Signal
	// fate is that of the connection at the point. If it lasts, all others have it too, and so have new ones.
	fate  proxy.Fate
	lasts bool
	// hit is done to the server at the point.
	hit func(*server)
	// fillsDisk limits the size of files from the start.
	fillsDisk bool
}

var faults = []fault{
	{name: "SIGINT", signal: syscall.SIGINT},
	{name: "a cut", fate: proxy.Cut},
	{name: "SIGKILL", signal: syscall.SIGKILL},
	{name: "SIGHUP", signal: syscall.SIGHUP},
	{name: "an ended session", hit: func(s *server) { s.endSessions() }},
	{name: "a full disk", fillsDisk: true},
	{name: "SIGTERM", signal: syscall.SIGTERM},
	{name: "an outage", fate: proxy.Cut, lasts: true},
	{name: "a freeze and SIGINT", fate: proxy.Freeze, lasts: true, signal: syscall.SIGINT},
}

// crash needs the server to itself.
var crash = fault{name: "a crash", hit: func(s *server) { s.crash() }}

func TestWorkIsCompleteOrItsTargetIsAsPromised(t *testing.T) {
	var runs, broken atomic.Int64
	t.Cleanup(func() {
		if t.Logf("seed %d: %d of %d faults have broken their run", *seed, broken.Load(), runs.Load()); runs.Load() > 30 && 3*broken.Load() < runs.Load() {
			t.Error("too few faults have landed inside the work")
		}
	})
	for i, w := range works() {
		t.Run(w.name, func(t *testing.T) {
			if *rounds == 0 {
				t.Parallel()
			}
			name := fnv.New64()
			name.Write([]byte(w.name))
			tr := &trial{T: t, Rand: rand.New(rand.NewPCG(*seed, name.Sum64())), dir: t.TempDir(), width: *width}
			tr.job = w.prepare(tr)
			tr.run(fault{name: "no fault"})
			for _, f := range tr.faults(i) {
				if runs.Add(1); tr.run(f) {
					broken.Add(1)
				}
			}
			tr.run(fault{name: "no fault"}) // so nothing is left in the way
			if !strings.Contains(tr.said, tr.shows) {
				t.Errorf("no run has said %q", tr.shows)
			}
		})
	}
}

// faults returns those that the work of a number meets.
func (tr *trial) faults(work int) []fault {
	if *rounds > 0 {
		return slices.Repeat(each.Where(append(slices.Clip(faults), crash), func(f fault) bool { return strings.Contains(f.name, *word) }), *rounds)
	}
	quick := each.Where(faults, func(f fault) bool { return !f.lasts || !tr.isPatient })
	return slices.Repeat(quick, 2)[(2*work+int(*seed))%len(quick):][:3]
}

// A trial is the runs of one work. Each begins with what the last has left.
type trial struct {
	*testing.T
	*rand.Rand
	job
	dir     string
	servers []*server
	width   int // of a row
	// isPatient says that the command waits many seconds for one of the servers.
	isPatient bool
	said      string // by all runs
	// round counts the runs, each of which brings other values.
	round int
	fault fault // of this run
	// whole is the traffic of the last run that succeeded.
	whole point
}

// A point is a place in the traffic of all a run's connections. Turns of the speaker lie mostly
// around the rows, and bytes among them.
type point struct{ turns, bytes int }

func (tr *trial) somePoint() point {
	switch turns := tr.whole.turns; tr.IntN(3) {
	case 0:
		return point{bytes: tr.IntN(tr.whole.bytes)}
	case 1:
		return point{turns: tr.IntN(turns)}
	default: // about the commit
		return point{turns: turns - tr.IntN(min(turns, 10))}
	}
}

// run reports whether the fault has made the command fail.
func (tr *trial) run(f fault) (failed bool) {
	tr.round, tr.fault = tr.round+1, f
	args, want := tr.next()
	before := tr.target.rows()
	cmd := synctest.Command(tr, args...)
	cmd.Dir = tr.dir
	for _, s := range tr.servers {
		cmd.Env = append(cmd.Env, s.env...)
	}
	a := &ambush{fault: f, started: make(chan struct{}), overdue: make(chan struct{})}
	switch {
	case f.fillsDisk:
		a.at.bytes = tr.IntN(*rowsOf * tr.width >> tr.IntN(4))
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`trap '' XFSZ; ulimit -f %d; exec "$@"`, a.at.bytes/512), "sh"}, cmd.Args...)
	case !f.isNone():
		a.at, a.delay = tr.somePoint(), time.Duration(tr.IntN(2)*tr.IntN(30))*time.Millisecond
	}
	for _, s := range tr.servers {
		s.proxy.SetFilter(a.filter(s))
	}
	a.run = synctest.StartCommand(tr, cmd)
	close(a.started)
	select {
	case <-a.run.Ended():
	case <-a.overdue:
	case <-time.After(hung):
	}
	a.run.Signal(syscall.SIGQUIT).Wait() // which shows where it hangs, if it does
	ended := time.Now()
	passed, signalled := a.end()
	for _, s := range tr.servers {
		s.settle(tr)
	}

	o := outcome{fault: f, code: a.run.Wait(), said: a.run.Output(), before: before, want: want(before), got: tr.target.rows(), litter: tr.target.litter()}
	if tr.said += o.said; !signalled.IsZero() {
		o.lingered = ended.Sub(signalled)
	}
	story := fmt.Sprintf("run %d, %s at %+v of %+v: exit code %d after %v, %v\n%s", tr.round, f.name, a.at, tr.whole, o.code, o.lingered.Round(time.Millisecond), o, o.said)
	if complaint := tr.judge(o); complaint != "" {
		tr.Errorf("%s: %s", complaint, story)
	} else {
		tr.Log(story)
	}
	if f.isNone() {
		if tr.whole = passed; o.code != 0 {
			tr.FailNow()
		}
	}
	return o.code != 0
}

func (f fault) isNone() bool {
	return f.signal == 0 && f.fate == proxy.GoOn && f.hit == nil && !f.fillsDisk
}

// These are far above what the command needs, so that a busy machine does not fail the test.
const (
	promptly = 45 * time.Second
	hung     = 2 * time.Minute
)

// An ambush watches the traffic of a run, and brings about a fault at a point.
type ambush struct {
	fault
	at    point
	delay time.Duration
	run   *synctest.Run // once started is closed

	started chan struct{}
	overdue chan struct{} // closed when a signal should have ended the run
	acts    sync.WaitGroup

	mu         sync.Mutex
	passed     point
	fromServer bool
	sprung     bool
	signalled  time.Time
}

func (a *ambush) filter(s *server) proxy.Filter {
	return func(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
		<-a.started
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.sprung && a.lasts {
			return 0, a.fate
		}
		if a.passed.bytes += len(data); fromServer != a.fromServer {
			a.passed.turns, a.fromServer = a.passed.turns+1, fromServer
		}
		if a.sprung || a.passed.turns < a.at.turns || a.passed.bytes <= a.at.bytes {
			return len(data), proxy.GoOn
		}
		a.sprung = true
		switch {
		case a.hit != nil:
			a.hit(s)
		case a.signal != 0:
			a.acts.Go(func() {
				time.Sleep(a.delay)
				a.signalled = time.Now()
				a.run.Signal(a.signal)
				time.AfterFunc(promptly, func() { close(a.overdue) })
			})
		}
		if a.fate != proxy.GoOn && a.at.bytes > 0 {
			return len(data) - (a.passed.bytes - a.at.bytes), a.fate
		} else if a.fate != proxy.GoOn {
			return 0, a.fate
		}
		return len(data), proxy.GoOn
	}
}

// end returns the traffic so far, and when the signal was sent, if it was.
func (a *ambush) end() (point, time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sprung = true
	a.acts.Wait()
	return a.passed, a.signalled
}

// An outcome is what a run has said and left.
type outcome struct {
	fault
	code              int
	said              string
	lingered          time.Duration // after the signal
	before, want, got rows
	litter            []string
}

func (o outcome) isComplete() bool  { return o.got.equal(o.want) }
func (o outcome) isUntouched() bool { return o.got.equal(o.before) }
func (o outcome) wasKilled() bool   { return o.signal == syscall.SIGKILL }

func (o outcome) String() string {
	switch {
	case o.isComplete():
		return fmt.Sprint("complete, beside ", o.litter)
	case o.isUntouched():
		return fmt.Sprint("as it was, beside ", o.litter)
	}
	return fmt.Sprintf("%d rows where %d were and %d are wanted, beside %v", len(o.got), len(o.before), len(o.want), o.litter)
}

var (
	crashed = regexp.MustCompile(`panic|goroutine \d|INTERNAL`)
	// admitsCommit matches what tells the user that the target may have the rows after all.
	admitsCommit = regexp.MustCompile(`either all of the writes or none|all the rows or not at all|either all of the new object|\d+ inserted|Wrote |(?m)^\d+$`)
)

// judge returns the promise that an outcome breaks, or "".
func (tr *trial) judge(o outcome) string {
	wantCode := cmp.Or(tr.failure, 1)
	if o.signal != 0 {
		wantCode = 128 + int(o.signal)
	}
	switch {
	case crashed.MatchString(o.said):
		return "it has crashed, or hung"
	case o.code != 0 && o.isNone():
		return "it has failed"
	case o.code != 0 && !o.wasKilled() && (o.code != wantCode || !strings.Contains(o.said, "Error")):
		return fmt.Sprint("a failure must have a message and the exit code ", wantCode)
	case len(o.litter) > 0 && (tr.mayLitter == nil || !tr.mayLitter(o)):
		return "it has left something behind"
	case o.isComplete() && (o.code == 0 || o.wasKilled() || admitsCommit.MatchString(o.said)), o.isUntouched() && o.code != 0:
		return ""
	case tr.excuses != nil && tr.excuses(o):
		return ""
	}
	return "the target is not as the command says"
}

// rows has the v of each id. It is nil for a missing table.
type rows map[int]string

func (r rows) equal(other rows) bool { return (r == nil) == (other == nil) && maps.Equal(r, other) }
