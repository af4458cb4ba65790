package plane

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/foreshore-go/foreshore/rollout"
)

// Rollouts returns the root's status and history. On a replica that takes two requests to the root.
func (p *Plane) Rollouts(ctx context.Context) (status rollout.Status, history []rollout.Entry, err error) {
	if t := p.term.Load(); t == nil || t.store.Stats().IsRoot || p.tree.rootName() == p.node.Name {
		r, err := p.currentRoot()
		if err != nil {
			return status, nil, err
		}
		return r.controller.Status(), r.controller.History(), nil
	}
	if status, err = askRoot[rollout.Status](ctx, &p.tree, RolloutPath); err == nil {
		history, err = askRoot[[]rollout.Entry](ctx, &p.tree, HistoryPath)
	}
	if err != nil {
		err = fmt.Errorf("the root, %s, cannot be reached: %w", p.tree.rootName(), err)
	}
	return status, history, err
}

func askRoot[T any](ctx context.Context, tr *tree, route string) (answer T, err error) {
	const maxAnswerBytes, maxRefusalBytes = 16 << 20, 512
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+tr.rootName()+route, nil)
	if err != nil {
		return answer, err
	}
	response, err := tr.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status is enough without it
		return answer, fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(why)))
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer)
	return answer, err
}
