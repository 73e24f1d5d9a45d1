package proxy

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestRoundTripsThatOverlapAreNotInARow(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer echo.Close()
	p := New(t, echo.Addr().String())
	p.SetDelay(200 * time.Millisecond)
	got := p.Count(func() {
		var clients []net.Conn
		for range 3 {
			client, err := net.Dial("tcp", p.Address())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			server, err := echo.Accept()
			if err != nil {
				t.Fatal(err)
			}
			go func() { _, _ = io.Copy(server, server); server.Close() }()
			clients = append(clients, client)
		}
		for _, step := range []func(net.Conn, []byte) (int, error){net.Conn.Write, net.Conn.Read} {
			for _, client := range clients {
				if _, err := step(client, []byte("x")); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
	if want := (Counts{Connections: 3, RoundTrips: 3, InARow: 1, Bytes: 6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
