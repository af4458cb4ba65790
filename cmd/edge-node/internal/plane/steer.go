package plane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver"
	"github.com/foreshore-go/foreshore/rollout"
)

// Rollback asks for an earlier version.
type Rollback struct {
	// Version is empty for the one before the present.
	Version string `json:"version"`
	Author  string `json:"author"`
	Reason  string `json:"reason"`
	// AllowExpired goes back even if a site then has an expired certificate in place of a valid one.
	AllowExpired bool `json:"allow_expired,omitempty"`
}

func (r *root) rollBack(ctx context.Context, request Rollback, say func(string)) error {
	to, err := r.startRollback(ctx, request)
	if err != nil {
		return err
	}
	say("going back to " + to.ID)
	status := r.settle(ctx)
	r.sayLaggards(status, say)
	for _, n := range status.Nodes {
		if n.Rejection.Version == to.ID {
			err = cmp.Or(err, fmt.Errorf("node %s does not run %s: %s", n.Node.Name, to.ID, n.Rejection.Reason))
		}
	}
	if err == nil {
		say(to.ID + " is in force")
	}
	return err
}

// startRollback pardons first, since a node acts on the directive at once.
func (r *root) startRollback(ctx context.Context, request Rollback) (rollout.Version, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	to, err := r.controller.Find(request.Version)
	if err == nil && !request.AllowExpired {
		err = r.checkExpiries(to, time.Now())
	}
	if err != nil {
		return rollout.Version{}, err
	}
	p := pardon{ID: time.Now().UnixNano(), Except: r.controller.Status().Stable.ID}
	if number, _, _ := strings.Cut(p.Except, "-"); request.Version == p.Except || request.Version == number {
		p.Except = ""
	}
	if _, err := r.store.Write(ctx, quicksilver.Put(pardonKey, encode(p))); err != nil {
		return rollout.Version{}, err
	}
	return r.controller.Rollback(ctx, to.ID, request.Author, request.Reason)
}

// Steer asks for something to be done to the rollout in progress.
type Steer struct {
	// Action is pause, resume, abort, watch or forget.
	Action string `json:"action"`
	Node   string `json:"node,omitempty"`
	Author string `json:"author"`
	Reason string `json:"reason,omitempty"`
}

func (r *root) steer(ctx context.Context, request Steer, say func(string)) (err error) {
	status := r.controller.Status()
	id, done := status.Latest.Version.ID, ""
	switch request.Action {
	case "pause":
		err, done = r.controller.Pause(ctx), id+" is paused"
	case "resume":
		err, done = r.controller.Resume(ctx), id+" goes on"
	case "abort":
		if err, done = r.controller.Abort(ctx, request.Author, request.Reason), id+" is aborted"; err == nil {
			r.sayLaggards(r.settle(ctx), say)
		}
	case "watch":
		if status.Stage == 0 {
			return rollout.ErrNoRollout
		}
		return r.await(ctx, id, say)
	case "forget":
		if !slices.ContainsFunc(status.Nodes, func(n rollout.NodeStatus) bool { return n.Node.Name == request.Node }) {
			return fmt.Errorf("no node is named %q", request.Node)
		}
		err, done = r.controller.Forget(ctx, request.Node), "rollouts no longer wait for "+request.Node
	default:
		return fmt.Errorf("there is no action %q", request.Action)
	}
	if err == nil {
		say(done)
	}
	return err
}
