package dosd

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/traffic"
)

// learn hands over a finding whose claims to be harmless must not be believed.
func (w *world) learn(t *testing.T, text string, limit int) error {
	w.Advance(w.now)
	return w.loop.learn(w.now, fingerprint.Finding{Fingerprint: match(t, text), Limit: limit, Rate: 1e9, ExcessShare: 1})
}

func TestAPeersFindingIsScoredAgain(t *testing.T) {
	// Here, and not at the peer, a tenth of the traffic comes from port 123.
	visitors := []*stream{at(900, traffic.Everyone()), at(100, udp(reflection))}
	w := newWorld(t, 1, Options{})
	w.run(4*time.Second, visitors...)
	require.NoError(t, w.learn(t, "proto=udp & src_port=123", 0))
	require.NoError(t, w.learn(t, "proto=udp & src_port=19", 0))
	require.NoError(t, w.learn(t, "proto=udp & src_port=17", 40))
	w.run(2*time.Second, visitors...)

	m := w.Stats().Mitigations
	require.Len(t, m, 3)
	require.Equal(t, []int{5000, 0, 40}, []int{m[0].Finding.Limit, m[1].Finding.Limit, m[2].Finding.Limit})
	require.InDelta(t, 0.1, m[0].Finding.NormalShare, 0.03)
	require.True(t, m[0].FromPeer && m[0].Finding.SpareEstablished)
	require.Zero(t, visitors[0].dropped+visitors[1].dropped)
	require.True(t, w.drops(udp(func(_ random, h *header) { h.SrcPort = 19 })(w.random).Header))
}

func TestAPeersFindingIsNeverPassedOn(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor})
	require.NoError(t, w.learn(t, "length=1240", 0))
	trickle := at(500, traffic.FixedLengthFlood(1240))
	w.run(2*shareEvery, trickle)
	require.Greater(t, trickle.lost(), 0.99)
	require.Empty(t, w.shared)

	// What this server then finds for itself is its own to share.
	w.run(time.Second, smallFlood())
	require.Len(t, w.shared, 1)
	require.Contains(t, w.shared[0].Fingerprint.String(), "proto=udp & length=1240")
}

func TestAPeersFindingLastsForPeerLifetime(t *testing.T) {
	w := newWorld(t, 1, Options{PeerLifetime: 5 * time.Second})
	for range 4 {
		require.NoError(t, w.learn(t, "length=1240", 0))
		w.run(4 * time.Second)
		require.True(t, w.dropsFlood())
	}
	require.Len(t, w.changes, 1, "renewing it is no news")
	h := smallFlood().source(w.random).Header
	require.False(t, w.rules.Evaluate(w.now.Add(time.Second), h, false).Drop, "it lapses even without the loop")
	w.run(1100 * time.Millisecond)
	require.Empty(t, w.Stats().Mitigations)
	require.Len(t, w.changes, 2)
}

func TestPeersFindingsAreCapped(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor, MaxPeerFindings: 2})
	require.NoError(t, w.learn(t, "src_port=1", 0))
	w.run(10 * time.Second)
	require.NoError(t, w.learn(t, "src_port=2", 0))
	for i := range 1000 {
		require.ErrorContains(t, w.learn(t, fmt.Sprint("src_port=", 3+i), 0), "MaxPeerFindings")
	}
	require.NoError(t, w.learn(t, "src_port=1", 0), "those in force can still be renewed")
	w.run(time.Second, smallFlood())
	require.Len(t, w.Stats().Mitigations, 3, "they take no room from this server's own")
	w.run(30 * time.Second)
	require.NoError(t, w.learn(t, "src_port=3", 0))

	w = newWorld(t, 1, Options{MaxPeerFindings: 256})
	for i := range 100 {
		require.NoError(t, w.learn(t, fmt.Sprint("src_port=", i), 0))
	}
	require.NoError(t, w.learn(t, "src_port=0", 0), "a repeat costs nothing")
	require.ErrorContains(t, w.learn(t, "src_port=100", 0), "in one second")
	w.run(time.Second)
	require.NoError(t, w.learn(t, "src_port=100", 0))
}

func TestHarmfulFindingsAreRefused(t *testing.T) {
	w := newWorld(t, 1, Options{Allow: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/25"), netip.MustParsePrefix("::ffff:203.0.113.0/120")}})
	for text, want := range map[string]string{
		"proto=udp": "too broad", "dst=192.0.2.1": "too broad", "src=198.51.100.64/26": "allow-list", "src=203.0.113.9": "allow-list",
	} {
		require.ErrorContains(t, w.learn(t, text, 0), want, text)
	}
	require.ErrorContains(t, w.learn(t, "ttl=1", -1), "its limit is -1")
	require.ErrorContains(t, w.learn(t, "ttl=1", 10_000_001), "its limit")
	require.Error(t, w.loop.learn(w.now, fingerprint.Finding{}))
	w.run(time.Second)
	require.Empty(t, w.changes)

	require.NoError(t, w.learn(t, "src=198.51.100.0/24", 0))
	w.run(time.Second)
	require.True(t, w.drops(header{Src: netip.MustParseAddr("198.51.100.129")}))
	require.False(t, w.drops(header{Src: netip.MustParseAddr("198.51.100.1")}))
}
