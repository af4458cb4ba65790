package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

const (
	// A node that is alone asks its seeds often. Any other asks one now and then, which heals a partition.
	joinWhenAlone, joinOtherwise = time.Second, 30 * time.Second
	maxQueuedRumours             = 1024
)

// pool is one group of nodes that gossip.
type pool struct {
	cluster  *Cluster
	setting  string
	gossip   config.Gossip
	timing   memberlist.Config
	seeds    []string
	address  string // as advertised
	port     uint16 // as bound
	logger   *slog.Logger
	warnings *rate.Limiter
	session  atomic.Pointer[session] // nil while released
	queue    memberlist.TransmitLimitedQueue
	heard    memory
	hasMet   atomic.Bool // another node

	mu      sync.Mutex
	members map[string]Member
	nodes   map[string]gossiper
	// unconfirmed are the members that only an earlier session has seen.
	unconfirmed map[string]bool
}

// startPool listens. purpose selects the keys, so that a node cannot join the wrong pool by mistake.
func (c *Cluster) startPool(setting, purpose string, gossip config.Gossip, timing *memberlist.Config) (*pool, error) {
	p := &pool{
		cluster: c, setting: setting, gossip: gossip, seeds: gossip.Join,
		members: map[string]Member{}, nodes: map[string]gossiper{}, unconfirmed: map[string]bool{},
		logger: c.opts.Logger.With("pool", setting), warnings: rate.NewLimiter(rate.Every(time.Minute), 5),
	}
	p.queue.RetransmitMult, p.queue.NumNodes = timing.RetransmitMult, func() int { return len(p.snapshot()) }

	keys := Keys(c.opts.Secrets, purpose)
	keyring, err := memberlist.NewKeyring(keys, keys[0])
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(gossip.Listen) // the configuration has checked it
	timing.Name, timing.Keyring, timing.BindAddr = c.self.Name, keyring, cmp.Or(host, "::")
	timing.Delegate, timing.Conflict, timing.Logger = p, p, log.New(p, "", 0)
	timing.DeadNodeReclaimTime = time.Second // a replaced server may keep its name
	p.timing = *timing
	configured, _ := strconv.ParseUint(port, 10, 16)
	if p.port, err = p.openSession(p.inherit(c.opts.Inherited[setting], uint16(configured))); err != nil {
		return nil, err
	}
	p.address = p.session.Load().list.LocalNode().Address()
	return p, nil
}

// openSession binds a port, and returns which.
func (p *pool) openSession(port uint16) (uint16, error) {
	s, timing, known := &session{pool: p}, p.timing, p.others()
	timing.Events, timing.BindPort, timing.AdvertisePort = s, int(port), int(port)
	if advertise := p.gossip.Advertise; advertise.IsValid() {
		timing.AdvertiseAddr, timing.AdvertisePort = advertise.Addr().String(), int(advertise.Port())
	}
	p.mu.Lock()
	for _, other := range known {
		p.unconfirmed[other.Name] = true
	}
	p.mu.Unlock()
	var err error
	if s.list, err = memberlist.Create(&timing); err != nil {
		return 0, fmt.Errorf("%w: choose another address with node.cluster.%s.listen", err, p.setting)
	}
	p.session.Store(s)
	go s.rejoin(known) // not waited for: memberlist cannot cancel a dial
	return uint16(timing.BindPort), nil
}

func (p *pool) snapshot() []Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.members))
}

func (p *pool) keepJoined(ctx context.Context) {
	for next := (time.Time{}); len(p.seeds) > 0 && ctx.Err() == nil; {
		if s := p.session.Load(); s != nil && s.list.NumMembers() == 1 {
			// The seeds may include this node, so success proves nothing.
			if _, err := s.list.Join(p.seeds); err != nil && ctx.Err() == nil {
				p.warn("no other node answers: check join, the firewall, and that all share a secret and, for gossip, a data_centre", "error", err)
			}
			next = time.Now().Add(joinOtherwise)
		} else if s != nil && time.Now().After(next) {
			_, _ = s.list.Join([]string{p.seeds[rand.IntN(len(p.seeds))]}) // a seed may be gone for good
			next = time.Now().Add(joinOtherwise)
		}
		select {
		case <-ctx.Done():
		case <-time.After(joinWhenAlone):
		}
	}
}

func (p *pool) spread(r rumour) {
	p.queue.QueueBroadcast(r)
	p.queue.Prune(maxQueuedRumours)
}

func (p *pool) warn(message string, args ...any) {
	if p.warnings.Allow() {
		p.logger.Warn(message, args...)
	}
}

// Write takes memberlist's log, to which any stranger can add a line by sending a packet.
func (p *pool) Write(line []byte) (int, error) {
	if text := string(line); strings.HasPrefix(text, "[ERR") && !p.cluster.leaving.Load() && p.session.Load() != nil {
		p.warn("gossip failed", "error", strings.TrimSpace(text))
	}
	return len(line), nil
}

// The rest are memberlist's delegates. None may block.

func (p *pool) NodeMeta(int) []byte { return encodeMeta(p.cluster.self) }

func (p *pool) NotifyMsg(message []byte) {
	r, now := rumour(message), time.Now()
	const skewed = "a message from another node is ignored: its clock is over two minutes from this one's"
	switch {
	case isBulletin(message):
		if !p.cluster.bulletins.hear(now, message) {
			p.warn(skewed)
		}
	case !r.isReadable():
		p.warn("a message from another node is ignored: it is in a format that this release does not read")
	case !r.isCurrent(now):
		p.warn(skewed)
	case p.heard.isNew(now, r.id()):
		r = slices.Clone(r)
		p.spread(r)
		p.cluster.deliver(now, r)
	}
}

func (p *pool) GetBroadcasts(overhead, limit int) [][]byte {
	return p.queue.GetBroadcasts(overhead, limit)
}
func (p *pool) LocalState(bool) []byte        { return nil }
func (p *pool) MergeRemoteState([]byte, bool) {}

func (p *pool) NotifyJoin(node *memberlist.Node) {
	if node.Name != p.cluster.self.Name {
		p.hasMet.Store(true)
		p.logger.Info("a node joined", "node", node.Name)
	}
	p.NotifyUpdate(node)
}

func (p *pool) NotifyUpdate(node *memberlist.Node) {
	member, err := decodeMember(node)
	if err != nil {
		p.warn("a node is ignored", "node", node.Name, "error", err)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members[member.Name], p.nodes[member.Name] = member, gossiperOf(node)
	p.cluster.noteChange()
}

func (p *pool) NotifyLeave(node *memberlist.Node) {
	if node.Name == p.cluster.self.Name {
		return // its last requests still need a ring
	}
	p.logger.Info("a node left or failed", "node", node.Name)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.members, node.Name)
	delete(p.nodes, node.Name)
	p.cluster.noteChange()
}

func (p *pool) NotifyConflict(existing, other *memberlist.Node) {
	p.warn("two nodes have one name, and the second is ignored: set node.name", "node", existing.Name, "first", existing.Address(), "second", other.Address())
}
