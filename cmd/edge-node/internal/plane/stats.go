package plane

import (
	"errors"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/quicksilver"
	"github.com/foreshore-go/foreshore/rollout"
)

// Stats is the configuration path as one node sees it.
type Stats struct {
	// Version is what it serves, and is empty while that is its own file. Stable and Candidate are the root's.
	Version   string `json:"version"`
	Stable    string `json:"stable"`
	Candidate string `json:"candidate,omitempty"`
	// Rejection is the last version that this node refused or reverted.
	Rejection rollout.Rejection `json:"rejection,omitzero"`
	Applied   uint64            `json:"applied"`
	Rejected  uint64            `json:"rejected"`
	Reverted  uint64            `json:"reverted"`

	// LocalSwitches overrule the stable version's.
	Switches      []site.Switch `json:"switches"`
	LocalSwitches []site.Switch `json:"local_switches"`
	// NodeSection identifies the node section that it was started with.
	NodeSection config.Hash `json:"node_section"`
	// FileFault is the first error in the sites of the file that it was started with.
	FileFault string `json:"file_fault,omitempty"`

	Root     string `json:"root"`
	IsRoot   bool   `json:"is_root"`
	Position string `json:"position"`
	Upstream string `json:"upstream,omitempty"`
	// StalenessSeconds is -1 if the store has never been up to date.
	StalenessSeconds float64 `json:"staleness_seconds"`
	// Error says why changes do not arrive, or reports do not.
	Error string `json:"error,omitempty"`
}

// Stats returns the current figures.
func (p *Plane) Stats() Stats {
	stats := Stats{Root: p.tree.rootName(), StalenessSeconds: -1, Switches: []site.Switch{}, LocalSwitches: append([]site.Switch{}, p.state.get().Switches...)}
	stats.FileFault = p.firstFileFault()
	if bundle := p.opts.Config.Bundle; bundle != nil {
		stats.NodeSection = bundle.NodeSection
	}
	if serving := p.serving.Load(); serving != nil {
		stats.Version, stats.Stable = *serving, *serving
	}
	t, err := p.current()
	if err != nil {
		stats.Error = err.Error()
		return stats
	}
	a, store := t.agent, t.store.Stats()
	current, _ := a.applier.Current()
	directive, counts := a.directive.Load(), a.applier.Stats()
	stats.Version, stats.Stable, stats.Candidate = current.Version, directive.Stable.ID, directive.Candidate.ID
	stats.Applied, stats.Rejected, stats.Reverted = counts.Applied, counts.Rejected, counts.Reverted
	stats.Rejection, _ = a.applier.LastRejection()
	if _, stable, err := p.compiler.manifestOf(directive.Stable.Data); err == nil {
		stats.Switches = append(stats.Switches, stable.Switches...)
	}
	if stats.IsRoot, stats.Position = store.IsRoot, store.Position.String(); store.IsRoot {
		stats.Root = p.node.Name
	}
	stats.Upstream = strings.TrimSuffix(strings.TrimPrefix(store.Upstream, "https://"), storePath)
	if store.Staleness < 100*365*24*time.Hour {
		stats.StalenessSeconds = store.Staleness.Seconds()
	}
	for _, err := range []*error{p.storeErr.Load(), &store.Err, a.reportErr.Load()} {
		if err != nil && *err != nil && stats.Error == "" {
			stats.Error = strings.NewReplacer("https://", "", storePath, "", "\n", "; ").Replace((*err).Error())
		}
	}
	if errors.Is(store.Err, quicksilver.ErrDiverged) {
		stats.Error += `: to give up this copy, run "edge-node store resync"`
	}
	return stats
}
