package workers_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

func TestIdleWorkersAreEvictedOldestFirstAndLoadAgain(t *testing.T) {
	const budget = 14 << 20
	f, g := newFixture(t, workers.Options{MemoryBytes: budget}), newGate()
	source := []byte("globalThis.ballast = new Uint8Array(4 << 20);" + counting)
	var all []*workers.Worker
	var inFlight <-chan answer
	for i := range 5 {
		all = append(all, f.load(workers.Script{Name: strconv.Itoa(i), Source: source}))
		if i == 0 {
			inFlight = g.ask(all[0], "/")
			<-g.entered
		}
		assert.LessOrEqual(t, f.Stats().MemoryBytes, int64(budget))
	}
	var loaded []bool
	for _, w := range all {
		loaded = append(loaded, w.Loaded())
	}
	assert.Equal(t, []bool{true, false, false, true, true}, loaded, "the first is at work")
	close(g.open)
	(<-inFlight).mustBe(t, 200, "1")

	get(all[1], "/").mustBe(t, 200, "1")
	assert.EqualValues(t, 2, all[1].Stats().ColdStarts)
	all[2].Warm()
	eventually(t, "Warm loaded the Worker", all[2].Loaded)
	get(all[2], "/").mustBe(t, 200, "1")
	assert.EqualValues(t, 2, all[2].Stats().ColdStarts)
}

func TestEveryRequestGetsItsOwnAnswerWhileWorkersComeAndGo(t *testing.T) {
	f := newFixture(t, workers.Options{MemoryBytes: 1 << 20})
	var visitors sync.WaitGroup
	for i := range 6 {
		w := f.load(workers.Script{Name: strconv.Itoa(i), Variables: map[string]string{"ID": strconv.Itoa(i)},
			Source: handling(`return new Response(env.ID + " " + await (await fetch(request)).text())`)})
		for j := range 3 {
			visitors.Go(func() {
				for k := range 30 {
					path := fmt.Sprintf("/%d/%d", j, k)
					assert.Equal(t, answer{200, fmt.Sprintf("%d origin %s", i, path)}, get(w, path))
				}
			})
		}
	}
	visitors.Wait()
	assert.Positive(t, f.Stats().Evictions)
}

func TestAClosedWorkerFinishesItsRequestsAndIsFreed(t *testing.T) {
	f, g := newFixture(t, workers.Options{}), newGate()
	w := f.load(workers.Script{Source: []byte(counting)})
	inFlight := g.ask(w, "/")
	<-g.entered
	require.NoError(t, w.Close())
	close(g.open)
	(<-inFlight).mustBe(t, 200, "1")
	eventually(t, "nothing is loaded", func() bool { return f.Stats().Loaded == 0 && f.Stats().MemoryBytes == 0 })
}

func TestAClosedRuntimeRefusesWork(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Source: []byte(counting)})
	require.NoError(t, f.Close())
	get(w, "/").mustHave(t, 503, "was stopped")
	_, err := f.Load(t.Context(), workers.Script{Source: []byte(counting)})
	assert.ErrorIs(t, err, workers.ErrClosed)
	assert.Zero(t, f.Stats().Processes)
}
