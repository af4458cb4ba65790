package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// start starts every node but one, which may be nil.
func (s *scenario) start(ctx context.Context, later *node) (string, error) {
	nodes := without(s.all(), later)
	for _, n := range nodes {
		if err := n.start(); err != nil {
			return "", err
		}
	}
	if err := s.awaitCluster(ctx); err != nil {
		return "", err
	}
	for _, dc := range []*dataCentre{s.porto, s.lisbon} {
		if err := dc.awaitShares(ctx, dc.running()); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%v announce %v and %v", nodes, testlab.VIPsIPv4, testlab.VIPsIPv6), nil
}

// awaitCluster waits until the nodes that run know each other, and have the root's sites.
func (s *scenario) awaitCluster(ctx context.Context) error {
	nodes := s.running()
	return awaitEach(ctx, nodes, "to meet the others and hear from the root", func(st status) bool {
		c := st.Configuration
		return len(st.Cluster.Members) == len(nodes) && c.Version != "" && c.Version == c.Stable && c.Error == ""
	})
}

// awaitShares waits until the router sends packets to exactly these nodes, and they have all the buckets.
func (dc *dataCentre) awaitShares(ctx context.Context, nodes []*node) error {
	return await(ctx, func() error {
		if err := dc.checkRoutes(nodes); err != nil {
			return err
		}
		unclaimed := map[int]int{}
		for _, n := range nodes {
			st, err := n.status(ctx)
			if err != nil {
				return err
			}
			for i, set := range st.Balancing.Sets {
				if 2*set.First*len(nodes) <= set.Buckets {
					return fmt.Errorf("%v has not got its share: %+v", n, st.Balancing)
				}
				if unclaimed[i] -= set.First; n == nodes[0] {
					unclaimed[i] += set.Buckets
				}
			}
		}
		for _, buckets := range unclaimed {
			if buckets != 0 {
				return fmt.Errorf("%d buckets are not with %v", buckets, nodes)
			}
		}
		return nil
	})
}

func (dc *dataCentre) checkRoutes(nodes []*node) error {
	for _, vips := range []netip.Prefix{testlab.VIPsIPv4, testlab.VIPsIPv6} {
		hops, err := dc.NextHops(vips)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(hops, nodes, func(hop netip.Addr, n *node) bool { return hop == n.AddrFor(hop) }) {
			return fmt.Errorf("the router in %s sends %v to %v, not to %v", dc.name, vips, hops, nodes)
		}
	}
	return nil
}

// enter starts a node, and returns once it has its share and has served visitors.
func (s *scenario) enter(ctx context.Context, n *node) error {
	if err := n.start(); err != nil {
		return err
	}
	if err := n.dc.awaitShares(ctx, n.dc.nodes); err != nil {
		return err
	}
	return errors.Join(s.awaitCluster(ctx), awaitEach(ctx, []*node{n}, "to serve visitors", hasServed))
}

func hasServed(st status) bool { return st.shop().Requests > 0 }

// join starts a node that has no data, and no sites in its file.
func (s *scenario) join(ctx context.Context) (string, error) {
	n := s.newcomer()
	if err := s.enter(ctx, n); err != nil {
		return "", err
	}
	st, err := n.status(ctx)
	if err != nil {
		return "", err
	}
	set := st.Balancing.Sets[0]
	return fmt.Sprintf("%v fetched the sites, took %d of %d buckets, and serves visitors", n, set.First, set.Buckets), s.browse(ctx)
}

// drain takes out the root, which leaves it free to be lost with the rest of the control plane.
func (s *scenario) drain(ctx context.Context) (string, error) {
	n := s.root()
	if _, err := n.command(ctx, "drain"); err != nil {
		return "", err
	}
	if err := n.dc.awaitShares(ctx, without(n.dc.nodes, n)); err != nil {
		return "", err
	}
	requests := func(st status) uint64 { return st.shop().Requests }
	before, beforeErr := total(ctx, []*node{n}, requests)
	err := s.browse(ctx)
	after, afterErr := total(ctx, []*node{n}, requests)
	if err = errors.Join(beforeErr, err, afterErr); err == nil && after != before {
		err = fmt.Errorf("%v got %d more requests after it was drained", n, after-before)
	}
	return fmt.Sprintf("%v has no route, bucket or visitor left", n), err
}

// upgrade moves Porto's nodes to another file, one after the other.
func (s *scenario) upgrade(ctx context.Context) (string, error) {
	next := s.path("edge-node.next")
	program, err := os.ReadFile(s.binary)
	if err == nil {
		err = os.WriteFile(next, program, 0o700)
	}
	if err != nil {
		return "", err
	}
	var old []int
	for _, n := range s.porto.nodes {
		before, err := n.status(ctx)
		if err != nil {
			return "", err
		}
		old = append(old, before.PID)
		if _, err := n.command(ctx, "upgrade", "--binary", next); err != nil {
			return "", err
		}
		err = awaitEach(ctx, []*node{n}, "to serve from the new file", func(st status) bool { return runs(st.PID, next) && hasServed(st) })
		if err != nil {
			return "", err
		}
	}
	err = await(ctx, func() error {
		if i := slices.IndexFunc(old, func(pid int) bool { return runs(pid, s.binary) }); i >= 0 {
			return fmt.Errorf("the old process of %v still has connections", s.porto.nodes[i])
		}
		return nil
	})
	err = errors.Join(err, s.porto.awaitShares(ctx, s.porto.nodes), s.awaitCluster(ctx))
	return fmt.Sprintf("%v run the new file, and the old processes have ended", s.porto.nodes), err
}

func runs(pid int, program string) bool {
	running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	file, fileErr := os.Stat(program)
	return err == nil && fileErr == nil && os.SameFile(running, file)
}
