package balancing

import (
	"encoding/hex"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/forwarding"
)

func optionsWith(id forwarding.ServerID, port, tunnelPort uint16, vips ...string) *Options {
	opts := &Options{Ports: Ports{forwarding.TCP: {80, port}, forwarding.QUIC: {port}}}
	opts.Config.Self.ID, opts.Config.TunnelPort = id, tunnelPort
	for _, text := range vips {
		opts.Config.VIPs = append(opts.Config.VIPs, netip.MustParsePrefix(text))
	}
	return opts
}

func TestNodesWithAnotherSetupAreNamedWhileTheyAreHeard(t *testing.T) {
	const a, b = "203.0.113.0/24", "2001:db8::/64"
	c, now := newComparison(optionsWith(1, 443, 0, a, b)), time.Now()
	hear := func(name string, opts *Options) string { return c.hear(setupOf(opts).message(name), now, time.Minute) }

	assert.Empty(t, hear("same", optionsWith(2, 443, 6080, b, a)), "neither the order nor a default spelled out is a difference")
	const fewer, moved = "node fewer differs from this one in its VIPs", "node moved differs from this one in its ports and tunnel_port"
	assert.Equal(t, fewer, hear("fewer", optionsWith(3, 443, 0, a)))
	assert.Empty(t, hear("fewer", optionsWith(3, 443, 0, a)), "it is news once")
	assert.Equal(t, moved, hear("moved", optionsWith(4, 8443, 7000, a, b)))
	assert.Empty(t, c.hear([]byte{setupFormat, 0}, now, time.Minute))
	assert.Equal(t, []string{fewer, moved}, c.list(now))

	hear("fewer", optionsWith(3, 443, 0, a, b))
	assert.Equal(t, []string{moved}, c.list(now))
	assert.Empty(t, c.list(now.Add(time.Minute)))
}

func TestSetupV1(t *testing.T) {
	message := setupOf(optionsWith(0x0203, 443, 0, "203.0.113.0/24", "2001:db8::/64")).message("n")
	assert.Equal(t, "01"+"0203"+"17c0"+"e3dec5ddfe144086"+"eeb8d8ff09c65c83"+"6e", hex.EncodeToString(message))
}
