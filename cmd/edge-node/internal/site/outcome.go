package site

import "strings"

// cacheOutcome is what this data centre's cache did with a request. Nodes send each other these numbers.
type cacheOutcome int

const (
	notCached cacheOutcome = iota // the request did not get that far
	hit
	stale
	revalidated
	collapsed
	miss
	bypass
	cancelled
)

var cacheOutcomes = [...]string{hit: "hit", stale: "stale", revalidated: "revalidated", collapsed: "collapsed", miss: "miss", bypass: "bypass"}

// outcomeOf reads the last member of a Cache-Status.
func outcomeOf(lines []string) cacheOutcome {
	if len(lines) == 0 {
		return notCached
	}
	line := lines[len(lines)-1]
	_, parameters, _ := strings.Cut(line[strings.LastIndexByte(line, ',')+1:], ";")
	has := func(text string) bool { return strings.Contains(parameters, text) }
	switch isHit := strings.HasPrefix(parameters, " hit"); {
	case isHit && !has("ttl=-") && !strings.HasSuffix(parameters, "ttl=0"):
		return hit
	case isHit, has("stale-if-error"):
		return stale
	case has("collapsed"):
		return collapsed
	case has("fwd-status=304"):
		return revalidated
	case has("fwd=bypass"), has("fwd=method"):
		return bypass
	case has("detail=cancelled"):
		return cancelled
	}
	return miss
}
