package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/rollout"
)

const rollbackNodes, rollbackRounds = 100, 9

// follower is a node with a directory of its own. Directives and reports travel over HTTP on loopback.
type follower struct {
	node       rollout.Node
	url        string
	controller string
	applier    *rollout.Applier[string]
	reporter   *rollout.Reporter

	mu     sync.Mutex
	serial uint64
}

var loopback = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: rollbackNodes}, Timeout: 10 * time.Second}

func postJSON[T any](url string, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	response, err := loopback.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return errors.New(string(reply))
	}
	return nil
}

func serveJSON[T any](handle func(T) error) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message T
		err := json.NewDecoder(r.Body).Decode(&message)
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}))
}

func (f *follower) act(d rollout.Directive) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d.Serial > f.serial {
		var err error
		if v := d.For(f.node); v.ID != "" {
			err = f.applier.Apply(context.Background(), v.ID, v.Data)
		}
		f.serial = d.Serial
		f.reporter.Acted(d, err)
	}
	return postJSON(f.controller, f.reporter.Report())
}

func broadcast(followers []*follower, d rollout.Directive) error {
	errs := make([]error, len(followers))
	var sending sync.WaitGroup
	for i, f := range followers {
		sending.Go(func() { errs[i] = postJSON(f.url, d) })
	}
	sending.Wait()
	return errors.Join(errs...)
}

func measureRollback(r *report.Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "bench-rollout")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var controller *rollout.Controller
	ready := make(chan struct{})
	inbox := serveJSON(func(r rollout.Report) error { <-ready; return controller.Report(r) })
	defer inbox.Close()

	var followers []*follower
	var nodes []rollout.Node
	for i := range rollbackNodes {
		f := &follower{node: rollout.Node{Name: fmt.Sprint("node-", i)}, controller: inbox.URL}
		if f.reporter, err = rollout.NewReporter(f.node); err != nil {
			return err
		}
		parse := func(data []byte) (string, error) { return string(data), nil }
		if f.applier, err = rollout.NewApplier(rollout.ApplierOptions[string]{Parse: parse, Dir: filepath.Join(dir, f.node.Name)}); err != nil {
			return err
		}
		defer f.applier.Close()
		server := serveJSON(f.act)
		defer server.Close()
		f.url = server.URL
		followers, nodes = append(followers, f), append(nodes, f.node)
	}
	store, err := rollout.NewDirStore(dir)
	if err != nil {
		return err
	}
	publish := func(_ context.Context, d rollout.Directive) error { return broadcast(followers, d) }
	if controller, err = rollout.NewController(ctx, rollout.ControllerOptions{Store: store, Publish: publish}); err != nil {
		return err
	}
	defer controller.Close()
	close(ready)
	if err := controller.Expect(ctx, nodes...); err != nil {
		return err
	}
	if _, err := controller.Start(ctx, rollout.Change{Data: []byte("good")}, rollout.Plan{}); err != nil {
		return err
	}
	if err := awaitAll(ctx, controller, followers, rollout.Completed, "good"); err != nil {
		return err
	}

	millis := make([]float64, rollbackRounds)
	for i := range millis {
		if millis[i], err = timeRollback(ctx, controller, followers); err != nil {
			return err
		}
	}
	slices.Sort(millis)
	r.Section(fmt.Sprintf("From a failing report until all of %d nodes have gone back and said so", rollbackNodes))
	r.Figure("median", millis[len(millis)/2], "ms")
	r.AtMost(fmt.Sprint("slowest of ", rollbackRounds), millis[len(millis)-1], 1000, "ms")
	return nil
}

func timeRollback(ctx context.Context, c *rollout.Controller, followers []*follower) (millis float64, err error) {
	bad, err := c.Start(ctx, rollout.Change{Data: []byte("bad")}, rollout.Plan{Stages: []rollout.Stage{{Soak: time.Hour}}})
	if err != nil {
		return 0, err
	}
	if err := awaitAll(ctx, c, followers, rollout.InProgress, "bad"); err != nil {
		return 0, err
	}
	f := followers[0]
	for range 200 {
		f.reporter.Observe(bad.ID, true, time.Millisecond)
	}
	start := time.Now()
	if err := postJSON(f.controller, f.reporter.Report()); err != nil {
		return 0, err
	}
	err = awaitAll(ctx, c, followers, rollout.RolledBack, "good")
	return time.Since(start).Seconds() * 1e3, err
}

// awaitAll waits until every node has acted on an outcome, and checks what each then serves.
func awaitAll(ctx context.Context, c *rollout.Controller, followers []*follower, outcome rollout.Outcome, want string) (err error) {
	status := c.Status()
	for status.Latest.Outcome != outcome || slices.ContainsFunc(status.Nodes, func(n rollout.NodeStatus) bool { return !n.Acted }) {
		if status, err = c.Wait(ctx, status.Revision); err != nil {
			return err
		}
	}
	for _, f := range followers {
		if current, _ := f.applier.Current(); current.Value != want {
			return fmt.Errorf("%s serves %q, not %q", f.node.Name, current.Value, want)
		}
	}
	return nil
}
