package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// baseVisitors make about 100 requests a second.
	baseVisitors = 36
	// patience is for any one thing to happen. It is long, for the sake of busy machines.
	patience = 90 * time.Second
)

// A scenario is the network, its visitors, and the timeline of what happens to them.
type scenario struct {
	*network
	crowd *crowd
	out   io.Writer
	began time.Time
}

// An event does something to the network, checks that it has had its effect, and says what that was.
type event struct {
	name string
	run  func(context.Context) (string, error)
}

func (s *scenario) underFire(ctx context.Context) error {
	err := s.play(ctx,
		event{"start", func(ctx context.Context) (string, error) { return s.start(ctx, s.newcomer()) }},
		event{"visitors", s.admitVisitors},
		// In this order, no flood has to wait for its nodes to learn their normal traffic.
		event{"join", s.join},
		event{"packet flood", s.floodWithPackets},
		event{"upgrade", s.upgrade},
		event{"bad config", s.applyBadConfig},
		event{"purge", s.purge},
		event{"drain", s.drain},
		event{"control plane lost", s.loseControlPlane},
		event{"control plane back", s.restoreControlPlane},
		event{"request flood", s.floodWithRequests},
	)
	if err != nil {
		return err
	}
	s.say("so far", s.crowd.summary())
	return s.play(ctx, event{"kill -9", s.kill}, event{"end", s.dismissVisitors})
}

// play stops at the first event that fails, or during which a visitor's request does.
func (s *scenario) play(ctx context.Context, events ...event) error {
	for _, e := range events {
		outcome, err := e.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err = errors.Join(err, describe(s.crowd.takeFailures())); err != nil {
			s.say(e.name, "FAILED")
			return fmt.Errorf("%s: %w", e.name, err)
		}
		s.say(e.name, outcome)
	}
	return nil
}

func (s *scenario) say(name, outcome string) {
	fmt.Fprintf(s.out, "%4.0fs  %-18s  %s\n", time.Since(s.began).Seconds(), name, outcome)
}

func (s *scenario) admitVisitors(ctx context.Context) (string, error) {
	s.crowd.start(ctx)
	err := errors.Join(s.crowd.awaitRound(ctx), awaitEach(ctx, s.running(), "to serve visitors", hasServed))
	return fmt.Sprintf("%d resolve %s and browse over HTTP/1.1, 2 and 3, IPv4 and IPv6", s.visitors, shopHost), err
}

func (s *scenario) dismissVisitors(context.Context) (string, error) {
	s.crowd.stop()
	return "no other request failed, and no order reached the origin twice", s.origin.checkOrders()
}

// browse has the routers send every flow to a node chosen afresh, and waits for each visitor to be served again.
func (s *scenario) browse(ctx context.Context) error {
	return errors.Join(s.porto.Rehash(), s.lisbon.Rehash(), s.crowd.awaitRound(ctx))
}

// await polls until check returns nil, and otherwise returns its last error.
func await(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", patience, err)
		}
		if !sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// sleep reports whether it slept for the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
