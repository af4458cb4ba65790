package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

const fleetSize, staffNodes = 20, 2

var plan = rollout.Plan{
	Stages: []rollout.Stage{
		{Name: "staff", Labels: map[string]string{"ring": "staff"}, Soak: 20 * time.Millisecond},
		{Name: "canary", Percent: 30, Soak: 20 * time.Millisecond},
		{Name: "everyone", Soak: 20 * time.Millisecond},
	},
	// A tighter bound needs more requests than a drill has time for.
	MaxFailureIncrease: 0.05,
	Deadline:           time.Minute,
}

type fleet struct {
	controller *rollout.Controller
	nodes      []*node
	servers    []*httptest.Server
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// startFleet returns once every node serves a good version.
func startFleet(ctx context.Context, dir string) (*fleet, error) {
	f := new(fleet)
	ctx, f.stop = context.WithCancel(ctx)
	if err := f.start(ctx, dir); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *fleet) start(ctx context.Context, dir string) error {
	for i := range fleetSize {
		if err := f.addNode(i); err != nil {
			return err
		}
	}
	store, err := rollout.NewDirStore(dir)
	if err != nil {
		return err
	}
	if f.controller, err = rollout.NewController(ctx, rollout.ControllerOptions{Store: store, Publish: f.publish}); err != nil {
		return err
	}
	for _, n := range f.nodes {
		if err := f.controller.Expect(ctx, n.Node); err != nil {
			return err
		}
		f.running.Go(func() { n.follow(ctx, f.controller) })
	}
	_, err = f.push(ctx, goodConfig(0), "the first version")
	return err
}

func (f *fleet) addNode(i int) (err error) {
	n := &node{Node: rollout.Node{Name: fmt.Sprintf("node-%02d", i)}, directives: make(chan []byte, 1)}
	if i < staffNodes {
		n.Labels = map[string]string{"ring": "staff"}
	}
	if n.reporter, err = rollout.NewReporter(n.Node); err != nil {
		return err
	}
	if n.applier, err = rollout.NewApplier(rollout.ApplierOptions[*blocks]{Parse: parse}); err != nil {
		return err
	}
	server := httptest.NewServer(n)
	n.url = server.URL
	f.nodes, f.servers = append(f.nodes, n), append(f.servers, server)
	return nil
}

func (f *fleet) publish(ctx context.Context, d rollout.Directive) error {
	message, err := json.Marshal(d)
	if err != nil {
		return err
	}
	for _, n := range f.nodes {
		select {
		case n.directives <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// push starts a rollout, and only watches until it has ended and every node has acted on that.
func (f *fleet) push(ctx context.Context, c config, message string) (rollout.Entry, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return rollout.Entry{}, err
	}
	if _, err := f.controller.Start(ctx, rollout.Change{Data: data, Author: "drill", Message: message}, plan); err != nil {
		return rollout.Entry{}, err
	}
	for status := (rollout.Status{}); ; {
		if status, err = f.controller.Wait(ctx, status.Revision); err != nil {
			return rollout.Entry{}, err
		}
		behind := slices.ContainsFunc(status.Nodes, func(n rollout.NodeStatus) bool { return !n.Acted })
		if status.Latest.Outcome != rollout.InProgress && !behind {
			return status.Latest, nil
		}
	}
}

func (f *fleet) close() {
	f.stop()
	f.running.Wait()
	if f.controller != nil {
		f.controller.Close()
	}
	for i, n := range f.nodes {
		f.servers[i].Close()
		n.applier.Close()
	}
}
