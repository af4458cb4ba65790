package countmin

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadOptionsNameTheCause(t *testing.T) {
	for _, tt := range []struct {
		err  error
		want string
	}{
		{errorOf(New(Options{Width: -1})), "Width of -1"},
		{errorOf(New(Options{Width: math.MaxInt})), "1 GiB"},
		{errorOf(New(Options{Width: 1<<25 + 1, Depth: 4})), "between 1 and 33554432"},
		{errorOf(New(Options{Depth: -1})), "Depth of -1"},
		{errorOf(New(Options{Depth: 33})), "Depth of 33"},
		{errorOf(SizeFor(0, 0.1)), "above 0 and below 1"},
		{errorOf(SizeFor(0.1, 1)), "above 0 and below 1"},
		{errorOf(SizeFor(math.NaN(), 0.1)), "above 0 and below 1"},
		{errorOf(SizeFor(1e-300, 0.1)), "raise epsilon"},
		{errorOf(SizeFor(0.1, 1e-20)), "raise delta"},
		{errorOf(NewWindow(WindowOptions{Period: -time.Second})), "Period of -1s"},
		{errorOf(NewWindow(WindowOptions{Steps: -1})), "Steps is -1"},
		{errorOf(NewWindow(WindowOptions{Steps: 256})), "Steps is 256"},
		{errorOf(NewWindow(WindowOptions{Width: 1 << 23})), "between 1 and 4194304"},
		{errorOf(NewTopK(TopKOptions{K: -1})), "K of -1"},
		{errorOf(NewTopK(TopKOptions{K: 32769})), "K of 32769"},
		{errorOf(NewTopK(TopKOptions{MaxKeyBytes: -1})), "MaxKeyBytes of -1"},
		{errorOf(NewTopK(TopKOptions{MaxKeyBytes: 4097})), "MaxKeyBytes of 4097"},
		{errorOf(NewTopK(TopKOptions{MemoryBytes: 1000})), "100 keys of 64 bytes need at least"},
		{errorOf(NewTopK(TopKOptions{MemoryBytes: 1<<30 + 1})), "1 GiB"},
	} {
		assert.ErrorContains(t, tt.err, tt.want)
	}
}

func TestSeedsAreRandomByDefault(t *testing.T) {
	a, b := newSketch(t, Options{}).Options(), newSketch(t, Options{}).Options()
	assert.Equal(t, Options{Width: 4096, Depth: 4, Seed: a.Seed}, a)
	assert.NotEqual(t, a.Seed, b.Seed)
	assert.NotEqual(t, newTopK(t, TopKOptions{}).seed, newTopK(t, TopKOptions{}).seed)
	assert.NotEqual(t, newWindow(t, WindowOptions{}).options.Seed, newWindow(t, WindowOptions{}).options.Seed)
}

// The stream is the bad case for the bound: keys just heavy enough that one collision breaks it.
func TestSizeForKeepsItsBound(t *testing.T) {
	for _, tt := range []struct {
		epsilon, delta float64
		width, depth   int
	}{
		{0.01, 0.4, 272, 1},
		{0.01, 0.01, 272, 5},
		{0.001, 0.001, 2719, 7},
	} {
		options, err := SizeFor(tt.epsilon, tt.delta)
		require.NoError(t, err)
		assert.Equal(t, Options{Width: tt.width, Depth: tt.depth}, options)

		options.Seed = 1
		sketch := newSketch(t, options)
		for id := range int(1/tt.epsilon) - 1 {
			sketch.Add(keyOf(-1-id), 1000)
		}
		const probes = 50_000
		bound, beyond := tt.epsilon*float64(sketch.Total()), 0.0
		for id := range probes {
			if float64(sketch.Estimate(keyOf(id))) > bound {
				beyond++
			}
		}
		assert.LessOrEqual(t, beyond/probes, tt.delta, "%+v", tt)
	}
}
