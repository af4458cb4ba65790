// Package packetpath assembles the packet path: the XDP chain on the node's interface, the
// operator's rules, and the loop that finds floods and drops them.
package packetpath

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
)

// Options configures a Path.
type Options struct {
	Interface string
	Packets   config.Packets
	// OwnPorts are more management ports: those that the node itself depends on.
	OwnPorts []uint16
	// Tell, unless nil, passes a message to the other nodes' Hear.
	Tell func([]byte) error
	// Balanced makes room in the chain for a balancer.
	Balanced bool
	// MaxQUIC is the most QUIC connections that can be open.
	MaxQUIC int
	// Chain and Floods are what the last process's Files and Release returned, if there was one.
	Chain  map[string]*os.File
	Floods []Flood
	Logger *slog.Logger
}

// Path filters one interface. It is safe for concurrent use, but for Release, Reclaim and Close among themselves.
type Path struct {
	iface string
	// logOnly starts as configuredLogOnly, and follows a switch.
	logOnly           atomic.Bool
	configuredLogOnly bool
	rules             []l4drop.Rule
	logger            *slog.Logger
	chain             *bpf.Chain
	flows             sharedFlows
	daemon            *dosd.Daemon
	quic              *quicFlows
	findings          *findings
	taps              taps

	floodsFound  atomic.Uint64
	failure      atomic.Pointer[error] // why floods are no longer looked for
	stop         context.CancelFunc
	running      sync.WaitGroup
	stopWatching func()
}

// LoopOptions returns what the configuration asks of the loop, so that a replay decides as a node would.
func LoopOptions(c config.Packets) dosd.Options {
	return dosd.Options{
		Detector: fingerprint.DetectorOptions{MinRate: c.Floods.MinRate, HandshakeRate: c.Floods.HandshakeRate},
		Simulate: c.Floods.LogOnly, Allow: c.Allow, ManagementPorts: c.ManagementPorts, Rules: c.Rules,
	}
}

// Start attaches to the interface, in the calling thread's network namespace. If it fails, a
// chain that was pinned there keeps its rules.
func Start(opts Options) (*Path, error) {
	const fewestTracked, mostTracked = 1 << 16, 1 << 24
	chain, err := bpf.Attach(opts.Interface, bpf.Options{
		Mode: opts.Packets.Mode, PinPath: opts.Packets.PinPath, Inherit: opts.Chain, Balanced: opts.Balanced, Logger: opts.Logger,
		// The kernel starts to forget flows some way before its table is full.
		MaxTracked: min(max(2*opts.MaxQUIC, fewestTracked), mostTracked),
	})
	if err != nil {
		return nil, err
	}
	p := &Path{
		iface: opts.Interface, configuredLogOnly: opts.Packets.Floods.LogOnly, chain: chain,
		rules: opts.Packets.Rules, logger: opts.Logger, flows: sharedFlows{tracker: chain}, findings: newFindings(opts.Tell, opts.Logger),
	}
	p.logOnly.Store(p.configuredLogOnly)
	p.quic = newQUICFlows(&p.flows, opts.Logger)

	loop := LoopOptions(opts.Packets)
	loop.Chain, loop.Logger, loop.OnSamples = chain, opts.Logger, p.taps.offer
	loop.Resume = mitigationsOf(opts.Floods)
	loop.OnMitigation = func(m dosd.Mitigation) {
		if m.Ended.IsZero() {
			p.floodsFound.Add(1)
		}
	}
	if opts.Tell != nil {
		loop.Share = func(f fingerprint.Finding) { p.findings.share(time.Now(), f) }
	}
	if loop.ManagementPorts == nil {
		loop.ManagementPorts = []uint16{22}
	}
	loop.ManagementPorts = append(slices.Clip(loop.ManagementPorts), opts.OwnPorts...)
	if p.daemon, err = dosd.New(loop); err != nil {
		return nil, errors.Join(err, chain.Close())
	}

	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.running.Go(func() { p.quic.follow(ctx) })
	p.watch()
	return p, nil
}

// Chain returns the chain, which stays the Path's to close.
func (p *Path) Chain() *bpf.Chain { return p.chain }

// SwitchFloods says whether rules against floods drop, or with isSet false, leaves that to the configuration.
func (p *Path) SwitchFloods(on, isSet bool) {
	logOnly := isSet && !on || !isSet && p.configuredLogOnly
	if err := p.daemon.SetSimulate(logOnly); err != nil {
		p.logger.Error("the switch for floods is not in force", "error", err)
		return
	}
	p.logOnly.Store(logOnly)
}

// watch looks for floods until stopWatching.
func (p *Path) watch() {
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	p.stopWatching = func() {
		stop()
		watching.Wait()
	}
	watching.Go(func() {
		// The sites must go on without it.
		if err := p.daemon.Run(ctx); err != nil {
			p.failure.Store(&err)
			p.logger.Error("floods are no longer looked for: restart the node", "error", err)
		}
	})
}

// Close stops looking for floods. A chain that is pinned or handed over keeps its rules; any other leaves the interface.
func (p *Path) Close() {
	p.stopWatching()
	p.stop()
	p.running.Wait()
	p.quic.forgetAll()
	_ = p.daemon.Close() // these only close descriptors
	_ = p.chain.Close()
}
