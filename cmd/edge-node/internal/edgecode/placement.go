package edgecode

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cache/ring"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
)

const (
	// A Worker is busy on a node once it has had busyBurst requests more than one a second, and stays so for busyFor.
	busyBurst = 20
	busyFor   = time.Minute
	// shunFor is how long a Worker runs here after its home has failed or declined.
	shunFor = 10 * time.Second
)

// demand decides whether a Worker's requests are worth a copy of it on this node.
type demand struct {
	allowance *rate.Limiter
	hereUntil atomic.Pointer[time.Time]
}

func newDemand() *demand { return &demand{allowance: rate.NewLimiter(1, busyBurst)} }

func (d *demand) runsHere(now time.Time) bool {
	until := d.hereUntil.Load()
	return until != nil && now.Before(*until)
}

func (d *demand) keepHere(until time.Time) { d.hereUntil.Store(&until) }

// count takes a request, and reports whether it is to run here.
func (d *demand) count(now time.Time) bool {
	if !d.allowance.AllowN(now, 1) {
		if !d.runsHere(now.Add(busyFor / 2)) {
			d.keepHere(now.Add(busyFor))
		}
		return true
	}
	return d.runsHere(now)
}

// neighbours are the nodes of this data centre, at one time.
type neighbours struct {
	// ring is made on first use, which a node without Workers is spared. It is nil if that fails.
	ring      func() *ring.Ring
	addresses map[string]string // of the others
}

// SetMembers follows the cluster.
func (h *Host) SetMembers(members []cluster.Member) {
	next, servers := &neighbours{addresses: map[string]string{}}, []ring.Server(nil)
	for _, m := range members {
		if m.DataCentre != h.opts.Node.DataCentre {
			continue
		}
		if servers = append(servers, ring.Server{Name: m.Name, Weight: m.Weight}); m.Name != h.opts.Node.Name {
			next.addresses[m.Name] = m.Peers.String()
		}
	}
	next.ring = sync.OnceValue(func() *ring.Ring {
		r, err := ring.New(servers)
		if err != nil {
			h.opts.Logger.Error("every Worker runs on this node", "error", err)
		}
		return r
	})
	if len(next.addresses) == 0 {
		next = nil
	} else if h.runtime.Load() != nil {
		next.ring() // so that no request waits for it
	}
	h.neighbours.Store(next)
}

// homeOf returns the address of the node that runs a site's Worker while it is rarely used, or "" for this one.
func (n *neighbours) homeOf(site string) string {
	if r := n.ring(); r != nil {
		return n.addresses[r.Lookup(site)]
	}
	return ""
}
