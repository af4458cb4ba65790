package kerneltest

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/testlab/xdptest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

func rule(t *testing.T, id string, action l4drop.Action, text string) l4drop.Rule {
	t.Helper()
	match, err := fingerprint.Parse(text)
	require.NoError(t, err)
	return l4drop.Rule{ID: id, Match: match, Action: action}
}

func compile(t *testing.T, rules ...l4drop.Rule) *l4drop.Program {
	t.Helper()
	program, err := l4drop.Compile(rules)
	require.NoError(t, err)
	return program
}

func newFilter(t *testing.T, chain *bpf.Chain) *l4drop.Filter {
	t.Helper()
	filter, err := l4drop.New(l4drop.Options{Chain: chain})
	require.NoError(t, err)
	t.Cleanup(func() { _ = filter.Close() })
	return filter
}

func filtering(t *testing.T, rules ...l4drop.Rule) (*xdptest.Lab, *l4drop.Filter) {
	t.Helper()
	lab := xdptest.Require(t, bpf.Options{})
	filter := newFilter(t, lab.Chain)
	require.NoError(t, filter.Set(compile(t, rules...)))
	return lab, filter
}

func counters(t *testing.T, filter *l4drop.Filter) []l4drop.RuleStats {
	t.Helper()
	stats, err := filter.Stats()
	require.NoError(t, err)
	return stats.Rules
}

func from(src netip.Addr, port, length uint16) packet.Header {
	h := packet.Header{Src: src, Dst: traffic.Site4, Protocol: packet.UDP, SrcPort: 1, DstPort: port, Length: length, TTL: 9}
	if src.Is6() {
		h.Dst = traffic.Site6
	}
	return h
}

func frame(h packet.Header) []byte { return traffic.AppendFrame(nil, &h) }

// sized returns a datagram for a probe.
func sized(length uint16) []byte {
	return frame(from(traffic.Internet4.Addr().Next(), xdptest.ProbePort, length))
}

func TestAPrefixAndAPortWithExceptionsInAnyDress(t *testing.T) {
	lab, _ := filtering(t,
		rule(t, "partner", l4drop.Allow, "src=198.51.100.8,2001:db8:bad::8"),
		rule(t, "block", l4drop.Drop, "src=198.51.100.0/24,2001:db8:bad::/48 & src!=198.51.100.7,2001:db8:bad::7 & dst_port=0-1023 & dst_port!=443"),
	)
	for _, dress := range []traffic.Dress{
		{}, {VLANs: []uint16{0x8100}}, {VLANs: []uint16{0x88a8, 0x8100}, IPv4Options: 10, Extensions: []uint8{0, 60, 43, 51}},
	} {
		for _, c := range []struct {
			v4, v6   string
			port     uint16
			fragment packet.Fragment
			drop     bool
		}{
			{"198.51.100.1", "2001:db8:bad::1", 53, packet.NotFragment, true},
			{"198.51.100.1", "2001:db8:bad::1", 0, packet.FirstFragment, true},
			{"198.51.100.1", "2001:db8:bad::1", 0, packet.LaterFragment, false},
			{"198.51.100.1", "2001:db8:bad::1", 443, packet.NotFragment, false},
			{"198.51.100.1", "2001:db8:bad::1", 1024, packet.NotFragment, false},
			{"198.51.100.7", "2001:db8:bad::7", 53, packet.NotFragment, false},
			{"198.51.100.8", "2001:db8:bad::8", 53, packet.NotFragment, false},
			{"198.51.101.1", "2001:db8:bae::1", 53, packet.NotFragment, false},
		} {
			for _, src := range []string{c.v4, c.v6} {
				h := from(netip.MustParseAddr(src), c.port, 300)
				h.Fragment = c.fragment
				require.Equal(t, c.drop, lab.Drops(t, dress.AppendFrame(nil, &h))[0], "%s, %+v, %+v", src, c, dress)
			}
		}
	}
}

func TestRateLimitHoldsOverTimeAndSwaps(t *testing.T) {
	const rate = 1000
	limit := rule(t, "limit", l4drop.RateLimit, "length=100")
	limit.Rate = rate
	lab, filter := filtering(t, limit)
	frames, program := slices.Repeat([][]byte{sized(100)}, 2000), compile(t, limit)
	began, sent, dropped := time.Now(), 0, 0
	offer := func() (passed int) {
		drops := len(slices.DeleteFunc(lab.Drops(t, frames...), func(dropped bool) bool { return !dropped }))
		sent, dropped = sent+len(frames), dropped+drops
		return len(frames) - drops
	}
	require.GreaterOrEqual(t, offer(), rate/10, "the burst")
	for range 10 {
		require.NoError(t, filter.Set(program))
		offer()
	}
	time.Sleep(70 * time.Millisecond)
	require.GreaterOrEqual(t, offer(), 50, "the budget refills")
	// The kernel's coarse clock may lag by a tick or two.
	require.LessOrEqual(t, float64(sent-dropped), rate*(time.Since(began).Seconds()+0.1+0.03))
	require.Equal(t, []l4drop.RuleStats{{ID: "limit", Packets: uint64(sent), Bytes: uint64(100 * sent), Dropped: uint64(dropped)}}, counters(t, filter))
}

func TestCountersFollowTheIDAcrossSwaps(t *testing.T) {
	lab, filter := filtering(t)
	require.NoError(t, lab.Unplug())
	var twin l4drop.Evaluator
	r, want := traffic.NewRand(1), map[string]uint64{}
	for range 40 {
		var rules []l4drop.Rule
		kept := map[string]uint64{}
		for _, n := range r.Perm(4)[:traffic.Pick(r, 0, 2, 3, 3, 4, 4, 4)] {
			id := fmt.Sprint("length=", 100+n)
			rules, kept[id] = append(rules, rule(t, id, traffic.Pick(r, l4drop.Drop, l4drop.Allow, l4drop.Count), id)), want[id]+1
		}
		program := compile(t, rules...)
		require.NoError(t, filter.Set(program))
		twin.Set(program)
		for length := uint16(100); length < 104; length++ {
			lab.Drops(t, sized(length))
			twin.Evaluate(time.Now(), from(traffic.Site4, 1, length), false)
		}
		want = kept
		for _, stats := range counters(t, filter) {
			require.Equal(t, want[stats.ID], stats.Packets)
		}
		require.Equal(t, twin.Stats().Rules, counters(t, filter))
	}
}

func TestSwapsUnderTrafficLeakNothingAndMissNoCount(t *testing.T) {
	block, other := rule(t, "block", l4drop.Drop, "length=100"), rule(t, "other", l4drop.Count, "ttl=9")
	lab, filter := filtering(t, block)
	probe, programs := xdptest.NewProbe(t, lab.Network), []*l4drop.Program{compile(t, block), compile(t, other, block)}
	done, one := make(chan int, 1), sized(100)
	go func() {
		sent, _ := lab.Flood(t.Context(), 20_000, time.Second, func(b []byte) []byte { return append(b, one...) })
		done <- sent
	}()
	for i := 0; len(done) == 0 || i < 2; i++ {
		require.NoError(t, filter.Set(programs[i%2]))
	}
	require.Empty(t, probe.Arrivals(t))
	stats := counters(t, filter)
	seen, err := lab.Chain.Stats()
	require.NoError(t, err)
	require.Greater(t, <-done, 100)
	require.InDelta(t, seen.Packets, stats[len(stats)-1].Dropped, 50) // the probe's, and the hosts' own
}

func TestEstablishedConnectionsAreSpared(t *testing.T) {
	lab, filter := filtering(t)
	listener, err := lab.Edge.Listen("192.0.2.1:443")
	require.NoError(t, err)
	defer listener.Close()
	client, err := lab.Outside.DialContext(t.Context(), "tcp", "192.0.2.1:443")
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()

	block := rule(t, "block", l4drop.Drop, "dst_port=443")
	block.SpareEstablished = true
	require.NoError(t, filter.Set(compile(t, block)))
	_, err = client.Write([]byte("!"))
	require.NoError(t, err)
	require.NoError(t, server.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = server.Read(make([]byte, 1))
	require.NoError(t, err)

	forged := from(lab.Outside.IPv4, 443, 40)
	forged.Protocol, forged.TCPFlags = packet.TCP, packet.ACK
	require.Equal(t, []bool{true}, lab.Drops(t, frame(forged)))
}

func TestAMillionAddresses(t *testing.T) {
	size := 1_000_000
	if testing.Short() {
		size = 50_000
	}
	r, listed := traffic.NewRand(1), map[netip.Addr]bool{}
	prefixes := make([]netip.Prefix, size)
	for i := range prefixes {
		addr := r.Addr(traffic.Pick(r, traffic.Internet4, traffic.Internet6))
		prefixes[i], listed[addr] = netip.PrefixFrom(addr, addr.BitLen()), true
	}
	list, err := l4drop.NewAddressList(prefixes)
	require.NoError(t, err)
	lab, _ := filtering(t, l4drop.Rule{ID: "from", Sources: list, Action: l4drop.Drop}, l4drop.Rule{ID: "to", Destinations: list, Action: l4drop.Drop})

	slices.SortFunc(prefixes, netip.Prefix.Compare)
	var frames [][]byte
	var want []bool
	for i := range 2001 { // from the first to the last, and their neighbours
		addr := prefixes[i*(size-1)/2000].Addr()
		for _, addr := range []netip.Addr{addr.Prev(), addr, addr.Next()} {
			h := from(addr, 80, 100)
			if i%2 == 1 {
				h.Src, h.Dst = h.Dst, h.Src
			}
			frames, want = append(frames, frame(h)), append(want, listed[addr])
		}
	}
	require.Equal(t, want, lab.Drops(t, frames...))
}

func TestTheLongestListOfRules(t *testing.T) {
	n := 65536
	if testing.Short() {
		n = 5000
	}
	rules, frames := make([]l4drop.Rule, n), make([][]byte, n)
	for i := range rules {
		h := from(netip.AddrFrom4([4]byte{240, byte(i >> 8), byte(i), 1}), uint16(i), 100)
		text := [...]string{fmt.Sprint("dst_port=", i), fmt.Sprint("src=", h.Src), fmt.Sprintf("src=%v & dst_port=%d", h.Src, i)}[i%3]
		rules[i], frames[i] = rule(t, fmt.Sprint(i), []l4drop.Action{l4drop.Allow, l4drop.Drop}[i%2], text), frame(h)
	}
	lab, filter := filtering(t, rules...)
	drops := lab.Drops(t, frames...)
	for i, stats := range counters(t, filter) {
		if drops[i] != (i%2 == 1) || stats.Packets != 1 {
			t.Fatalf("rule %d: dropped %t, %+v", i, drops[i], stats)
		}
	}
}

func TestThousandsOfRulesThatAllMatchOnePacket(t *testing.T) {
	var rules []l4drop.Rule
	for i := range 3000 {
		rules = append(rules, rule(t, fmt.Sprint(i), l4drop.Count, fmt.Sprintf("length!=%d & dst_port=9", 1000+i)))
	}
	lab, filter := filtering(t, append(rules, rule(t, "last", l4drop.Drop, "length=100"))...)
	require.Equal(t, []bool{true, false}, lab.Drops(t, sized(100), sized(101)))
	require.False(t, slices.ContainsFunc(counters(t, filter)[:len(rules)], func(s l4drop.RuleStats) bool { return s.Packets != 2 }))
}

func TestCloseLeavesTheRulesAndSetNilRemovesThem(t *testing.T) {
	lab, filter := filtering(t, rule(t, "all", l4drop.Drop, "length=0-65535"))
	require.NoError(t, filter.Close())
	require.ErrorContains(t, filter.Set(nil), "closed")
	_, err := filter.Stats()
	require.ErrorContains(t, err, "closed")
	arp := append(bytes.Repeat([]byte{0xff}, 12), append([]byte{0x08, 0x06}, make([]byte, 28)...)...)
	require.Equal(t, []bool{true, false}, lab.Drops(t, sized(100), arp))

	require.NoError(t, newFilter(t, lab.Chain).Set(nil))
	require.Equal(t, []bool{false}, lab.Drops(t, sized(100)))
}
