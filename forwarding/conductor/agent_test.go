package conductor_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
)

// link is one server's way to the store, which can be cut or pointed at another.
type link struct {
	mu    sync.Mutex
	store conductor.Store
	cut   context.Context
	end   context.CancelFunc
}

var errCut = errors.New("the link is cut")

func (l *link) plug(store conductor.Store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end != nil {
		l.end()
	}
	l.store = store
	l.cut, l.end = context.WithCancel(context.Background())
}

func (l *link) use(ctx context.Context, f func(context.Context, conductor.Store) error) error {
	l.mu.Lock()
	store, cut := l.store, l.cut
	l.mu.Unlock()
	if store == nil {
		return errCut
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(cut, cancel)()
	return f(ctx, store)
}

func (l *link) Put(ctx context.Context, entries ...conductor.Entry) error {
	return l.use(ctx, func(ctx context.Context, s conductor.Store) error { return s.Put(ctx, entries...) })
}

func (l *link) Watch(ctx context.Context, prefix string, receive func([]conductor.Entry)) error {
	return l.use(ctx, func(ctx context.Context, s conductor.Store) error { return s.Watch(ctx, prefix, receive) })
}

func (l *link) Lead(ctx context.Context, lead func(context.Context, conductor.PutFunc) error) error {
	return l.use(ctx, func(ctx context.Context, s conductor.Store) error { return s.Lead(ctx, lead) })
}

// server runs an agent and a conductor, for the sets "web" and "dns".
type server struct {
	*conductor.Agent
	link
	conductor *conductor.Conductor
	options   conductor.AgentOptions
	stop      func()

	isRouted, refuses, holds atomic.Bool
	web                      atomic.Pointer[forwarding.Table]
	condition                atomic.Pointer[conductor.Condition]
}

func sets() []forwarding.TrafficSet {
	vips := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	return []forwarding.TrafficSet{{Name: "web", Mode: forwarding.TCP, VIPs: vips}, {Name: "dns", Mode: forwarding.UDP, VIPs: vips}}
}

func newServer(t *testing.T, id byte, store conductor.Store) *server {
	s := &server{}
	s.plug(store)
	s.condition.Store(&conductor.Condition{})
	s.options = conductor.AgentOptions{
		Store: &s.link, Self: forwarding.Server{ID: forwarding.ServerID(id), Addr: netip.AddrFrom4([4]byte{10, 0, 0, id})}, Sets: sets(),
		File: filepath.Join(t.TempDir(), "tables"), Route: s.isRouted.Store, Check: func() conductor.Condition { return *s.condition.Load() },
		Apply: func(sets []forwarding.TrafficSet) error {
			if s.refuses.Load() {
				return errors.New("the MTU is too small")
			}
			s.web.Store(sets[0].Table)
			return nil
		},
		Count: func(set forwarding.TrafficSet) (map[int]int, error) {
			counts := map[int]int{}
			for bucket := range set.Table.Len() {
				if s.holds.Load() && set.Name == "web" {
					counts[bucket] = 1
				}
			}
			return counts, nil
		},
	}
	return s
}

func (s *server) start(t *testing.T) *server {
	var err error
	s.Agent, err = conductor.NewAgent(s.options)
	require.NoError(t, err)
	s.conductor, err = conductor.New(conductor.Options{Store: &s.link, Buckets: 64, Name: s.options.Self.Addr.String()})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	running.Go(func() { s.conductor.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(s.stop)
	return s
}

func (s *server) firsts() []int { return []int{s.Status().Sets[0].First, s.Status().Sets[1].First} }

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// withFour runs a test on four servers, of which the first leads.
func withFour(t *testing.T, test func(t *testing.T, store conductor.Store, servers []*server)) {
	synctest.Test(t, func(t *testing.T) {
		store := &conductor.MemoryStore{}
		var servers []*server
		for id := range byte(4) {
			servers = append(servers, newServer(t, id+1, store).start(t))
			pass(time.Millisecond)
			require.False(t, servers[id].isRouted.Load(), "it has no table")
		}
		pass(5 * time.Second)
		for _, s := range servers {
			require.True(t, s.isRouted.Load())
			require.Equal(t, []int{16, 16}, s.firsts())
		}
		test(t, store, servers)
	})
}

func TestADrainedServerIsToldWhenItIsSafeToStop(t *testing.T) {
	withFour(t, func(t *testing.T, _ conductor.Store, servers []*server) {
		s := servers[2]
		s.holds.Store(true)
		s.SetDraining(true)
		pass(2 * time.Second)
		assert.False(t, s.isRouted.Load())
		assert.Equal(t, []int{0, 0}, s.firsts())
		pass(10 * time.Minute)
		assert.False(t, s.Status().Released)
		assert.Equal(t, 16, s.Status().Sets[0].Second)

		servers[3].refuses.Store(true)
		s.holds.Store(false)
		pass(4 * time.Second)
		assert.Zero(t, s.Status().Sets[0].Second)
		assert.False(t, s.Status().Released, "a balancer still has it in its table")
		servers[3].refuses.Store(false)
		pass(3 * time.Second)
		assert.True(t, s.Status().Released)

		s.SetDraining(false)
		pass(2 * time.Second)
		assert.True(t, s.isRouted.Load())
		assert.Equal(t, []int{16, 16}, s.firsts())
	})
}

func TestHealthIsByServerAndByService(t *testing.T) {
	withFour(t, func(t *testing.T, _ conductor.Store, servers []*server) {
		s := servers[1]
		s.condition.Store(&conductor.Condition{Services: map[string]conductor.Health{"dns": conductor.Down}})
		pass(10 * time.Second)
		assert.Equal(t, []int{16, 0}, s.firsts())
		assert.True(t, s.isRouted.Load())
		assert.True(t, s.Status().Sets[1].Sick)
		s.condition.Store(&conductor.Condition{Health: conductor.Down})
		pass(10 * time.Second)
		assert.Equal(t, []int{0, 0}, s.firsts())
		assert.False(t, s.isRouted.Load())
	})
}

func TestAServerThatCannotApplyATableWithdrawsBeforeItIsEvicted(t *testing.T) {
	withFour(t, func(t *testing.T, _ conductor.Store, servers []*server) {
		s, old := servers[1], servers[1].web.Load()
		s.refuses.Store(true)
		require.NoError(t, servers[2].SetWeight(5))
		pass(7 * time.Second)
		assert.False(t, s.isRouted.Load())
		assert.Equal(t, []string{"it fails to apply the tables: the MTU is too small"}, s.Status().Faults)
		assert.Same(t, old, s.web.Load())
		assert.Equal(t, []int{16, 16}, servers[2].firsts())
		pass(6 * time.Second)
		assert.Greater(t, servers[2].firsts()[0], 40)
		s.refuses.Store(false)
		pass(3 * time.Second)
		assert.True(t, s.isRouted.Load())
	})
}

func TestAServerThatIsCutOffForwardsUntilItLearnsThatItIsBehind(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		s := servers[0]
		s.plug(nil)
		pass(15 * time.Second)
		assert.True(t, s.isRouted.Load())
		assert.NotEqual(t, "10.0.0.1", servers[1].Status().Conductor)
		s.Learn(servers[1].Status().Agreed)
		pass(time.Millisecond)
		assert.False(t, s.isRouted.Load())
		s.plug(store)
		pass(5 * time.Second)
		assert.True(t, s.isRouted.Load())
		assert.Equal(t, []int{16, 16}, s.firsts())
	})
}

func TestWithTheStoreGoneNothingChangesAndServersCanRestart(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		table := servers[0].web.Load()
		for _, s := range servers {
			s.plug(nil)
		}
		pass(time.Hour)
		for i, s := range servers[:3] {
			s.stop()
			s.web.Store(nil)
			if s.options.Resume = i == 1; i == 2 {
				require.NoError(t, os.WriteFile(s.options.File, []byte("rubbish"), 0o600))
			}
			s.start(t)
		}
		routed := func() []bool {
			return []bool{servers[0].isRouted.Load(), servers[1].isRouted.Load(), servers[2].isRouted.Load()}
		}
		pass(time.Second)
		assert.Equal(t, []bool{false, true, false}, routed())
		pass(6 * time.Second)
		assert.Equal(t, []bool{true, true, false}, routed())

		for _, s := range servers {
			s.plug(store)
			pass(time.Second)
		}
		pass(time.Minute)
		for _, s := range servers {
			assert.Equal(t, table, s.web.Load())
		}
	})
}

func TestAStoreThatLostItsDataGetsTheServersTables(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		backup := &conductor.MemoryStore{}
		ctx, cancel := context.WithCancel(t.Context())
		_ = store.Watch(ctx, "", func(entries []conductor.Entry) {
			assert.NoError(t, backup.Put(ctx, entries...))
			cancel()
		})
		require.NoError(t, servers[0].SetWeight(5))
		pass(5 * time.Second)
		table := servers[0].web.Load()
		for _, replacement := range []conductor.Store{backup, &conductor.MemoryStore{}} {
			serial := servers[0].Status().Serial
			for _, s := range servers {
				s.plug(replacement)
			}
			pass(time.Minute)
			assert.Greater(t, servers[0].Status().Serial, serial)
			assert.Equal(t, table, servers[0].web.Load())
		}
	})
}

func TestAServerWithAnotherDataCentresTablesDoesNotImposeThem(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		elsewhere := &conductor.MemoryStore{}
		stranger := newServer(t, 5, elsewhere).start(t)
		newServer(t, 6, elsewhere).start(t)
		for weight := range 5 {
			require.NoError(t, stranger.SetWeight(float64(5-weight)))
			pass(5 * time.Second)
		}
		require.Greater(t, stranger.Status().Serial, servers[0].Status().Serial)
		flow := forwarding.Flow{Src: netip.MustParseAddrPort("198.51.100.1:1"), Dst: netip.MustParseAddrPort("192.0.2.1:1")}
		index := servers[0].web.Load().Index(flow)
		stranger.plug(store)
		pass(time.Minute)
		assert.Equal(t, servers[0].web.Load(), stranger.web.Load())
		assert.Len(t, stranger.web.Load().Servers(), 5)
		assert.Equal(t, index, stranger.web.Load().Index(flow))
	})
}

func TestAServerThatLeavesIsReplacedAtOnceAndItsIDCanBeReused(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		twin := newServer(t, 4, store)
		twin.options.Self.Addr = netip.MustParseAddr("10.0.0.99")
		twin.start(t)
		pass(time.Minute + time.Second/2) // between two of its reports, which have the same key
		assert.False(t, twin.isRouted.Load())
		assert.Contains(t, twin.Status().Faults[0], "while server 4 is at 10.0.0.4")
		assert.True(t, servers[3].isRouted.Load())

		servers[3].stop()
		require.NoError(t, servers[3].Leave(t.Context()))
		pass(2 * time.Second)
		addr, _ := servers[0].web.Load().Addr(4)
		assert.Equal(t, twin.options.Self.Addr, addr)
		assert.True(t, twin.isRouted.Load())
	})
}

func TestAnOperatorSeesTheCostAndCanForce(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		for _, s := range servers[1:] {
			s.holds.Store(true)
			s.SetDraining(true)
		}
		pass(5 * time.Minute)
		newcomer := newServer(t, 5, store).start(t)
		pass(time.Minute)
		web := newcomer.Status().Sets[0]
		assert.Equal(t, []int{16, 16, 16}, []int{web.First, web.Blocked, web.Cost})
		newcomer.Force()
		pass(2 * time.Second)
		assert.Equal(t, []int{32, 32}, newcomer.firsts())

		// The request is not heard again from a server that was forgotten and comes back.
		newcomer.holds.Store(true)
		servers[0].holds.Store(true)
		newcomer.plug(nil)
		pass(5 * time.Minute)
		require.NoError(t, newcomer.SetWeight(100))
		newcomer.plug(store)
		pass(time.Minute)
		assert.Positive(t, newcomer.Status().Sets[0].Cost)
	})
}

func TestATableThatAllRefuseWithdrawsNobody(t *testing.T) {
	withFour(t, func(t *testing.T, _ conductor.Store, servers []*server) {
		for _, s := range servers {
			s.refuses.Store(true)
		}
		require.NoError(t, servers[0].SetWeight(5))
		pass(5 * time.Minute)
		for _, s := range servers {
			assert.True(t, s.isRouted.Load())
			assert.NotEmpty(t, s.Status().Faults)
		}
	})
}

func TestASecondDrainIsNotReleasedOnTheFirstOnesWord(t *testing.T) {
	withFour(t, func(t *testing.T, _ conductor.Store, servers []*server) {
		s := servers[1]
		s.SetDraining(true)
		pass(5 * time.Minute)
		require.True(t, s.Status().Released)
		s.SetDraining(false)
		s.SetDraining(true)
		assert.False(t, s.Status().Released, "the conductor may have given it buckets meanwhile")
		pass(5 * time.Minute)
		assert.True(t, s.Status().Released)
	})
}

func TestTheLastServerCanBeRenumbered(t *testing.T) {
	withFour(t, func(t *testing.T, store conductor.Store, servers []*server) {
		for _, s := range servers {
			s.stop()
			require.NoError(t, s.Leave(t.Context()))
			pass(3 * time.Second)
		}
		s := servers[3]
		s.options.Self.Addr = netip.MustParseAddr("2001:db8::4")
		s.isRouted.Store(false)
		s.start(t)
		pass(time.Minute)
		assert.True(t, s.isRouted.Load())
		assert.Equal(t, []int{64, 64}, s.firsts())
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	store := &conductor.MemoryStore{}
	for want, options := range map[string]conductor.Options{
		"no Options.Store": {}, "100 Buckets": {Store: store, Buckets: 100}, "Gain is 2": {Store: store, Gain: 2},
		"less than EvictAfter": {Store: store, DeadAfter: time.Second},
	} {
		_, err := conductor.New(options)
		require.ErrorContains(t, err, want)
	}
	options := newServer(t, 1, store).options
	options.Sets[1].Name = "web"
	_, err := conductor.NewAgent(options)
	assert.ErrorContains(t, err, "a name of its own")
}
