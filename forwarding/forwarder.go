package forwarding

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/forwarding/internal/kernel"
	"github.com/foreshore-go/foreshore/internal/bpfsys"
	"github.com/foreshore-go/foreshore/internal/siphash"
	"github.com/foreshore-go/foreshore/internal/tunnel"
)

const (
	defaultPort      = 6080 // assigned to GUE
	defaultClientMTU = 1500
)

// ErrClosed is returned by the methods of a closed [Forwarder].
var ErrClosed = errors.New("forwarding: the forwarder is closed")

// Options configure a [Forwarder]. But for Chain and Self, they must be the same on every server.
type Options struct {
	// Chain is where the forwarder runs, after the filter. It is required, and must have been
	// attached with bpf.Options.Balanced. Give a chain one Forwarder.
	Chain *bpf.Chain
	// Self is this server's ID and address. It is required, but need not be in any table.
	Self Server
	// Secrets are one to four random secrets of at least 16 bytes. The first tags tunnel packets
	// and all are accepted, so that they can rotate: add the new one last on every server, and
	// then move it to the front.
	Secrets [][]byte
	// QUICSecrets are the quicid.Options.Secrets of the servers. The default is Secrets.
	QUICSecrets [][]byte
	// Port is the tunnel's UDP port. The default is 6080.
	Port uint16
	// ClientMTU is the longest IP packet that can come from a client. The interface's MTU must
	// be 48 more if the servers' addresses are IPv4, and 68 more if IPv6. The default is 1,500.
	ClientMTU int
}

// Forwarder tunnels packets for VIPs to their servers, in XDP. It also tells this server's
// daisychain.Redirector the secrets, the VIPs and the members. It is safe for concurrent use.
type Forwarder struct {
	iface             string
	self              Server
	port              uint16
	clientMTU         int
	tagKeys, quicKeys []siphash.Key

	mu        sync.Mutex
	namespace bpfsys.Namespace
	program   *kernel.Program
}

// New returns a forwarder. Call it in the network namespace of the chain's interface. It changes
// nothing until [Forwarder.Set], so tables that an earlier process left in the chain stay in force
// until then. If the MTU is too small, the error gives the one that is needed.
func New(options Options) (*Forwarder, error) {
	f, err := newForwarder(options)
	if err != nil {
		return nil, fmt.Errorf("forwarding: %w", err)
	}
	return f, nil
}

func newForwarder(options Options) (f *Forwarder, err error) {
	f = &Forwarder{self: options.Self, port: cmp.Or(options.Port, defaultPort), clientMTU: cmp.Or(options.ClientMTU, defaultClientMTU)}
	if options.Chain == nil || !options.Chain.Balanced() {
		return nil, errors.New("there must be an Options.Chain, from bpf.Attach with Balanced set")
	}
	if err := f.self.check(); err != nil {
		return nil, fmt.Errorf("in Options.Self: %w", err)
	}
	if f.clientMTU < 576 || f.clientMTU > 65000 {
		return nil, fmt.Errorf("ClientMTU is %d and must be from 576 to 65000", f.clientMTU)
	}
	if f.tagKeys, err = tunnel.Keys(options.Secrets, tunnel.ForTags); err != nil {
		return nil, err
	}
	if len(options.QUICSecrets) == 0 {
		options.QUICSecrets = options.Secrets
	}
	if f.quicKeys, err = tunnel.Keys(options.QUICSecrets, tunnel.ForConnectionIDs); err != nil {
		return nil, fmt.Errorf("in QUICSecrets: %w", err)
	}
	f.iface = options.Chain.Interface()
	if f.namespace, err = bpfsys.OpenNamespace(); err != nil {
		return nil, err
	}
	if _, err = f.maxLength(); err == nil {
		f.program, err = kernel.Load(options.Chain)
	}
	if err != nil {
		return nil, errors.Join(err, f.namespace.Close())
	}
	return f, nil
}

// maxLength returns the length of the longest packet that fits the link once it is wrapped.
func (f *Forwarder) maxLength() (int, error) {
	overhead := 20 + 8 + tunnel.HeaderLen
	if f.self.Addr.Is6() {
		overhead += 20
	}
	mtu, err := f.namespace.MTU(f.iface)
	if need := f.clientMTU + overhead; err == nil && mtu < need {
		err = fmt.Errorf("the MTU of %s is %d and must be at least %d, since the tunnel adds %d bytes to a client's %d: raise it there and on the router",
			f.iface, mtu, need, overhead, f.clientMTU)
	}
	return min(mtu, 0xffff) - overhead, err
}

// Set replaces the traffic sets and their tables atomically: each packet meets all the old ones
// or all the new, and none meets the old once Set has returned. That takes some milliseconds.
// On an error the old ones stay in force. With no sets, nothing is forwarded or unwrapped.
func (f *Forwarder) Set(sets []TrafficSet) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		return ErrClosed
	}
	if err := f.install(sets); err != nil {
		return fmt.Errorf("forwarding: the running tables stay in force: %w", err)
	}
	return nil
}

func (f *Forwarder) install(sets []TrafficSet) error {
	if len(sets) == 0 {
		return f.program.Remove()
	}
	maxLength, err := f.maxLength()
	if err != nil {
		return err
	}
	t := &kernel.Table{
		SelfAddress: kernel.AddressOf(f.self.Addr), Self: uint32(f.self.ID), Port: uint32(f.port), MaxLength: uint32(maxLength),
	}
	if f.self.Addr.Is6() {
		t.IsIPv6 = 1
	}
	t.TagKeyCount, t.QUICKeyCount = uint32(copy(t.TagKeys[:], f.tagKeys)), uint32(copy(t.QUICKeys[:], f.quicKeys))
	places, err := layOutSets(t, sets)
	if err != nil {
		return err
	}
	if err := f.layOutTables(t, sets, places); err != nil {
		return err
	}
	return f.program.Install(t)
}

func (f *Forwarder) layOutTables(to *kernel.Table, sets []TrafficSet, places []*kernel.Set) error {
	addrs, starts, used := map[ServerID]netip.Addr{f.self.ID: f.self.Addr}, map[*Table]int{}, 0
	for i := range sets {
		set, table := &sets[i], sets[i].Table
		if table == nil || table.Len() == 0 {
			return fmt.Errorf("traffic set %q has no table", set.Name)
		}
		for _, s := range table.members {
			if err := f.admit(s, addrs, sets); err != nil {
				return fmt.Errorf("traffic set %q: %w", set.Name, err)
			}
			to.Members[s.ID] = kernel.AddressOf(s.Addr)
		}
		if _, isShared := starts[table]; !isShared {
			if used+table.Len() > MaxBuckets {
				return fmt.Errorf("the tables have more than %d buckets in all", MaxBuckets)
			}
			for j, bucket := range table.buckets {
				to.Buckets[used+j] = bucket.packed()
			}
			starts[table], used = used, used+table.Len()
		}
		places[i].Key, places[i].FirstBucket, places[i].BucketMask = table.key, uint32(starts[table]), uint32(table.Len()-1)
	}
	return nil
}

// admit checks a member against this server and the members so far, and adds it to them.
func (f *Forwarder) admit(s Server, addrs map[ServerID]netip.Addr, sets []TrafficSet) error {
	known, isKnown := addrs[s.ID]
	switch {
	case isKnown && known != s.Addr:
		return fmt.Errorf("its table has server %d at %v, but that ID belongs to %v", s.ID, s.Addr, known)
	case s.Addr.Is4() != f.self.Addr.Is4():
		return fmt.Errorf("its table has server %d at %v, which this server cannot reach from %v", s.ID, s.Addr, f.self.Addr)
	case isKnown && s.ID != f.self.ID:
		return nil
	}
	for i := range sets {
		if sets[i].Mode != TCP && sets[i].Contains(netip.AddrPortFrom(s.Addr, f.port)) {
			return fmt.Errorf("the address %v of server %d is a VIP, so tunnel packets would be forwarded for ever", s.Addr, s.ID)
		}
	}
	addrs[s.ID] = s.Addr
	return nil
}

// Stats counts the packets for VIPs since [New].
type Stats struct {
	// Forwarded went to another server, and Kept were for this one.
	Forwarded, Kept uint64
	// Of those, ByConnectionID went where a QUIC connection ID said, ICMPErrors followed the
	// flow that they quote, and Fragments went by their addresses alone.
	ByConnectionID, ICMPErrors, Fragments uint64
	// DroppedFragments were not for a set in the mode UDP. Only a datagram's first fragment has
	// ports, so the others cannot follow a connection, and would reset it if they went elsewhere.
	DroppedFragments uint64
	// DroppedTooBig would not have fitted the interface's MTU once wrapped.
	DroppedTooBig uint64
	// DroppedUnwrappable had two VLAN tags or over 1,020 bytes of IP headers, or the driver left no room.
	DroppedUnwrappable uint64
}

// Stats reads the counters from the kernel.
func (f *Forwarder) Stats() (s Stats, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		return s, ErrClosed
	}
	err = f.program.Counters(&s.Forwarded, &s.Kept, &s.ByConnectionID, &s.ICMPErrors, &s.Fragments, &s.DroppedFragments, &s.DroppedTooBig, &s.DroppedUnwrappable)
	if err != nil {
		return s, fmt.Errorf("forwarding: read the counters: %w", err)
	}
	return s, nil
}

// Close releases this process's hold. Forwarding goes on for as long as the chain does; call
// Set(nil) first to end it.
func (f *Forwarder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		return nil
	}
	f.program.Close()
	f.program = nil
	return f.namespace.Close()
}
