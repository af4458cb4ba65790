package balancing

import (
	"net/netip"

	"github.com/foreshore-go/foreshore/forwarding"
)

// Share is one server's part of one table.
type Share struct {
	Set     string              `json:"set"`
	ID      forwarding.ServerID `json:"id"`
	Address netip.Addr          `json:"address"`
	// First counts the buckets whose new connections it takes, and Second those in which it only keeps old ones.
	First  int `json:"first"`
	Second int `json:"second"`
}

// Shares returns every server's part of the tables in force, by set and then by ID.
func (b *Balancer) Shares() []Share {
	if sets := b.inForce.Load(); sets != nil {
		return sharesOf(*sets)
	}
	return nil
}

func sharesOf(sets []forwarding.TrafficSet) (shares []Share) {
	for _, set := range sets {
		first, second := map[forwarding.ServerID]int{}, map[forwarding.ServerID]int{}
		for i := range set.Table.Len() {
			bucket := set.Table.Bucket(i)
			if first[bucket.First]++; bucket.Second != bucket.First {
				second[bucket.Second]++
			}
		}
		for _, s := range set.Table.Servers() {
			shares = append(shares, Share{Set: set.Name, ID: s.ID, Address: s.Addr, First: first[s.ID], Second: second[s.ID]})
		}
	}
	return shares
}
