package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

const maxRows = 50

// table keeps an answer small on a node with thousands of sites.
type table[T any] struct {
	Rows  []T `json:"rows"`
	Total int `json:"total"`
}

func firstRows[T any](rows []T) table[T] {
	return table[T]{Rows: append([]T{}, rows[:min(len(rows), maxRows)]...), Total: len(rows)}
}

func topRows[T any](rows []T, order func(a, b T) int) table[T] {
	slices.SortStableFunc(rows, order)
	return firstRows(rows)
}

// overview is what the panels show. The part for a feature that is off is nil.
type overview struct {
	Name          string          `json:"name"`
	DataCentre    string          `json:"data_centre"`
	Started       time.Time       `json:"started"`
	Stopping      bool            `json:"stopping"`
	Connections   int64           `json:"connections"`
	Problems      table[string]   `json:"problems"`
	Sites         table[siteRow]  `json:"sites"`
	Packets       *packetPanel    `json:"packets"`
	HTTPFloods    bool            `json:"http_floods"`
	Firewall      *firewallPanel  `json:"firewall"`
	Crawlers      *table[crawler] `json:"crawlers"`
	Workers       *workersPanel   `json:"workers"`
	DNS           *dnsPanel       `json:"dns"`
	Balancing     *balancingPanel `json:"balancing"`
	Configuration plane.Stats     `json:"configuration"`
}

func newOverview(source *Source, s *control.Status) *overview {
	o := &overview{
		Name: source.Name, DataCentre: source.DataCentre, Started: s.Started, Stopping: s.Stopping, Connections: int64(s.Connections.Open),
		Problems: firstRows(problems(s)), Sites: siteRows(s.Sites), HTTPFloods: slices.ContainsFunc(s.Sites, func(s site.Stats) bool { return s.Floods != nil }),
		Firewall: newFirewallPanel(s.Sites, source.Events), Crawlers: crawlers(s.Sites), DNS: newDNSPanel(s.DNS), Configuration: s.Configuration,
		Workers: newWorkersPanel(s),
	}
	o.Configuration.Switches, o.Configuration.LocalSwitches = nil, nil // they are among the problems
	if s.Packets != nil {
		o.Packets = &packetPanel{s.Packets.Interface, s.Packets.Mode}
	}
	if s.Balancing != nil {
		o.Balancing = newBalancingPanel(s.Balancing, source.Shares())
	}
	return o
}

type siteRow struct {
	Name     string `json:"name"`
	Requests uint64 `json:"requests"`
	// Cacheable counts those that reached the cache.
	Cacheable    uint64 `json:"cacheable"`
	Hits         uint64 `json:"hits"`
	ServerErrors uint64 `json:"server_errors"`
	Limited      uint64 `json:"limited"`
	Bytes        uint64 `json:"bytes"`
}

func siteRows(sites []site.Stats) table[siteRow] {
	rows := make([]siteRow, len(sites))
	for i, s := range sites {
		rows[i] = siteRow{Name: s.Name, Requests: s.Requests, Hits: s.Cache["hit"] + s.Cache["stale"], Limited: s.Failures["ratelimit"], Bytes: s.ResponseBytes}
		for _, n := range s.Cache {
			rows[i].Cacheable += n
		}
		for _, classes := range s.Responses {
			rows[i].ServerErrors += classes["5xx"]
		}
	}
	return topRows(rows, func(a, b siteRow) int { return cmp.Compare(b.Requests, a.Requests) })
}

type packetPanel struct {
	Interface string `json:"interface"`
	Mode      string `json:"mode"`
}

type firewallPanel struct {
	Blocked uint64               `json:"blocked"`
	Events  []site.FirewallEvent `json:"events"`
}

func newFirewallPanel(sites []site.Stats, events func() []site.FirewallEvent) *firewallPanel {
	if !slices.ContainsFunc(sites, func(s site.Stats) bool { return s.Firewall != nil }) {
		return nil
	}
	panel := &firewallPanel{Events: events()}
	for _, s := range sites {
		panel.Blocked += s.Failures["firewall"] // the firewall's own count starts again with each version
	}
	return panel
}

type crawler = site.CrawlerStats

// crawlers adds up each crawler's requests to all sites.
func crawlers(sites []site.Stats) *table[crawler] {
	if !slices.ContainsFunc(sites, func(s site.Stats) bool { return s.Bots != nil }) {
		return nil
	}
	var rows []crawler
	index := map[string]int{}
	for _, s := range sites {
		for j := 0; s.Bots != nil && j < len(s.Bots.Crawlers); j++ {
			c := s.Bots.Crawlers[j]
			if i, isKnown := index[c.Name]; isKnown {
				rows[i].Verified += c.Verified
				rows[i].Unverified += c.Unverified
				rows[i].Impostors += c.Impostors
			} else {
				index[c.Name], rows = len(rows), append(rows, c)
			}
		}
	}
	total := func(c crawler) uint64 { return c.Verified + c.Unverified + c.Impostors }
	return new(topRows(rows, func(a, b crawler) int { return cmp.Compare(total(b), total(a)) }))
}

type dnsPanel struct {
	Types   map[string]uint64        `json:"types"`
	Codes   map[string]uint64        `json:"codes"`
	Limited uint64                   `json:"limited"`
	Zones   table[authdns.ZoneStats] `json:"zones"`
}

func newDNSPanel(s *authdns.Stats) *dnsPanel {
	if s == nil {
		return nil
	}
	panel := &dnsPanel{Types: map[string]uint64{}, Codes: map[string]uint64{}, Limited: s.Slipped + s.Dropped, Zones: firstRows(s.Zones)}
	for _, q := range s.Queries {
		panel.Types[q.Type] += q.Count
		panel.Codes[q.Code] += q.Count
	}
	return panel
}

type balancingPanel struct {
	*balancing.Stats
	Shares map[string]table[balancing.Share] `json:"shares"`
}

func newBalancingPanel(s *balancing.Stats, shares []balancing.Share) *balancingPanel {
	bySet := map[string][]balancing.Share{}
	for _, share := range shares {
		bySet[share.Set] = append(bySet[share.Set], share)
	}
	// This node comes first, and then those that are leaving.
	rank := func(share balancing.Share) int {
		switch {
		case share.ID == s.ID:
			return 0
		case share.First == 0:
			return 1
		}
		return 2
	}
	panel := &balancingPanel{Stats: s, Shares: map[string]table[balancing.Share]{}}
	for set, rows := range bySet {
		panel.Shares[set] = topRows(rows, func(a, b balancing.Share) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return panel
}
