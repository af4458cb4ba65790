package kerneltest

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab/balancetest"
	"github.com/foreshore-go/foreshore/internal/testlab/xdptest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

func (o *owner) filter(rules ...l4drop.Rule) *l4drop.Filter {
	program, err := l4drop.Compile(rules)
	require.NoError(o.t, err)
	filter, err := l4drop.New(l4drop.Options{Chain: o.Chain})
	require.NoError(o.t, err)
	o.t.Cleanup(func() { filter.Close() })
	require.NoError(o.t, filter.Set(program))
	return filter
}

func (o *owner) match(text string) fingerprint.Fingerprint {
	match, err := fingerprint.Parse(text)
	require.NoError(o.t, err)
	return match
}

// fate says where a client's frame is dropped.
func (o *owner) fate(frame []byte) string {
	verdict, wrapped := o.Run(o.t, o.XDP, frame)
	if verdict == xdptest.Drop {
		return "on arrival"
	} else if verdict, _ = o.Run(o.t, o.TC, wrapped); verdict == balancetest.TCDrop {
		return "by the owner"
	}
	return "nowhere"
}

func segment(flow forwarding.Flow, flags packet.TCPFlags, ttl uint8) []byte {
	h := balancetest.Header(packet.TCP, flow)
	h.TCPFlags, h.TTL = flags, ttl
	return traffic.AppendFrame(nil, h)
}

func TestKernelOnlyAGoodTagSkipsTheFilter(t *testing.T) {
	for _, isIPv6 := range []bool{false, true} {
		o := newOwner(t, isIPv6, balancetest.Secrets())
		o.start()
		o.filter(l4drop.Rule{ID: "no-udp", Match: o.match("proto=udp"), Action: l4drop.Drop})
		for _, vip := range []netip.Addr{o.IPv4, o.IPv6} {
			payload := o.wrap(segment(o.stranger(vip, 1, tcpPort), packet.SYN, 64), 1, 2)
			assert.Equal(t, "nowhere", o.fate(o.tunnelled(payload)))
			assert.Equal(t, "on arrival", o.fate(balancetest.Tunnelled(o.members[2].Addr, o.members[1].Addr, payload)), "it is for another address")
			payload[19]++
			assert.Equal(t, "on arrival", o.fate(o.tunnelled(payload)))
		}
	}
}

func TestKernelRulesThatSpareConnectionsRunAtTheOwner(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	o.listen(tcpPort)
	_, open := o.dial(o.IPv6, tcpPort)
	stranger := o.stranger(o.IPv6, 1, tcpPort)
	o.start()
	filter := o.filter(
		l4drop.Rule{ID: "seen", Match: o.match("proto=tcp"), Action: l4drop.Count},
		l4drop.Rule{ID: "trusted", Match: o.match("ttl=1"), Action: l4drop.Allow},
		l4drop.Rule{ID: "banned", Match: o.match("ttl=2"), Action: l4drop.Drop},
		l4drop.Rule{ID: "flood", Match: o.match("ttl=1-3"), Action: l4drop.Drop, SpareEstablished: true},
	)
	assert.Equal(t, "nowhere", o.fate(segment(open, packet.ACK, 3)))
	assert.Equal(t, "by the owner", o.fate(segment(stranger, packet.ACK, 3)))
	assert.Equal(t, "on arrival", o.fate(segment(stranger, packet.SYN, 3)), "a SYN belongs to no connection anywhere")
	assert.Equal(t, "on arrival", o.fate(segment(o.stranger(o.IPv6, 1, tcpPort+1), packet.ACK, 3)), "that port is not balanced")
	assert.Equal(t, "nowhere", o.fate(segment(stranger, packet.ACK, 1)))
	assert.Equal(t, "on arrival", o.fate(segment(open, packet.ACK, 2)))
	assert.Equal(t, "nowhere", o.fate(segment(stranger, packet.ACK, 4)))
	stats, err := filter.Stats()
	require.NoError(t, err)
	for i, packets := range []uint64{7, 1, 1, 3} {
		assert.Equal(t, packets, stats.Rules[i].Packets, "%s counts each packet once", stats.Rules[i].ID)
	}

	quic := o.stranger(o.IPv4, 1, quicPort)
	h := balancetest.Header(packet.UDP, quic)
	h.TTL = 3
	assert.Equal(t, "by the owner", o.fate(traffic.AppendFrame(nil, h)))
	require.NoError(t, o.Chain.Track(quic.Src, quicPort))
	assert.Equal(t, "nowhere", o.fate(traffic.AppendFrame(nil, h)))

	require.NoError(t, filter.Set(nil))
	assert.Equal(t, "nowhere", o.fate(segment(stranger, packet.ACK, 3)))
}

func TestKernelTheHookSeesOnlyWhatIsUnwrapped(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	o.start()
	spec := xdptest.Constant(balancetest.TCDrop)
	spec.Programs["stage"].Type = ebpf.SchedCLS
	hook, err := o.Chain.Load(spec)
	require.NoError(t, err)
	defer hook.Close()
	require.NoError(t, o.Chain.SetStage(bpf.AfterUnwrap, hook.Programs["stage"]))
	flow := o.stranger(o.IPv4, 1, tcpPort)
	assert.EqualValues(t, balancetest.TCDrop, o.verdict(segment(flow, packet.SYN, 64)))
	assert.EqualValues(t, balancetest.TCRedirect, o.verdict(segment(flow, packet.ACK, 64)))
	assert.Equal(t, "nowhere", o.fate(segment(o.stranger(o.IPv4, 1, tcpPort+1), packet.SYN, 64)))
	assert.ErrorContains(t, o.Chain.SetStage(bpf.AfterFilter, hook.Programs["stage"]), "must be an XDP program")
}

func TestKernelEachPacketIsSampledOnceWhereItsStandingIsKnown(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	o.listen(tcpPort)
	_, open := o.dial(o.IPv4, tcpPort)
	stranger := o.stranger(o.IPv4, 1, tcpPort)
	o.start()
	o.filter(l4drop.Rule{ID: "banned", Match: o.match("ttl=4"), Action: l4drop.Drop})
	var (
		mu          sync.Mutex
		established = map[uint8][]bool{} // by TTL
	)
	(&xdptest.Lab{Chain: o.Chain}).Sample(t, func(batch []bpf.Sample) {
		mu.Lock()
		defer mu.Unlock()
		for _, s := range batch {
			if s.Header.Protocol != packet.ICMPv6 {
				established[s.Header.TTL] = append(established[s.Header.TTL], s.Established)
			}
		}
	})
	o.fate(segment(open, packet.ACK, 1))
	o.fate(segment(stranger, packet.ACK, 2))
	o.fate(segment(stranger, packet.SYN, 3))
	o.fate(segment(stranger, packet.ACK, 4))
	o.Run(t, o.XDP, segment(open, packet.ACK, 5)) // as if it were unwrapped elsewhere
	o.fate(o.tunnelled(o.wrap(segment(open, packet.ACK, 6), 1, 2)))
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, map[uint8][]bool{1: {true}, 2: {false}, 3: {false}, 4: {false}, 6: {true}}, established)
	}, 10*time.Second, 10*time.Millisecond)
}
