package regex

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

func TestAWarmScanAllocatesNothing(t *testing.T) {
	patterns := []string{outagePattern, `(?i)\bselect\b`, `a[ab]{20}c`, `a[ab]{80}c`, `(\w+)é$`, `^(.*)(x+) `}
	for c := range 12 {
		patterns = append(patterns, fmt.Sprintf(`[a-e]\s[%c-z]`, 'a'+c))
	}
	text := []byte("1; SELECT x=é " + string(randomText(1, "ab", 300)) + "c xx café")
	asString := string(text)
	ints := make([]int, 0, 64)
	phrases, err := CompilePhrases([]string{"select", "café"}, PhraseOptions{})
	require.NoError(t, err)

	for _, cacheBytes := range cacheSizes {
		set := setWithCache(t, mustCompileSet(t, patterns, Options{}), cacheBytes)
		scans := map[string]func(){
			"set":     func() { ints = set.AppendMatches(ints[:0], text) },
			"phrases": func() { phrases.Find(text) },
		}
		for _, pattern := range patterns[:6] {
			re := withCache(t, mustCompile(t, pattern, Options{}), cacheBytes)
			scans[pattern] = func() {
				budget := plenty
				re.Match(text)
				re.MatchString(asString)
				ints, _ = re.AppendSubmatchIndexBudget(ints[:0], text, &budget)
			}
		}
		for name, scan := range scans {
			for range 10 {
				scan()
			}
			assert.Zero(t, alloctest.Count(scan), "%s with cache %d", name, cacheBytes)
		}
	}
}

func randomText(seed uint64, alphabet string, length int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Each of these has millions of states, and random text visits them at will.
func explosivePatterns() (patterns []string) {
	for n := range 12 {
		patterns = append(patterns, fmt.Sprintf(`a([ab]{%d})\w\d`, 20+7*n))
	}
	return patterns
}

func TestMemoryStaysWithinItsBudget(t *testing.T) {
	compilers := map[string]func(Options) func([]byte){
		"set": func(opts Options) func([]byte) {
			set := mustCompileSet(t, explosivePatterns(), opts)
			return func(text []byte) { set.AppendMatches(nil, text) }
		},
		"regexp": func(opts Options) func([]byte) {
			re := mustCompile(t, `([ab]*)a([ab]{70})(\w+)\d`, opts)
			return func(text []byte) { re.FindSubmatchIndex(text) }
		},
	}
	for _, tc := range []struct {
		name       string
		opts       Options
		goroutines int
		limit      int
	}{
		{"one scan", Options{ScanBytes: 512 << 10}, 1, 512 << 10},
		{"a crowd", Options{ScanBytes: 256 << 10, MemoryBytes: 768 << 10}, 60, 768 << 10},
	} {
		for kind, compile := range compilers {
			t.Run(tc.name+", "+kind, func(t *testing.T) {
				crowd := func(scan func([]byte)) {
					var group sync.WaitGroup
					for i := range tc.goroutines {
						group.Go(func() {
							for round := range max(20/tc.goroutines/thinning, 1) {
								scan(append(randomText(uint64(i*100+round), "ab", 8000/min(thinning, 2)), '1'))
							}
						})
					}
					group.Wait()
				}
				crowd(func([]byte) { runtime.Gosched() }) // the runtime keeps what goroutines took
				scan := compile(tc.opts)
				before := liveHeap()
				crowd(scan)
				grown := liveHeap() - before
				runtime.KeepAlive(scan)
				const slack = 48 << 10 // the heap rounds sizes up
				assert.Less(t, grown, tc.limit+slack)
				assert.Greater(t, grown, 128<<10, "the texts should have filled the cache")
			})
		}
	}
}

func TestTheDefaultBudgetHolds(t *testing.T) {
	// Many classes make each state large, so that a few thousand fill the budget.
	var wide []string
	for char := rune(0x4e00); char < 0x4e00+2000; char++ {
		wide = append(wide, string(char))
	}
	set := mustCompileSet(t, append(explosivePatterns(), strings.Join(wide, "")), Options{})
	before := liveHeap()
	assert.Len(t, set.AppendMatches(nil, append(randomText(1, "ab", 8000), strings.Repeat("a", 100)+"1"...)), 12)
	assert.InDelta(t, 15.5*(1<<20), liveHeap()-before, 0.5*(1<<20))
	runtime.KeepAlive(set)
}

func TestConcurrentScansAgreeWithRegexp(t *testing.T) {
	patterns, texts := newGenerator(7, false).corpus(t, 40, 60)
	opts := Options{ScanBytes: 64 << 10, MemoryBytes: 3 * 64 << 10}
	set, re := mustCompileSet(t, patterns, opts), mustCompile(t, `(\w+)(.*)(?:=|é)`, opts)
	wantIDs, wantBounds := make([][]int, len(texts)), make([][]int, len(texts))
	for i, text := range texts {
		wantBounds[i] = regexp.MustCompile(re.String()).FindSubmatchIndex(text)
		for id, pattern := range patterns {
			if regexp.MustCompile(pattern).Match(text) {
				wantIDs[i] = append(wantIDs[i], id)
			}
		}
	}
	var group sync.WaitGroup
	for range 32 {
		group.Go(func() {
			for i, text := range texts {
				assert.Equal(t, wantIDs[i], set.AppendMatches(nil, text))
				assert.Equal(t, wantBounds[i], re.FindSubmatchIndex(text))
			}
		})
	}
	group.Wait()
}
