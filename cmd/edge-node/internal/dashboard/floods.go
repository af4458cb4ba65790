package dashboard

import (
	"cmp"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

// floodRule is a rule of either kind, as it was last seen.
type floodRule struct {
	Packets *packetpath.FloodRule `json:"packets,omitempty"`
	HTTP    *site.FloodRule       `json:"http,omitempty"`
	Made    time.Time             `json:"made"`
	Seen    time.Time             `json:"seen"`
	InForce bool                  `json:"in_force"`
	// Peak is the most that it matched in a second.
	Peak float64 `json:"peak"`

	key floodKey
}

// floodKey has no site for a packet rule. With a detector's new start its IDs come again, but not their times.
type floodKey struct {
	site, id string
	made     int64
}

// floodLog keeps the rules in force and, for as long as the charts show their floods, those that have ended.
type floodLog struct {
	mu      sync.Mutex
	rules   []floodRule
	inForce int
}

func (l *floodLog) note(now time.Time, packets []packetpath.FloodRule, http []site.FloodRule) {
	var rules []floodRule
	for _, r := range packets {
		rules = append(rules, floodRule{Packets: &r, Made: r.Began, Peak: r.Rate, key: floodKey{id: r.ID}})
	}
	for _, r := range http {
		rules = append(rules, floodRule{HTTP: &r, Made: r.Since, Peak: r.Rate, key: floodKey{site: r.Site, id: r.ID}})
	}
	index := make(map[floodKey]int, len(rules))
	for i := range rules {
		r := &rules[i]
		r.Seen, r.InForce, r.key.made = now, true, r.Made.UnixNano()
		index[r.key] = i
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.inForce = len(rules)
	for _, old := range l.rules {
		if i, isInForce := index[old.key]; isInForce {
			rules[i].Peak = max(rules[i].Peak, old.Peak)
		} else if now.Sub(old.Seen) < keptSamples*sampleInterval {
			old.InForce = false
			rules = append(rules, old)
		}
	}
	l.rules = topRows(rules, func(a, b floodRule) int { return cmp.Or(b.Seen.Compare(a.Seen), b.Made.Compare(a.Made)) }).Rows
}

type floodPanel struct {
	InForce int         `json:"in_force"`
	Rules   []floodRule `json:"rules"`
}

func (l *floodLog) panel() floodPanel {
	l.mu.Lock()
	defer l.mu.Unlock()
	return floodPanel{l.inForce, append([]floodRule{}, l.rules...)}
}
