package plane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/rollout"
)

// Intent is who makes a change, and how it is to spread.
type Intent struct {
	Author  string `json:"author"`
	Message string `json:"message"`
	// Emergency sends it to every node at once. SkipTraffic stages it without comparing requests.
	Emergency   bool `json:"emergency,omitempty"`
	SkipTraffic bool `json:"skip_traffic,omitempty"`
}

// Apply asks for a change to the sites.
type Apply struct {
	version.Change
	Intent
	DryRun bool `json:"dry_run,omitempty"`
}

// Stable is the version that changes are made to.
type Stable struct {
	Hash     config.Hash `json:"hash"`
	Manifest []byte      `json:"manifest"`
}

func (r *root) stable() (config.Hash, *version.Manifest, error) {
	return r.compiler.manifestOf(r.controller.Status().Stable.Data)
}

// apply says what the change is and starts it. It returns no version if there is nothing to start.
func (r *root) apply(ctx context.Context, request Apply, say func(string)) (rollout.Version, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	base, before, err := r.stable()
	if err != nil {
		return rollout.Version{}, err
	}
	if base != request.Base {
		return rollout.Version{}, errors.New("the sites have changed since this command began: run it again")
	}
	after, err := before.With(request.Sites, version.Settings{Plan: request.Plan, Switches: before.Switches})
	if err == nil {
		err = checkBlobs(request.Change)
	}
	if err != nil {
		return rollout.Version{}, err
	}
	load := func(hash config.Hash) ([]byte, error) {
		if data, isNew := request.Blobs[hash]; isNew {
			return data, nil
		}
		return r.compiler.load(hash)
	}
	lines, err := version.Diff(before, after, load)
	if err == nil && !request.Emergency {
		err = checkHostsStay(before, after, load)
	}
	if err != nil {
		return rollout.Version{}, err
	}
	for _, line := range lines {
		say(line)
	}
	isNeeded := len(lines) > 0 || r.isUnsettled()
	if !isNeeded {
		say("nothing changes")
	}
	if request.DryRun {
		return rollout.Version{}, nil
	}
	var started rollout.Version
	if isNeeded {
		if started, err = r.start(ctx, before, after, request.Blobs, request.Intent); err != nil {
			return rollout.Version{}, err
		}
	}
	return started, r.noteApplied(ctx, request.File)
}

// checkBlobs makes sure that a change brings all that its sites need, under the right names.
func checkBlobs(c version.Change) error {
	for hash, data := range c.Blobs {
		if (config.Blobs{}).Add(data) != hash {
			return errors.New("a part of the change does not match its hash")
		}
	}
	needed := map[config.Hash]bool{{}: true}
	for _, source := range c.Sites {
		if err := config.Reach(source, c.Blobs.Load, needed); err != nil {
			return err
		}
	}
	delete(needed, config.Hash{})
	for hash := range needed {
		if _, err := c.Blobs.Load(hash); err != nil {
			return err
		}
	}
	return nil
}

// checkHostsStay refuses to move a host between sites in stages by site, where it would have two sites or none.
func checkHostsStay(before, after *version.Manifest, load config.Loader) error {
	if !slices.ContainsFunc(after.Plan.Stages, func(s rollout.Stage) bool { return s.UnitPercent > 0 || len(s.Units) > 0 }) {
		return nil
	}
	owners := map[string]string{}
	for _, t := range version.Touched(before, after) {
		for _, hash := range []config.Hash{t.Before, t.After} {
			if hash == (config.Hash{}) {
				continue
			}
			source, err := config.LoadSource(hash, load)
			if err != nil {
				return err
			}
			for _, host := range source.Hosts {
				if other := cmp.Or(owners[host], t.Name); other != t.Name {
					return fmt.Errorf("the host %s moves between the sites %s and %s, which stages by site could part: apply that with stages by node", host, other, t.Name)
				}
				owners[host] = t.Name
			}
		}
	}
	return nil
}

// isUnsettled reports whether some node does not run the stable version, because it has rejected it or a
// rollout is in progress. A new version with the same sites then does change something.
func (r *root) isUnsettled() bool {
	status := r.controller.Status()
	return status.Stage != 0 || status.Stable.ID != "" && slices.ContainsFunc(status.Nodes, func(n rollout.NodeStatus) bool { return n.Rejection.Version == status.Stable.ID })
}

// start needs r.changing. The blobs go first, so a node that has a directive has all that it names.
func (r *root) start(ctx context.Context, before, after *version.Manifest, blobs config.Blobs, intent Intent) (rollout.Version, error) {
	if status := r.controller.Status(); status.Stage != 0 && !intent.Emergency {
		return rollout.Version{}, fmt.Errorf(`%w, %s: wait for it, or run "edge-node rollout abort"`, rollout.ErrInProgress, status.Latest.Version.ID)
	}
	encoded := after.Encode()
	hash := config.Blobs{}.Add(encoded)
	batch := batcher{ctx: ctx, store: r.store}
	for hash, data := range blobs {
		batch.putBlob(r.keys, hash, data)
	}
	if batch.putBlob(r.keys, hash, encoded); batch.flush() != nil {
		return rollout.Version{}, batch.err
	}
	touched := version.Touched(before, after)
	if err := r.putTables(ctx, touched); err != nil {
		return rollout.Version{}, err
	}
	r.compiler.remember(hash, after)
	if err := r.expectMembers(ctx); err != nil {
		return rollout.Version{}, err
	}
	change := rollout.Change{Data: hash[:], Author: intent.Author, Message: intent.Message}
	if intent.Emergency {
		return r.controller.Emergency(ctx, change)
	}
	for _, t := range touched {
		change.Units = append(change.Units, t.Name)
	}
	plan := planFor(after.Plan, r.controller.Status().Nodes, change.Units)
	plan.SkipTraffic, plan.SkipGates = plan.SkipTraffic || intent.SkipTraffic || isOnlyZones(touched), plan.SkipGates || intent.SkipTraffic
	return r.controller.Start(ctx, change, plan)
}

// expectMembers keeps a rollout from passing over a node that has not reported yet.
func (r *root) expectMembers(ctx context.Context) error {
	// The first version is applied before other nodes can reach this one, and they take it when they do.
	if !r.sharesRoot() || r.controller.Status().Stable.ID == "" {
		return nil
	}
	var nodes []rollout.Node
	for _, m := range r.opts.Cluster.Members() {
		nodes = append(nodes, rollout.Node{Name: m.Name})
	}
	return r.controller.Expect(ctx, nodes...)
}

// planFor returns the plan that a file's rollout section means for these nodes and these sites.
func planFor(plan rollout.Plan, nodes []rollout.NodeStatus, touched []string) rollout.Plan {
	if len(nodes) <= 1 || len(touched) == 0 {
		return rollout.Plan{Stages: []rollout.Stage{{Name: "reload"}}, Deadline: plan.Deadline, SkipTraffic: true, SkipGates: true}
	}
	if len(plan.Stages) > 0 {
		// A stage for certain sites has nothing to show about a change to others.
		plan.Stages = slices.DeleteFunc(slices.Clone(plan.Stages), func(s rollout.Stage) bool {
			return len(s.Units) > 0 && s.UnitPercent == 0 && !slices.ContainsFunc(s.Units, func(name string) bool {
				_, isTouched := slices.BinarySearch(touched, name)
				return isTouched
			})
		})
		return plan
	}
	counts := map[string]int{}
	for _, n := range nodes {
		counts[n.Node.Labels[config.StageLabel]]++
	}
	reached := 0
	add := func(name, stage string, percent float64) {
		if counts[stage] > 0 {
			plan.Stages = append(plan.Stages, rollout.Stage{Name: name, Labels: map[string]string{config.StageLabel: stage}, Percent: percent, Soak: config.DefaultSoak})
		}
	}
	for _, stage := range []string{"staff", "canary"} {
		if reached+counts[stage] < len(nodes) {
			add(stage, stage, 0)
			reached += counts[stage]
		}
	}
	add("10%", config.DefaultStage, 10)
	add("50%", config.DefaultStage, 50)
	if reached+counts[config.DefaultStage] < len(nodes) {
		add("100%", config.DefaultStage, 0)
	}
	if len(plan.Stages) == 0 {
		plan.Stages = append(plan.Stages, rollout.Stage{Name: "10%", Percent: 10, Soak: config.DefaultSoak})
	}
	plan.Stages = append(plan.Stages, rollout.Stage{Name: "all", Soak: config.DefaultSoak})
	return plan
}
