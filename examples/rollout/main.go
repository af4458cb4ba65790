// Command rollout takes a good change and a bad one through two stages, on four nodes in one process.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "rollout")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := rollout.NewDirStore(dir)
	if err != nil {
		return err
	}

	// Channels stand in for whatever carries directives to your servers.
	inboxes := map[string]chan rollout.Directive{}
	for _, name := range []string{"lisbon", "porto", "madrid", "paris"} {
		inboxes[name] = make(chan rollout.Directive, 16)
	}
	controller, err := rollout.NewController(ctx, rollout.ControllerOptions{
		Store: store,
		Publish: func(_ context.Context, d rollout.Directive) error {
			for _, inbox := range inboxes {
				inbox <- d
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	defer controller.Close()
	for name, inbox := range inboxes {
		node := rollout.Node{Name: name}
		if err := controller.Expect(ctx, node); err != nil {
			return err
		}
		go func() {
			if err := follow(ctx, node, inbox, controller.Report); !errors.Is(err, rollout.ErrClosed) {
				log.Print(err)
			}
		}()
	}

	plan := rollout.Plan{Stages: []rollout.Stage{{Name: "canary", Percent: 25}, {Name: "everyone"}}, SkipTraffic: true}
	for _, limit := range []string{"100", "200", "plenty"} {
		if _, err := controller.Start(ctx, rollout.Change{Data: []byte(limit), Author: "ana", Message: "set the limit"}, plan); err != nil {
			return err
		}
		status := controller.Status()
		for status.Latest.Outcome == rollout.InProgress {
			if status, err = controller.Wait(ctx, status.Revision); err != nil {
				return err
			}
		}
		fmt.Printf("limit %s: %s, and the stable limit is %s. %s\n", limit, status.Latest.Outcome, status.Stable.Data, status.Latest.Reason)
	}
	return nil
}

// follow is one node. Its request handlers would call applier.Current and reporter.Observe.
func follow(ctx context.Context, node rollout.Node, inbox <-chan rollout.Directive, send func(rollout.Report) error) error {
	applier, err := rollout.NewApplier(rollout.ApplierOptions[int]{Parse: func(data []byte) (int, error) { return strconv.Atoi(string(data)) }})
	if err != nil {
		return err
	}
	defer applier.Close()
	reporter, err := rollout.NewReporter(node)
	if err != nil {
		return err
	}
	for {
		select {
		case d := <-inbox:
			_ = applier.Follow(ctx, d, reporter) // the report carries a rejection
		case <-time.After(time.Second):
		}
		if err := send(reporter.Report()); err != nil {
			return err
		}
	}
}
