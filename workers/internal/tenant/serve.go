// Package tenant is what runs inside a sandbox process: each script in a VM and a goroutine of its
// own, with the Web's classes around it and a watchdog over it.
package tenant

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/foreshore-go/foreshore/workers/internal/confine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// Serve runs scripts for the supervisor until it closes standard input.
func Serve(namespaces bool) error {
	defer runtime.KeepAlive(os.Stdout) // or the collector would close it
	in, out := direct(os.Stdin), direct(os.Stdout)
	os.Stdout = os.Stderr // a stray print must not become a message
	// A service manager signals every process, and the supervisor needs this one while it drains.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	resident := openResidentSize()
	missing := confine.Enter(namespaces)
	if _, err := io.WriteString(out, wire.Greeting); err != nil {
		return err
	}
	s := &sandbox{out: wire.NewWriter(out), tenants: map[int64]*tenant{}, blank: make(chan *tenant)}
	s.watchdog = newWatchdog(resident, s.out.Flush)
	s.out.Send(&wire.Message{Kind: wire.Hello, Texts: missing})
	go s.keepBlank()
	go compilePrelude()

	// Scripts' heaps are not Go's, which is so small that it would be collected many times a second.
	ballast := make([]byte, 16<<20) // never touched
	defer runtime.KeepAlive(ballast)

	messages := wire.NewReader(in, wire.MaxDownward)
	for {
		m, err := messages.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.dispatch(m)
	}
}

type sandbox struct {
	out      *wire.Writer
	watchdog *watchdog
	tenants  map[int64]*tenant
	blank    chan *tenant
}

// dispatch never waits for a tenant.
func (s *sandbox) dispatch(m *wire.Message) {
	switch m.Kind {
	case wire.Ping:
		go s.out.Send(&wire.Message{Kind: wire.Pong})
	case wire.Load:
		s.tenants[m.Tenant] = startTenant(s, m)
	case wire.Unload:
		if t := s.tenants[m.Tenant]; t != nil {
			t.isUnwanted.Store(true)
			t.inbox.wake()
			delete(s.tenants, m.Tenant)
		}
	default:
		if t := s.tenants[m.Tenant]; t != nil {
			t.inbox.put(m)
		}
	}
}
