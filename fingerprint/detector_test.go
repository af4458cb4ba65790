package fingerprint_test

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

const tick = 50 * time.Millisecond

// stream is a source at a rate, of which at most 4,000 packets a second are sampled.
type stream struct {
	perSecond int
	source    traffic.Source
}

var visitors = stream{2000, traffic.Everyone()}

func flood(perSecond int) stream { return stream{perSecond, traffic.FixedLengthFlood(1240)} }

// watch is a detector and its clock.
type watch struct {
	*fingerprint.Detector
	random traffic.Rand
	now    time.Time
}

func newWatch(t *testing.T, options fingerprint.DetectorOptions) *watch {
	options.Seed = 1
	detector, err := fingerprint.NewDetector(options)
	require.NoError(t, err)
	return &watch{detector, traffic.NewRand(1), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func withBaseline(t *testing.T, options fingerprint.DetectorOptions) *watch {
	w := newWatch(t, options)
	require.Empty(t, w.run(4*time.Second, visitors))
	return w
}

// run returns the findings in force at the end.
func (w *watch) run(d time.Duration, streams ...stream) (findings []fingerprint.Finding) {
	for range d / tick {
		for _, s := range streams {
			weight := (s.perSecond + 3999) / 4000
			for range s.perSecond / weight / int(time.Second/tick) {
				p := s.source(w.random)
				w.Observe(fingerprint.Sample{Time: w.now, Header: p.Header, Weight: uint32(weight), Established: p.Established})
			}
		}
		w.now = w.now.Add(tick)
		findings = w.Evaluate(w.now)
	}
	return findings
}

func TestAFindingStatesItsRateAndShares(t *testing.T) {
	reflection := traffic.Flood(traffic.Internet4, func(_ traffic.Rand, h *packet.Header) { h.SrcPort = 123 })
	findings := withBaseline(t, fingerprint.DetectorOptions{}).run(time.Second, visitors, flood(60_000), stream{20_000, reflection})
	require.Len(t, findings, 2)
	for i, want := range []struct {
		text        string
		rate, share float64
	}{{"proto=udp & length=1240", 60_000, 0.75}, {"proto=udp & src_port=123", 20_000, 0.25}} {
		f := findings[i]
		require.Equal(t, want.text, f.Fingerprint.String())
		require.InEpsilon(t, want.rate, f.Rate, 0.02)
		require.InDelta(t, want.share, f.ExcessShare, 0.02)
		require.Less(t, f.NormalShare, 0.001)
		require.Zero(t, f.Limit)
		require.True(t, f.SpareEstablished)
	}
}

func TestNothingIsReportedBelowTheFloor(t *testing.T) {
	for _, begin := range []func(*testing.T, fingerprint.DetectorOptions) *watch{newWatch, withBaseline} {
		for minRate, floor := range map[int]int{0: 10_000, 1000: 1000, 1_000_000: 1_000_000} {
			w := begin(t, fingerprint.DetectorOptions{MinRate: minRate})
			require.Empty(t, w.run(3*time.Second, visitors, flood(floor*9/10)), "floor %d", floor)
			require.Len(t, w.run(time.Second, visitors, flood(floor*12/10)), 1, "floor %d", floor)
		}
	}
}

func TestNothingIsLearntDuringAnAttack(t *testing.T) {
	for name, perSecond := range map[string]int{"above the floor": 100_000, "below it": 8000} {
		w := withBaseline(t, fingerprint.DetectorOptions{})
		require.True(t, w.Stats().Learning)
		w.run(tick, visitors, flood(perSecond))
		before := w.Stats().NormalRate
		require.InEpsilon(t, 2000, before, 0.05)

		w.run(20*time.Second, stream{4000, visitors.source}, flood(perSecond))
		require.Equal(t, fingerprint.DetectorStats{NormalRate: before}, w.Stats(), name)

		require.Empty(t, w.run(15*time.Second, visitors))
		require.True(t, w.Stats().Learning)
		scored, err := w.Score(parse(t, "length=1240"))
		require.NoError(t, err)
		require.Less(t, scored.NormalShare, 0.002, "%s: the flood's start or end was learnt", name)
	}
}

func TestAFloodIsFoundWithNoBaseline(t *testing.T) {
	w := newWatch(t, fingerprint.DetectorOptions{})
	findings := w.run(250*time.Millisecond, visitors, flood(100_000))
	require.Len(t, findings, 1)
	require.Equal(t, "proto=udp & length=1240", findings[0].Fingerprint.String())
	w.run(5*time.Second, visitors, flood(100_000))
	require.Zero(t, w.Stats())
}

func TestLearnGivesABaselineFromAnotherDay(t *testing.T) {
	w := newWatch(t, fingerprint.DetectorOptions{})
	yesterday := w.now.Add(-24 * time.Hour)
	for i := range time.Duration(5000) {
		w.LearnNormal(fingerprint.Sample{Time: yesterday.Add(i * time.Millisecond), Header: flood(0).source(w.random).Header, Weight: 20})
	}
	require.InEpsilon(t, 20_000, w.Stats().NormalRate, 0.05)
	require.Empty(t, w.run(time.Second, flood(20_000)), "that is normal here")
}

func TestAFloodThatResemblesVisitorsIsLimited(t *testing.T) {
	regulars := flood(40) // 2% of normal traffic
	for maxShare, limited := range map[float64]bool{0: true, 0.05: false} {
		w := newWatch(t, fingerprint.DetectorOptions{MaxNormalShare: maxShare})
		w.run(10*time.Second, visitors, regulars)
		findings := w.run(time.Second, visitors, regulars, flood(100_000))
		require.Len(t, findings, 1)
		require.InDelta(t, 0.02, findings[0].NormalShare, 0.005)
		require.True(t, findings[0].SpareEstablished)
		if limited {
			require.InDelta(t, 2*40, findings[0].Limit, 20)
		} else {
			require.Zero(t, findings[0].Limit)
		}
	}
}

func TestLookAlikeSYNsGetTheHandshakeRate(t *testing.T) {
	syns := traffic.Only(traffic.Everyone(), func(h *packet.Header) bool { return h.TCPFlags == packet.SYN })
	findings := withBaseline(t, fingerprint.DetectorOptions{HandshakeRate: 777}).run(time.Second, visitors, stream{100_000, syns})
	require.Len(t, findings, 1)
	require.Equal(t, "proto=tcp & tcp_flags=syn", findings[0].Fingerprint.String())
	require.Equal(t, 777, findings[0].Limit)
	require.False(t, findings[0].SpareEstablished)
}

// In a heavy flood one sampled SYN stands for thousands a second.
func TestSparseSamplesOfVisitorsAreNoSecondFlood(t *testing.T) {
	attack := flood(0).source
	mixed := func(r traffic.Rand) traffic.Packet {
		if r.IntN(1000) == 0 {
			return visitors.source(r)
		}
		return attack(r)
	}
	w := withBaseline(t, fingerprint.DetectorOptions{Hold: time.Minute})
	require.Len(t, w.run(30*time.Second, stream{2_000_000, mixed}), 1)
}

func TestAFindingOutlastsItsFloodByHold(t *testing.T) {
	w := withBaseline(t, fingerprint.DetectorOptions{Hold: 2 * time.Second})
	require.Len(t, w.run(3*time.Second, visitors, flood(100_000)), 1)
	findings := w.run(2*time.Second, visitors)
	require.Len(t, findings, 1)
	require.Less(t, findings[0].Rate, 10.0)
	require.Empty(t, w.run(400*time.Millisecond, visitors))
}

func TestScore(t *testing.T) {
	for name, w := range map[string]*watch{"a baseline": withBaseline(t, fingerprint.DetectorOptions{}), "none": newWatch(t, fingerprint.DetectorOptions{})} {
		for text, drops := range map[string]bool{
			"proto=udp & src_port=123": true, "src=198.51.100.0/24": true, "proto=47": true, "fragment=later": true,
			"dst_port=443": false, "length=40-64": false, "tcp_flags=syn": false, "ttl=0-255": false, "src=240.0.0.0/8": false,
		} {
			f, err := w.Score(parse(t, text))
			require.NoError(t, err)
			require.Equal(t, drops, f.Limit == 0, "%s with %s", text, name)
			require.Equal(t, drops, f.NormalShare <= 0.005, "%s with %s", text, name)
		}
		for _, text := range []string{"proto=udp", "proto=tcp & dst=192.0.2.1", "dst=192.0.2.0/24", "src=0.0.0.0/0", "src!=192.0.2.9", "proto!=icmp", "fragment=none"} {
			_, err := w.Score(parse(t, text))
			require.ErrorContains(t, err, "too broad", text)
		}
		_, err := w.Score(fingerprint.Fingerprint{})
		require.Error(t, err)
		require.Empty(t, w.Evaluate(w.now), "scoring puts nothing in force")
	}
}

func TestAnAdoptedFindingLastsAsLongAsItsFlood(t *testing.T) {
	w := newWatch(t, fingerprint.DetectorOptions{Hold: time.Second})
	adopted := fingerprint.Finding{Fingerprint: parse(t, "length=1200-1300"), Limit: 70, SpareEstablished: true}
	w.Adopt(w.now, adopted)
	w.Adopt(w.now, adopted)
	w.Adopt(w.now, fingerprint.Finding{})
	require.Equal(t, []fingerprint.Finding{adopted}, w.Evaluate(w.now))

	findings := w.run(3*time.Second, visitors, flood(50_000))
	require.Len(t, findings, 1)
	require.Equal(t, adopted.Fingerprint, findings[0].Fingerprint)
	require.Equal(t, 70, findings[0].Limit)
	require.Empty(t, w.run(1500*time.Millisecond, visitors))
}

func TestVisitorsDoNotKeepAnAdoptedLimitAlive(t *testing.T) {
	w := newWatch(t, fingerprint.DetectorOptions{Hold: time.Second})
	w.Adopt(w.now, fingerprint.Finding{Fingerprint: parse(t, "proto=udp & dst_port=443"), Limit: 4000, SpareEstablished: true})
	require.Empty(t, w.run(6*time.Second, stream{8000, traffic.ArticleVisitors})) // 2,000 of them match
	require.Positive(t, w.Stats().NormalRate)
}

func TestMemoryAndFindingsAreBounded(t *testing.T) {
	empty := alloctest.Heap()
	w := withBaseline(t, fingerprint.DetectorOptions{Hold: time.Hour})
	var findings []fingerprint.Finding
	var settled int64
	for shape := range uint16(100) {
		if shape == 40 {
			settled = alloctest.Heap()
		}
		source := traffic.Flood(traffic.Internet6, func(_ traffic.Rand, h *packet.Header) { h.SrcPort = 100 + shape })
		findings = w.run(300*time.Millisecond, visitors, stream{1_000_000, source})
		require.True(t, findings[len(findings)-1].Fingerprint.Match(source(w.random).Header), "the newest flood must get a place")
	}
	require.Len(t, findings, 32)
	require.Less(t, alloctest.Heap()-settled, int64(128<<10))
	require.Less(t, alloctest.Heap()-empty, int64(4<<20))

	sample := fingerprint.Sample{Time: w.now, Header: visitors.source(w.random).Header}
	require.Zero(t, alloctest.Count(func() {
		for i := range 100_000 {
			sample.Time, sample.Established = sample.Time.Add(10*time.Microsecond), i%2 == 0
			w.Observe(sample)
		}
	}))
}

func TestBadOptionsAreNamed(t *testing.T) {
	for name, all := range map[string][]fingerprint.DetectorOptions{
		"MinRate":        {{MinRate: 99}, {MinRate: -1}, {MinRate: 10_000_001}},
		"HandshakeRate":  {{HandshakeRate: -1}, {HandshakeRate: 10_000_001}},
		"MaxNormalShare": {{MaxNormalShare: 1}, {MaxNormalShare: -0.1}, {MaxNormalShare: math.NaN()}},
		"Hold":           {{Hold: 10}, {Hold: 2 * time.Hour}},
	} {
		for _, options := range all {
			_, err := fingerprint.NewDetector(options)
			require.ErrorContains(t, err, name)
		}
	}
}

// FuzzDetector feeds it floods of odd packets, with any weights and a clock that jumps.
func FuzzDetector(f *testing.F) {
	for seed := range uint64(30) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		w := newWatch(t, fingerprint.DetectorOptions{MinRate: 100})
		r := traffic.NewRand(seed)
		if r.IntN(2) == 0 {
			w.run(2500*time.Millisecond, stream{1000, traffic.Pick(r, traffic.Everyone(), traffic.ArticleVisitors)})
		}
		for range 8 {
			model, sameness := r.Crowded(), r.IntN(4)
			model.Src = traffic.Pick(r, model.Src, model.Src, netip.AddrFrom16(model.Src.As16()))
			weight := traffic.Pick[uint32](r, 0, 1, 64, math.MaxUint32)
			for range r.IntN(600) {
				h, _ := packet.Parse(r.Odd())
				if r.IntN(3) < sameness {
					h = model
					h.TTL, h.SrcPort = uint8(r.Uint32()), r.Between(0, 65535)
				}
				w.Observe(fingerprint.Sample{Time: w.now, Header: h, Weight: weight, Established: r.IntN(8) == 0})
			}
			w.now = w.now.Add(traffic.Pick(r, 0, tick, tick, tick, 3*time.Second, -time.Hour, 1000*time.Hour))
			for _, f := range w.Evaluate(w.now) {
				// A finding travels as text, to peers and to the next process.
				require.Equal(t, f.Fingerprint.String(), parse(t, f.Fingerprint.String()).String())
				_, err := w.Score(f.Fingerprint)
				require.NoError(t, err)
				require.True(t, f.Rate >= 0 && f.Limit >= 0 && f.Limit <= 10_000_000, "%+v", f)
				require.True(t, f.ExcessShare >= 0 && f.ExcessShare <= 1 && f.NormalShare >= 0 && f.NormalShare <= 1, "%+v", f)
			}
		}
	})
}

func TestASteadyServiceIsNotTakenForPartOfAFloodSoonAfterTheStart(t *testing.T) {
	clocks := func(perSecond int) stream {
		return stream{perSecond, traffic.Flood(traffic.Internet4, func(_ traffic.Rand, h *packet.Header) { h.DstPort, h.Length = 123, 76 })}
	}
	w := newWatch(t, fingerprint.DetectorOptions{})
	require.Empty(t, w.run(3*time.Second, visitors, clocks(2000)))
	findings := w.run(5*time.Second, visitors, clocks(2000), flood(40_000))
	require.Len(t, findings, 1)
	require.False(t, findings[0].Fingerprint.Match(clocks(0).source(w.random).Header))
	require.Len(t, w.run(time.Second, visitors, clocks(8000), flood(40_000)), 2, "unless it swells too")
}

func TestAFloodsRuleLeavesNewVisitorsQueriesAlone(t *testing.T) {
	to := func(port uint16, shortest, longest int, payload func(traffic.Rand) [8]byte) traffic.Source {
		return func(r traffic.Rand) traffic.Packet {
			p := traffic.FixedLengthFlood(r.Between(shortest, longest))(r)
			p.Header.Dst = netip.AddrFrom4([4]byte{203, 0, 113, 1})
			p.Header.DstPort, p.Header.Payload, p.Header.PayloadLen = port, payload(r), 8
			return p
		}
	}
	zeros := to(443, 700, 700, func(traffic.Rand) [8]byte { return [8]byte{} })
	queries := to(53, 58, 78, func(r traffic.Rand) [8]byte { return [8]byte{byte(r.IntN(256)), byte(r.IntN(256)), 1, 0, 0, 1} })
	earlier := stream{2000, func(r traffic.Rand) traffic.Packet {
		for {
			if p := visitors.source(r); p.Header.DstPort != 53 {
				p.Header.Payload[7] |= 1 // so that zeros there, which the other two share, tell a flood
				return p
			}
		}
	}}
	for _, rate := range []int{20, 40, 100, 200, 300} {
		w := newWatch(t, fingerprint.DetectorOptions{MinRate: 500})
		require.Empty(t, w.run(4*time.Second, earlier))
		findings := w.run(time.Second, earlier, stream{2000, zeros}, stream{rate, queries})
		require.NotEmpty(t, findings)
		for _, f := range findings {
			query := queries(w.random).Header
			require.False(t, f.Fingerprint.Match(query), "%v, beside %d queries a second", f.Fingerprint, rate)
		}
		findings = w.run(time.Second, earlier, stream{2000, zeros}, stream{2000, queries})
		require.Len(t, findings, 2, "queries that pass the floor by themselves are a flood")
	}
}
