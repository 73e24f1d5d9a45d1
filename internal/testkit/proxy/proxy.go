// Package proxy stands between a client and a server on loopback, for tests and benchmarks.
// It counts round trips and bytes, and can play a network that is slow or breaks.
package proxy

import (
	"cmp"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
)

// Counts are of the traffic during some work.
type Counts struct {
	Connections int
	// RoundTrips counts each time that a server spoke after its client, or first. TCP's own
	// handshake is none.
	RoundTrips int
	// InARow is the longest chain of round trips, on any connections, of which each began after
	// the answer to the one before. Without a delay, those that are meant to overlap may not.
	InARow int
	// Bytes are those of both directions.
	Bytes int64
}

// A Proxy passes each connection on to one server.
type Proxy struct {
	server   string
	listener net.Listener
	running  sync.WaitGroup
	ended    chan struct{} // closed with the proxy

	mu     sync.Mutex
	links  map[*link]bool
	counts Counts
	delay  time.Duration
	filter Filter
	closed bool
	linger bool
}

// A Filter sees each piece of data before it is passed on, and says what becomes of it.
// It is given how many bytes have gone the same way on that connection before.
type Filter func(data []byte, fromServer bool, before int64) (pass int, then Fate)

// A Fate is what becomes of a connection.
type Fate int

// The fates.
const (
	GoOn   Fate = iota
	Cut         // both sides are closed
	Freeze      // nothing more passes, and the client is not told
)

// A link is one connection. The proxy's mutex guards its fields.
type link struct {
	client, server net.Conn
	// asked is the place in a row of the round trip that awaits its answer, or 0.
	asked  int
	frozen bool
	linger bool // never changes
}

// Start listens on a free port of loopback.
func Start(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{server: server, listener: listener, links: map[*link]bool{}, ended: make(chan struct{})}
	p.running.Go(func() {
		defer close(p.ended)
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// New starts a proxy that closes with the test.
func New(t testing.TB, server string) *Proxy {
	t.Helper()
	p, err := Start(server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Address returns the proxy's host and port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Port returns the proxy's port.
func (p *Proxy) Port() int { return p.listener.Addr().(*net.TCPAddr).Port }

// URL returns a URL of the server with the proxy in its place.
func (p *Proxy) URL(direct string) string { return strings.Replace(direct, p.server, p.Address(), 1) }

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// SetDelay adds d to each round trip from now on. It limits no bandwidth.
func (p *Proxy) SetDelay(d time.Duration) { p.locked(func() { p.delay = d }) }

// SetFilter takes the place of the last filter. Nil passes everything.
func (p *Proxy) SetFilter(f Filter) { p.locked(func() { p.filter = f }) }

// Linger has each later connection stay open until the server has closed it too. An HTTP server
// does that once it has dealt with the last request.
func (p *Proxy) Linger() { p.locked(func() { p.linger = true }) }

// Count returns the traffic during work.
func (p *Proxy) Count(work func()) (c Counts) {
	p.locked(func() {
		p.counts = Counts{}
		for l := range p.links {
			l.asked = min(l.asked, 1)
		}
	})
	work()
	p.locked(func() { c = p.counts })
	return c
}

// Fewest returns the least traffic of a few runs. On a busy machine what is sent together may
// arrive apart, and a driver's heartbeat may fall into a run.
func (p *Proxy) Fewest(work func(run int)) (least Counts) {
	for run := range 3 {
		if c := p.Count(func() { work(run) }); run == 0 || cmp.Or(c.InARow-least.InARow, c.RoundTrips-least.RoundTrips) < 0 {
			least = c
		}
	}
	return least
}

// Open returns how many connections are open.
func (p *Proxy) Open() (n int) {
	p.locked(func() { n = len(p.links) })
	return n
}

// CutAll closes the connections that are open, as a server's restart does.
func (p *Proxy) CutAll() {
	p.locked(func() {
		for l := range p.links {
			l.close()
		}
	})
}

// FreezeAll lets nothing more pass on the connections that are open, as a firewall that has
// forgotten them does. New ones work.
func (p *Proxy) FreezeAll() {
	p.locked(func() {
		for l := range p.links {
			l.frozen = true
		}
	})
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.locked(func() { p.closed = true })
	p.CutAll()
	p.running.Wait()
}

func (l *link) close() {
	if _ = l.client.Close(); l.linger {
		_ = l.server.(*net.TCPConn).CloseWrite()
	} else {
		_ = l.server.Close()
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.locked(func() {
		p.links[l], l.asked, l.linger = true, p.counts.InARow+1, p.linger
		if p.counts.Connections++; p.closed {
			l.close()
		}
	})
	p.running.Go(func() { p.answer(l) })
	p.read(l, client, false, func(data []byte) {
		p.locked(func() {
			l.asked = p.counts.InARow + 1
			p.counts.Bytes += int64(len(data))
		})
		_, _ = server.Write(data) // answer sees the failure
	})
	l.close()
	_, _ = io.Copy(io.Discard, server) // which ends at once unless it lingers
	_ = server.Close()
	p.locked(func() { delete(p.links, l) })
}

// window is the most bytes that are on their way to a client. With a delay of 20 ms, it lets
// 1.6 GB pass in a second.
const window = 32 << 20

// answer passes on what the server sends, each piece when its delay is over.
func (p *Proxy) answer(l *link) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces, room := make(chan piece, window>>10), semaphore.NewWeighted(window)
	p.running.Go(func() {
		defer close(pieces)
		p.read(l, l.server, true, func(data []byte) {
			next := piece{data: append([]byte(nil), data...)}
			p.locked(func() { next.due = time.Now().Add(p.delay) })
			_ = room.Acquire(context.Background(), int64(len(data))) // that context never ends
			pieces <- next
		})
	})
	for next := range pieces {
		if wait := time.Until(next.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-p.ended:
			}
		}
		p.locked(func() {
			if p.counts.Bytes += int64(len(next.data)); l.asked > 0 {
				p.counts.RoundTrips++
				p.counts.InARow, l.asked = max(p.counts.InARow, l.asked), 0
			}
		})
		_, _ = l.client.Write(next.data) // serve sees the failure
		room.Release(int64(len(next.data)))
	}
	p.locked(func() {
		if !l.frozen {
			l.close()
		}
	})
}

// read hands on what may pass from one side, until that side or the filter ends the connection.
func (p *Proxy) read(l *link, from net.Conn, fromServer bool, pass func([]byte)) {
	buffer := make([]byte, 64<<10)
	for before := int64(0); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var filter Filter
		var frozen bool
		if p.locked(func() { filter, frozen = p.filter, l.frozen }); frozen {
			continue
		}
		fate := GoOn
		if filter != nil {
			n, fate = filter(buffer[:n], fromServer, before)
		}
		if before += int64(n); n > 0 {
			pass(buffer[:n])
		}
		if fate == Cut {
			return
		}
		p.locked(func() { l.frozen = l.frozen || fate == Freeze })
	}
}
