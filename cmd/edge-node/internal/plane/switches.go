package plane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/rollout"
)

// Flip asks for a switch to be set, or with Reset, to be taken away.
type Flip struct {
	Switch site.Switch `json:"switch"`
	Reset  bool        `json:"reset,omitempty"`
	Intent
}

func (p *Plane) flipped(list []site.Switch, request Flip) ([]site.Switch, error) {
	next, err := version.WithSwitch(list, request.Switch, request.Reset)
	switch {
	case err != nil:
		return nil, err
	case !request.Reset:
		return next, p.opts.Router.CheckSwitch(request.Switch)
	case len(next) == len(list):
		return nil, errors.New(`no such switch is set there: "edge-node switch" lists them`)
	}
	return next, nil
}

func (p *Plane) setLocalSwitches(local []site.Switch) {
	p.opts.Router.SetLocalSwitches(local)
	p.floods.update(func(f *floodSwitch) { f.local = local })
}

// floodSwitch tells the packet path of its switch.
type floodSwitch struct {
	mu            sync.Mutex
	shared, local []site.Switch
	set           func(on, isSet bool)
}

// ControlFloods calls set now, and whenever the switch for floods may have changed. Nil ends that.
func (p *Plane) ControlFloods(set func(on, isSet bool)) {
	p.floods.update(func(f *floodSwitch) { f.set = set })
}

func (f *floodSwitch) update(edit func(*floodSwitch)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if edit(f); f.set == nil {
		return
	}
	on, isSet := false, false
	for _, s := range slices.Concat(f.shared, f.local) {
		if s.Block == site.FloodsBlock {
			on, isSet = s.On, true
		}
	}
	f.set(on, isSet)
}

// flipHere needs neither the store nor any other node.
func (p *Plane) flipHere(_ context.Context, request Flip, say func(string)) error {
	var refusal error
	err := p.state.update(func(s *stored) {
		var next []site.Switch
		if next, refusal = p.flipped(s.Switches, request); refusal == nil {
			s.Switches = next
			p.setLocalSwitches(next)
		}
	})
	if refusal != nil {
		return refusal
	}
	p.log.Warn("an operator set a switch on this node", "switch", request.Switch, "reset", request.Reset, "by", request.Author)
	if request.Reset {
		say("the switch is reset on this node")
	} else {
		say(request.Switch.String() + ", on this node")
	}
	if err != nil {
		return fmt.Errorf("it is in force, but a restart will undo it: %w", err)
	}
	return nil
}

// flip makes a version that differs only in its switches.
func (r *root) flip(ctx context.Context, request Flip, say func(string)) error {
	started, err := r.startFlip(ctx, request)
	if err != nil {
		return err
	}
	if started.ID == "" {
		say("nothing changes")
		return nil
	}
	return r.await(ctx, started.ID, say)
}

func (r *root) startFlip(ctx context.Context, request Flip) (rollout.Version, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	_, before, err := r.stable()
	if err != nil {
		return rollout.Version{}, err
	}
	if len(before.Sites) == 0 {
		return rollout.Version{}, errors.New("the root has no version to switch in: apply a file first")
	}
	after := *before
	if after.Switches, err = r.flipped(before.Switches, request); err != nil || slices.Equal(after.Switches, before.Switches) && !r.isUnsettled() {
		return rollout.Version{}, err
	}
	what := "switch " + request.Switch.String()
	if request.Reset {
		what = fmt.Sprintf("reset the switch of %s %s", request.Switch.Block, request.Switch.Rule)
	}
	if request.Message != "" {
		what += ": " + request.Message
	}
	request.Message = what
	return r.start(ctx, before, &after, nil, request.Intent)
}
