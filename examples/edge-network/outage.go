package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// recalled is a page that a change is to close. No visitor asks for it.
const recalled = productPath + "recalled"

func (s *scenario) applyRecall(ctx context.Context) error {
	_, err := s.apply(ctx, s.lisbon.nodes[0], sites(s.origin.address, recalled), "--skip-traffic", "-m", "Recall a product")
	return err
}

// loseControlPlane kills both data centres' etcd, and the root. The root is drained, but still holds a
// part of the upper tier's cache.
func (s *scenario) loseControlPlane(ctx context.Context) (string, error) {
	s.porto.etcd.Kill()
	s.lisbon.etcd.Kill()
	s.root().kill()
	before, nodes := s.crowd.requests(), s.running()
	err := awaitEach(ctx, nodes, "to miss etcd and the root", func(st status) bool {
		return len(st.Balancing.Faults) > 0 && st.Configuration.Error != ""
	})
	if err != nil {
		return "", err
	}
	if s.applyRecall(ctx) == nil {
		return "", errors.New("a change was accepted without the root")
	}
	err = errors.Join(
		s.browse(ctx),
		s.expect(ctx, nodes, shopHost, recalled, http.StatusOK, page(recalled, 0)),
		s.porto.checkRoutes(without(s.porto.nodes, s.root())),
		s.lisbon.checkRoutes(s.lisbon.nodes),
	)
	return fmt.Sprintf("both etcds and the root are killed: a change is refused, and %d requests are served", s.crowd.requests()-before), err
}

func (s *scenario) restoreControlPlane(ctx context.Context) (string, error) {
	if err := errors.Join(s.porto.etcd.Start(), s.lisbon.etcd.Start()); err != nil {
		return "", err
	}
	if err := s.enter(ctx, s.root()); err != nil {
		return "", err
	}
	if err := awaitEach(ctx, s.all(), "to reach etcd", func(st status) bool { return len(st.Balancing.Faults) == 0 }); err != nil {
		return "", err
	}
	if err := s.applyRecall(ctx); err != nil {
		return "", err
	}
	err := errors.Join(s.expect(ctx, s.all(), shopHost, recalled, http.StatusForbidden, ""), s.browse(ctx))
	return fmt.Sprintf("%v serves again, and the same change reaches all %d nodes", s.root(), len(s.all())), err
}
