package replica_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gadwall-db/gadwall/internal/testkit/dbtest"
	"github.com/gadwall-db/gadwall/internal/testkit/proxy"
	"github.com/gadwall-db/gadwall/internal/testkit/synctest"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "the seed of TestChaos, which also chooses the servers' makes and settings")
	chaosRounds = flag.Int("rounds", 1, "how often TestChaos drifts, kills and checks each copy after its first load")
)

// A route is a source with one of its ways.
type route struct{ source, flag, way string }

var routes = []route{
	{"mongo-busy", "", "change stream"},
	{"mongo", "--cursor=stamp", "cursor stamp"},
	{"mongo", "", "comparison"},
	{"postgres", "--log", "logical replication"},
	{"postgres", "--cursor=stamp", "cursor stamp"},
	{"postgres", "", "comparison in the server"},
	{"mysql", "--cursor=stamp", "cursor stamp"},
	{"mysql", "", "comparison in the server"},
	{"sqlite", "--cursor=stamp", "cursor stamp"},
	{"sqlite", "", "comparison"},
}

// Random changes, before and during runs that are killed at random, leave a copy equal to its
// source. The seed decides the changes, and the scheduler where they meet a run. For a longer trial:
//
//	go test ./host/replica -run Chaos -seed 7 -rounds 20
func TestChaos(t *testing.T) {
	t.Parallel()
	var copies, resumed, killed atomic.Int64
	t.Cleanup(func() {
		t.Logf("seed %d: of %d copies, %d went on from a first load that was killed; %d later runs were killed", *chaosSeed, copies.Load(), resumed.Load(), killed.Load())
		// A file is watched from outside, so a kill may come too late for it.
		if n := copies.Load(); !t.Failed() && n > 4 && 3*min(resumed.Load(), killed.Load()) < n {
			t.Error("too few kills have landed inside the work")
		}
	})
	for _, r := range routes {
		for _, target := range synctest.Targets {
			t.Run(strings.TrimSuffix(r.source, "-busy")+" by "+r.way+" to "+target, func(t *testing.T) {
				t.Parallel()
				c := newChaos(t, r, target)
				copies.Add(1)
				c.run(fuse{commits: 2 + c.IntN(2), steps: c.IntN(12)}, c.change)
				c.several(c.change)
				if c.run(never, c.change); strings.Contains(c.said, "resumed after") {
					resumed.Add(1)
				}
				c.steps /= 2 // a later run is shorter
				for round := range *chaosRounds {
					c.drift()
					c.drift()
					for range 3 {
						if c.several(c.changeOrDrift); c.run(fuse{steps: c.upTo(c.steps)}, c.changeOrDrift) {
							killed.Add(1)
							break
						}
					}
					// Drift has all rows of its table compared, which would mend what a way has missed.
					if round > 0 || c.IntN(4) == 0 {
						c.run(never, c.change)
					}
					c.several(c.change)
					c.run(never, nil)
					c.check(c.to)
				}
				synctest.Start(t, "diff", "--from", c.fromURL, "--to", c.toURL).Exits(t, 0)
				if !strings.Contains(c.said, "("+r.way+")") && !strings.Contains(c.said, "then "+r.way+")") {
					t.Errorf("no run has gone by %s", r.way)
				}
			})
		}
	}
}

// A chaos is one copy, with what watches and kills its syncs.
type chaos struct {
	*model
	route
	to             *synctest.DB
	fromURL, toURL string
	proxies        []*proxy.Proxy
	// said is the output of all runs, and steps the length of the last one that came to its end.
	said  string
	steps int
}

func newChaos(t *testing.T, r route, target string) *chaos {
	name := fnv.New64()
	fmt.Fprint(name, t.Name())
	c := &chaos{route: r, to: synctest.New(t, variantOf(target))}
	kind := variantOf(r.source)
	if kind == "pgbouncer" && r.flag == "--log" {
		kind = r.source
	}
	from, url, address := newSource(t, kind)
	c.model = newModel(t, from, rand.New(rand.NewPCG(*chaosSeed, name.Sum64())))
	c.fromURL, c.toURL = c.through(address, url), c.to.URL
	if c.to.Server != nil {
		c.toURL = c.through(c.to.Server.Address(), c.to.URL)
	}
	t.Cleanup(func() {
		if t.Failed() || testing.Verbose() {
			t.Logf("seed %d:\n%s", *chaosSeed, strings.Join(c.history, "\n"))
		}
	})
	return c
}

// upTo draws the same from the seed whatever n is.
func (c *chaos) upTo(n int) int { return int(c.Float64() * float64(n)) }

func variantOf(kind string) string {
	for _, kinds := range [][]string{dbtest.PostgresKinds, dbtest.MySQLKinds} {
		if slices.Contains(kinds, kind) {
			return kinds[(*chaosSeed-1)%uint64(len(kinds))]
		}
	}
	return kind
}

// through returns the URL of a server behind a proxy, or that of a file.
func (c *chaos) through(address, url string) string {
	if address == "" {
		return url
	}
	p := proxy.New(c.t, address)
	c.proxies = append(c.proxies, p)
	return p.URL(url)
}

// A fuse kills a run some steps after some commits. A step is a request to a server, or a change
// of the target's files. The first is the one that shows the run at work on the target.
type fuse struct{ commits, steps int }

var never = fuse{steps: math.MaxInt}

// A watch follows one run.
type watch struct {
	sync.Mutex
	left  fuse
	steps int
	kill  func()
	// stirred is signalled at each step, unless it still is.
	stirred chan struct{}
}

func (w *watch) step(begins, commits bool) {
	w.Lock()
	defer w.Unlock()
	if w.steps == 0 && !begins {
		return
	}
	switch w.steps++; {
	case w.left.commits == 0:
		w.left.steps--
	case commits:
		w.left.commits--
	}
	if w.left.steps < 0 {
		w.kill()
	}
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

// request passes on even the one that kills, so a server may commit what sync never hears of.
func (w *watch) request(data []byte, fromServer bool, _ int64) (int, proxy.Fate) {
	if !fromServer {
		w.step(bytes.Contains(data, []byte("_gadwall_sync")), bytes.Contains(data, []byte("COMMIT")))
	}
	return len(data), proxy.GoOn
}

// files watches a database file until a run ends. It has committed when DuckDB's log has grown, or SQLite's file been written.
func (w *watch) files(to *synctest.DB, ended <-chan struct{}) {
	path := strings.TrimPrefix(to.URL, "sqlite:")
	committed := map[string]string{"duckdb": path + ".wal", "sqlite": path}[to.Kind]
	look := func(paths ...string) (seen string) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Size() > 0 {
				seen += fmt.Sprint(filepath.Base(path), info.Size(), info.ModTime().UnixNano())
			}
		}
		return seen
	}
	all := []string{path, path + ".wal", path + "-wal", path + "-journal"}
	for before, commits := look(all...), look(committed); ; {
		select {
		case <-ended:
			return
		case <-time.After(2 * time.Millisecond):
		}
		if now, nowCommits := look(all...), look(committed); now != before {
			w.step(true, nowCommits != commits)
			before, commits = now, nowCommits
		}
	}
}

// run syncs, and reports whether the fuse has killed that. Unless meanwhile is nil, it is called at some of the steps.
func (c *chaos) run(f fuse, meanwhile func()) (killed bool) {
	c.t.Helper()
	cmd := synctest.Command(c.t, append([]string{"sync", "--from", c.fromURL, "--to", c.toURL}, strings.Fields(c.flag)...)...)
	cmd.Env = append(cmd.Env, "GADWALL_SYNC_PART_ROWS=80")
	c.note("sync begins")
	w := &watch{left: f, stirred: make(chan struct{}, 1)}
	r, drifts := w.start(c.t, cmd, c.proxies), c.drifts
	var watcher sync.WaitGroup
	if c.to.Server == nil {
		watcher.Go(func() { w.files(c.to, r.Ended()) })
	}
	// However the steps fall, there are as many changes.
	for i := 0; i < 8 && meanwhile != nil; i++ {
		for range 1 + c.upTo(c.steps/5) {
			select {
			case <-w.stirred:
			case <-r.Ended():
			}
		}
		meanwhile()
	}
	code := r.Wait()
	watcher.Wait()
	w.Lock()
	defer w.Unlock()
	c.said += r.Output()
	c.note("sync ends with %d at step %d, after %v of CPU:\n%s", code, w.steps, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), r.Output())
	switch killed = code == -1 && w.left.steps < 0; {
	case code == 0:
		c.steps = w.steps
	case code == 1 && c.drifts > drifts: // a table may fail that is altered or dropped under the run
	case !killed:
		c.t.Fatalf("sync has exited with %d:\n%s", code, r.Output())
	}
	return killed
}

func (w *watch) start(t *testing.T, cmd *exec.Cmd, proxies []*proxy.Proxy) *synctest.Run {
	for _, p := range proxies {
		p.SetFilter(w.request)
	}
	w.Lock()
	defer w.Unlock()
	r := synctest.StartCommand(t, cmd)
	w.kill = func() { r.Signal(os.Kill) }
	return r
}
