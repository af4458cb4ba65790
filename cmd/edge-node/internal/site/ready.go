package site

import (
	"context"
	"errors"
	"time"
)

// sitesPatience is longer than a new node takes to fetch its sites from a root that answers.
const sitesPatience = 3 * time.Second

// AwaitSites holds a handshake until the first Swap. Any certificate before that would set off a browser's warning.
func (rt *Router) AwaitSites(ctx context.Context) error {
	if rt.set.Load() != nil {
		return nil
	}
	select {
	case <-rt.hasSites:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(sitesPatience):
		return errors.New("the node has no sites yet")
	}
}
