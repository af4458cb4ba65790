package dashboard

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/upstream"
)

// problems lists what an operator should know before looking at anything else: the node's own first, then its sites'.
func problems(s *control.Status) (all []string) {
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if o := s.Overload; o != nil && o.Shedding {
		add("The node is overloaded, and holds each site to %d requests a second.", o.SiteRate)
	}
	if p := s.Packets; p != nil && p.Error != "" {
		add("The packet filter fails: %s", p.Error)
	}
	if w := s.Workers; w != nil && w.Error != "" {
		add("No Worker can run: %s", w.Error)
	} else if w != nil && !w.Confined {
		add("Workers are not fully confined. The log says what is missing.")
	}
	c := &s.Configuration
	if c.Error != "" {
		add("No changes arrive: %s", c.Error)
	}
	if c.FileFault != "" {
		add("The sites in this node's file did not read when it started: %s", c.FileFault)
	}
	if r := c.Rejection; r.Version != "" && r.Version != c.Version && (r.Version == c.Stable || r.Version == c.Candidate) {
		add("This node rejects %s: %s", r.Version, r.Reason)
	}
	if b := s.Balancing; b != nil {
		for _, fault := range slices.Concat(b.Faults, b.Differences) {
			add("Balancing: %s", fault)
		}
		for i := 0; b.BGP != nil && i < len(b.BGP.Sessions); i++ {
			if session := b.BGP.Sessions[i]; session.State != anycast.Established {
				add("The BGP session with %v is down.", session.Neighbour)
			}
		}
	}
	for _, set := range c.Switches {
		add("A switch is set on every node: %v", set)
	}
	for _, set := range c.LocalSwitches {
		add("A switch is set on this node: %v", set)
	}
	for _, each := range s.Sites {
		if each.Fault != "" {
			add("The site %s is broken: %s", each.Name, each.Fault)
		}
		for _, block := range slices.Sorted(maps.Keys(each.Panics)) {
			add("Panics in the %s of %s: %d", block, each.Name, each.Panics[block])
		}
		if each.Worker != nil && each.Worker.Apart {
			add("The Worker of %s is kept apart, since a sandbox hung or crashed while it ran.", each.Name)
		}
		for i := 0; each.Balance != nil && i < len(each.Balance.Origins); i++ {
			if o := each.Balance.Origins[i]; o.State != upstream.Healthy {
				add("The origin %s of %s is %s: %s", o.URL, each.Name, o.State, o.Reason)
			}
		}
	}
	for _, cert := range s.TLS.Certificates {
		if cert.Failures > 0 {
			add("No certificate can be had for %s: %s", cert.Name, cert.Error)
		} else if !cert.Expires.IsZero() && time.Now().After(cert.Expires) {
			add("The certificate %s of %s has expired.", cert.Name, cert.Site)
		}
	}
	for i := 0; s.DNS != nil && i < len(s.DNS.Zones); i++ {
		if zone := s.DNS.Zones[i]; zone.Records == 0 {
			add("The zone %s could not be built. The log says why.", zone.Name)
		}
	}
	return all
}
