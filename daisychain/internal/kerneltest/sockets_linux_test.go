package kerneltest

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab/balancetest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

const kept, sentOn uint32 = balancetest.TCContinue, balancetest.TCRedirect

// tap returns a function that waits for the edge to send a flow's client these flags, and
// returns the number that acknowledges them.
func (o *owner) tap() func(flow forwarding.Flow, flags packet.TCPFlags) uint32 {
	var fd int
	require.NoError(o.t, o.network.Outside.Do(func() (err error) {
		const everyProtocol = unix.ETH_P_ALL << 8 // in network order
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, everyProtocol)
		return err
	}))
	o.t.Cleanup(func() { unix.Close(fd) })
	require.NoError(o.t, unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 30}))
	return func(flow forwarding.Flow, flags packet.TCPFlags) uint32 {
		for frame := make([]byte, 2000); ; {
			n, err := unix.Read(fd, frame)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			require.NoError(o.t, err)
			if h, err := packet.Parse(frame[:n]); err == nil && netip.AddrPortFrom(h.Dst, h.DstPort) == flow.Src && h.TCPFlags == flags {
				return binary.BigEndian.Uint32(frame[h.TransportOffset+4:]) + 1
			}
		}
	}
}

// knock sends a SYN from an address that will not answer, and returns the flow and the number that would complete it.
func (o *owner) knock(vip netip.Addr) (forwarding.Flow, uint32) {
	flow := forwarding.Flow{Src: netip.MustParseAddrPort("198.51.100.7:7"), Dst: netip.AddrPortFrom(vip, tcpPort)}
	if vip.Is6() {
		flow.Src = netip.MustParseAddrPort("[2001:db8:c::7]:7")
	}
	await := o.tap()
	wire, err := o.network.Outside.OpenWire()
	require.NoError(o.t, err)
	defer wire.Close()
	syn := balancetest.Header(packet.TCP, flow)
	syn.TCPFlags = packet.SYN
	require.NoError(o.t, wire.Send(traffic.AppendFrame(nil, syn)))
	return flow, await(flow, packet.SYN|packet.ACK)
}

func (o *owner) acknowledge(flow forwarding.Flow, sequence uint32) uint32 {
	return o.verdict(traffic.Dress{Seq: 1, Ack: sequence}.AppendFrame(nil, balancetest.Header(packet.TCP, flow)))
}

func (o *owner) count(set int) map[int]int {
	counts, err := o.Redirector.Count(o.sets[set])
	require.NoError(o.t, err)
	return counts
}

func TestKernelAHandshakeIsKeptOnlyByTheServerThatAnswered(t *testing.T) {
	for name, syncookies := range map[string]string{"a half-open socket": "0", "a SYN cookie": "2"} {
		t.Run(name, func(t *testing.T) {
			o := newOwner(t, false, balancetest.Secrets())
			require.NoError(t, o.Sysctl("net.ipv4.tcp_syncookies", syncookies))
			o.listen(tcpPort)
			o.start()
			halfOpen := map[int]int{}
			for _, vip := range []netip.Addr{o.IPv4, o.IPv6} {
				flow, sequence := o.knock(vip)
				assert.Equal(t, kept, o.acknowledge(flow, sequence))
				assert.Equal(t, sentOn, o.acknowledge(flow, sequence+1000), "the client took another server's answer to its repeated SYN")
				halfOpen[o.sets[0].Table.Index(flow)]++
			}
			if syncookies == "0" {
				assert.Equal(t, halfOpen, o.count(0))
			} else {
				assert.EqualValues(t, 2, o.stats().Cookies)
			}
		})
	}
}

func TestKernelAClosedSocketDoesNotSwallowItsNamesake(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	listener, await := o.listen(tcpPort), o.tap()
	client, flow := o.dial(o.IPv4, tcpPort)
	server, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, server.Close())
	_, err = io.ReadAll(client)
	require.NoError(t, err)
	sequence := await(flow, packet.FIN|packet.ACK)
	assert.Len(t, o.count(0), 1, "the client may still send")
	require.NoError(t, client.Close())
	require.Eventually(t, func() bool { return len(o.count(0)) == 0 }, 30*time.Second, 10*time.Millisecond)

	o.start()
	assert.Equal(t, kept, o.acknowledge(flow, sequence))
	assert.Equal(t, kept, o.acknowledge(flow, sequence-1), "it was sent just before the FIN arrived")
	for _, other := range []uint32{sequence + 2, sequence - 2, sequence + 1<<20, sequence + 1<<30} {
		assert.Equal(t, sentOn, o.acknowledge(flow, other), "the port has been reused for a connection to the second hop")
	}
}

func TestKernelConnectionsAreCountedByBucket(t *testing.T) {
	o := newOwner(t, false, balancetest.Secrets())
	o.listen(tcpPort) // for both families, and they wait to be accepted
	o.listen(tcpPort + 1)
	tcp, udp := map[int]int{}, map[int]int{}
	var clients []net.Conn
	for _, vip := range []netip.Addr{o.IPv4, o.IPv6} {
		for range 20 {
			client, flow := o.dial(vip, tcpPort)
			clients = append(clients, client)
			tcp[o.sets[0].Table.Index(flow)]++
		}
		o.dial(vip, tcpPort+1)
		flow := o.stranger(vip, 9, udpPort)
		o.connectUDP(flow)
		udp[o.sets[1].Table.Index(flow)]++
		o.connectUDP(o.stranger(vip, 9, quicPort))
	}
	require.NoError(t, clients[0].Close())
	assert.Equal(t, tcp, o.count(0))
	assert.Equal(t, udp, o.count(1))
	assert.Empty(t, o.count(2))
}
