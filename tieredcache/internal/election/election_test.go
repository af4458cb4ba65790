package election

import (
	"encoding/hex"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ms  = time.Millisecond
	day = 24 * time.Hour
)

var start = time.Unix(1_800_000_000, 0)

// simulate runs data centres for some days, and returns each choice with the hour in which it was made.
func simulate(days int, latency func(dataCentre string, hour int) time.Duration) (changes []string, hours []int) {
	names := []string{"a", "b", "c"}
	samples := map[string]*Samples{"a": {}, "b": {}, "c": {}}
	board, plan, last := Board{Interval: time.Hour, Patience: 3 * time.Minute}, new(Plan), ""
	for minute := range days * 24 * 60 {
		now := start.Add(time.Duration(minute) * time.Minute)
		for _, name := range names {
			if samples[name].Due(now, day) {
				samples[name].Add(now, day, latency(name, minute/60))
			}
			if median, ok := samples[name].Median(); ok {
				board.Post(now, name, Report{"origin": median})
			}
		}
		plan = board.Decide(now, plan, []string{"origin"}, names)
		if c := plan.Choices["origin"]; c.Upper+c.Fallback != last {
			last = c.Upper + c.Fallback
			changes, hours = append(changes, last), append(hours, minute/60)
		}
	}
	return changes, hours
}

func TestTheLowestMedianWinsWithoutFlapping(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	usual := map[string]time.Duration{"a": 80 * ms, "b": 10 * ms, "c": 30 * ms}
	during := func(from, to int, name string, latency time.Duration) func(string, int) time.Duration {
		return func(dataCentre string, hour int) time.Duration {
			if (dataCentre == name || name == "all") && hour >= from && hour < to {
				return latency
			}
			return usual[dataCentre]
		}
	}
	for name, c := range map[string]struct {
		latency func(string, int) time.Duration
		changes []string
		hours   []int
	}{
		"a bad few hours change nothing":         {during(30, 38, "b", 500*ms), []string{"bc"}, []int{0}},
		"nor does an outage of the origin":       {during(30, 33, "all", Unreachable), []string{"bc"}, []int{0}},
		"a lasting change wins in half a window": {during(30, 999, "a", 2*ms), []string{"bc", "ab"}, []int{0, 42}},
		"a tier that cannot connect is replaced": {during(30, 35, "b", Unreachable), []string{"bc", "ca", "bc"}, []int{0, 30, 35}},
		"outliers do not count": {func(name string, _ int) time.Duration {
			if name == "b" && random.IntN(10) == 0 {
				return 3 * time.Second
			}
			return usual[name]
		}, []string{"bc"}, []int{0}},
		"near equals do not take turns": {func(name string, hour int) time.Duration {
			swing := time.Duration(hour/20%2*2-1) * ms / 2
			return map[string]time.Duration{"a": 20*ms + swing, "b": 20*ms - swing, "c": 90 * ms}[name]
		}, []string{"ab"}, []int{0}},
	} {
		changes, hours := simulate(5, c.latency)
		assert.Equal(t, c.changes, changes, name)
		assert.Equal(t, c.hours, hours, name)
	}
}

func TestAMissingReportIsWaitedFor(t *testing.T) {
	board, plan := Board{Interval: time.Hour, Patience: 3 * time.Minute}, new(Plan)
	decide := func(minute time.Duration, reports map[string]time.Duration) string {
		now := start.Add(minute * time.Minute)
		for name, latency := range reports {
			board.Post(now, name, Report{"origin": latency})
		}
		plan = board.Decide(now, plan, []string{"origin"}, []string{"far", "near"})
		return plan.Choices["origin"].Upper
	}
	far, both := map[string]time.Duration{"far": 90 * ms}, map[string]time.Duration{"far": 90 * ms, "near": ms}
	assert.Equal(t, []string{"", "", "far", "near"}, []string{decide(0, far), decide(2, far), decide(4, far), decide(5, both)})
	assert.Equal(t, []string{"near", "near", "near"}, []string{decide(7, far), decide(9, far), decide(11, far)}, "a tier that is away keeps its place")
	for minute := time.Duration(13); minute < 65; minute += 2 {
		decide(minute, far)
	}
	assert.Equal(t, "far", decide(65, far), "until the choice is revisited")
}

func TestAnOriginThatStartsLateIsSoonMeasured(t *testing.T) {
	var s Samples
	for second := range time.Duration(20) {
		if now := start.Add(second * time.Second); s.Due(now, day) {
			s.Add(now, day, map[bool]time.Duration{true: Unreachable, false: ms}[second < 10])
		}
	}
	median, _ := s.Median()
	assert.Equal(t, ms, median)
}

func TestSamplesAreBounded(t *testing.T) {
	var s Samples
	for range 10_000 {
		s.Add(start, day, ms)
	}
	assert.Less(t, len(s.taken), 300)
}

var message = Message{
	DataCentre: "a", Report: Report{"o:80": ms}, Made: start,
	Plan: &Plan{Made: start, Choices: map[string]Choice{"o:80": {"a", "b", ms, start, 2}}},
}

func TestWireFormatV1(t *testing.T) {
	assert.Equal(t, "026102086f3a383080897a8080a0bbd29df1fa310202086f3a38300261026280897a8080a0bbd29df1fa3104", hex.EncodeToString(message.Encode()))
	decoded, err := Decode(message.Encode())
	require.NoError(t, err)
	assert.Equal(t, message, decoded)
}

func FuzzDecode(f *testing.F) {
	f.Add(message.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Decode(data); err == nil {
			again, err := Decode(m.Encode())
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
	})
}
