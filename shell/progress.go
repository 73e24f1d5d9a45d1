package shell

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gadwall-db/gadwall/tablefunc"
)

// trackProgress makes a connection report [tablefunc.Progress.Done].
const trackProgress = "SET enable_progress_bar = true; SET enable_progress_bar_print = false"

// A progressLine shows rows, rate, time and percentage on the last line of a terminal,
// and nothing on any other stream. Any goroutine may use it.
//
//	line := newProgressLine(c.App.ErrWriter)
//	defer line.clear()
//	ctx = tablefunc.WithObserver(ctx, line.observe("orders", verbose))
//	fmt.Fprintln(line, "a message that does not collide with the line")
type progressLine struct {
	stderr io.Writer

	mu      sync.Mutex
	drawn   bool
	cleared time.Time
}

func newProgressLine(stderr io.Writer) *progressLine { return &progressLine{stderr: stderr} }

// shown reports whether there is a terminal to draw on.
func (l *progressLine) shown() bool { return isTerminal(l.stderr) && os.Getenv("TERM") != "dumb" }

// observe returns the observer of work that starts now. It draws the line, after the
// label if there is one, and prints warnings above it, and details too if verbose.
func (l *progressLine) observe(label string, verbose bool) tablefunc.Observer {
	o := tablefunc.Observer{Notice: func(n tablefunc.Notice) {
		if verbose || !n.Verbose {
			fmt.Fprintln(l, n)
		}
	}}
	if l.shown() {
		start := time.Now()
		o.Progress = func(p tablefunc.Progress) { l.draw(label, p, time.Since(start)) }
	}
	return o
}

// draw shows the progress of work that has taken elapsed so far.
func (l *progressLine) draw(label string, p tablefunc.Progress, elapsed time.Duration) {
	// Quick work needs no line, and flowing output would make it flicker.
	const calm = 500 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	if elapsed < calm || time.Since(l.cleared) < calm || !l.shown() {
		return
	}
	text := clip(describeProgress(printable(label), p, elapsed), terminalWidth(l.stderr)-1)
	fmt.Fprint(l.stderr, "\r"+text+"\x1b[K")
	l.drawn = true
}

func describeProgress(label string, p tablefunc.Progress, elapsed time.Duration) string {
	const barWidth = 20
	var parts []string
	if label != "" {
		parts = append(parts, label)
	}
	if p.Done > 0 {
		done := min(p.Done, 1)
		full := int(done * barWidth)
		parts = append(parts, fmt.Sprintf("%3d%% %s%s", int(done*100), strings.Repeat("█", full), strings.Repeat("░", barWidth-full)))
	}
	if p.Rows > 0 {
		parts = append(parts, withCommas(p.Rows)+" rows", withCommas(int64(float64(p.Rows)/elapsed.Seconds()))+" rows/s")
	}
	return strings.Join(append(parts, fmt.Sprintf("%.1f s", elapsed.Seconds())), "  ")
}

func withCommas(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

// clear takes the line off the screen.
func (l *progressLine) clear() { _, _ = l.writeAbove(io.Discard, nil) }

// Write prints whole lines on standard error, in place of the line.
// They may quote a server or a file, so nothing in them steers the terminal.
func (l *progressLine) Write(lines []byte) (int, error) {
	_, err := l.writeAbove(l.stderr, []byte(printableLines(string(lines))))
	return len(lines), err
}

// writeAbove writes whole lines to a stream that may share the line's terminal.
func (l *progressLine) writeAbove(w io.Writer, lines []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn {
		fmt.Fprint(l.stderr, "\r\x1b[K")
	}
	l.drawn, l.cleared = false, time.Now()
	return w.Write(lines)
}
