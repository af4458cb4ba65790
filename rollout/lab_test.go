package rollout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

var errDown = errors.New("it is down")

type memoryStore struct {
	mu      sync.Mutex
	records map[string][]byte
}

func (s *memoryStore) Load(_ context.Context, name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[name], nil
}

func (s *memoryStore) CompareAndSwap(_ context.Context, name string, previous, next []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(next) > rollout.MaxRecordBytes {
		return fmt.Errorf("a record of %d bytes", len(next))
	}
	if !bytes.Equal(s.records[name], previous) {
		return rollout.ErrConflict
	}
	s.records[name] = next
	return nil
}

func (s *memoryStore) backup() *memoryStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &memoryStore{records: maps.Clone(s.records)}
}

// hookedStore runs each write through around.
type hookedStore struct {
	rollout.Store
	around func(write func() error) error
}

func (s hookedStore) CompareAndSwap(ctx context.Context, name string, previous, next []byte) error {
	return s.around(func() error { return s.Store.CompareAndSwap(ctx, name, previous, next) })
}

func overTheWire[T any](t *testing.T, message T) (received T) {
	b, err := json.Marshal(message)
	assert.NoError(t, err)
	assert.NoError(t, json.Unmarshal(b, &received))
	return received
}

type labNode struct {
	rollout.Node
	applier  *rollout.Applier[string]
	reporter *rollout.Reporter
	serial   uint64
	down     bool
	refuses  string
	ran      map[string]bool
}

// lab is a fleet in a synctest bubble. A version's data says how it behaves: "invalid" does not
// parse, "failing" fails a third of its requests, and "slow" takes ten times as long.
type lab struct {
	t          *testing.T
	store      *memoryStore
	controller *rollout.Controller
	nodes      []*labNode
	directive  atomic.Pointer[rollout.Directive]
	random     *rand.Rand
	perSecond  int
	noise      float64
	send       func(rollout.Report)
}

var threeStages = rollout.Plan{Stages: []rollout.Stage{
	{Name: "staff", Labels: map[string]string{"ring": "staff"}, Soak: 5 * time.Second},
	{Name: "half", Percent: 50, Soak: 5 * time.Second},
	{Name: "all", Soak: 5 * time.Second},
}}

var reload = rollout.Plan{Stages: []rollout.Stage{{}}, SkipTraffic: true}

// inLab runs a test on ten nodes that serve "old". Node n0 is staff.
func inLab(t *testing.T, test func(*testing.T, *lab), gates ...rollout.Gate) {
	synctest.Test(t, func(t *testing.T) {
		l := &lab{t: t, store: &memoryStore{records: map[string][]byte{}}, random: rand.New(rand.NewPCG(1, 2)), perSecond: 200, noise: 0.005}
		l.send = l.deliver
		l.restart(rollout.ControllerOptions{Gates: gates})
		for range 10 {
			l.join()
		}
		l.run(1)
		l.start("old", rollout.Plan{SkipGates: true})
		require.Equal(t, rollout.Completed, l.finish().Outcome)
		test(t, l)
	})
}

func (l *lab) publish(_ context.Context, d rollout.Directive) error {
	d = overTheWire(l.t, d)
	l.directive.Store(&d)
	return nil
}

func (l *lab) open(opts rollout.ControllerOptions) (*rollout.Controller, error) {
	if opts.Store == nil {
		opts.Store = l.store
	}
	if opts.Publish == nil {
		opts.Publish = l.publish
	}
	c, err := rollout.NewController(l.t.Context(), opts)
	if err == nil {
		l.t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func (l *lab) restart(opts rollout.ControllerOptions) {
	if l.controller != nil {
		l.controller.Close()
	}
	var err error
	l.controller, err = l.open(opts)
	require.NoError(l.t, err)
}

func (l *lab) join() *labNode {
	n := &labNode{Node: rollout.Node{Name: fmt.Sprint("n", len(l.nodes))}, ran: map[string]bool{}}
	if len(l.nodes) == 0 {
		n.Labels = map[string]string{"ring": "staff"}
	}
	l.boot(n)
	l.nodes = append(l.nodes, n)
	return n
}

// boot starts a node with nothing but its name.
func (l *lab) boot(n *labNode) {
	applier, err := rollout.NewApplier(rollout.ApplierOptions[string]{Parse: func(data []byte) (string, error) {
		if s := string(data); s == "invalid" || s == n.refuses {
			return "", errors.New("line 3 makes no sense")
		}
		return string(data), nil
	}, Probation: -1})
	require.NoError(l.t, err)
	n.applier, n.serial = applier, 0
	n.reporter, err = rollout.NewReporter(n.Node)
	require.NoError(l.t, err)
}

func (l *lab) deliver(r rollout.Report) {
	if err := l.controller.Report(overTheWire(l.t, r)); !errors.Is(err, rollout.ErrClosed) {
		require.NoError(l.t, err)
	}
}

func (l *lab) run(seconds int) {
	for range seconds {
		synctest.Wait()
		d := l.directive.Load()
		for _, n := range l.nodes {
			if !n.down {
				l.serve(n, d)
			}
		}
		time.Sleep(time.Second)
	}
	synctest.Wait()
}

func (l *lab) serve(n *labNode, d *rollout.Directive) {
	if d != nil && d.Serial > n.serial {
		var err error
		if v := d.For(n.Node); v.ID != "" {
			err = n.applier.Apply(l.t.Context(), v.ID, v.Data)
		}
		n.serial = d.Serial
		n.reporter.Acted(*d, err)
	}
	current, _ := n.applier.Current()
	n.ran[current.Value] = true
	for range l.perSecond {
		cost := time.Duration(l.random.ExpFloat64() * float64(5*time.Millisecond))
		if current.Value == "slow" {
			cost *= 10
		}
		n.reporter.Observe(current.Version, l.random.Float64() < l.noise || current.Value == "failing" && l.random.IntN(3) == 0, cost)
	}
	l.send(n.reporter.Report())
}

func (l *lab) start(data string, plan rollout.Plan) rollout.Version {
	v, err := l.controller.Start(l.t.Context(), rollout.Change{Data: []byte(data), Author: "ana", Message: "try " + data}, plan)
	require.NoError(l.t, err)
	return v
}

func (l *lab) until(done func(rollout.Status) bool) rollout.Status {
	for range 3600 {
		if s := l.controller.Status(); done(s) {
			return s
		}
		l.run(1)
	}
	require.FailNow(l.t, "still waiting after an hour", "%+v", l.controller.Status())
	return rollout.Status{}
}

func (l *lab) reach(stage int) { l.until(func(s rollout.Status) bool { return s.Stage == stage }) }

func (l *lab) finish() rollout.Entry {
	s := l.until(func(s rollout.Status) bool { return s.Latest.Outcome != rollout.InProgress })
	l.run(1)
	return s.Latest
}

// serving counts the nodes that are up by what they run.
func (l *lab) serving() map[string]int {
	counts := map[string]int{}
	for _, n := range l.nodes {
		if current, _ := n.applier.Current(); !n.down {
			counts[current.Value]++
		}
	}
	return counts
}

func (l *lab) everRan(data string) (names []string) {
	for _, n := range l.nodes {
		if n.ran[data] {
			names = append(names, n.Name)
		}
	}
	return names
}
