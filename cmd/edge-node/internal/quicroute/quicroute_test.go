//go:build unix

package quicroute

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/ipv4"

	"github.com/foreshore-go/foreshore/forwarding/quicid"
)

// Without these quic-go would give up GSO and ECN, or read past the routing.
var _ interface {
	quic.OOBCapablePacketConn
	ReadBatch([]ipv4.Message, int) (int, error)
} = (*Conn)(nil)

// line joins generations in one process, with loopback UDP for their inboxes.
type line struct {
	inbox   *net.UDPConn
	earlier map[uint16]*line
}

func (l *line) HasPredecessors() bool { return len(l.earlier) > 0 }
func (l *line) Inbox() net.Conn       { return l.inbox }
func (l *line) Send(generation uint16, datagram []byte) bool {
	to := l.earlier[generation]
	if to != nil {
		_, _ = l.inbox.WriteTo(datagram, to.inbox.LocalAddr())
	}
	return to != nil
}

func listen(t testing.TB) *net.UDPConn {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func codec(t testing.TB, generation uint16) *quicid.Codec {
	ids, err := quicid.New(quicid.Options{Secrets: [][]byte{[]byte("0123456789abcdef")}, Owner: quicid.Owner{Generation: generation}})
	require.NoError(t, err)
	return ids
}

func established(t testing.TB, generation uint16) []byte {
	id, err := codec(t, generation).GenerateConnectionID()
	require.NoError(t, err)
	return append(append([]byte{0x40}, id.Bytes()...), "data"...)
}

func initial(id string) []byte {
	return append(append([]byte{0xc0, 0, 0, 0, 1, byte(len(id))}, id...), make([]byte, minInitialSize)...)
}

func receive(t *testing.T, c *Conn, count int) (got []ipv4.Message) {
	require.NoError(t, c.SetReadDeadline(time.Now().Add(10*time.Second)))
	for len(got) < count {
		batch := make([]ipv4.Message, 8)
		for i := range batch {
			batch[i] = ipv4.Message{Buffers: [][]byte{make([]byte, 1452)}, OOB: make([]byte, 128)}
		}
		n, err := c.ReadBatch(batch, 0)
		require.NoError(t, err)
		got = append(got, batch[:n]...)
	}
	return got
}

func TestEachPacketReachesItsGeneration(t *testing.T) {
	socket, client := listen(t), listen(t)
	require.NoError(t, ipv4.NewPacketConn(socket).SetControlMessage(ipv4.FlagDst, true))
	send := func(packets ...[]byte) {
		for _, p := range packets {
			_, err := client.WriteTo(p, socket.LocalAddr())
			require.NoError(t, err)
		}
	}
	expect := func(c *Conn, packets ...[]byte) {
		t.Helper()
		got := receive(t, c, len(packets))
		require.Len(t, got, len(packets))
		for i, m := range got {
			assert.True(t, bytes.Equal(packets[i], m.Buffers[0][:m.N]), "packet %d", i)
			assert.Equal(t, client.LocalAddr().String(), m.Addr.String())
			var control ipv4.ControlMessage
			require.NoError(t, control.Parse(m.OOB[:m.NN]))
			assert.Equal(t, "127.0.0.1", control.Dst.String(), "the address to answer from")
		}
	}
	first := &line{inbox: listen(t)}
	second := &line{inbox: listen(t), earlier: map[uint16]*line{1: first}}
	third := &line{inbox: listen(t), earlier: map[uint16]*line{1: first, 2: second}}
	one, two, three := New(socket, codec(t, 1), 1, first), New(socket, codec(t, 2), 2, second), New(socket, codec(t, 3), 3, third)

	one.Take(nil)
	send(initial("begun at one"))
	expect(one, initial("begun at one"))
	two.Take(one.Yield())
	send(initial("begun at two"))
	expect(two, initial("begun at two"))
	three.Take(two.Yield())

	ofOne, ofTwo, ofThree, ofNobody := established(t, 1), established(t, 2), established(t, 3), established(t, 9)
	send(ofOne, ofThree, initial("begun at one"), initial("begun at two"), ofTwo, ofNobody, []byte{0xc0}, initial("a new one"))
	expect(three, ofThree, ofNobody, []byte{0xc0}, initial("a new one"))
	expect(one, ofOne, initial("begun at one"))
	expect(two, initial("begun at two"), ofTwo)

	require.NoError(t, one.SetReadDeadline(time.Now()))
	_, err := one.ReadBatch(make([]ipv4.Message, 1), 0)
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded, "which is how quic-go stops reading")
}

func TestHandshakesAreBoundedAndExpire(t *testing.T) {
	var earlier, later handshakes
	now := time.Now()
	for i := range 3 * maxHandshakes {
		earlier.owner(now, []byte{byte(i), byte(i >> 8)}, 1)
	}
	later.inherit(earlier.current(now))
	last := []byte{0xff, 3*maxHandshakes>>8 - 1}
	assert.EqualValues(t, 1, later.owner(now, last, 2))
	assert.EqualValues(t, 2, later.owner(now, []byte{0, 0}, 2))
	assert.Len(t, later.current(now), maxHandshakes)
	assert.Empty(t, later.current(now.Add(handshakeTime)))
	assert.EqualValues(t, 2, later.owner(now.Add(handshakeTime), last, 2))
}

// Processes of different releases must understand each other.
func TestEnvelopeFormatV1(t *testing.T) {
	e := envelope{netip.MustParseAddrPort("192.0.2.1:258"), []byte("cc"), []byte("payload")}
	assert.Equal(t, "\x01\x00\x06\x00\x02\xc0\x00\x02\x01\x02\x01ccpayload", string(e.appendTo(nil)))
}

func FuzzParseEnvelope(f *testing.F) {
	f.Add(envelope{netip.MustParseAddrPort("[fe80::1%eth0]:443"), []byte("cc"), initial("id")}.appendTo(nil))
	f.Add(initial("a client's choice"))
	f.Fuzz(func(t *testing.T, data []byte) {
		assert.LessOrEqual(t, len(chosenID(data)), maxIDSize)
		if e, ok := parseEnvelope(data); ok {
			assert.Equal(t, data, e.appendTo(nil))
		}
	})
}

// BenchmarkRead compares a send and a batched read with and without the routing.
func BenchmarkRead(b *testing.B) {
	for _, name := range []string{"bare", "alone", "with a predecessor"} {
		b.Run(name, func(b *testing.B) {
			socket, client, others := listen(b), listen(b), &line{inbox: listen(b)}
			routed := New(socket, codec(b, 2), 2, others)
			routed.Take(nil)
			read := routed.ReadBatch
			switch name {
			case "bare":
				socket = listen(b)
				read = ipv4.NewPacketConn(socket).ReadBatch
			case "with a predecessor":
				others.earlier = map[uint16]*line{1: nil}
			}
			packet, batch := established(b, 2), []ipv4.Message{{Buffers: [][]byte{make([]byte, 1452)}}}
			for b.Loop() {
				_, _ = client.WriteTo(packet, socket.LocalAddr())
				if _, err := read(batch, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
