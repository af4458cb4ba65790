package forwarding

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/forwarding/internal/kernel"
)

// ServerID names a server within its data centre, from 1 to [MaxServerID]. Zero is no server.
// It is also the Server of a quicid.Owner.
type ServerID uint16

// MaxServerID is the highest ID.
const MaxServerID ServerID = kernel.Members - 1 // 4,095

// State says what a server is good for.
type State uint8

const (
	// Active servers take new connections.
	Active State = iota
	// Draining servers keep the connections that they have.
	Draining
	// Dead servers have lost theirs.
	Dead
)

// String returns "active", "draining" or "dead".
func (s State) String() string { return [...]string{"active", "draining", "dead"}[min(s, Dead)] }

// Server is one of the servers that share the traffic.
type Server struct {
	ID ServerID
	// Addr is the server's own address, to which packets are tunnelled. All the servers of a
	// table have addresses of one family, whatever the family of the traffic.
	Addr netip.Addr
	// Weight is its share of new connections, relative to the others'. Zero means 1.
	Weight float64
	State  State
}

func (s Server) weight() float64 {
	if s.State != Active {
		return 0
	}
	return cmp.Or(s.Weight, 1)
}

func (s Server) check() error {
	const maxWeight = 1e12
	switch {
	case s.ID == 0 || s.ID > MaxServerID:
		return fmt.Errorf("the server at %v has the ID %d: use 1 to %d", s.Addr, s.ID, MaxServerID)
	case !kernel.CanReach(s.Addr):
		return fmt.Errorf("server %d has the address %v: use a unicast address that is neither loopback, link-local nor IPv4-mapped", s.ID, s.Addr)
	case math.IsNaN(s.Weight) || s.Weight < 0 || s.Weight > maxWeight:
		return fmt.Errorf("server %d has the weight %v: use 0 to %g", s.ID, s.Weight, maxWeight)
	case s.State > Dead:
		return fmt.Errorf("server %d has the unknown State %d", s.ID, uint8(s.State))
	}
	return nil
}

// sortedServers returns a checked copy, in the order of the IDs.
func sortedServers(servers []Server) ([]Server, error) {
	sorted := slices.Clone(servers)
	slices.SortFunc(sorted, func(a, b Server) int { return cmp.Compare(a.ID, b.ID) })
	owners := make(map[netip.Addr]ServerID, len(sorted))
	for i, s := range sorted {
		if err := s.check(); err != nil {
			return nil, err
		}
		switch first := sorted[0]; {
		case i > 0 && s.ID == sorted[i-1].ID:
			return nil, fmt.Errorf("the servers at %v and %v both have the ID %d", sorted[i-1].Addr, s.Addr, s.ID)
		case owners[s.Addr] != 0:
			return nil, fmt.Errorf("servers %d and %d both have the address %v", owners[s.Addr], s.ID, s.Addr)
		case s.Addr.Is4() != first.Addr.Is4():
			return nil, fmt.Errorf("server %d is at %v and server %d at %v: use one address family for all", first.ID, first.Addr, s.ID, s.Addr)
		}
		owners[s.Addr] = s.ID
	}
	return sorted, nil
}

// idsOf returns the length of a list by ID for these sorted servers.
func idsOf(servers []Server) int {
	if len(servers) == 0 {
		return 0
	}
	return int(servers[len(servers)-1].ID) + 1
}

// apportion returns how many buckets each server should be first in, by ID. Where a share is not
// whole, it rounds towards what the server has, so that nothing moves for rounding alone.
// All are zero if no server has a weight.
func apportion(servers []Server, buckets int, has []int) []int {
	var total float64
	for _, s := range servers {
		total += s.weight()
	}
	type remainder struct {
		id       ServerID
		fraction float64
	}
	targets, left := make([]int, idsOf(servers)), buckets
	var remainders []remainder
	for _, s := range servers {
		if s.weight() == 0 {
			continue
		}
		whole, fraction := math.Modf(s.weight() / total * float64(buckets))
		if targets[s.ID] = int(whole); has != nil && has[s.ID] > int(whole) && fraction > 1e-9 {
			fraction++
		}
		left -= int(whole)
		remainders = append(remainders, remainder{s.ID, fraction})
	}
	slices.SortStableFunc(remainders, func(a, b remainder) int { return cmp.Compare(b.fraction, a.fraction) })
	for _, r := range remainders[:min(left, len(remainders))] {
		targets[r.id]++
	}
	return targets
}
