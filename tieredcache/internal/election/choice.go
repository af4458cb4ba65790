package election

import "time"

// Choice is an origin's upper tier, and the runner-up.
type Choice struct {
	Upper, Fallback string
	// Latency is the upper tier's when the choice was last looked at, which was at Revisited.
	Latency   time.Duration
	Revisited time.Time
	// Among is the most data centres that it was ever made among.
	Among int
}

// Revisit returns the choice that should hold now, given the data centres' median latencies.
// It stands for the interval, unless its upper tier cannot connect, both of its tiers are gone, or
// more data centres take part than ever before.
func (c Choice) Revisit(now time.Time, interval time.Duration, latencies map[string]time.Duration) Choice {
	able := 0
	for _, latency := range latencies {
		if latency != Unreachable {
			able++
		}
	}
	upper, hasUpper := latencies[c.Upper]
	_, hasFallback := latencies[c.Fallback]
	due := now.Sub(c.Revisited) >= interval || upper == Unreachable || !hasUpper && !hasFallback || able > c.Among
	if !due || able == 0 { // if nobody can connect, the origin is at fault
		return c
	}
	next := Choice{Upper: best(latencies, c.Upper, ""), Revisited: now, Among: max(able, c.Among)}
	next.Fallback, next.Latency = best(latencies, c.Fallback, next.Upper), latencies[next.Upper]
	return next
}

// best keeps the holder unless another is faster by a tenth and by a millisecond, since each change empties a tier.
func best(latencies map[string]time.Duration, holder, excluded string) (name string) {
	lowest := Unreachable
	for candidate, latency := range latencies {
		if candidate != excluded && (latency < lowest || latency == lowest && candidate < name) {
			name, lowest = candidate, latency
		}
	}
	held, ok := latencies[holder]
	if ok && holder != excluded && held != Unreachable && held-lowest <= max(held/10, time.Millisecond) {
		return holder
	}
	return name
}
