package regex

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/regex/internal/meta"
	"github.com/foreshore-go/foreshore/regex/internal/parse"
)

// cacheSizes run from the default, through ones that keep flushing, to none at all.
var cacheSizes = []int{defaultScanMemory, 8 << 10, 1 << 10, 200, 0}

// withCache returns a copy of re that has only cacheBytes beyond what a scan cannot do without.
func withCache(t testing.TB, re *Regexp, cacheBytes int) *Regexp {
	scratch, err := newPool(re.engine, Options{ScanBytes: re.engine.FixedBytes() + cacheBytes})
	require.NoError(t, err)
	return &Regexp{pattern: re.pattern, names: re.names, engine: re.engine, scratch: scratch}
}

func setWithCache(t testing.TB, set *Set, cacheBytes int) *Set {
	scratch, err := newPool(set.engine, Options{ScanBytes: set.engine.FixedBytes() + cacheBytes})
	require.NoError(t, err)
	return &Set{engine: set.engine, scratch: scratch}
}

func (re *Regexp) fallbacks() meta.Fallbacks {
	slot := re.scratch.Get()
	defer re.scratch.Put(slot)
	return slot.Value.Fallbacks
}

func (s *Set) fallbacks() meta.Fallbacks {
	slot := s.scratch.Get()
	defer s.scratch.Put(slot)
	return slot.Value.Fallbacks
}

func mustCompile(t testing.TB, pattern string, opts Options) *Regexp {
	re, err := Compile(pattern, opts)
	require.NoError(t, err, "%#q", pattern)
	return re
}

func mustCompileSet(t testing.TB, patterns []string, opts Options) *Set {
	set, err := CompileSet(patterns, opts)
	require.NoError(t, err)
	return set
}

// oracle is package regexp. For byte mode it is handed each byte as a character.
type oracle struct {
	re       *regexp.Regexp
	byteMode bool
}

func newOracle(pattern string, byteMode bool) (oracle, error) {
	if byteMode {
		pattern = parse.Widen(pattern)
	}
	re, err := regexp.Compile(pattern)
	return oracle{re, byteMode}, err
}

func (o oracle) submatches(text []byte) []int {
	if !o.byteMode {
		return o.re.FindSubmatchIndex(text)
	}
	widened := parse.Widen(string(text))
	bounds := o.re.FindStringSubmatchIndex(widened)
	for i, bound := range bounds {
		if bound > 0 {
			bounds[i] = utf8.RuneCountInString(widened[:bound])
		}
	}
	return bounds
}

const plenty Budget = 1 << 60

// checkRegexp holds every method of re to want, and its work to WorstCost.
func checkRegexp(t testing.TB, re *Regexp, text []byte, want []int) {
	bound := Budget(re.WorstCost() * (len(text) + 1))
	matchBudget, submatchBudget := bound, bound
	matched, matchErr := re.MatchBudget(text, &matchBudget)
	submatches, submatchErr := re.AppendSubmatchIndexBudget(nil, text, &submatchBudget)
	found := re.FindIndex(text)
	if matchErr != nil || submatchErr != nil {
		t.Fatalf("%#q on %q cost more than WorstCost allows", re, text)
	}
	if matched != (want != nil) || !slices.Equal(submatches, want) || !slices.Equal(found, want[:min(len(want), 2)]) {
		t.Fatalf("%#q on %q: match %v, find %v, submatches %v; want %v", re, text, matched, found, submatches, want)
	}
}

func checkSet(t testing.TB, set *Set, patterns []string, text []byte, want []int) {
	budget := Budget(set.WorstCost() * (len(text) + 1))
	got, err := set.AppendMatchesBudget(nil, text, &budget)
	if err != nil {
		t.Fatalf("%#q on %q cost more than WorstCost allows", patterns, text)
	}
	for id, pattern := range patterns {
		if slices.Contains(got, id) != slices.Contains(want, id) {
			t.Fatalf("%#q, number %d of a set, on %q: got %v, want %v", pattern, id, text, got, want)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	// Subsets of any density, some shorter than the set and some longer.
	random := rand.New(rand.NewPCG(uint64(len(text)), uint64(len(want))))
	among := make([]uint64, len(patterns)/64+random.IntN(3))
	for i := range among {
		among[i] = random.Uint64()
		for range random.IntN(4) {
			among[i] &= random.Uint64()
		}
	}
	want = slices.DeleteFunc(slices.Clone(want), func(id int) bool { return id/64 >= len(among) || among[id/64]>>(id%64)&1 == 0 })
	if got, _ = set.AppendMatchesAmong(nil, text, among, nil); !slices.Equal(got, want) {
		t.Fatalf("%#q among %x on %q: got %v, want %v", patterns, among, text, got, want)
	}
}

// compareWithOracle checks patterns, alone and as a set, with every size of
// cache. It adds the fallbacks that ran to tally.
func compareWithOracle(t testing.TB, patterns []string, texts [][]byte, byteMode bool, tally *meta.Fallbacks) {
	count := func(f meta.Fallbacks) {
		tally.Split += f.Split
		tally.BitNFA += f.BitNFA
		tally.NFA += f.NFA
		tally.Backtrack += f.Backtrack - f.Pike // only those that it finished
		tally.Pike += f.Pike
	}
	matching := make([][]int, len(texts))
	for id, pattern := range patterns {
		o, err := newOracle(pattern, byteMode)
		require.NoError(t, err)
		wants := make([][]int, len(texts))
		for i, text := range texts {
			if wants[i] = o.submatches(text); wants[i] != nil {
				matching[i] = append(matching[i], id)
			}
		}
		compiled := mustCompile(t, pattern, Options{Bytes: byteMode})
		for _, size := range cacheSizes {
			re := withCache(t, compiled, size)
			for i, text := range texts {
				checkRegexp(t, re, text, wants[i])
			}
			count(re.fallbacks())
		}
	}
	compiled := mustCompileSet(t, patterns, Options{Bytes: byteMode})
	for _, size := range cacheSizes {
		set := setWithCache(t, compiled, size*len(patterns)/4)
		for i, text := range texts {
			checkSet(t, set, patterns, text, matching[i])
		}
		count(set.fallbacks())
	}
}
