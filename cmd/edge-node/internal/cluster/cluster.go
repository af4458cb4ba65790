// Package cluster joins a node to the others. Gossip says who is alive and spreads short
// messages, within a data centre and across all of them; a listener takes peers' requests.
// All of it is encrypted and authenticated with keys that come from the cluster secret.
//
// A node serves whether or not any other answers, and never waits for one to start.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
)

const (
	leaveTimeout = 2 * time.Second
	maxInbox     = 256
)

// Options configures a Cluster. Every field but RegionalTier, Dial, Process and Inherited is required.
type Options struct {
	config.Cluster
	Name, DataCentre, RegionalTier string
	// Dir keeps the names of the other nodes.
	Dir *datadir.Dir
	// Dial opens connections to peers' listeners.
	Dial DialFunc
	// Process passes the peers' listener on, and Inherited is what the last process's Release returned.
	Process   *handover.Process
	Inherited Handover
	Logger    *slog.Logger
}

// Handlers are what a node does with what the others send. OnChange and OnRumour are called one at a time.
type Handlers struct {
	Peers    http.Handler
	OnChange func([]Member)
	OnRumour func(Topic, []byte)
	// OnBulletin holds up gossip while it runs, and must not keep the bytes.
	OnBulletin func(Topic, []byte)
}

// Stats is this node's view of the cluster.
type Stats struct {
	Name       string `json:"name"`
	DataCentre string `json:"data_centre"`
	Gossip     string `json:"gossip"`
	WideGossip string `json:"wide_gossip,omitempty"`
	// Members are those that the node's parts work with, itself included.
	Members []Member `json:"members"`
}

// Cluster is this node's membership. It is safe for concurrent use.
type Cluster struct {
	opts  Options
	self  Member
	peers *peers
	pools []*pool // the data centre's, then perhaps the wide one

	roll      roll
	delivered memory
	bulletins *bulletins
	inbox     chan rumour
	changed   chan struct{}
	inUse     atomic.Pointer[[]Member] // what OnChange last returned from
	leaving   atomic.Bool
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Listen opens the sockets on the calling goroutine. No seed is asked until Serve.
func Listen(opts Options) (*Cluster, error) {
	c := &Cluster{opts: opts, bulletins: newBulletins(), inbox: make(chan rumour, maxInbox), changed: make(chan struct{}, 1), stop: func() {}}
	c.roll.self = opts.Name
	if err := c.roll.load(opts.Dir); err != nil {
		opts.Logger.Warn("the nodes of the last run are forgotten", "error", err)
	}
	if err := c.listen(); err != nil {
		c.Close()
		return nil, fmt.Errorf("joining the cluster: %w", err)
	}
	if opts.Inherited != nil {
		c.roll.call(time.Now(), c.Members()) // or they would be absent for a moment
	}
	return c, nil
}

func (c *Cluster) listen() (err error) {
	if c.peers, err = listenForPeers(&c.opts); err != nil {
		return err
	}
	c.self = Member{
		Name: c.opts.Name, DataCentre: c.opts.DataCentre, RegionalTier: c.opts.RegionalTier, Weight: c.opts.Weight,
		Peers: cmp.Or(c.opts.AdvertisePeers, c.peers.address()), wide: c.opts.WideGossip.Listen != "",
	}
	local, err := c.startPool("gossip", "gossip in "+c.opts.DataCentre, c.opts.Gossip, memberlist.DefaultLANConfig())
	if err != nil {
		return err
	}
	if c.pools = append(c.pools, local); c.opts.WideGossip.Listen == "" {
		return nil
	}
	wide, err := c.startPool("wide_gossip", "wide gossip", c.opts.WideGossip, memberlist.DefaultWANConfig())
	if err == nil {
		c.pools = append(c.pools, wide)
	}
	return err
}

// Serve starts answering peers and looking for them, and returns.
func (c *Cluster) Serve(h Handlers) {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	if c.peers.serve(h.Peers); h.OnBulletin != nil {
		c.bulletins.onHeard.Store(&h.OnBulletin)
	}
	for _, p := range c.pools {
		go p.keepJoined(ctx) // not waited for: memberlist cannot cancel a dial
	}
	c.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.changed:
				c.takeStock(h.OnChange)
			case r := <-c.inbox:
				h.OnRumour(r.topic(), r.payload())
			}
		}
	})
}

func (c *Cluster) takeStock(onChange func([]Member)) {
	members := c.Members()
	onChange(members)
	c.inUse.Store(&members)
	if err := c.opts.Dir.WriteVersioned(rollFile, rollVersion, c.roll.call(time.Now(), members)); err != nil && !errors.Is(err, datadir.ErrReleased) {
		c.pools[0].warn("the list of nodes was not saved", "error", err)
	}
	if i := slices.IndexFunc(members, func(m Member) bool { return m.wide != c.self.wide }); i >= 0 {
		c.pools[0].warn("only one of two nodes has wide_gossip, so purges miss some: give it to all", "other", members[i].Name)
	}
}

// Members returns the live nodes by name. The data centre's own pool, which notices a failure
// sooner, alone speaks for its nodes.
func (c *Cluster) Members() []Member {
	members := c.pools[0].snapshot()
	for _, wide := range c.pools[1:] {
		local := map[string]bool{}
		for _, m := range members {
			local[m.Name] = true
		}
		members = append(members, slices.DeleteFunc(wide.snapshot(), func(m Member) bool { return m.DataCentre == c.self.DataCentre || local[m.Name] })...)
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.DataCentre, b.DataCentre), cmp.Compare(a.Name, b.Name))
	})
	return members
}

// Tell spreads a short message to every other node, with no promise that it arrives.
func (c *Cluster) Tell(topic Topic, payload []byte) error {
	if len(payload) > maxRumour {
		return fmt.Errorf("the message has %d bytes, and gossip carries %d", len(payload), maxRumour)
	}
	now := time.Now()
	r := newRumour(now, topic, payload)
	c.delivered.isNew(now, r.id())
	for _, p := range c.pools {
		p.heard.isNew(now, r.id())
		p.spread(r)
	}
	return nil
}

func (c *Cluster) deliver(now time.Time, r rumour) {
	if c.delivered.isNew(now, r.id()) {
		select {
		case c.inbox <- r:
		default: // gossip must not stall, and what matters is said again
		}
	}
}

func (c *Cluster) noteChange() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Transport carries requests to members' Peers addresses, whose URLs have the scheme https.
func (c *Cluster) Transport() http.RoundTripper { return c.peers.transport }

// Ports returns those on which other nodes reach this one.
func (c *Cluster) Ports() []uint16 {
	ports := []uint16{c.peers.address().Port()}
	for _, p := range c.pools {
		ports = append(ports, p.port)
	}
	return ports
}

// Stats returns the current view.
func (c *Cluster) Stats() Stats {
	stats := Stats{Name: c.self.Name, DataCentre: c.self.DataCentre, Gossip: c.pools[0].address, Members: c.Members()}
	if inUse := c.inUse.Load(); inUse != nil {
		stats.Members = slices.Clone(*inUse)
	}
	for _, wide := range c.pools[1:] {
		stats.WideGossip = wide.address
	}
	return stats
}

// Leave tells the others to stop sending here, unless the gossip is released, and lets their
// requests finish until ctx ends.
func (c *Cluster) Leave(ctx context.Context) {
	c.leaving.Store(true)
	c.stop()
	var told sync.WaitGroup
	for _, p := range c.pools {
		if s := p.session.Load(); s != nil && ctx.Err() == nil {
			told.Go(func() { _ = s.list.Leave(leaveTimeout) }) // else they find out by themselves
		}
	}
	told.Wait()
	c.peers.drain(ctx)
}

// Close releases everything.
func (c *Cluster) Close() {
	c.leaving.Store(true)
	c.stop()
	c.running.Wait()
	for _, p := range c.pools {
		p.closeSession()
	}
	if c.peers != nil {
		c.peers.close()
	}
}
