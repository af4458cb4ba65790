package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleV1(t *testing.T, name string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1/"+name)))
	return dir
}

// In the sample v1 and then v2 were good, v3 was reverted, and v4 is on probation.
func TestApplierFormatV1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, err := NewApplier(ApplierOptions[string]{
			Dir:    sampleV1(t, "applier"),
			Parse:  func(data []byte) (string, error) { return string(data), nil },
			Check:  func(_, _ string) error { return errors.New("it was never good") },
			Health: func(context.Context, *Snapshot[string]) error { return ErrUnhealthy },
		})
		require.NoError(t, err)
		defer a.Close()
		current, _ := a.Current()
		assert.Equal(t, &Snapshot[string]{"on trial", "v4"}, current)
		time.Sleep(time.Minute)
		current, _ = a.Current()
		assert.Equal(t, &Snapshot[string]{"second\nline", "v2"}, current)
		assert.ErrorContains(t, a.Apply(t.Context(), "v3", []byte("bad")), "it fails every request")
		assert.NoError(t, a.Apply(t.Context(), "v1", []byte("first")))
	})
}

// In the sample one rollout was completed, one aborted, and one is paused at its first stage.
func TestControllerFormatV1(t *testing.T) {
	store, err := NewDirStore(sampleV1(t, "controller"))
	require.NoError(t, err)
	for name, into := range map[string]any{"state": new(state), "nodes": new(roster)} {
		stored, err := store.Load(t.Context(), name)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, into))
		again, err := json.Marshal(into)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again), "no key of %s is lost", name)
	}

	published := make(chan Directive, 100)
	c, err := NewController(t.Context(), ControllerOptions{Store: store, Publish: func(_ context.Context, d Directive) error {
		published <- d
		return nil
	}})
	require.NoError(t, err)
	defer c.Close()
	var history []string
	for _, e := range c.History() {
		history = append(history, fmt.Sprintf("%s %s by %s: %s at %s (%s)", e.Version.ID, e.Version.Data, e.Author, e.Outcome, e.Stage, e.Reason))
	}
	assert.Equal(t, []string{
		"v3-6bad208b three by bo: in progress at canary ()",
		"v2-0dc0a544 two by bo: aborted at canary (aborted by ana: a typo)",
		"v1-c4a8f2c6 one by ana: completed at 1 ()",
	}, history)
	status := c.Status()
	assert.True(t, status.Paused)
	require.Len(t, status.Nodes, 2)
	canary, other := status.Nodes[0].Node, status.Nodes[1].Node
	assert.Equal(t, []Node{{"a", map[string]string{"stage": "canary"}}, {Name: "b"}}, []Node{canary, other})
	d := <-published
	assert.Equal(t, "three one one", fmt.Sprintf("%s %s %s", d.ForUnit(canary, "shop").Data, d.For(canary).Data, d.ForUnit(other, "shop").Data))
}
