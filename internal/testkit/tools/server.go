package tools

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"
)

// FreePort returns a loopback port on which nothing listens.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// A Server is a throwaway server process.
type Server struct {
	cmd    *exec.Cmd
	log    string
	ready  func() error
	exited chan struct{}
}

// Start starts cmd with its output in the file log, and waits until ready succeeds.
func Start(cmd *exec.Cmd, log string, ready func() error) (*Server, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &Server{cmd, log, ready, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // servers end by a signal
		close(s.exited)
	}()
	for deadline := time.Now().Add(2 * time.Minute); ; {
		if err = ready(); err == nil {
			return s, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-s.exited:
		}
		s.Stop(os.Kill)
		text, _ := os.ReadFile(log)
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, bytes.TrimSpace(text[max(0, len(text)-2000):]))
	}
}

// Stop sends the server a signal that ends it, and waits until it has.
func (s *Server) Stop(signal os.Signal) {
	_ = s.cmd.Process.Signal(signal) // it may have ended already
	<-s.exited
}

// Restart is Stop, and then Start as before.
func (s *Server) Restart(signal os.Signal) (*Server, error) {
	s.Stop(signal)
	was := s.cmd
	return Start(&exec.Cmd{Path: was.Path, Args: was.Args, Env: was.Env, Dir: was.Dir, SysProcAttr: was.SysProcAttr}, s.log, s.ready)
}
