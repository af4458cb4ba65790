package bots

import (
	"errors"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/regex"
)

const (
	scanMemory = 1 << 20
	// maxCost bounds regex.Set.WorstCost, with room for MaxSignals lists of a few words each.
	maxCost = 150_000

	memoSlots = 2048
	// One scan in replaceOdds takes a slot that is in use, so that random agents seldom push out the usual ones.
	replaceOdds = 16
)

// agentSet has a bit for each pattern.
type agentSet [(MaxSignals + 63) / 64]uint64

// agentMatcher remembers what recent User-Agents matched, since most requests bring one of a few hundred.
type agentMatcher struct {
	patterns *regex.Set
	seed     maphash.Seed
	memo     [memoSlots]atomic.Pointer[agentMemo]
}

type agentMemo struct {
	hash    uint64
	matched agentSet
}

func newAgentMatcher(patterns []string) (*agentMatcher, error) {
	set, err := regex.CompileSet(patterns, regex.Options{Bytes: true, ScanBytes: scanMemory})
	if err != nil {
		return nil, err
	}
	if set.WorstCost() > maxCost {
		return nil, errors.New("the user_agent patterns are too costly to run on every request: shorten them")
	}
	return &agentMatcher{patterns: set, seed: maphash.MakeSeed()}, nil
}

func (m *agentMatcher) match(agent string) agentSet {
	hash := maphash.String(m.seed, agent)
	slot := &m.memo[hash%memoSlots]
	known := slot.Load()
	if known != nil && known.hash == hash {
		return known.matched
	}
	matched := m.scan(agent)
	if known == nil || rand.IntN(replaceOdds) == 0 {
		slot.Store(&agentMemo{hash, matched})
	}
	return matched
}

type scanBuffers struct {
	agent   [maxAgent]byte
	matches [MaxSignals]int
}

var scans = sync.Pool{New: func() any { return new(scanBuffers) }}

func (m *agentMatcher) scan(agent string) (matched agentSet) {
	b := scans.Get().(*scanBuffers)
	defer scans.Put(b)
	for _, i := range m.patterns.AppendMatches(b.matches[:0], append(b.agent[:0], agent...)) {
		matched[i/64] |= 1 << (i % 64)
	}
	return matched
}
