// Package daisychain is the receiving end of package forwarding's tunnel. It keeps a connection
// with the server that holds its socket, after the connection's bucket has gone to another.
//
// The [Redirector] is a TC program. It unwraps a packet that is a SYN, that matches a socket
// here, or that carries a valid SYN cookie. Any other goes on to the second hop in its header,
// which unwraps it whatever it is. The redirector accepts a tunnel packet only with a good tag,
// a VIP inside, and a member as the second hop, so no outsider can use it as a relay or as a way
// round the filter.
//
// An unwrapped packet then meets the chain's stages bpf.UnwrappedFilter, where package l4drop
// runs the rules that spare established connections, and bpf.AfterUnwrap, which is yours.
//
// A [Codec] reads and writes the tunnel's packets in plain Go, as in a capture.
package daisychain

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cilium/ebpf"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/bpfsys"
)

//go:generate ../bpf/src/build redirect.c redirect.o
//go:embed redirect.o
var object []byte

// The names in bpf/src/redirect.c.
const (
	programName = "foreshore_redirect"
	countersMap = "counters"
)

// ErrClosed is returned by the methods of a closed [Redirector].
var ErrClosed = errors.New("daisychain: the redirector is closed")

// Options configure [Attach].
type Options struct {
	// Chain is required, and must have been attached with bpf.Options.Balanced. The redirector
	// learns the secrets, the VIPs and the members from the chain's forwarding.Forwarder, and
	// leaves every packet alone until that has its tables.
	Chain *bpf.Chain
	// Logger is told if the kernel lacks something that the redirector can do without. The default discards.
	Logger *slog.Logger
}

// Redirector is the TC program on one interface. It is safe for concurrent use.
type Redirector struct {
	mu      sync.Mutex
	objects *ebpf.Collection
	system  *system
}

// Attach puts the redirector on the chain's interface, or atomically replaces the one that is
// there. Call it in that interface's network namespace. It takes the ingress filter of priority
// 6080, adding a clsact qdisc if there is none, and leaves other filters as they are.
func Attach(options Options) (*Redirector, error) {
	if options.Chain == nil || !options.Chain.Balanced() {
		return nil, errors.New("daisychain: there must be an Options.Chain, from bpf.Attach with Balanced set")
	}
	r := &Redirector{}
	if err := r.attach(options); err != nil {
		_ = r.Close() // the first error is the one to report
		return nil, fmt.Errorf("daisychain: attach to %q: %w", options.Chain.Interface(), bpfsys.Explain(err))
	}
	return r, nil
}

func (r *Redirector) attach(options Options) error {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
	if err != nil {
		return err
	}
	located := spec.Copy()
	lack := locateSequences(located)
	if lack == nil {
		r.objects, lack = options.Chain.Load(located) // a kernel in lockdown refuses it
	}
	if lack != nil {
		if r.objects, err = options.Chain.Load(spec); err != nil {
			return err
		} else if options.Logger != nil {
			options.Logger.Warn("a closed or half-open socket here may be taken for a connection of the same ports on another server", "error", lack)
		}
	}
	if r.system, err = openSystem(options.Chain.Interface()); err != nil {
		return err
	}
	return r.system.attach(r.objects.Programs[programName])
}

// Count returns how many connections of a traffic set this server holds in each bucket that has
// any, for forwarding.Count. It counts the sockets of every process, half-open and closing ones
// too, but not those in TIME-WAIT. It takes about a millisecond for each thousand sockets.
//
// In the modes UDP and QUIC no connection depends on its bucket, so the result is empty.
func (r *Redirector) Count(set forwarding.TrafficSet) (map[int]int, error) {
	if set.Table == nil || set.Table.Len() == 0 {
		return nil, fmt.Errorf("daisychain: traffic set %q has no table", set.Name)
	}
	r.mu.Lock()
	system := r.system
	r.mu.Unlock()
	if system == nil {
		return nil, ErrClosed
	}
	counts := map[int]int{}
	if set.Mode != forwarding.TCP && set.Mode != forwarding.ConnectedUDP {
		return counts, nil
	}
	err := system.connections(set.Mode == forwarding.TCP, func(flow forwarding.Flow) {
		if set.Contains(flow.Dst) {
			counts[set.Table.Index(flow)]++
		}
	})
	if err != nil {
		return nil, fmt.Errorf("daisychain: list the sockets: %w", err)
	}
	return counts, nil
}

// Stats counts the packets to the tunnel's port since [Attach].
type Stats struct {
	// Kept were unwrapped here, and SentOn went to their second hop.
	Kept, SentOn uint64
	// Cookies are those of the kept that had no socket but a valid SYN cookie.
	Cookies uint64
	// The rest were dropped: for the reasons of [ErrMalformed] and [ErrBadTag], for an address that no traffic set
	// has, for another server or a second hop that is not another member, or because the kernel failed to unwrap them.
	Malformed, BadTag, NotVIP, NotMember, Failed uint64
}

// Stats reads the counters from the kernel.
func (r *Redirector) Stats() (s Stats, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.objects == nil {
		return s, ErrClosed
	}
	err = bpfsys.SumPerCPU(r.objects.Maps[countersMap], &s.Kept, &s.SentOn, &s.Cookies, &s.Malformed, &s.BadTag, &s.NotVIP, &s.NotMember, &s.Failed)
	if err != nil {
		return s, fmt.Errorf("daisychain: read the counters: %w", err)
	}
	return s, nil
}

// Close releases this process's hold. The redirector stays on the interface, so that a restart
// loses no packet; [Redirector.Detach] removes it.
func (r *Redirector) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.objects != nil {
		r.objects.Close()
	}
	if r.system != nil {
		r.system.close()
	}
	r.objects, r.system = nil, nil
	return nil
}

// Detach takes the redirector off the interface, and closes it.
func (r *Redirector) Detach() error {
	r.mu.Lock()
	err := ErrClosed
	if r.system != nil {
		if err = r.system.detach(); err != nil {
			err = fmt.Errorf("daisychain: detach: %w", err)
		}
	}
	r.mu.Unlock()
	return errors.Join(err, r.Close())
}
