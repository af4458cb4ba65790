package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/foreshore-go/foreshore/forwarding"
)

// A run that goes well never shows that its checks can fail, so these do.

func TestOnlyTheRightBytesPass(t *testing.T) {
	const path = productPath + "7"
	right := page(path, 0)
	assert.True(t, isRight(path, "", right, 0, 0))
	for _, wrong := range []string{"", right[:len(right)-1], right[:len(right)-1] + "!", right + "0", page(productPath+"8", 0)} {
		assert.False(t, isRight(path, "", wrong, 0, 0))
	}
	assert.False(t, isRight(orderPath, "basket=1", "basket=2", 0, 0))
	assert.True(t, isRight(pricesPath, "", page(pricesPath, 0), 0, 1), "before the purge has ended")
	assert.False(t, isRight(pricesPath, "", page(pricesPath, 0), 1, 1), "after it")
}

func TestADeathExcusesOnlyTheVictimsOwnFlows(t *testing.T) {
	table, err := forwarding.NewTable([]forwarding.Server{
		{ID: 1, Addr: netip.MustParseAddr("192.0.2.1")}, {ID: 2, Addr: netip.MustParseAddr("192.0.2.2")},
	}, forwarding.TableOptions{Buckets: 64})
	require.NoError(t, err)
	dc, at := &dataCentre{}, time.Now()
	victim, survivor := &node{dc: dc}, &node{dc: dc}
	for name, c := range map[string]struct {
		bucketOf forwarding.ServerID
		holder   *node
		alter    func(*failure)
		want     [3]int // broken, turned away, others
	}{
		"its connection":            {2, victim, nil, [3]int{1, 0, 0}},
		"a new one in its bucket":   {1, nil, nil, [3]int{0, 1, 0}},
		"a new one in another":      {2, nil, nil, [3]int{0, 0, 1}},
		"a second hop's connection": {1, survivor, nil, [3]int{0, 0, 1}},
		"before the kill":           {1, victim, func(f *failure) { f.ended = at.Add(-time.Second) }, [3]int{0, 0, 1}},
		"after the buckets moved":   {1, nil, func(f *failure) { f.opened = at.Add(time.Hour) }, [3]int{0, 0, 1}},
		"after the restart":         {1, victim, func(f *failure) { f.opened = at.Add(time.Hour) }, [3]int{0, 0, 1}},
		"in the other data centre":  {1, nil, func(f *failure) { f.dc = &dataCentre{} }, [3]int{0, 0, 1}},
		"a wrong answer":            {1, victim, func(f *failure) { f.cause = errWrongAnswer }, [3]int{0, 0, 1}},
	} {
		f, flows := &failure{dc: dc, ended: at.Add(time.Second), cause: errors.New("reset")}, new(flowBook)
		for f.serial == 0 || table.Lookup(f.Flow).First != c.bucketOf {
			f.flow = flows.open(forwarding.TCP, netip.MustParseAddr("198.51.100.2"), netip.MustParseAddrPort("203.0.113.1:443"))
		}
		if c.alter != nil {
			c.alter(f)
		}
		d := death{
			victim: victim, id: 1, at: at, replaced: at.Add(time.Minute),
			tables: map[string]*forwarding.Table{forwarding.TCP.String(): table}, holders: map[string]*node{greeting(f.flow): c.holder},
		}
		broken, turnedAway, others := d.sort([]error{f})
		assert.Equal(t, c.want, [3]int{broken, turnedAway, len(others)}, name)
	}
}

type readerConn struct {
	net.Conn
	reader io.Reader
}

func (c readerConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func TestOnlyAGracefulGoAwayDismisses(t *testing.T) {
	for code, want := range map[http2.ErrCode]*uint32{http2.ErrCodeNo: new(uint32(5)), http2.ErrCodeInternal: nil} {
		var lookalike, stream bytes.Buffer
		framer := http2.NewFramer(&stream, nil)
		require.NoError(t, errors.Join(
			http2.NewFramer(&lookalike, nil).WriteGoAway(1, http2.ErrCodeNo, nil),
			framer.WriteSettingsAck(), framer.WriteGoAway(5, code, []byte("why")), framer.WriteData(1, true, lookalike.Bytes()),
		))
		for _, reader := range []io.Reader{bytes.NewReader(stream.Bytes()), iotest.OneByteReader(bytes.NewReader(stream.Bytes()))} {
			watcher := &goAwayWatcher{Conn: readerConn{reader: reader}}
			_, err := io.Copy(io.Discard, watcher)
			require.NoError(t, err)
			assert.Equal(t, want, watcher.lastStream.Load())
		}
	}
}

func TestGrowthIsToldFromWarmingUpAndFromSpikes(t *testing.T) {
	for i, g := range gauges {
		judge := func(value func(sample int) int) error {
			history := make([]reading, samples)
			for sample := range history {
				history[sample][i] = float64(value(sample)) * g.unit
			}
			return judgeGrowth(io.Discard, []*node{{name: "porto-1"}}, [][]reading{history})
		}
		assert.NoError(t, judge(func(sample int) int { return 5 * min(sample, 25) }), "warming up")
		assert.NoError(t, judge(func(sample int) int { return 100 + sample%5/4*10*sample }), "spikes")
		assert.ErrorContains(t, judge(func(sample int) int { return 100 + sample }), "porto-1 is not flat: "+g.title)
	}
}
