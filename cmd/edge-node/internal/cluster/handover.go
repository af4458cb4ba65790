package cluster

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/memberlist"
)

// maxRejoinTries bounds the known nodes that are asked, each of which may take a dial's timeout.
const maxRejoinTries = 5

// Handover is what the next process needs to carry the gossip on, by the name of each pool's setting.
type Handover map[string]poolHandover

type poolHandover struct {
	// Listen is as configured, and Port as bound.
	Listen string     `json:"listen"`
	Port   uint16     `json:"port"`
	HasMet bool       `json:"has_met"`
	Nodes  []gossiper `json:"nodes"`
}

// gossiper is another node, as memberlist knows it.
type gossiper struct {
	Name    string         `json:"name"`
	Address netip.AddrPort `json:"address"`
	Meta    []byte         `json:"meta"`
}

func gossiperOf(node *memberlist.Node) gossiper {
	address, _ := netip.AddrFromSlice(node.Addr)
	return gossiper{node.Name, netip.AddrPortFrom(address.Unmap(), node.Port), slices.Clone(node.Meta)}
}

// Release frees the gossip ports without a word to the others, who notice nothing if the next
// process or Reclaim opens them within a few seconds. Meanwhile the members stay as they were,
// Tell queues its messages, and peers' requests go on in both directions.
func (c *Cluster) Release() Handover {
	handover := Handover{}
	for _, p := range c.pools {
		p.closeSession()
		handover[p.setting] = poolHandover{Listen: p.gossip.Listen, Port: p.port, HasMet: p.hasMet.Load(), Nodes: p.others()}
	}
	return handover
}

// Reclaim undoes Release, and does nothing without one. It can be tried again.
func (c *Cluster) Reclaim() error {
	var errs []error
	for _, p := range c.pools {
		if p.session.Load() == nil {
			_, err := p.openSession(p.port)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// inherit returns the port to bind.
func (p *pool) inherit(from poolHandover, configured uint16) uint16 {
	if from.Listen != p.gossip.Listen {
		return configured
	}
	p.hasMet.Store(from.HasMet)
	for _, other := range from.Nodes {
		p.NotifyUpdate(&memberlist.Node{Name: other.Name, Addr: other.Address.Addr().AsSlice(), Port: other.Address.Port(), Meta: other.Meta})
	}
	return from.Port
}

// session is one holding of a pool's ports. A memberlist that is shut down still times nodes out,
// so its events stop here.
type session struct {
	pool   *pool
	list   *memberlist.Memberlist
	closed atomic.Bool
}

func (s *session) NotifyJoin(node *memberlist.Node)   { s.pass(node, s.pool.NotifyJoin) }
func (s *session) NotifyUpdate(node *memberlist.Node) { s.pass(node, s.pool.NotifyUpdate) }
func (s *session) NotifyLeave(node *memberlist.Node)  { s.pass(node, s.pool.NotifyLeave) }

func (s *session) pass(node *memberlist.Node, notify func(*memberlist.Node)) {
	if s.closed.Load() {
		return
	}
	s.pool.mu.Lock()
	delete(s.pool.unconfirmed, node.Name)
	s.pool.mu.Unlock()
	notify(node)
}

// rejoin finds the nodes that were known before this session, since they need not be among the
// seeds. It then forgets those that went in between.
func (s *session) rejoin(known []gossiper) {
	rand.Shuffle(len(known), func(i, j int) { known[i], known[j] = known[j], known[i] })
	for _, other := range known[:min(len(known), maxRejoinTries)] {
		// One that is itself being upgraded may know nobody yet.
		if _, err := s.list.Join([]string{other.Address.String()}); s.closed.Load() || err == nil && s.list.NumMembers() > len(known) {
			break
		}
	}
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.closed.Load() {
		return
	}
	for name := range p.unconfirmed {
		p.logger.Info("a node left or failed", "node", name)
		delete(p.members, name)
		delete(p.nodes, name)
		p.cluster.noteChange()
	}
	clear(p.unconfirmed)
}

// others returns every known node but this one.
func (p *pool) others() (known []gossiper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, node := range p.nodes {
		if name != p.cluster.self.Name {
			known = append(known, node)
		}
	}
	return known
}

func (p *pool) closeSession() {
	if s := p.session.Swap(nil); s != nil {
		s.closed.Store(true)
		_ = s.list.Shutdown() // never fails
	}
}
