// Package ring assigns keys to weighted servers by consistent hashing.
//
// A server that joins takes its share of the keys, and no other key moves. Placement depends only
// on the servers' names and weights, and is the same on every platform and in every release.
//
// The ring is cut into 2²⁰ equal arcs. Each server drops points on it in an order that its name
// fixes, at a rate that is its weight, and an arc belongs to whoever reaches it first. So a lookup
// is one hash and one read, however many servers there are. The price is paid in [New], which
// takes tens of milliseconds and 2 MiB for any ring of two servers or more.
package ring

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dgryski/go-metro"
)

const (
	arcBits    = 20
	arcs       = 1 << arcBits
	maxServers = 4096
	maxWeight  = 1000
)

// Server is a member of a ring.
type Server struct {
	// Name is unique, and not empty.
	Name string
	// Weight is the server's share in relation to the others', up to 1,000. Zero means 1.
	Weight int
}

// Ring is immutable, and so safe for concurrent use. Make one with [New].
type Ring struct {
	names  []string
	owners *[arcs]uint16 // nil if there is one server
}

// New returns the ring of 1 to 4,096 servers, whose order does not matter.
func New(servers []Server) (*Ring, error) {
	if len(servers) == 0 || len(servers) > maxServers {
		return nil, fmt.Errorf("ring: %d servers: there must be 1 to %d", len(servers), maxServers)
	}
	servers = slices.SortedFunc(slices.Values(servers), func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	r := &Ring{names: make([]string, len(servers))}
	for i, s := range servers {
		switch {
		case s.Name == "":
			return nil, errors.New("ring: a server has no name")
		case i > 0 && s.Name == servers[i-1].Name:
			return nil, fmt.Errorf("ring: server %q is listed twice", s.Name)
		case s.Weight < 0 || s.Weight > maxWeight:
			return nil, fmt.Errorf("ring: server %q has weight %d: it must be 0 to %d", s.Name, s.Weight, maxWeight)
		}
		r.names[i] = s.Name
	}
	if len(servers) > 1 {
		r.owners = claimArcs(servers)
	}
	return r, nil
}

// Lookup returns the name of the key's owner. It does not allocate.
func (r *Ring) Lookup(key string) string {
	if r.owners == nil {
		return r.names[0]
	}
	return r.names[r.owners[metro.Hash64Str(key, 0)>>(64-arcBits)]]
}

// turn is a server's step-th point in one unit of time, which it drops at step/weight.
type turn struct {
	server, step, weight uint16
}

// schedule orders the turns of one unit of time. The order of two servers' turns does not
// depend on any third server, which is what makes the hashing consistent.
func schedule(servers []Server) []turn {
	var turns []turn
	for i, s := range servers {
		weight := max(s.Weight, 1)
		for step := 1; step <= weight; step++ {
			turns = append(turns, turn{uint16(i), uint16(step), uint16(weight)})
		}
	}
	slices.SortFunc(turns, func(a, b turn) int {
		return cmp.Or(int(a.step)*int(b.weight)-int(b.step)*int(a.weight), int(a.server)-int(b.server))
	})
	return turns
}

// claimArcs touches only its own memory, which the race detector would take seconds to watch.
//
//go:norace
func claimArcs(servers []Server) *[arcs]uint16 {
	states := make([]uint64, len(servers))
	for i, s := range servers {
		states[i] = metro.Hash64Str(s.Name, 0)
	}
	owners, turns := new([arcs]uint16), schedule(servers)
	claimed := make([]uint64, arcs/64) // small enough to stay in the processor's cache
	for free := arcs; free > 0; {
		for _, t := range turns {
			arc := nextPoint(&states[t.server]) >> (64 - arcBits)
			if bit := uint64(1) << (arc % 64); claimed[arc/64]&bit == 0 {
				claimed[arc/64] |= bit
				owners[arc] = t.server
				free--
			}
		}
	}
	return owners
}

// nextPoint is SplitMix64, less its last step, which leaves the high bits alone.
//
//go:norace
func nextPoint(state *uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	z := *state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	return (z ^ z>>27) * 0x94d049bb133111eb
}
