package kerneltest

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/quicid"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/balancetest"
	"github.com/foreshore-go/foreshore/internal/testlab/xdptest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

var vips = []netip.Prefix{testlab.VIPsIPv4, testlab.VIPsIPv6}

// balancer is server 1 of 40.
type balancer struct {
	*balancetest.Server
	t       *testing.T
	members []forwarding.Server
	random  traffic.Rand
}

func newBalancer(t *testing.T, isIPv6 bool, options forwarding.Options) *balancer {
	network := testlab.RequireNetwork(t)
	require.NoError(t, network.Edge.SetMTU(1568))
	b := &balancer{t: t, members: balancetest.Members(40, isIPv6), random: traffic.NewRand(1)}
	options.Self = b.members[0]
	b.Server = balancetest.Require(t, network.Edge, 0, options)
	return b
}

func forBothTunnels(t *testing.T, test func(*testing.T, *balancer)) {
	for _, isIPv6 := range []bool{false, true} {
		t.Run(fmt.Sprint("IPv6 outside: ", isIPv6), func(t *testing.T) { test(t, newBalancer(t, isIPv6, forwarding.Options{})) })
	}
}

func (b *balancer) table(size int) *forwarding.Table {
	buckets := make([]forwarding.Bucket, size)
	for i := range buckets {
		order := b.random.Perm(len(b.members))
		buckets[i] = forwarding.Bucket{First: b.members[order[0]].ID, Second: traffic.Pick(b.random, 0, b.members[order[1]].ID, b.members[order[2]].ID)}
	}
	return balancetest.Table(b.members, buckets...)
}

// serve gives every port of the VIPs to one set.
func (b *balancer) serve(mode forwarding.Mode) *forwarding.Table {
	table := b.table(256)
	require.NoError(b.t, b.Forwarder.Set([]forwarding.TrafficSet{{Mode: mode, VIPs: vips, Table: table}}))
	return table
}

func (b *balancer) flowTo(vip netip.Addr, port uint16) forwarding.Flow {
	anyone := netip.PrefixFrom(vip, 0)
	return forwarding.Flow{Src: netip.AddrPortFrom(b.random.Addr(anyone), b.random.Between(0, 65535)), Dst: netip.AddrPortFrom(vip, port)}
}

func (b *balancer) flow() forwarding.Flow {
	return b.flowTo(b.random.Addr(traffic.Pick(b.random, vips...)), 443)
}

// route returns the zero header for a frame that is left alone, and checks all else about a wrapped one.
func (b *balancer) route(frame []byte) daisychain.Header {
	b.t.Helper()
	verdict, out := b.Run(b.t, b.XDP, frame)
	if verdict == xdptest.Pass && slices.Equal(frame, out) {
		return daisychain.Header{}
	}
	require.NotEqualValues(b.t, xdptest.Drop, verdict)
	w, link := balancetest.Unwrap(b.t, balancetest.Secrets(), out), 12
	if frame[12] != 0x08 && frame[12] != 0x86 {
		link += 4
	}
	require.Equal(b.t, frame[12:link], out[12:link], "the VLAN tag")
	require.Equal(b.t, frame[link+2:], w.Inner)
	require.Equal(b.t, []netip.Addr{b.Self.Addr, b.members[w.To-1].Addr}, []netip.Addr{w.Outer.Src, w.Outer.Dst})
	if w.To == b.Self.ID {
		require.EqualValues(b.t, xdptest.Pass, verdict)
		require.Equal(b.t, frame[:12], out[:12])
	} else {
		require.EqualValues(b.t, balancetest.XDPTransmit, verdict)
		require.Equal(b.t, slices.Concat(frame[6:12], frame[:6]), out[:12], "back to the router")
	}
	return w.Header
}

func (b *balancer) hops(frame []byte) forwarding.Bucket {
	h := b.route(frame)
	return forwarding.Bucket{First: h.To, Second: h.Next}
}

func (b *balancer) stats() forwarding.Stats {
	stats, err := b.Forwarder.Stats()
	require.NoError(b.t, err)
	return stats
}

func hopsFor(mode forwarding.Mode, bucket forwarding.Bucket) forwarding.Bucket {
	if mode == forwarding.ConnectedUDP && bucket.Second != 0 {
		return forwarding.Bucket{First: bucket.Second, Second: bucket.First}
	} else if mode != forwarding.TCP {
		bucket.Second = 0
	}
	return bucket
}

func protocolOf(mode forwarding.Mode) packet.Protocol {
	if mode == forwarding.TCP {
		return packet.TCP
	}
	return packet.UDP
}

// The prefixes nest and touch both ends of each family, and packets aim at their edges.
func TestKernelAndGoChooseTheSameBucket(t *testing.T) {
	rounds := 12
	if testing.Short() {
		rounds = 2
	}
	forBothTunnels(t, func(t *testing.T, b *balancer) {
		r, taken, kept := b.random, 0, 0
		for range rounds {
			var sets []forwarding.TrafficSet
			for i := range r.Between(1, 32) {
				set := forwarding.TrafficSet{
					Mode: forwarding.Mode(r.Between(1, 4)), Ports: []forwarding.PortRange{{First: 3 * i, Last: 3*i + 1}, {First: 65535 - i}},
					Table: b.table(1 << r.IntN(11)),
				}
				for range r.Between(1, traffic.Pick(r, 2, 60)) {
					addr := r.Crowded().Dst
					set.VIPs = append(set.VIPs, netip.PrefixFrom(addr, addr.BitLen()-traffic.Pick(r, 0, 0, 1, 2, 9, r.IntN(addr.BitLen()+1))))
				}
				sets = append(sets, set)
			}
			require.NoError(t, b.Forwarder.Set(sets))
			for range 400 {
				aim := traffic.Pick(r, sets...)
				flow := b.flowTo(r.Crowded().Dst, traffic.Pick(r, aim.Ports[0].First, aim.Ports[0].Last, aim.Ports[0].Last+1, aim.Ports[1].First))
				h := balancetest.Header(traffic.Pick(r, protocolOf(aim.Mode), protocolOf(aim.Mode), packet.TCP, packet.UDP), flow)
				h.Length = r.Between(0, 1500)
				dress := traffic.Pick(r, traffic.Dress{}, traffic.Dress{VLANs: []uint16{0x8100}}, traffic.Dress{IPv4Options: 3, Extensions: []uint8{0, 60}})
				var want forwarding.Bucket
				for _, set := range sets {
					if protocolOf(set.Mode) == h.Protocol && set.Contains(flow.Dst) {
						want = hopsFor(set.Mode, set.Table.Lookup(flow))
						taken++
					}
				}
				require.Equal(t, want, b.hops(dress.AppendFrame(nil, h)), "%v %v", h.Protocol, flow)
				if want.First == b.Self.ID {
					kept++
				}
			}
		}
		// By chance no packet so far may have been for this server.
		own := forwarding.Bucket{First: b.Self.ID}
		require.NoError(t, b.Forwarder.Set([]forwarding.TrafficSet{{Mode: forwarding.TCP, VIPs: vips, Table: balancetest.Table(b.members, own)}}))
		require.Equal(t, own, b.hops(traffic.AppendFrame(nil, balancetest.Header(packet.TCP, b.flow()))))
		stats := b.stats()
		assert.EqualValues(t, taken-kept, stats.Forwarded)
		assert.EqualValues(t, kept+1, stats.Kept)
		assert.InDelta(t, rounds*200, taken, float64(rounds*170), "both outcomes are common")
	})
}

func TestKernelErrorsFollowTheFlowThatTheyQuote(t *testing.T) {
	b := newBalancer(t, false, forwarding.Options{})
	for _, mode := range []forwarding.Mode{forwarding.TCP, forwarding.UDP, forwarding.ConnectedUDP} {
		table := b.serve(mode)
		for range 40 {
			flow := b.flow()
			frame := balancetest.TooBig(protocolOf(mode), flow)
			require.Equal(t, hopsFor(mode, table.Lookup(flow)), b.hops(frame))
			assert.Zero(t, b.route(frame[:len(frame)-5]), "the ports are cut short")
			assert.Zero(t, b.route(balancetest.TooBig(packet.TCP+packet.UDP-protocolOf(mode), flow)), "no set has that protocol")

			icmp := 14 + 20
			if flow.Dst.Addr().Is6() {
				icmp += 20
			}
			ping, misdirected := slices.Clone(frame), slices.Clone(frame)
			ping[icmp], misdirected[icmp-1] = 128, frame[icmp-1]^1
			assert.Zero(t, b.route(ping), "it is no error")
			assert.Zero(t, b.route(misdirected), "it is about another address")
		}
	}
	assert.EqualValues(t, 120, b.stats().ICMPErrors)
}

func TestKernelFragmentsMeetAtOneServerOrAreDropped(t *testing.T) {
	b := newBalancer(t, false, forwarding.Options{})
	fragments := func(protocol packet.Protocol) (first, later []byte) {
		h := balancetest.Header(protocol, b.flow())
		h.Fragment, h.Length = packet.FirstFragment, 1280
		first = traffic.AppendFrame(nil, h)
		h.Fragment, h.Length = packet.LaterFragment, 0
		return first, traffic.AppendFrame(nil, h)
	}
	b.serve(forwarding.UDP)
	servers := map[forwarding.Bucket]bool{}
	for range 50 {
		first, later := fragments(packet.UDP)
		require.Equal(t, b.hops(first), b.hops(later))
		servers[b.hops(first)] = true
	}
	assert.Greater(t, len(servers), 10)
	assert.EqualValues(t, 150, b.stats().Fragments)

	for _, mode := range []forwarding.Mode{forwarding.TCP, forwarding.ConnectedUDP, forwarding.QUIC} {
		b.serve(mode)
		first, later := fragments(protocolOf(mode))
		for _, frame := range [][]byte{first, later} {
			verdict, _ := b.Run(t, b.XDP, frame)
			assert.EqualValues(t, xdptest.Drop, verdict)
		}
	}
	assert.EqualValues(t, 6, b.stats().DroppedFragments)
}

func TestKernelQUICGoesWhereItsConnectionIDSays(t *testing.T) {
	old, current, foreign := []byte("the secret of last month"), []byte("the secret of this month"), []byte("somebody else's secret")
	b := newBalancer(t, false, forwarding.Options{QUICSecrets: [][]byte{current, old}})
	table := b.serve(forwarding.QUIC)
	for _, c := range []struct {
		secret  []byte
		server  uint16
		prefix  []byte
		isOwned bool
	}{
		{current, 7, []byte{0x40}, true},
		{old, 40, []byte{0x40}, true},
		{current, 1, []byte{0xc0, 0, 0, 0, 1, quicid.Len}, true},
		{current, 7, []byte{0xc0, 0, 0, 0, 1, quicid.Len + 1}, false},
		{foreign, 7, []byte{0x40}, false},
		{current, 41, []byte{0x40}, false},
		{current, 4096 + 7, []byte{0x40}, false},
	} {
		ids, err := quicid.New(quicid.Options{Secrets: [][]byte{c.secret}, Owner: quicid.Owner{Server: c.server, Generation: 9}})
		require.NoError(t, err)
		for range 20 {
			id, err := ids.GenerateConnectionID()
			require.NoError(t, err)
			flow := b.flow() // the client has moved
			want := forwarding.Bucket{First: table.Lookup(flow).First}
			if c.isOwned {
				want.First = forwarding.ServerID(c.server)
			}
			assert.Equal(t, want, b.hops(balancetest.WithPayload(balancetest.Header(packet.UDP, flow), slices.Concat(c.prefix, id.Bytes()))), "%+v", c)
		}
	}
	assert.EqualValues(t, 60, b.stats().ByConnectionID)
}

func TestKernelAnOddFrameIsLeftDroppedOrWrappedWhole(t *testing.T) {
	forBothTunnels(t, func(t *testing.T, b *balancer) {
		everything := []netip.Prefix{netip.MustParsePrefix("128.0.0.0/1"), netip.MustParsePrefix("::/1")}
		require.NoError(t, b.Forwarder.Set([]forwarding.TrafficSet{
			{Mode: forwarding.TCP, VIPs: everything, Table: b.table(64)}, {Mode: forwarding.UDP, VIPs: everything, Table: b.table(64)},
		}))
		dropped := 0
		for range 1500 {
			frame := b.random.Odd()
			if verdict, _ := b.Run(t, b.XDP, frame); verdict == xdptest.Drop {
				dropped++
			} else {
				b.route(frame)
			}
		}
		stats := b.stats()
		assert.EqualValues(t, dropped, stats.DroppedFragments+stats.DroppedTooBig+stats.DroppedUnwrappable)
		assert.Greater(t, stats.Forwarded, uint64(200))
		assert.Positive(t, stats.DroppedUnwrappable)
	})
}
