package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

const floodRate = 40_000

// flood sends until the returned function is called, which returns the number sent.
func (l *lab) flood(source traffic.Source) (stop func() int) {
	ctx, cancel := context.WithCancel(l.t.Context())
	sent := make(chan int, 1)
	go func() {
		n, err := l.Flood(ctx, floodRate, patience, source.Frames(1))
		assert.NoError(l.t, err)
		sent <- n
	}()
	stop = sync.OnceValue(func() int {
		cancel()
		return <-sent
	})
	l.t.Cleanup(func() { stop() })
	return stop
}

func TestASiteStaysUpThroughAFlood(t *testing.T) {
	l := newLab(t)
	gtlsclient, tcpdump := testlab.Program(t, "gtlsclient"), testlab.Program(t, "tcpdump")
	l.serve("{}")
	crowd := visitor.StartCrowd(t.Context(), l.Outside, page, page4, page6)
	l.await("a baseline", func() bool { return l.packets().NormalRate > 0 })
	require.Zero(t, l.packets().FloodsFound)

	stop := l.flood(traffic.FixedLengthFlood(1240))
	l.await("a rule", func() bool { return len(l.packets().Floods) > 0 })
	dropped, passed, loaded := l.packets().Dropped, l.strayUDP(), crowd.Loaded()
	require.NotZero(t, passed, "the flood reached the network stack before the rule")

	require.NoError(t, os.Mkdir(l.path("downloads"), 0o700))
	l.mustRun(l.Outside, gtlsclient, "-q", "--exit-on-all-streams-close", "--download=downloads", "192.0.2.1", "443", page4)
	downloaded, err := os.ReadFile(l.path("downloads/page.html"))
	require.NoError(t, err)
	assert.True(t, page == string(downloaded), "gtlsclient got another page")

	// A capture shows the packets that the filter drops, which tcpdump on the interface cannot see.
	l.mustRun(l.Edge, "edge-node", "capture", "flood.pcap", "--data-dir", "state", "--count", "50", "--filter", "src=240.0.0.0/4")
	listing := l.mustRun(l.Edge, tcpdump, "-qnr", "flood.pcap", "-Z", "root")
	assert.Equal(t, 50, strings.Count(listing, ": UDP, length 1212\n"), listing)

	l.await("more of the flood", func() bool { return l.packets().Dropped > dropped+100_000 && crowd.Loaded() > loaded+200 })
	stop()
	assert.Empty(t, crowd.Stop())
	after := l.packets()
	dropped, passed = after.Dropped-dropped, l.strayUDP()-passed
	t.Logf("after the rule, %d flood packets were dropped and %d passed; visitors loaded %d pages", dropped, passed, crowd.Loaded()-loaded)
	assert.GreaterOrEqual(t, float64(dropped)/float64(dropped+passed), 0.99)
	assert.Contains(t, after.Floods[0].Fingerprint, "proto=udp & length=1240")
	assert.Regexp(t, `drop, sparing connections +proto=udp & length=1240`, l.mustRun(l.Edge, "edge-node", "status", "--data-dir", "state"))
	assert.Contains(t, l.metrics(), "\nforeshore_flood_rules 1\n")
}

func TestAFastUploadIsNotAFlood(t *testing.T) {
	l := newLab(t)
	l.serve("{floods: {min_rate: 500}}")
	body := make([]byte, 16<<20)
	for _, protocol := range visitor.Protocols {
		v := visitor.New(protocol, l.Outside)
		defer v.Close()
		// The detector needs time as well as packets.
		for began := time.Now(); time.Since(began) < time.Second; {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "https://192.0.2.1:443/upload", bytes.NewReader(body))
			require.NoError(t, err)
			response, err := v.RoundTrip(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Less(t, response.StatusCode, 300)
		}
	}
	after := l.packets()
	assert.Greater(t, after.Packets, uint64(30_000))
	assert.Zero(t, after.FloodsFound)
}

func TestPinnedRulesOutliveTheNode(t *testing.T) {
	l := newLab(t)
	pin := "pin_path: " + testlab.RequireBPFFS(t) + "/edge"
	l.write("blocked.txt", "240.0.0.0/5\n")
	packets := "{" + pin + ", rules: [{id: blocked, sources_file: blocked.txt, match: proto=udp, action: drop}]}"
	passedOf := func(count int) uint64 {
		before, next := l.strayUDP(), traffic.Flood(traffic.Internet4, func(_ traffic.Rand, h *packet.Header) { h.DstPort = 9 }).Frames(1)
		wire, err := l.Outside.OpenWire()
		require.NoError(t, err)
		defer wire.Close()
		for range count {
			require.NoError(t, wire.Send(next(nil)))
		}
		conn, err := l.Outside.DialContext(t.Context(), "tcp", "192.0.2.1:1") // its refusal follows the packets
		require.Error(t, err, conn)
		return l.strayUDP() - before
	}
	require.NotZero(t, passedOf(100))

	node := l.serve(packets)
	assert.Zero(t, passedOf(100))
	assert.Contains(t, l.metrics(), `foreshore_packet_rule_dropped_total{rule="blocked"} 100`)
	require.NoError(t, node.Process.Kill())
	require.Error(t, node.Wait())
	assert.Zero(t, passedOf(100), "after a crash")

	output, err := l.run(l.Edge, "edge-node", l.serveArgs("{"+pin+", rules: [{id: typo, match: prot=udp, action: drop}]}")...)
	require.Error(t, err)
	assert.Contains(t, output, "edge.yaml:8:")
	assert.Zero(t, passedOf(100), "after a refused configuration")

	l.serve("{" + pin + "}")
	assert.NotZero(t, passedOf(100), "after the rule was taken out")
}

func TestNoRuleCutsOffTheAdminListener(t *testing.T) {
	l := newLab(t)
	l.serve("{rules: [{id: all-tcp, match: proto=tcp, action: drop}]}")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := l.Outside.DialContext(ctx, "tcp", "192.0.2.1:443")
	require.Error(t, err)
	assert.Regexp(t, `foreshore_packet_rule_dropped_total\{rule="all-tcp"\} [1-9]`, l.metrics())
}

func TestAnInterruptedCaptureIsValid(t *testing.T) {
	l := newLab(t)
	l.serve("{floods: {mode: log}}")
	l.flood(traffic.FixedLengthFlood(600))
	capture := l.start(l.Edge, "edge-node", "capture", "out.pcap", "--data-dir", "state", "--duration", "1h", "--count", "10000000")
	l.await("packets in the file, and a rule", func() bool {
		info, err := os.Stat(l.path("out.pcap"))
		return err == nil && info.Size() > 100_000 && len(l.packets().Floods) > 0
	})
	require.NoError(t, capture.Process.Signal(os.Interrupt))
	require.NoError(t, capture.Wait())
	assert.Regexp(t, `^packets +[1-9]\d\d+ `, l.mustRun(l.Edge, "edge-node", "replay", "out.pcap"))

	assert.Equal(t, "count", l.packets().Floods[0].Action)
	assert.Zero(t, l.packets().Dropped)
}

func TestTheSwitchForFloods(t *testing.T) {
	l := newLab(t)
	l.serve("{floods: {mode: log}}")
	l.flood(traffic.FixedLengthFlood(600))
	l.await("a rule", func() bool { return len(l.packets().Floods) > 0 })
	require.Zero(t, l.packets().Dropped)

	l.mustRun(l.Edge, "edge-node", "switch", "floods", "on", "--everywhere", "--data-dir", "state")
	l.await("packets to be dropped", func() bool { return l.packets().Dropped > 0 })
	l.mustRun(l.Edge, "edge-node", "switch", "floods", "off", "--data-dir", "state")
	before := l.packets()
	l.await("more of the flood", func() bool { return l.packets().Packets > before.Packets+1000 })
	assert.Equal(t, before.Dropped, l.packets().Dropped)
	assert.Equal(t, "count", l.packets().Floods[0].Action)
}

func TestDemoUsesRealXDPWhenItCan(t *testing.T) {
	l := newLab(t)
	output := l.mustRun(l.Outside, "edge-node", "demo", "--once")
	assert.Contains(t, output, "Real XDP, in native mode")
	assert.Regexp(t, `The kernel dropped [1-9]\d+ of \d+ flood packets. Visitors loaded [1-9]\d* pages, and 0 failed.`, output)
}
