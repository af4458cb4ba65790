package demo

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
)

const (
	floodRate, floodLength = 40_000, 1240
	calmTime, floodTime    = time.Second, 3 * time.Second
)

var errNoRule = errors.New("the flood was not found: is the machine too busy to send it?")

func (t *tour) flood(ctx context.Context) error {
	network, edge, err := t.startInNamespace()
	if err != nil {
		t.say("No XDP here, so no packet is sent: the same detector runs on generated packets, and its rule is only evaluated in Go.")
		t.say("Real XDP needs Linux and root (%s).", strings.ReplaceAll(err.Error(), "\n", "; "))
		return t.floodInGo()
	}
	defer network.Close()
	defer edge.Close()
	return t.floodInKernel(ctx, network, edge)
}

// startInNamespace starts a second node for the shop, on a link that is the demo's own.
func (t *tour) startInNamespace() (*testlab.Network, *node.Node, error) {
	network, err := testlab.NewNetwork()
	if err != nil {
		return nil, nil, fmt.Errorf("making a network namespace: %w", err)
	}
	c := t.config(netip.AddrPortFrom(network.Edge.IPv4, 443).String(), filepath.Join(t.dir, "flooded"))
	c.Node.HTTP, c.Node.Interface = "", testlab.Interface
	var edge *node.Node
	if err := network.Edge.Do(func() (err error) {
		edge, err = node.Start(c, node.Options{})
		return err
	}); err != nil {
		network.Close()
		return nil, nil, err
	}
	return network, edge, nil
}

func (t *tour) floodInKernel(ctx context.Context, network *testlab.Network, edge *node.Node) error {
	t.say("Real XDP, in %s mode, between two network namespaces of the demo's own.", edge.Status().Packets.Mode)
	crowd := visitor.StartCrowd(ctx, network.Outside, frontPage, "https://"+edge.Listeners().HTTPS+"/")
	time.Sleep(calmTime)
	t.say("Visitors are browsing. Sending %d forged UDP packets a second for %v.", floodRate, floodTime)
	began := time.Now()
	sent, err := network.Flood(ctx, floodRate, floodTime, traffic.FixedLengthFlood(floodLength).Frames(1))
	failures := crowd.Stop()
	if err != nil {
		return err
	}
	packets := edge.Status().Packets
	if len(packets.Floods) == 0 {
		return errNoRule
	}
	t.sayRules(packets.Floods, began)
	t.say("The kernel dropped %d of %d flood packets. Visitors loaded %d pages, and %d failed.", packets.Dropped, sent, crowd.Loaded(), len(failures))
	return errors.Join(failures...)
}

func (t *tour) floodInGo() error {
	const visitorRate = floodRate / 4
	evaluator, err := dosd.NewEvaluator(dosd.Options{})
	if err != nil {
		return err
	}
	var (
		random           = traffic.NewRand(1)
		visitors, forged tally
		began            = time.Now()
	)
	everyone, flood := traffic.Everyone(), traffic.FixedLengthFlood(floodLength)
	for at := -5 * calmTime; at < floodTime; at += time.Second / visitorRate {
		visitors.send(evaluator, began.Add(at), everyone(random))
		for i := 0; at >= 0 && i < floodRate/visitorRate; i++ {
			forged.send(evaluator, began.Add(at), flood(random))
		}
	}
	var rules []packetpath.FloodRule
	for _, m := range evaluator.Stats().Mitigations {
		rules = append(rules, packetpath.DescribeFlood(m, false))
	}
	if len(rules) == 0 {
		return errors.New("the flood was not found")
	}
	t.sayRules(rules, began)
	t.say("It would have dropped %d of %d flood packets, and %d of %d from visitors.", forged.dropped, forged.sent, visitors.dropped, visitors.sent)
	return nil
}

type tally struct{ sent, dropped int }

func (c *tally) send(evaluator *dosd.Evaluator, at time.Time, p traffic.Packet) {
	c.sent++
	if evaluator.Evaluate(at, p.Header, p.Established).Drop {
		c.dropped++
	}
}

func (t *tour) sayRules(rules []packetpath.FloodRule, floodBegan time.Time) {
	for _, r := range rules {
		t.say("After %d ms the node made a rule: %s %s", r.Began.Sub(floodBegan).Milliseconds(), r.Action, r.Fingerprint)
		t.say("It covers %.1f%% of the excess, and would hit %.2f%% of normal traffic.", 100*r.ExcessShare, 100*r.NormalShare)
	}
}
