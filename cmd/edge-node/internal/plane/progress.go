package plane

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

// settleTime is how long a command waits for nodes to go back, before it names those that have not.
const settleTime = 10 * time.Second

// await follows a version's rollout to its end, and fails unless it completed.
func (r *root) await(ctx context.Context, id string, say func(string)) error {
	status, said, saidAt := r.controller.Status(), "", time.Time{}
	stage, isPaused := 0, false
	for status.Latest.Version.ID == id && status.Latest.Outcome == rollout.InProgress {
		// The reason for holding has counts in it, which change with every report.
		line := describeStage(status)
		if status.Stage != stage || status.Paused != isPaused || line != said && time.Since(saidAt) > 2*time.Second {
			say(line)
			said, saidAt, stage, isPaused = line, time.Now(), status.Stage, status.Paused
		}
		var err error
		if status, err = r.controller.Wait(ctx, status.Revision); err != nil {
			return fmt.Errorf(`the rollout of %s goes on, and "edge-node rollout" shows it: %w`, id, err)
		}
	}
	history := r.controller.History()
	i := slices.IndexFunc(history, func(e rollout.Entry) bool { return e.Version.ID == id && e.Kind != rollout.KindRollback })
	if i < 0 {
		return fmt.Errorf("%s is no longer in the history", id)
	}
	entry := history[i]
	if entry.Outcome == rollout.Completed {
		say(id + " is complete")
		r.sayLaggards(status, say)
		return nil
	}
	r.sayLaggards(r.settle(ctx), say)
	return fmt.Errorf("%s was %s in stage %s: %s", id, entry.Outcome, entry.Stage, entry.Reason)
}

func describeStage(s rollout.Status) string {
	reached, taken := 0, 0
	for _, n := range s.Nodes {
		if n.Reached {
			if reached++; n.Acted {
				taken++
			}
		}
	}
	line := fmt.Sprintf("stage %s (%d of %d): on %d of its %d nodes, of %d in all", s.Latest.Stage, s.Stage, s.Stages, taken, reached, len(s.Nodes))
	if s.Paused {
		return line + ": paused"
	}
	if s.Holding != "" {
		line += ": " + s.Holding
	}
	return line
}

// settle waits until every node that is heard from has acted on the latest directive.
func (r *root) settle(ctx context.Context) rollout.Status {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	status := r.controller.Status()
	for slices.ContainsFunc(status.Nodes, func(n rollout.NodeStatus) bool { return !n.Acted && !n.Silent }) {
		next, err := r.controller.Wait(ctx, status.Revision)
		if err != nil {
			break
		}
		status = next
	}
	return status
}

func (r *root) sayLaggards(status rollout.Status, say func(string)) {
	var names []string
	for _, n := range status.Nodes {
		if !n.Acted && (n.Silent || status.Latest.Outcome != rollout.Completed || status.Latest.Kind == rollout.KindRollback) {
			names = append(names, n.Node.Name)
		}
	}
	if len(names) > 0 {
		say(fmt.Sprintf("no answer from %d of the nodes, which will follow when they are back: %s", len(names), strings.Join(names[:min(len(names), 20)], ", ")))
	}
}
