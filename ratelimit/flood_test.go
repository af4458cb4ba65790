package ratelimit_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/ratelimit"
)

// due returns how many of the events that are spread evenly over a period fall in one of its ticks.
func due(events, tick, ticks int) int { return events*(tick+1)/ticks - events*tick/ticks }

func TestMillionsOfNewKeysNeitherGrowMemoryNorHarmAnyone(t *testing.T) {
	const limit, ticks, periods = 20, 600, 3
	flood, innocents, opts := 5_000_000, 10_000, ratelimit.Options{Requests: limit, Period: time.Minute}
	synctest.Test(t, func(t *testing.T) {
		if testing.Short() { // the same at a sixteenth
			flood, innocents = flood/16, innocents/16
			opts.Table, opts.Name = newTable(t, ratelimit.TableOptions{MemoryBytes: 1 << 20}), "short"
		}
		before := alloctest.Heap()
		limiter, err := ratelimit.New(opts)
		require.NoError(t, err)
		// The offenders send from 1.5 to 50 times the limit, and come when the table is long full.
		const offenders, late = 98, ticks / 5
		var got [offenders][periods]int
		strangers, refused := 0, 0
		for tick := range late + periods*ticks {
			rate := flood
			if tick >= ticks { // enough to keep the table full
				rate = flood / 10
			}
			for range due(rate, tick, ticks) {
				strangers++
				refused += 1 - allowedOf(1, limiter, strconv.Itoa(strangers))
			}
			// Each innocent sends one less than the limit: a burst of half in the same tick of each period, and the rest evenly.
			for i := range innocents {
				n := due(limit/2-1, tick+i, ticks)
				if (tick+i)%ticks == 0 {
					n += limit / 2
				}
				if n > 0 {
					refused += n - allowedOf(n, limiter, "innocent "+strconv.Itoa(i))
				}
			}
			for i := 0; i < offenders && tick >= late; i++ {
				got[i][(tick-late)/ticks] += allowedOf(due((i+3)*limit/2, tick-late, ticks), limiter, "offender "+strconv.Itoa(i))
			}
			time.Sleep(time.Minute / ticks)
		}
		held := alloctest.Heap() - before
		t.Logf("%d new keys, %.1f MB, %+v, the slowest and the fastest offender got %v and %v", strangers, float64(held)/1e6, limiter.Stats(), got[0], got[offenders-1])
		assert.Less(t, held, int64(32e6))
		assert.Zero(t, refused)
		assert.Greater(t, limiter.Stats().Uncounted, uint64(flood/2), "saturation shows")
		for i, got := range got {
			assert.LessOrEqual(t, got[0], 2*limit, "offender %d", i)
			assert.InEpsilonSlice(t, []int{limit, limit}, got[1:], 0.05, "offender %d", i)
		}
	})
}

func TestALimitOfOneIsOnlyDoubledByAFullTable(t *testing.T) {
	limiter := newLimiter(t, ratelimit.Options{Requests: 1, Period: time.Hour})
	for i := range 20_000 {
		require.True(t, limiter.Allow(strconv.Itoa(i)).Allowed)
		if i >= 10_000 && i%1000 == 0 {
			assert.LessOrEqual(t, allowedOf(10, limiter, "offender "+strconv.Itoa(i)), 2)
		}
	}
}
