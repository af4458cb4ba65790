package dosd

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/l4drop"
)

const (
	maxManagementPorts = 64
	maxPeerFindings    = 256
	// maxOwnRules leaves room in a program for the protections and every rule against a flood.
	maxOwnRules = 65_000
)

// Options configure a [Daemon] or an [Evaluator]. The hooks are called one at a time, by the
// loop itself, so they must return promptly. They may call the daemon's methods.
type Options struct {
	// Chain is sampled and filtered. A Daemon requires it, and an Evaluator ignores it.
	Chain    *bpf.Chain
	Detector fingerprint.DetectorOptions
	// Simulate makes the rules against floods only count. Rules still applies in full.
	Simulate bool
	// Resume is the [Stats.Mitigations] of the Daemon that last ran on the chain, which [New] carries
	// on without a gap. A pinned chain does not need it, and an Evaluator ignores it.
	Resume []Mitigation

	// Allow holds the sources that no rule applies to. Sources can be forged, so keep it short.
	Allow []netip.Prefix
	// ManagementPorts are at most 64 TCP and UDP ports that no rule applies to on LocalAddrs.
	// If nil, it is port 22.
	ManagementPorts []uint16
	// LocalAddrs are this server's own addresses. By default a Daemon uses those of all the
	// interfaces that its thread sees, and follows changes. With none, the ports are protected
	// on every address.
	LocalAddrs []netip.Addr
	// Rules are at most 65,000 of the operator's own. They apply after the protections above and
	// before the rules against floods. IDs that start with "dosd/" are reserved.
	Rules []l4drop.Rule

	// Share is given each finding made here, for other servers' [Daemon.Learn]: at once, and
	// every five seconds while its flood lasts. It is never given a peer's, nor any when simulating.
	Share func(fingerprint.Finding)
	// MaxPeerFindings is how many peers' findings can be in force, at most 256. The default is 16.
	MaxPeerFindings int
	// PeerLifetime is how long one lasts after it was last learnt, from a second to ten
	// minutes. The default is 30 seconds.
	PeerLifetime time.Duration

	// OnMitigation is called when a rule against a flood has been installed, and when it has been withdrawn.
	OnMitigation func(Mitigation)
	// OnSamples is given each batch of a Daemon's samples, which it must not keep.
	OnSamples func([]bpf.Sample)
	// Logger is told of the same events as OnMitigation, and of faults. The default discards.
	Logger *slog.Logger
}

func (o Options) withDefaults() (Options, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MaxPeerFindings = cmp.Or(o.MaxPeerFindings, 16)
	o.PeerLifetime = cmp.Or(o.PeerLifetime, 30*time.Second)
	o.Allow, o.LocalAddrs = slices.Clone(o.Allow), slices.Clone(o.LocalAddrs)
	if o.ManagementPorts = slices.Clone(o.ManagementPorts); o.ManagementPorts == nil {
		o.ManagementPorts = []uint16{22}
	}
	for i, prefix := range o.Allow {
		if !prefix.IsValid() {
			return o, fmt.Errorf("the prefix Allow[%d] is not valid", i)
		} else if prefix.Addr().Is4In6() && prefix.Bits() >= 96 { // as an address list reads it
			o.Allow[i] = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
	}
	if i := slices.Index(o.LocalAddrs, netip.Addr{}); i >= 0 {
		return o, fmt.Errorf("the address LocalAddrs[%d] is not valid", i)
	}
	switch {
	case len(o.ManagementPorts) > maxManagementPorts:
		return o, fmt.Errorf("there are %d ManagementPorts and the limit is %d", len(o.ManagementPorts), maxManagementPorts)
	case o.MaxPeerFindings < 1 || o.MaxPeerFindings > maxPeerFindings:
		return o, fmt.Errorf("MaxPeerFindings is %d and must be from 1 to %d", o.MaxPeerFindings, maxPeerFindings)
	case o.PeerLifetime < time.Second || o.PeerLifetime > 10*time.Minute:
		return o, fmt.Errorf("PeerLifetime is %v and must be from 1s to 10m", o.PeerLifetime)
	}
	return o, nil
}

// Mitigation is one rule against a flood.
type Mitigation struct {
	// ID is the rule's. It is the same wherever and whenever the same fingerprint is found.
	ID string
	// Finding is as it stood at the flood's peak so far.
	Finding fingerprint.Finding
	// FromPeer is set if the finding came through [Daemon.Learn].
	FromPeer bool
	// Ended is zero while the rule is in force.
	Began, Ended time.Time
	// Packets counts those that the rule matched, and Dropped those that it dropped.
	Packets, Dropped uint64
}

// Stats is the state of a [Daemon] or an [Evaluator].
type Stats struct {
	// Dropped counts the packets that any rule has dropped, withdrawn ones included.
	Dropped uint64
	// Mitigations are those in force, in the order in which they apply.
	Mitigations []Mitigation
	// Rules has the counters of the operator's own rules.
	Rules    []l4drop.RuleStats
	Detector fingerprint.DetectorStats
}
