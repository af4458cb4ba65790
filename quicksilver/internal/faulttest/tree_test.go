//go:build linux

package faulttest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/quicksilver"
)

var (
	faults = flag.Int("faults", 0, "how many faults to inject: 140 by default, 35 with -short")
	seed   = flag.Uint64("seed", 1, "the seed of the faults and the writes")
)

// tree is a root, two replicas that follow it or each other, and four that follow either of those.
type tree struct {
	t         *testing.T
	root      *process
	processes []*process
	links     []*link
	history   history

	bootstraps, corruptions uint64
}

func newTree(t *testing.T) *tree {
	tr := &tree{t: t, history: history{seen: map[uint64]counts{}}}
	for _, name := range []string{"root", "middle 1", "middle 2", "leaf 1", "leaf 2", "leaf 3", "leaf 4"} {
		p := &process{t: t, name: name, opts: childOptions{Dir: t.TempDir()}}
		t.Cleanup(p.kill)
		tr.processes = append(tr.processes, p)
	}
	for i, upstreams := range [][]int{{}, {0, 2}, {0, 1}, {1, 2}, {1, 2}, {2, 1}, {2, 1}} {
		p := tr.processes[i]
		for _, upstream := range upstreams {
			l := newLink(t, p, tr.processes[upstream])
			tr.links, p.opts.Upstreams = append(tr.links, l), append(p.opts.Upstreams, l.url)
		}
		require.True(t, p.start())
		if i == 0 {
			tr.root = p
			_, err := call[writeResult](p.address.Load(), "/write", ballastBatch())
			require.NoError(t, err)
		}
	}
	tr.converge()
	return tr
}

func (t *tree) linksOf(p *process) []*link {
	return slices.DeleteFunc(slices.Clone(t.links), func(l *link) bool { return l.from != p && l.to != p })
}

// kill first takes the counters, which would die with the process.
func (t *tree) kill(p *process) {
	stats, _ := call[quicksilver.Stats](p.address.Load(), "/stats", struct{}{})
	t.bootstraps, t.corruptions = t.bootstraps+stats.Bootstraps, t.corruptions+stats.Corruptions
	p.kill()
}

// write repeats each batch until it is acknowledged, or a conflict shows that an earlier try was written.
func (t *tree) write(ctx context.Context, writer int) {
	for number, isRepeat := 1, false; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		result, err := call[writeResult](t.root.address.Load(), "/write", batchOf(writer, number))
		switch {
		case err != nil:
			isRepeat = true
			continue
		case !result.IsConflict:
			t.history.acknowledge(acknowledgement{writer, number, result.Position.Sequence})
		case !isRepeat:
			t.t.Errorf("the root does not have writer %d's batch %d", writer, number-1)
			return
		}
		number, isRepeat = number+1, false
	}
}

func (t *tree) watch(ctx context.Context, p *process) {
	var last *string
	var shown counts
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		address := p.address.Load()
		// Only the root remembers, across a kill, all that it has shown.
		if address != last && p != t.root {
			last, shown = address, counts{}
		}
		// The port of a process that has just died could be another's by now.
		if o, err := call[observation](address, "/observe", "w/"); err == nil && address == p.address.Load() {
			if !assert.NoError(t.t, t.history.observe(o, &shown), p.name) {
				return
			}
		}
	}
}

// converge waits until every store shows all of the root's data.
func (t *tree) converge() {
	deadline := time.Now().Add(2 * time.Minute)
	for _, p := range t.processes {
		for {
			root, err := call[quicksilver.Stats](t.root.address.Load(), "/stats", struct{}{})
			require.NoError(t.t, err)
			o, err := call[observation](p.address.Load(), "/observe", "")
			if err == nil && o.Position == root.Position {
				require.GreaterOrEqual(t.t, len(o.Items), ballastKeys, p.name)
				require.NoError(t.t, t.history.observe(o, new(counts)), p.name)
				break
			}
			require.True(t.t, time.Now().Before(deadline), "%s is at %v and the root at %v: %v", p.name, o.Position, root.Position, err)
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// inject keeps up to three faults going, each for a few turns and now and then for longer than the log lasts.
func (t *tree) inject(count int) {
	type active struct {
		p     *process
		until int
		heal  func()
	}
	var going []active
	random := rand.New(rand.NewPCG(*seed, 0))
	for turn, struck := 0, 0; len(going) > 0 || struck < count && !t.t.Failed(); turn++ {
		going = slices.DeleteFunc(going, func(a active) bool {
			if a.until <= turn {
				a.heal()
			}
			return a.until <= turn
		})
		p, kind := t.processes[random.IntN(len(t.processes))], kinds[struck%len(kinds)]
		isBusy := slices.ContainsFunc(going, func(a active) bool { return a.p == p })
		isBeyondRepair := p == t.root && kind.name == "flipped byte in an open file"
		if struck < count && len(going) < 3 && !isBusy && !isBeyondRepair && !t.t.Failed() {
			going = append(going, active{p, turn + 1 + random.IntN(4) + random.IntN(12)/11*20, kind.strike(t, p, random)})
			struck++
		}
		time.Sleep(time.Duration(20+random.IntN(80)) * time.Millisecond)
	}
}

func TestATreeOfProcessesSurvivesFaults(t *testing.T) {
	count := *faults
	if count == 0 && testing.Short() {
		count = 35
	} else if count == 0 {
		count = 140
	}
	tr := newTree(t)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for writer := range writers {
		clients.Go(func() { tr.write(ctx, writer) })
	}
	for _, p := range tr.processes {
		clients.Go(func() { tr.watch(ctx, p) })
	}
	tr.inject(count)
	stop()
	clients.Wait()
	tr.converge()
	require.NoError(t, tr.history.check())

	var torn, flipped int64
	for _, l := range tr.links {
		torn, flipped = torn+l.torn.Load(), flipped+l.flipped.Load()
	}
	for _, p := range tr.processes {
		tr.kill(p)
	}
	summary := fmt.Sprintf("seed %d, %d faults: %d writes acknowledged, %d observations of %d states, %d streams torn and %d changed, %d damaged files found, %d snapshots",
		*seed, count, len(tr.history.acknowledged), tr.history.observations, len(tr.history.seen), torn, flipped, tr.corruptions, tr.bootstraps)
	t.Log(summary)
	// A run in which the faults missed, or nothing was written, would prove nothing.
	assert.True(t, len(tr.history.acknowledged) > count && torn > 0 && flipped > 0 && tr.corruptions > 0 && tr.bootstraps > 6, summary)
}
