package packetpath

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/packet"
)

// trackedPorts stands for the kernel's list, by remote port.
type trackedPorts map[uint16]bool

func (k trackedPorts) Track(remote netip.AddrPort, _ uint16) error {
	k[remote.Port()] = true
	return nil
}

func (k trackedPorts) Untrack(remote netip.AddrPort, _ uint16) error {
	delete(k, remote.Port())
	return nil
}

type connection struct {
	ctx  context.Context
	end  context.CancelFunc
	port atomic.Int32
}

func (c *connection) Context() context.Context { return c.ctx }
func (c *connection) LocalAddr() net.Addr      { return &net.UDPAddr{Port: 443} }
func (c *connection) RemoteAddr() net.Addr {
	return &net.UDPAddr{IP: net.IPv4(198, 51, 100, 7), Port: int(c.port.Load())}
}

func TestTheKernelFollowsQUICConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kernel := trackedPorts{}
		flows := newQUICFlows(kernel, slog.New(slog.DiscardHandler))
		go flows.follow(t.Context())
		open := func(port int32) *connection {
			c := &connection{}
			c.ctx, c.end = context.WithCancel(t.Context())
			c.port.Store(port)
			flows.add(c)
			return c
		}
		expect := func(want trackedPorts, why string) {
			time.Sleep(migrationCheck)
			synctest.Wait()
			assert.Equal(t, want, kernel, why)
		}
		first, second := open(1000), open(1000)
		first.end()
		expect(trackedPorts{1000: true}, "another connection shares the socket")
		second.port.Store(2000)
		expect(trackedPorts{2000: true}, "the client migrated")
		second.end()
		expect(trackedPorts{}, "all have ended")
		assert.Empty(t, flows.conns)
		assert.Empty(t, flows.users)
	})
}

func TestAStalledTapLosesSamplesAndHoldsNothingUp(t *testing.T) {
	var all taps
	udp, err := fingerprint.Parse("proto=udp")
	require.NoError(t, err)
	tap, err := all.add(udp)
	require.NoError(t, err)
	sample := func(protocol packet.Protocol) bpf.Sample {
		return bpf.Sample{Header: packet.Header{Src: netip.IPv6Loopback(), Dst: netip.IPv6Loopback(), Protocol: protocol}, Frame: []byte{byte(protocol)}}
	}
	batch := slices.Repeat([]bpf.Sample{sample(packet.TCP), sample(packet.UDP)}, tapBacklog+5)
	all.offer(batch)
	batch[1].Frame[0] = 0 // the chain reuses its buffers
	assert.EqualValues(t, 5, tap.Lost())
	assert.Equal(t, []byte{byte(packet.UDP)}, (<-tap.Packets()).Frame)

	for range maxTaps - 1 {
		_, err = all.add(udp)
		require.NoError(t, err)
	}
	_, err = all.add(udp)
	require.ErrorContains(t, err, "4 captures are running")
	tap.Close()
	_, err = all.add(udp)
	assert.NoError(t, err)
}

func TestAFloodThatOthersHaveToldOfIsNotRepeated(t *testing.T) {
	var told []string
	fs := newFindings(func(message []byte) error {
		told = append(told, string(message))
		return nil
	}, slog.New(slog.DiscardHandler))
	fp, err := fingerprint.Parse("length=1240")
	require.NoError(t, err)
	f, now := fingerprint.Finding{Fingerprint: fp, Rate: 5, Limit: 7}, time.Now()
	fs.note(now, f)
	fs.share(now.Add(echoTime/2), f)
	assert.Empty(t, told)
	fs.share(now.Add(echoTime), f)
	// This is the wire format.
	assert.Equal(t, []string{`{"fingerprint":"length=1240","rate":5,"excess_share":0,"normal_share":0,"limit":7,"spare_established":false}`}, told)
}
