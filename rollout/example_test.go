package rollout_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/foreshore-go/foreshore/rollout"
)

func ExampleApplier() {
	applier, err := rollout.NewApplier(rollout.ApplierOptions[int]{
		Parse: func(data []byte) (int, error) { return strconv.Atoi(string(data)) },
		Check: func(previous, next int) error {
			if next >= 2*previous {
				return fmt.Errorf("it jumps from %d to %d", previous, next)
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer applier.Close()
	fmt.Println(applier.Apply(context.Background(), "v1", []byte("60")))
	fmt.Println(applier.Apply(context.Background(), "v2", []byte("120")))
	if current, ok := applier.Current(); ok {
		fmt.Println(current.Version, current.Value)
	}
	// Output:
	// <nil>
	// rollout: version v2: it jumps from 60 to 120
	// v1 60
}

func ExampleController() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "rollout")
	defer os.RemoveAll(dir)
	store, _ := rollout.NewDirStore(dir)
	directives := make(chan rollout.Directive, 8)
	controller, err := rollout.NewController(ctx, rollout.ControllerOptions{
		Store:   store,
		Publish: func(_ context.Context, d rollout.Directive) error { directives <- d; return nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer controller.Close()

	reporter, _ := rollout.NewReporter(rollout.Node{Name: "lisbon-1"})
	applier, _ := rollout.NewApplier(rollout.ApplierOptions[int]{Parse: func(data []byte) (int, error) { return strconv.Atoi(string(data)) }})
	defer applier.Close()
	for _, data := range []string{"60", "sixty"} {
		if _, err := controller.Start(ctx, rollout.Change{Data: []byte(data), Author: "ana"}, rollout.Plan{}); err != nil {
			log.Fatal(err)
		}
		for controller.Status().Latest.Outcome == rollout.InProgress {
			// This much is the node's part.
			_ = applier.Follow(ctx, <-directives, reporter) // the report carries a rejection
			if err := controller.Report(reporter.Report()); err != nil {
				log.Fatal(err)
			}
		}
	}
	for _, e := range controller.History() {
		fmt.Printf("%s: %s\n", e.Version.Data, e.Outcome)
	}
	// Output:
	// sixty: rolled back
	// 60: completed
}
