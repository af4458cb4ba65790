package l4drop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/l4drop/internal/ruletest"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func agreesWithObviousEvaluation(t *testing.T, seed uint64, rules, packets int) (winners int) {
	r := traffic.NewRand(seed)
	set, err := ruletest.Random(r, rules, epoch)
	require.NoError(t, err)
	evaluator := evaluate(t, set.Rules...)
	seen := map[string]bool{}
	for range packets {
		h, established := r.Crowded(), r.IntN(3) == 0
		want, got := set.Evaluate(h, established), evaluator.Evaluate(epoch, h, established)
		if want != got {
			t.Fatalf("seed %d: got %+v, want %+v for %+v", seed, got, want, h)
		}
		seen[want.Rule] = true
	}
	require.Equal(t, set.Stats, evaluator.Stats().Rules, "seed %d", seed)
	return len(seen)
}

func TestIndexAgreesWithObviousEvaluation(t *testing.T) {
	seeds, winners := 90, 0
	if testing.Short() {
		seeds = 12
	}
	for seed := range uint64(seeds) {
		winners += agreesWithObviousEvaluation(t, seed, []int{1, 2, 5, 20, 60, 300}[seed%6], 1000)
	}
	require.Greater(t, winners, 6*seeds, "too few rules ever decide")
}

func FuzzIndex(f *testing.F) {
	f.Add(uint64(1), uint8(30))
	f.Fuzz(func(t *testing.T, seed uint64, rules uint8) { agreesWithObviousEvaluation(t, seed, int(rules)+1, 200) })
}

func evaluate(t *testing.T, rules ...l4drop.Rule) *l4drop.Evaluator {
	t.Helper()
	program, err := l4drop.Compile(rules)
	require.NoError(t, err)
	var evaluator l4drop.Evaluator
	evaluator.Set(program)
	return &evaluator
}
