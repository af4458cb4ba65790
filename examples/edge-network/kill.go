package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// witnesses is how many connections are held open across the kill. Each node all but surely gets some.
const witnesses = 48

// kill ends a node in Lisbon without warning, and starts it again once the others have taken over.
// Every connection that it held must be lost, and no other.
func (s *scenario) kill(ctx context.Context) (string, error) {
	victim := s.lisbon.nodes[0]
	held, err := s.holdConnections(ctx, victim.dc)
	defer func() {
		for _, conn := range held {
			conn.Close()
		}
	}()
	if err != nil {
		return "", err
	}
	death, err := s.prepareDeath(ctx, victim)
	if err != nil {
		return "", err
	}
	victim.kill()

	// The router still gives the dead server a third of the packets, which its kernel must pass on.
	lost := make([]error, len(held))
	var probing sync.WaitGroup
	defer probing.Wait()
	for i, conn := range held {
		probing.Go(func() { lost[i] = conn.load(ctx, accountPath) })
	}
	if err := victim.dc.awaitShares(ctx, without(victim.dc.nodes, victim)); err != nil {
		return "", err
	}
	death.replaced = time.Now()
	if err := s.enter(ctx, victim); err != nil {
		return "", err
	}
	probing.Wait()
	if err := errors.Join(s.browse(ctx), death.readLogs(s.all())); err != nil {
		return "", err
	}

	var own int
	for i, conn := range held {
		holder := death.holders[greeting(conn.flow)]
		if holder != victim {
			lost[i] = errors.Join(lost[i], conn.load(ctx, accountPath))
		} else if own++; lost[i] == nil {
			return "", fmt.Errorf("flow %d has outlived %v, whose log has it", conn.flow.serial, victim)
		}
		if lost[i] != nil && (holder != victim || errors.Is(lost[i], errWrongAnswer)) {
			return "", fmt.Errorf("a connection to %v was lost: %w", holder, lost[i])
		}
	}
	if own == 0 || own == len(held) {
		return "", fmt.Errorf("%v held %d of %d connections, which proves nothing", victim, own, len(held))
	}
	broken, turnedAway, others := death.sort(s.crowd.takeFailures())
	return fmt.Sprintf("of %d open connections, the %d in %v's log were lost and no other\n%27s"+
		"visitors lost %d connections to it, and %d new ones or queries in its buckets in the %.0fs until those moved",
		len(held), own, victim, "", broken, turnedAway, death.replaced.Sub(death.at).Seconds()), describe(others)
}

func (s *scenario) holdConnections(ctx context.Context, dc *dataCentre) (held []*connection, err error) {
	for i := range witnesses {
		conn, err := s.client(dc, i).connect(ctx)
		if err != nil {
			return held, err
		}
		held = append(held, conn)
		if err := conn.load(ctx, greeting(conn.flow)); err != nil {
			return held, err
		}
	}
	// This also gives their lines the time to reach the access logs.
	return held, s.browse(ctx)
}
