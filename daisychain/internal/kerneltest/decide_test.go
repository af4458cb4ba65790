package kerneltest

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/daisychain/internal/twin"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/balancetest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

const tcpPort, udpPort, quicPort = 80, 500, 443

// owner is server 1 of 3, and first in every bucket. Its VIPs are the edge's own addresses.
type owner struct {
	*balancetest.Server
	t       *testing.T
	network *testlab.Network
	members []forwarding.Server
	sets    []forwarding.TrafficSet
	codec   *daisychain.Codec
}

func newOwner(t *testing.T, isIPv6 bool, secrets [][]byte) *owner {
	o := &owner{t: t, network: testlab.RequireNetwork(t), members: balancetest.Members(3, isIPv6)}
	edge := o.network.Edge
	require.NoError(t, edge.SetMTU(1568))
	o.Server = balancetest.Require(t, edge, 0, forwarding.Options{Self: o.members[0], Secrets: secrets})
	table := balancetest.Table(o.members, slices.Repeat([]forwarding.Bucket{{First: 1}}, 16)...)
	for _, set := range []forwarding.TrafficSet{
		{Mode: forwarding.TCP, Ports: []forwarding.PortRange{{First: tcpPort}}},
		{Mode: forwarding.ConnectedUDP, Ports: []forwarding.PortRange{{First: udpPort}}},
		{Mode: forwarding.QUIC, Ports: []forwarding.PortRange{{First: quicPort}}},
	} {
		set.VIPs, set.Table = []netip.Prefix{netip.PrefixFrom(edge.IPv4, 32), netip.PrefixFrom(edge.IPv6, 128)}, table
		o.sets = append(o.sets, set)
	}
	var err error
	o.codec, err = daisychain.NewCodec(secrets)
	require.NoError(t, err)
	return o
}

// start begins forwarding. Until then connections are made directly, whatever the link does to checksums.
func (o *owner) start() { require.NoError(o.t, o.Forwarder.Set(o.sets)) }

func (o *owner) listen(port int) net.Listener {
	listener, err := o.Listen(fmt.Sprint(":", port))
	require.NoError(o.t, err)
	o.t.Cleanup(func() { listener.Close() })
	return listener
}

func (o *owner) dial(vip netip.Addr, port uint16) (net.Conn, forwarding.Flow) {
	conn, err := o.network.Outside.DialContext(o.t.Context(), "tcp", netip.AddrPortFrom(vip, port).String())
	require.NoError(o.t, err)
	o.t.Cleanup(func() { conn.Close() })
	return conn, forwarding.Flow{Src: netip.MustParseAddrPort(conn.LocalAddr().String()), Dst: netip.AddrPortFrom(vip, port)}
}

func (o *owner) stranger(vip netip.Addr, from, to uint16) forwarding.Flow {
	return forwarding.Flow{Src: netip.AddrPortFrom(o.network.Outside.AddrFor(vip), from), Dst: netip.AddrPortFrom(vip, to)}
}

func (o *owner) connectUDP(flow forwarding.Flow) {
	require.NoError(o.t, o.Do(func() error {
		conn, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(flow.Dst), net.UDPAddrFromAddrPort(flow.Src))
		if err == nil {
			o.t.Cleanup(func() { conn.Close() })
		}
		return err
	}))
}

// wrap returns the GUE payload that a forwarder would make of a frame.
func (o *owner) wrap(frame []byte, to, next forwarding.ServerID) []byte {
	h, err := packet.Parse(frame)
	require.NoError(o.t, err)
	header := daisychain.Header{To: to, Next: next, Protocol: h.Protocol}
	if h.Fragment == packet.NotFragment {
		header.TransportOffset = int(h.TransportOffset) - 14
	}
	payload, err := o.codec.Append(nil, header, frame[14:])
	require.NoError(o.t, err)
	return payload
}

func (o *owner) tunnelled(payload []byte) []byte {
	return balancetest.Tunnelled(o.members[2].Addr, o.Self.Addr, payload)
}

// verdict is the redirector's, for a packet whose second hop is server 2.
func (o *owner) verdict(frame []byte) uint32 {
	verdict, _ := o.Run(o.t, o.TC, o.tunnelled(o.wrap(frame, 1, 2)))
	return verdict
}

func (o *owner) stats() daisychain.Stats {
	stats, err := o.Redirector.Stats()
	require.NoError(o.t, err)
	return stats
}

func TestKernelAndGoDecideAlike(t *testing.T) {
	secrets := [][]byte{[]byte("the secret of this month"), []byte("the secret of last month")}
	for _, isIPv6 := range []bool{false, true} {
		o, r := newOwner(t, isIPv6, secrets), traffic.NewRand(2)
		type socket struct {
			protocol packet.Protocol
			flow     forwarding.Flow
		}
		var held, all []socket
		o.listen(tcpPort)
		for _, vip := range []netip.Addr{o.IPv4, o.IPv6} {
			_, tcp := o.dial(vip, tcpPort)
			udp := o.stranger(vip, 1, udpPort)
			o.connectUDP(udp)
			unconnected, err := o.ListenUDP(netip.AddrPortFrom(vip, quicPort))
			require.NoError(t, err)
			defer unconnected.Close()
			held = append(held, socket{packet.TCP, tcp}, socket{packet.UDP, udp})
			all = append(all, socket{packet.TCP, o.stranger(vip, 2, tcpPort)}, socket{packet.UDP, o.stranger(vip, 2, udpPort)},
				socket{packet.UDP, o.stranger(vip, 2, quicPort)}, socket{packet.TCP, o.stranger(vip.Next().Next(), 2, tcpPort)})
		}
		all = append(all, held...)
		holds := func(protocol packet.Protocol, flow forwarding.Flow, _ []byte) bool {
			return slices.Contains(held, socket{protocol, flow})
		}
		o.start()

		var want daisychain.Stats
		for range 1500 {
			s := traffic.Pick(r, all...)
			h := balancetest.Header(s.protocol, s.flow)
			h.TCPFlags, h.Length = traffic.Pick(r, packet.ACK, packet.ACK, packet.SYN, packet.SYN|packet.ACK, packet.RST), r.Between(0, 1500)
			h.Fragment = traffic.Pick(r, 0, 0, 0, 0, 0, packet.FirstFragment, packet.LaterFragment)
			frame := traffic.Pick(r, traffic.Dress{}, traffic.Dress{IPv4Options: 10, Extensions: []uint8{0, 60, 43}}).AppendFrame(nil, h)
			if r.IntN(4) == 0 {
				frame = balancetest.TooBig(s.protocol, s.flow)
			}
			var err error
			o.codec, err = daisychain.NewCodec([][]byte{traffic.Pick(r, secrets[0], secrets[0], secrets[1], secrets[1], []byte("somebody else's secret"))})
			require.NoError(t, err)
			payload := o.wrap(frame, traffic.Pick[forwarding.ServerID](r, 1, 1, 1, 1, 1, 1, 2), traffic.Pick[forwarding.ServerID](r, 2, 2, 2, 3, 3, 0, 1, 4, 4098))
			switch r.IntN(10) {
			case 0:
				payload[r.IntN(min(len(payload), 90))] ^= 1 << r.IntN(8)
			case 1:
				payload = payload[:r.IntN(min(len(payload), 100))]
			}

			sent := o.tunnelled(payload)
			verdict, out := o.Run(t, o.TC, sent)
			reader, err := daisychain.NewCodec(secrets)
			require.NoError(t, err)
			header, inner, err := reader.Parse(payload)
			var action twin.Action
			if err == nil {
				action = twin.Decide(1, o.sets, header, inner, holds)
			}
			switch {
			case err != nil || action >= twin.DropNotVIP:
				require.EqualValues(t, balancetest.TCDrop, verdict, "%x", payload)
				countDrop(&want, err, action)
			case action == twin.Keep:
				require.EqualValues(t, uint32(balancetest.TCContinue), verdict, "%x", payload)
				require.Equal(t, slices.Concat(frame[:14], inner), out)
				want.Kept++
			default:
				require.EqualValues(t, balancetest.TCRedirect, verdict, "%x", payload)
				w := balancetest.Unwrap(t, secrets[:1], out)
				header.To, header.Next = header.Next, 0
				require.Equal(t, header, w.Header)
				require.Equal(t, inner, w.Inner)
				require.Equal(t, []netip.Addr{o.Self.Addr, o.members[w.To-1].Addr}, []netip.Addr{w.Outer.Src, w.Outer.Dst})
				require.Equal(t, slices.Concat(sent[6:12], sent[:6]), out[:12])
				want.SentOn++
			}
		}
		assert.Equal(t, want, o.stats())
		assert.Greater(t, min(want.Kept, want.SentOn, want.Malformed, want.BadTag, want.NotVIP, want.NotMember), uint64(30), "%+v", want)
	}
}

func countDrop(stats *daisychain.Stats, err error, action twin.Action) {
	switch {
	case errors.Is(err, daisychain.ErrBadTag):
		stats.BadTag++
	case err != nil:
		stats.Malformed++
	case action == twin.DropNotVIP:
		stats.NotVIP++
	default:
		stats.NotMember++
	}
}

func TestKernelOtherPacketsAreLeftAlone(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	payload := o.wrap(traffic.AppendFrame(nil, balancetest.Header(packet.TCP, o.stranger(o.IPv4, 1, tcpPort))), 1, 0)
	isLeft := func(frame []byte) bool {
		verdict, out := o.Run(t, o.TC, frame)
		return verdict == balancetest.TCContinue && slices.Equal(frame, out)
	}
	assert.True(t, isLeft(o.tunnelled(payload)), "there is no table yet")
	o.start()
	assert.False(t, isLeft(o.tunnelled(payload)))
	assert.True(t, isLeft(balancetest.Tunnelled(o.members[2].Addr, o.IPv4, payload)), "it is to another address")
	for r := traffic.NewRand(3); r.IntN(300) > 0; {
		h := r.Crowded()
		require.True(t, isLeft(traffic.AppendFrame(nil, &h)))
	}
	require.NoError(t, o.Redirector.Detach())
	id, err := o.TCProgramID()
	require.NoError(t, err)
	assert.Zero(t, id)
}
