package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

func (s *scenario) apply(ctx context.Context, at *node, sites string, flags ...string) (string, error) {
	if err := s.write("change.yaml", "version: 1\n"+sites); err != nil {
		return "", err
	}
	return at.command(ctx, append([]string{"apply", "change.yaml"}, flags...)...)
}

// applyBadConfig gives both sites an origin on a port where nothing listens. No check of the file can
// tell, so it is for the first stage to: the staff's requests fail, and the shop never gets the change.
func (s *scenario) applyBadConfig(ctx context.Context) (string, error) {
	before, err := s.root().status(ctx)
	if err != nil {
		return "", err
	}
	var (
		working sync.WaitGroup
		failed  int
		workErr error
	)
	atWork, stop := context.WithCancel(ctx)
	working.Go(func() { failed, workErr = s.useStaffSite(ctx, atWork) })
	wrong := netip.AddrPortFrom(s.origin.address.Addr(), s.origin.address.Port()+1)
	output, applyErr := s.apply(ctx, s.lisbon.nodes[0], sites(wrong, "/admin"), "-m", "Move the origin")
	stop()
	working.Wait()
	if applyErr == nil || !strings.Contains(output, "rolled back") || failed == 0 {
		return "", errors.Join(fmt.Errorf("the change was to fail for the staff and be rolled back, but %d requests failed, and apply said:\n%s", failed, output), workErr)
	}
	err = awaitEach(ctx, s.running(), "to be on the old version", func(st status) bool {
		return st.Configuration.Version == before.Configuration.Version && st.Configuration.Candidate == ""
	})
	if err = errors.Join(err, workErr); err == nil {
		err = s.expect(ctx, []*node{s.canary()}, staffHost, accountPath, http.StatusOK, page(accountPath, 0))
	}
	return fmt.Sprintf("a wrong origin failed %d requests to the staff's copy on %v, and was rolled back", failed, s.canary()), err
}

// useStaffSite loads pages from the canary and from another node, and counts the 502s.
func (s *scenario) useStaffSite(ctx, atWork context.Context) (failed int, err error) {
	var conns []*connection
	for _, n := range []*node{s.canary(), s.root()} {
		staff := s.client(n.dc, 0)
		staff.host = staffHost
		conn, err := staff.connectTo(ctx, n.IPv4)
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		conns = append(conns, conn)
	}
	for sleep(atWork, 20*time.Millisecond) {
		for i, conn := range conns {
			status, _, err := conn.fetch(ctx, accountPath, "")
			if i == 0 && status == http.StatusBadGateway {
				failed++
			} else if err != nil || status != http.StatusOK {
				return failed, errors.Join(fmt.Errorf("the staff's request to %v got status %d", conn.flow.Dst, status), err)
			}
		}
	}
	return failed, nil
}

// purge changes the prices. From its end on, visitors take the old ones for a wrong answer.
func (s *scenario) purge(ctx context.Context) (string, error) {
	nodes, old := s.running(), s.origin.edition.Load()
	hasEdition := func(edition int64) error {
		return s.expect(ctx, nodes, shopHost, pricesPath, http.StatusOK, page(pricesPath, edition))
	}
	if err := hasEdition(old); err != nil {
		return "", err
	}
	s.origin.edition.Add(1)
	if err := hasEdition(old); err != nil {
		return "", fmt.Errorf("the old prices were not cached: %w", err)
	}
	if _, err := s.lisbon.nodes[1].command(ctx, "purge", "https://"+shopHost+pricesPath); err != nil {
		return "", err
	}
	s.origin.purged.Add(1)
	return fmt.Sprintf("all %d nodes served the old prices before it, and the new ones after", len(nodes)), errors.Join(hasEdition(old+1), s.browse(ctx))
}

// expect asks each node once. An empty body stands for any.
func (s *scenario) expect(ctx context.Context, nodes []*node, host, path string, status int, body string) error {
	for _, n := range nodes {
		got, answer, err := s.fetchFrom(ctx, n, host, path)
		if err != nil {
			return err
		}
		if got != status || body != "" && answer != body {
			return fmt.Errorf("%v answers %s with %d and %.30q, not %d and %.30q", n, path, got, answer, status, body)
		}
	}
	return nil
}
