// Package dosd finds packet floods and drops them in the kernel, with no operator:
//
//	chain, err := bpf.Attach("eth0", bpf.Options{})
//	daemon, err := dosd.New(dosd.Options{Chain: chain})
//	err = daemon.Run(ctx)
//
// It samples the chain, hands the samples to a [fingerprint.Detector], installs a rule for each
// finding and withdraws it when the flood ends. Such a rule is leased for 30 seconds at a time,
// so it lapses by itself if the process dies. In a pinned chain the next process carries it on.
//
// No rule, not even the operator's, applies to ARP, IPv6 neighbour discovery, the management
// ports of the server's own addresses, or the allow-list.
//
// The kernel knows which TCP connections are open, and they are never taken for a flood. A
// QUIC server must name its own with [bpf.Chain.Track], and any other fast UDP sender that
// shares an unconnected socket, such as a tunnel's far end, belongs on the allow-list.
package dosd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/l4drop"
)

const checkAddrsEvery = 5 * time.Second

// ErrClosed is returned by the methods of a closed [Daemon].
var ErrClosed = errors.New("dosd: the daemon is closed")

// Daemon runs the loop on one chain, and owns that chain's Filter stage and its samples.
// It is safe for concurrent use.
type Daemon struct {
	filter *l4drop.Filter
	closed context.Context
	close  context.CancelFunc

	mu           sync.Mutex
	loop         *loop
	local        []netip.Addr
	localChecked time.Time
	untold       []Mitigation // changes made outside Run, which alone calls the hooks
}

// New installs the protections and [Options.Rules], together with any rules against floods that
// an earlier process left in a pinned chain. On an error, what was running stays in force.
func New(options Options) (*Daemon, error) {
	if options.Chain == nil {
		return nil, errors.New("dosd: Options.Chain is nil: get one from bpf.Attach, or use an Evaluator")
	}
	filter, err := l4drop.New(l4drop.Options{Chain: options.Chain, Logger: options.Logger})
	if err != nil {
		return nil, fmt.Errorf("dosd: %w", err)
	}
	d := &Daemon{filter: filter}
	if err := d.start(options); err != nil {
		return nil, errors.Join(fmt.Errorf("dosd: %w", err), filter.Close())
	}
	d.closed, d.close = context.WithCancel(context.Background())
	return d, nil
}

func (d *Daemon) start(options Options) (err error) {
	if d.loop, err = newLoop(options, d.filter); err != nil {
		return err
	}
	if d.local = d.loop.options.LocalAddrs; len(d.local) == 0 {
		if d.local, err = machineAddrs(); err != nil {
			return err
		}
	}
	d.localChecked = time.Now()
	if len(options.Resume) > 0 {
		d.loop.inherit(time.Now(), resumedRules(time.Now().Add(d.loop.options.PeerLifetime), options.Resume))
	} else {
		d.loop.inherit(time.Now(), d.filter.Inherited())
	}
	return d.setStanding(d.local, options.Rules)
}

// resumedRules puts mitigations in the form in which a pinned chain would have held them.
func resumedRules(expires time.Time, mitigations []Mitigation) []l4drop.Rule {
	rules := make([]l4drop.Rule, len(mitigations))
	for i, m := range mitigations {
		f := m.Finding
		rules[i] = l4drop.Rule{ID: floodPrefix, Match: f.Fingerprint, Action: l4drop.Drop, Expires: expires, SpareEstablished: f.SpareEstablished}
		if m.FromPeer {
			rules[i].ID = peerPrefix
		}
		if f.Limit > 0 {
			rules[i].Action, rules[i].Rate = l4drop.RateLimit, f.Limit
		}
	}
	return rules
}

func (d *Daemon) setStanding(local []netip.Addr, own []l4drop.Rule) error {
	n, err := d.loop.setStanding(time.Now(), local, own)
	if err == nil {
		d.local, d.untold = local, append(d.untold, n.changes...)
	}
	return err
}

// Run runs the loop until ctx ends or the daemon is closed, and then returns nil. It returns
// an error only if the chain cannot be sampled. A failure to install rules is logged and tried again.
func (d *Daemon) Run(ctx context.Context) error {
	if d.closed.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.closed, cancel)()
	options := &d.loop.options
	return options.Chain.Sample(ctx, func(batch []bpf.Sample) {
		d.loop.announce(d.step(batch))
		if options.OnSamples != nil {
			options.OnSamples(batch)
		}
	})
}

func (d *Daemon) step(batch []bpf.Sample) news {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Err() != nil {
		return news{}
	}
	for i := range batch {
		s := &batch[i]
		d.loop.observe(fingerprint.Sample{Time: s.Time, Header: s.Header, Weight: s.Weight, Established: s.Established})
	}
	now := time.Now()
	if len(d.loop.options.LocalAddrs) == 0 && now.Sub(d.localChecked) >= checkAddrsEvery {
		d.localChecked = now
		d.followAddrs()
	}
	n := d.loop.tick(now)
	n.changes, d.untold = append(d.untold, n.changes...), nil
	return n
}

func (d *Daemon) followAddrs() {
	local, err := machineAddrs()
	if err == nil && !slices.Equal(local, d.local) {
		err = d.setStanding(local, d.loop.standing.own)
	}
	if err != nil {
		d.loop.options.Logger.Error("the management ports may be unprotected on a new address", "error", err)
	}
}

// SetRules atomically replaces [Options.Rules]. On an error the running rules stay in force.
func (d *Daemon) SetRules(rules []l4drop.Rule) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.setStanding(d.local, rules); err != nil {
		return fmt.Errorf("dosd: %w", err)
	}
	return nil
}

// SetSimulate replaces [Options.Simulate], at once also for the rules in force. On an error nothing changes.
func (d *Daemon) SetSimulate(simulate bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.loop.simulate.Swap(simulate) == simulate {
		return nil
	}
	if err := d.setStanding(d.local, d.loop.standing.own); err != nil {
		d.loop.simulate.Store(!simulate)
		return fmt.Errorf("dosd: %w", err)
	}
	return nil
}

// Learn takes a finding from another server's [Options.Share], and Run installs it within 50 ms.
// Authenticate the sender first. Only the fingerprint and the limit are believed: it is scored
// again against the traffic here, and limits instead of dropping if it would hit visitors.
// It lasts for [Options.PeerLifetime], and is never shared onward.
//
// The error says why a finding was refused: it is too broad, its sources are on the allow-list,
// [Options.MaxPeerFindings] are in force, or more than 100 new ones came in a second.
func (d *Daemon) Learn(finding fingerprint.Finding) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Err() != nil {
		return ErrClosed
	}
	if err := d.loop.learn(time.Now(), finding); err != nil {
		return fmt.Errorf("dosd: the peer's finding is refused: %w", err)
	}
	return nil
}

// Stats returns the current state, with counters fresh from the kernel.
func (d *Daemon) Stats() (Stats, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Err() != nil {
		return Stats{}, ErrClosed
	}
	return d.loop.stats()
}

// Close ends Run. It leaves the chain open and the rules in force, those against floods until
// their lease ends.
func (d *Daemon) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.close()
	return d.filter.Close()
}
