package dosd

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

func match(t *testing.T, text string) fingerprint.Fingerprint {
	t.Helper()
	fp, err := fingerprint.Parse(text)
	require.NoError(t, err)
	return fp
}

// lowFloor keeps the floods, and so the tests, small.
var lowFloor = fingerprint.DetectorOptions{MinRate: 1000}

func smallFlood() *stream { return at(3000, traffic.FixedLengthFlood(1240)) }

func (w *world) drops(h header) bool { return w.Evaluate(w.now, h, false).Drop }

func (w *world) dropsFlood() bool { return w.drops(smallFlood().source(w.random).Header) }

func TestARuleIsWithdrawnWhenItsFloodEnds(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor})
	visitors, flood := at(300, traffic.Everyone()), smallFlood()
	w.run(2*lease, visitors, flood)
	require.Greater(t, flood.lost(), 0.995, "the lease is renewed")
	require.Len(t, w.changes, 1)
	require.Len(t, w.shared, 12, "at once, and every five seconds")

	ended := w.now
	w.run(time.Minute, visitors)
	require.Len(t, w.changes, 2)
	require.Equal(t, w.changes[0].ID, w.changes[1].ID)
	require.WithinRange(t, w.changes[1].Ended, ended.Add(10*time.Second), ended.Add(10500*time.Millisecond))
	require.EqualValues(t, flood.dropped, w.changes[1].Dropped)
	require.LessOrEqual(t, len(w.shared), 13, "a flood that has ended is not shared")
	require.Empty(t, w.Stats().Mitigations)
	require.EqualValues(t, flood.dropped, w.Stats().Dropped)
	require.False(t, w.dropsFlood())

	w.run(time.Second, visitors, flood)
	require.True(t, w.dropsFlood(), "the flood is found again")
}

func TestARuleLapsesIfTheLoopStops(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor})
	w.run(time.Second, smallFlood())
	h := smallFlood().source(w.random).Header
	require.True(t, w.rules.Evaluate(w.now.Add(lease-2*time.Second), h, false).Drop)
	require.False(t, w.rules.Evaluate(w.now.Add(lease), h, false).Drop)
}

func TestASimulationCountsAndSharesNothing(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor, Simulate: true, Rules: []l4drop.Rule{{ID: "own", Match: match(t, "proto=47"), Action: l4drop.Drop}}})
	require.NoError(t, w.learn(t, "src_port=123", 0))
	flood, reflected := smallFlood(), at(10, udp(reflection))
	w.run(2*time.Second, flood, reflected)

	require.Zero(t, flood.dropped+reflected.dropped)
	require.Empty(t, w.shared)
	mitigations := w.Stats().Mitigations
	require.Len(t, mitigations, 2)
	require.InEpsilon(t, flood.sent, mitigations[0].Packets, 0.1)
	require.Zero(t, mitigations[0].Dropped)
	require.True(t, w.drops(header{Src: traffic.Site4, Protocol: 47, Length: 70}), "the operator's rules still apply")
	require.Equal(t, []l4drop.RuleStats{{ID: "own", Packets: 1, Bytes: 70, Dropped: 1}}, w.Stats().Rules)
}

func TestTheAllowListIsNeitherSuspectedNorHit(t *testing.T) {
	friends := netip.MustParsePrefix("198.51.100.0/24")
	w := newWorld(t, 1, Options{Detector: lowFloor, Allow: []netip.Prefix{friends}})
	friendly := at(3000, traffic.Flood(friends, func(_ random, h *header) { h.Length = 1240 }))
	w.run(time.Second, friendly)
	require.Empty(t, w.story())
	w.run(time.Second, friendly, smallFlood())
	require.True(t, w.dropsFlood())
	require.Zero(t, friendly.dropped)
}

func TestWhatTheOperatorDropsIsNoFlood(t *testing.T) {
	for action, rules := range map[l4drop.Action]int{l4drop.Drop: 0, l4drop.Allow: 0, l4drop.Count: 1} {
		w := newWorld(t, 1, Options{Detector: lowFloor, Rules: []l4drop.Rule{{ID: "own", Match: match(t, "length=1240"), Action: action}}})
		w.run(time.Second, smallFlood())
		require.Len(t, w.changes, rules, "%v", action)
	}
}

func TestTheServerStaysReachableWhateverTheRules(t *testing.T) {
	everything := []l4drop.Rule{{ID: "all", Match: match(t, "length=0-65535"), Action: l4drop.Drop}}
	other, linkLocal := netip.MustParseAddr("192.0.2.99"), netip.MustParseAddr("fe80::2")
	to := func(dst netip.Addr, port uint16) header {
		return header{Src: dst.Next(), Dst: dst, Protocol: packet.TCP, DstPort: port, TCPFlags: packet.SYN}
	}
	icmp6 := func(dst string, kind, hopLimit uint8) header {
		return header{Src: linkLocal, Dst: netip.MustParseAddr(dst), Protocol: packet.ICMPv6, ICMPType: kind, TTL: hopLimit}
	}
	local := []netip.Addr{traffic.Site4, traffic.Site6}
	for name, c := range map[string]struct {
		options         Options
		passed, dropped []header
	}{
		"ARP, as it parses": {passed: []header{{}}},
		"neighbour discovery": {
			passed:  []header{icmp6("ff02::1", 133, 255), icmp6("ff02::1:ff00:1", 135, 255), icmp6("2001:db8::1", 136, 255), icmp6("fe80::1", 137, 255), icmp6("ff02::1", 130, 1)},
			dropped: []header{icmp6("2001:db8::1", 135, 254), icmp6("2001:db8::1", 128, 255), icmp6("2001:db8::1", 130, 1)},
		},
		"SSH":                    {Options{LocalAddrs: local}, []header{to(traffic.Site4, 22), to(traffic.Site6, 22)}, []header{to(other, 22), to(traffic.Site4, 23)}},
		"no addresses":           {Options{}, []header{to(other, 22)}, []header{to(other, 23)}},
		"other ports":            {Options{LocalAddrs: local, ManagementPorts: []uint16{2222, 9100}}, []header{to(traffic.Site4, 9100)}, []header{to(traffic.Site4, 22)}},
		"no ports":               {Options{ManagementPorts: []uint16{}}, nil, []header{to(traffic.Site4, 22)}},
		"an IPv4-mapped address": {Options{LocalAddrs: []netip.Addr{netip.AddrFrom16(other.As16())}}, []header{to(other, 22)}, []header{to(traffic.Site4, 22)}},
	} {
		c.options.Rules = everything
		w := newWorld(t, 1, c.options)
		for _, h := range c.passed {
			require.False(t, w.drops(h), "%s: %+v", name, h)
		}
		for _, h := range c.dropped {
			require.True(t, w.drops(h), "%s: %+v", name, h)
		}
	}
}

// flakyFilter fails while it is broken.
type flakyFilter struct {
	filter
	broken   bool
	attempts int
}

func (f *flakyFilter) Set(program *l4drop.Program) error {
	if f.attempts++; f.broken {
		return errors.New("out of memory")
	}
	return f.filter.Set(program)
}

func TestAFailedInstallIsRetriedAndNotAnnounced(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor})
	flaky := &flakyFilter{filter: w.loop.filter, broken: true}
	w.loop.filter = flaky
	w.run(3*time.Second, smallFlood())
	require.Equal(t, 3, flaky.attempts)
	require.Empty(t, w.changes)

	flaky.broken = false
	w.run(time.Second, smallFlood())
	require.Len(t, w.changes, 1)
	require.True(t, w.dropsFlood())
}

func TestInheritance(t *testing.T) {
	w := newWorld(t, 1, Options{Detector: lowFloor, PeerLifetime: 2 * time.Second, MaxPeerFindings: 1})
	left := func(id, text string, action l4drop.Action, rate int) l4drop.Rule {
		return l4drop.Rule{ID: id, Match: match(t, text), Action: action, Rate: rate, Expires: epoch.Add(lease), SpareEstablished: true}
	}
	w.loop.inherit(epoch, []l4drop.Rule{
		left(floodPrefix+"1", "length=1240", l4drop.Drop, 0),
		left(floodPrefix+"2", "length=1241", l4drop.Count, 0),
		left(peerPrefix+"3", "length=1242", l4drop.RateLimit, 70),
		left(peerPrefix+"4", "length=1243", l4drop.Drop, 0),
		left("the operator's", "length=1244", l4drop.Drop, 0),
	})
	w.run(time.Second, smallFlood())
	var got []string
	for _, m := range w.Stats().Mitigations {
		got = append(got, fmt.Sprint(m.Finding.Fingerprint, m.Finding.Limit, m.FromPeer, m.Finding.SpareEstablished))
	}
	require.Equal(t, []string{"length=1240 0 false true", "length=1242 70 true true"}, got)
	require.Len(t, w.shared, 1)

	w.run(1500*time.Millisecond, smallFlood())
	require.Len(t, w.Stats().Mitigations, 1, "this process's PeerLifetime applies")
}

func TestBadOptionsAreNamed(t *testing.T) {
	rule := l4drop.Rule{ID: "dosd/mine", Match: match(t, "ttl=1"), Action: l4drop.Drop}
	for want, options := range map[string]Options{
		"65 ManagementPorts":     {ManagementPorts: make([]uint16, 65)},
		"MaxPeerFindings is 257": {MaxPeerFindings: 257},
		"PeerLifetime is 1h":     {PeerLifetime: time.Hour},
		"MinRate is 1":           {Detector: fingerprint.DetectorOptions{MinRate: 1}},
		"Allow[1]":               {Allow: []netip.Prefix{traffic.Internet4, {}}},
		"LocalAddrs[0]":          {LocalAddrs: []netip.Addr{{}}},
		"are reserved":           {Rules: []l4drop.Rule{rule}},
		`rule 0 ("a")`:           {Rules: []l4drop.Rule{{ID: "a"}}},
		"the limit is 65000":     {Rules: make([]l4drop.Rule, 65_001)},
	} {
		_, err := NewEvaluator(options)
		require.ErrorContains(t, err, want)
	}
	_, err := New(Options{})
	require.ErrorContains(t, err, "Chain is nil")
}
