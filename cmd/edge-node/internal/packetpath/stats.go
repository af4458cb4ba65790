package packetpath

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
)

// Stats is the state of the packet path.
type Stats struct {
	Interface string `json:"interface"`
	// Mode is "native" or "generic".
	Mode string `json:"xdp_mode"`
	// Error says why the counters are missing, or why floods are no longer looked for.
	Error       string  `json:"error,omitempty"`
	Packets     uint64  `json:"packets"`
	Dropped     uint64  `json:"dropped"`
	Samples     uint64  `json:"samples"`
	LostSamples uint64  `json:"lost_samples"`
	NormalRate  float64 `json:"normal_rate"`
	// FloodsFound counts every rule against a flood, and Floods lists those in force.
	FloodsFound uint64      `json:"floods_found"`
	Floods      []FloodRule `json:"floods"`
	Rules       []RuleCount `json:"rules"`
}

// FloodRule is a rule that the detector made, with its figures as at the flood's peak.
type FloodRule struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
	// Action is "drop", "rate-limit" or, when floods are only logged, "count".
	Action           string    `json:"action"`
	Limit            int       `json:"limit,omitempty"`
	SpareEstablished bool      `json:"spare_established"`
	FromPeer         bool      `json:"from_peer,omitempty"`
	Began            time.Time `json:"began"`
	Ended            time.Time `json:"ended,omitzero"`
	Rate             float64   `json:"rate"`
	ExcessShare      float64   `json:"excess_share"`
	NormalShare      float64   `json:"normal_share"`
	Matched          uint64    `json:"matched"`
	Dropped          uint64    `json:"dropped"`
}

// RuleCount is what one of the operator's rules has done.
type RuleCount struct {
	ID      string `json:"id"`
	Matched uint64 `json:"matched"`
	Dropped uint64 `json:"dropped"`
}

// Stats reads the counters from the kernel.
func (p *Path) Stats() Stats {
	chain, chainErr := p.chain.Stats()
	loop, loopErr := p.daemon.Stats()
	stats := Stats{
		Interface: p.iface, Mode: p.chain.Mode().String(),
		Packets: chain.Packets, Dropped: loop.Dropped, Samples: chain.Samples, LostSamples: chain.LostSamples,
		NormalRate: loop.Detector.NormalRate, FloodsFound: p.floodsFound.Load(),
		Floods: []FloodRule{}, Rules: CountRules(loop.Rules),
	}
	for _, m := range loop.Mitigations {
		stats.Floods = append(stats.Floods, DescribeFlood(m, p.logOnly.Load()))
	}
	if err := cmp.Or(*cmp.Or(p.failure.Load(), new(error)), chainErr, loopErr); err != nil {
		stats.Error = err.Error()
	}
	return stats
}

// DescribeFlood puts a mitigation in the form that the node's commands print.
func DescribeFlood(m dosd.Mitigation, logOnly bool) FloodRule {
	f, action := m.Finding, l4drop.Drop
	if logOnly {
		action = l4drop.Count
	} else if f.Limit > 0 {
		action = l4drop.RateLimit
	}
	return FloodRule{
		ID: m.ID, Fingerprint: f.Fingerprint.String(), Action: action.String(), Limit: f.Limit, SpareEstablished: f.SpareEstablished,
		Began: m.Began.UTC(), Ended: m.Ended.UTC(), Rate: f.Rate, ExcessShare: f.ExcessShare, NormalShare: f.NormalShare,
		FromPeer: m.FromPeer, Matched: m.Packets, Dropped: m.Dropped,
	}
}

// CountRules puts rules' counters in the form that the node's commands print.
func CountRules(rules []l4drop.RuleStats) []RuleCount {
	counts := make([]RuleCount, len(rules))
	for i, r := range rules {
		counts[i] = RuleCount{ID: r.ID, Matched: r.Packets, Dropped: r.Dropped}
	}
	return counts
}

// PrintRules writes the rules, if there are any, as two tables with tabs between the columns.
func PrintRules(table io.Writer, own []RuleCount, floods []FloodRule) {
	if len(own) > 0 {
		fmt.Fprintln(table, "\nPACKET RULE\tMATCHED\tDROPPED")
	}
	for _, r := range own {
		fmt.Fprintf(table, "%s\t%d\t%d\n", r.ID, r.Matched, r.Dropped)
	}
	if len(floods) > 0 {
		fmt.Fprintln(table, "\nFLOOD SINCE (UTC)\tPEAK/S\tEXCESS\tCOLLATERAL\tMATCHED\tDROPPED\tACTION\tFINGERPRINT")
	}
	for _, r := range floods {
		action := r.Action
		if action == l4drop.RateLimit.String() {
			action = fmt.Sprintf("limit to %d/s", r.Limit)
		}
		if r.SpareEstablished {
			action += ", sparing connections"
		}
		if r.FromPeer {
			action += ", from a peer"
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.1f%%\t%.2f%%\t%d\t%d\t%s\t%s\n", r.Began.Format("2006-01-02 15:04:05.000"),
			r.Rate, 100*r.ExcessShare, 100*r.NormalShare, r.Matched, r.Dropped, action, r.Fingerprint)
	}
}
