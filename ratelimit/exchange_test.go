package ratelimit_test

import (
	"encoding/hex"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/ratelimit"
)

var secret = []byte("sixteen bytes or more")

type server struct {
	*ratelimit.Limiter
	table *ratelimit.Table
}

func newServer(t testing.TB, opts ratelimit.Options) server {
	opts.Table, opts.Name = newTable(t, ratelimit.TableOptions{MemoryBytes: 1 << 20, Secret: secret}), "login"
	return server{newLimiter(t, opts), opts.Table}
}

func exchange(t *testing.T, servers ...server) {
	for i, from := range servers {
		message := from.table.AppendCounts(nil, 1000)
		for j, to := range servers {
			if i != j {
				require.NoError(t, to.table.MergeCounts(message))
			}
		}
	}
}

func TestServersShareALimitAndFallBackToTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var servers []server
		for range 3 {
			time.Sleep(1234 * time.Millisecond) // so that their clocks differ
			servers = append(servers, newServer(t, ratelimit.Options{Requests: 100, Period: 10 * time.Second}))
		}
		period := func(isConnected bool) (allowed int) {
			for i := range 1000 {
				allowed += allowedOf(1, servers[i%3].Limiter, "ann")
				if time.Sleep(10 * time.Millisecond); i%5 != 0 {
					continue
				} else if isConnected {
					exchange(t, servers...)
					continue
				}
				for _, s := range servers {
					exchange(t, s)
				}
			}
			return allowed
		}
		for range 5 {
			assert.InDelta(t, 100, period(true), 10)
		}
		period(false)
		assert.InDelta(t, 300, period(false), 15, "in a partition")
		period(true)
		assert.InDelta(t, 100, period(true), 10, "once it has healed")
	})
}

func TestLateNewsIsNotHeldAgainstAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newServer(t, ratelimit.Options{Requests: 5}), newServer(t, ratelimit.Options{Requests: 5})
		allowedOf(5, a.Limiter, "ann")
		time.Sleep(50 * time.Second)
		exchange(t, a, b)
		assert.Equal(t, ratelimit.Decision{RetryAfter: 10 * time.Second}, b.Allow("ann"))
		assert.Empty(t, b.table.AppendCounts(nil, 1000), "what was heard is not repeated")

		allowedOf(5, a.Limiter, "bob")
		time.Sleep(time.Minute)
		assert.Empty(t, a.table.AppendCounts(nil, 1000))
	})
}

func TestABlockReachesOtherServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := ratelimit.Options{Requests: 2, BlockFor: time.Hour}
		a, b := newServer(t, opts), newServer(t, opts)
		allowedOf(3, a.Limiter, "ann")
		exchange(t, a, b)
		time.Sleep(20 * time.Minute)
		assert.Equal(t, ratelimit.Decision{RetryAfter: 40 * time.Minute}, b.Allow("ann"))
	})
}

func TestBusyKeysGoFirstAndNoneIsLost(t *testing.T) {
	opts := ratelimit.Options{Requests: 8, Period: time.Hour}
	a, b := newServer(t, opts), newServer(t, opts)
	for i := range 2000 {
		a.Allow(strconv.Itoa(i))
	}
	allowedOf(8, a.Limiter, "busy")
	exchange(t, a, b)
	assert.False(t, b.Allow("busy").Allowed)
	for message := []byte("kept"); ; {
		if message = a.table.AppendCounts(message[:4], 200); len(message) == 4 {
			break
		}
		require.LessOrEqual(t, len(message), 204)
		require.NoError(t, b.table.MergeCounts(message[4:]))
	}
	for i := range 2000 {
		require.Equal(t, 6, b.Allow(strconv.Itoa(i)).Remaining)
	}
}

// firstVersion has three requests of "ann" under a limit of a minute, made a second before.
const firstVersion = "01f5207b0ef3195b3857bab38de0e1c90303c0843d00"

func TestTheFirstVersionIsStillWrittenAndRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newServer(t, ratelimit.Options{Requests: 5}), newServer(t, ratelimit.Options{Requests: 5})
		allowedOf(3, a.Limiter, "ann")
		time.Sleep(time.Second)
		message := a.table.AppendCounts(nil, 1000)
		assert.Equal(t, firstVersion, hex.EncodeToString(message))
		require.NoError(t, b.table.MergeCounts(message))
		assert.Equal(t, 1, b.Allow("ann").Remaining)
	})
}

func TestBadMessagesChangeNothing(t *testing.T) {
	good, err := hex.DecodeString(firstVersion)
	require.NoError(t, err)
	s := newServer(t, ratelimit.Options{Requests: 5})
	for want, message := range map[string][]byte{
		"version 2":                 slices.Concat([]byte{2}, good[1:]),
		"3 bytes":                   good[:3],
		"another Secret":            slices.Concat(good[:1], []byte("mark"), good[5:]),
		"record 1 is cut off":       good[:len(good)-1],
		"record 2 is cut off":       slices.Concat(good, []byte{1}),
		"record 2 has a value out ": slices.Concat(good, make([]byte, 12)),
	} {
		err := s.table.MergeCounts(message)
		assert.ErrorIs(t, err, ratelimit.ErrFormat)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, s.table.Stats().Keys)
}

func FuzzMergeCounts(f *testing.F) {
	good, err := hex.DecodeString(firstVersion)
	require.NoError(f, err)
	f.Add(good)
	f.Add(slices.Concat(good[:13], []byte{1, 0xff, 0xff, 0xff, 0xff, 0x0f, 7, 0x7f}, good[5:]))
	f.Fuzz(func(t *testing.T, message []byte) {
		table := newTable(t, ratelimit.TableOptions{MemoryBytes: 64 << 10, Secret: secret})
		if err := table.MergeCounts(message); err != nil {
			require.ErrorIs(t, err, ratelimit.ErrFormat)
			require.Zero(t, table.Stats().Keys)
		}
		require.Empty(t, table.AppendCounts(nil, 1000))
		d := newLimiter(t, ratelimit.Options{Requests: 5, BlockFor: time.Hour, Table: table, Name: "login"}).Allow("ann")
		require.Equal(t, d.Allowed, d.RetryAfter == 0)
		require.True(t, d.RetryAfter >= 0 && d.Remaining >= 0 && d.Remaining < 5, d)
	})
}
