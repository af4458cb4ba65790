// Package control carries commands to a running node: HTTP over a Unix socket in its data
// directory, which only the node's own user can open.
package control

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

const socketName = "control.sock"

// Server answers on the control socket. Responses may stream for as long as they like.
type Server struct {
	http     *http.Server
	dir      *datadir.Dir
	listener net.Listener
	released atomic.Bool
	serving  sync.WaitGroup
}

// Start opens the socket on the calling goroutine, replacing any that a crash left, and serves routes.
func Start(dir *datadir.Dir, routes http.Handler) (*Server, error) {
	s := &Server{dir: dir}
	s.http = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A change made now would be lost with this process.
		if s.released.Load() && r.Method != http.MethodGet && r.URL.Path != UpgradePath {
			http.Error(w, "an upgrade is in progress: try again", http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	})}
	if err := s.Reclaim(); err != nil {
		return nil, err
	}
	return s, nil
}

// Release lets a successor put its socket in this one's place. Until it does, only the commands
// that change nothing are answered.
func (s *Server) Release() error {
	s.released.Store(true)
	return nil
}

// Reclaim puts a socket of this process's in place.
func (s *Server) Reclaim() error {
	if !s.dir.IsHeld() {
		return fmt.Errorf("opening the control socket: %w", datadir.ErrReleased)
	}
	listener, err := listenPrivately(s.dir)
	if err != nil {
		return fmt.Errorf("opening the control socket: %w", err)
	}
	if s.listener != nil {
		s.listener.Close()
	}
	s.listener = listener
	s.released.Store(false)
	s.serving.Go(func() {
		_ = s.http.Serve(listener) // ends with Close; the sites do not depend on it
	})
	return nil
}

// listenPrivately binds inside a closed directory and then moves the socket into place, so that
// it is never reachable with the mode that the umask gave it.
func listenPrivately(dir *datadir.Dir) (net.Listener, error) {
	staging := dir.File(".control")
	if err := os.RemoveAll(staging); err != nil {
		return nil, err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, "new")
	address, release, err := socketAddress(staged)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err = os.Chmod(staged, 0o600); err == nil {
		err = os.Rename(staged, dir.File(socketName))
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Close ends the commands in progress and removes the socket, unless it is released.
func (s *Server) Close() {
	if !s.released.Load() {
		os.Remove(s.dir.File(socketName))
	}
	s.http.Close()
	s.serving.Wait()
}
