package dashboard

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

type rolloutPanel struct {
	// Error says why the root did not answer, and then the rest is empty.
	Error string `json:"error,omitempty"`
	// Status is without its nodes.
	Status rollout.Status            `json:"status"`
	Nodes  table[rollout.NodeStatus] `json:"nodes"`
	// Reached counts the nodes that are given the candidate, and Lagging those that are behind or silent.
	Reached int             `json:"reached"`
	Lagging int             `json:"lagging"`
	History []rollout.Entry `json:"history"`
}

// rolloutWatch asks the root while somebody is looking. It does so apart from the page's requests,
// since the page is needed most when the root is gone.
type rolloutWatch struct {
	wanted chan struct{}
	last   atomic.Pointer[rolloutPanel]
}

const rolloutPatience, rolloutRest, rolloutLife = 5 * time.Second, time.Second, 10 * time.Second

// latest returns nil until there is a recent answer.
func (w *rolloutWatch) latest() *rolloutPanel {
	select {
	case w.wanted <- struct{}{}:
	default:
	}
	return w.last.Load()
}

func (w *rolloutWatch) follow(ctx context.Context, ask func(context.Context) (rollout.Status, []rollout.Entry, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rolloutLife):
			w.last.Store(nil)
			continue
		case <-w.wanted:
		}
		asking, cancel := context.WithTimeout(ctx, rolloutPatience)
		w.last.Store(newRolloutPanel(ask(asking)))
		cancel()
		select {
		case <-ctx.Done():
		case <-time.After(rolloutRest):
		}
	}
}

func newRolloutPanel(status rollout.Status, history []rollout.Entry, err error) *rolloutPanel {
	const shownChanges = 3
	if err != nil {
		return &rolloutPanel{Error: err.Error()}
	}
	panel := &rolloutPanel{Status: status, History: history[:min(len(history), shownChanges)]}
	for _, n := range status.Nodes {
		if n.Reached {
			panel.Reached++
		}
		if n.Silent || !n.Acted {
			panel.Lagging++
		}
	}
	// Those that need attention must not be the ones left out.
	isWell := func(n rollout.NodeStatus) int {
		if n.Silent || !n.Acted || n.Rejection.Version != "" {
			return 0
		}
		return 1
	}
	if len(status.Nodes) > maxRows {
		panel.Nodes = topRows(status.Nodes, func(a, b rollout.NodeStatus) int { return cmp.Compare(isWell(a), isWell(b)) })
	} else {
		panel.Nodes = firstRows(status.Nodes)
	}
	panel.Status.Nodes = nil
	return panel
}
