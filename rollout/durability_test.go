package rollout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

// fuse kills a controller just before or after its nth effect on the world. From then on it has none.
type fuse struct{ left atomic.Int32 }

func (f *fuse) blown() bool { return f.left.Load() < 0 }

func (f *fuse) around(effect func() error) error {
	if f.left.Add(-1) < 0 {
		return errDown
	}
	err := effect()
	if f.left.Add(-1) < 0 {
		return errDown
	}
	return err
}

func TestKillingTheControllerAtEveryStep(t *testing.T) {
	for _, tc := range []struct {
		name, data, want string
		atLastStage      func(context.Context, *rollout.Controller) error
	}{
		{"good", "new", "new", nil},
		{"failing", "failing", "old", nil},
		{"rejected", "invalid", "old", nil},
		{"aborted", "new", "old", func(ctx context.Context, c *rollout.Controller) error { return c.Abort(ctx, "bo", "no") }},
		{"overtaken", "new", "urgent", func(ctx context.Context, c *rollout.Controller) error {
			_, err := c.Emergency(ctx, rollout.Change{Data: []byte("urgent"), Message: "now"})
			return err
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if testing.Short() && tc.name != "failing" {
				t.Skip("one story is enough for a short run")
			}
			kills := 0
			for killed := true; killed; kills++ {
				inLab(t, func(t *testing.T, l *lab) {
					var f fuse
					f.left.Store(int32(kills))
					killed = false
					revive := func() {
						if f.blown() && !killed {
							killed = true
							l.run(2)
							l.restart(rollout.ControllerOptions{})
						}
					}
					l.controller.Close()
					if c, err := l.open(rollout.ControllerOptions{
						Store: hookedStore{l.store, f.around},
						Publish: func(ctx context.Context, d rollout.Directive) error {
							return f.around(func() error { return l.publish(ctx, d) })
						},
					}); err == nil {
						l.controller = c
					}
					// The operator repeats a command only if it failed and left no trace.
					insist := func(command func() error) {
						before := l.controller.Status().Latest
						if command() != nil {
							revive()
							if after := l.controller.Status().Latest; after.Version.ID == before.Version.ID && after.Outcome == before.Outcome {
								require.NoError(t, command())
							}
						}
					}
					insist(func() error {
						_, err := l.controller.Start(t.Context(), rollout.Change{Data: []byte(tc.data)}, threeStages)
						return err
					})
					if tc.atLastStage != nil {
						l.until(func(s rollout.Status) bool { revive(); return s.Stage == 3 })
						insist(func() error { return tc.atLastStage(t.Context(), l.controller) })
					}
					l.until(func(s rollout.Status) bool { revive(); return s.Stage == 0 })
					l.run(1)
					revive()
					l.run(1)
					require.Equal(t, map[string]int{tc.want: 10}, l.serving(), "killed at step %d", kills)
					require.Equal(t, tc.want, string(l.controller.Status().Stable.Data))
					require.Empty(t, l.directive.Load().Candidate.ID)
					require.Subset(t, []string{"n0"}, l.everRan("failing"))
				})
			}
			t.Logf("killed at %d points", kills-1)
			assert.Greater(t, kills, 12)
		})
	}
}

func TestTheNewerControllerFencesTheOlder(t *testing.T) {
	for _, how := range []string{"idle", "commanded", "told of a node"} {
		t.Run(how, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				l.start("new", threeStages)
				l.run(1)
				older := l.controller
				l.controller = nil
				l.restart(rollout.ControllerOptions{})
				switch how {
				case "commanded":
					assert.ErrorIs(t, older.Abort(t.Context(), "bo", "no"), rollout.ErrFenced)
				case "told of a node":
					assert.ErrorIs(t, older.Expect(t.Context(), rollout.Node{Name: "ghost"}), rollout.ErrFenced)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				var err error
				for s := (rollout.Status{}); err == nil; {
					s, err = older.Wait(ctx, s.Revision)
				}
				assert.ErrorIs(t, err, rollout.ErrFenced)
				assert.ErrorIs(t, older.Report(l.nodes[0].reporter.Report()), rollout.ErrFenced)
				l.restart(rollout.ControllerOptions{})
				assert.Equal(t, rollout.Completed, l.finish().Outcome)
			})
		})
	}
}

func TestAFailureOutlastsAFailingStore(t *testing.T) {
	for _, written := range []bool{false, true} {
		t.Run(fmt.Sprint("the write happened: ", written), func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				var down atomic.Bool
				l.restart(rollout.ControllerOptions{Store: hookedStore{l.store, func(write func() error) error {
					if !down.Load() {
						return write()
					}
					if written {
						assert.NoError(t, write())
					}
					return errDown
				}}})
				plan := threeStages
				plan.SkipTraffic = true
				l.start("new", plan)
				l.run(1)
				down.Store(true)
				l.nodes[0].down = true
				l.run(40)
				l.nodes[0].down = false
				l.run(10)
				assert.Equal(t, errDown.Error(), l.controller.Status().StoreError)
				down.Store(false)
				assert.Contains(t, l.finish().Reason, "fell silent")
				assert.Equal(t, map[string]int{"old": 10}, l.serving())
				assert.Empty(t, l.controller.Status().StoreError)
			})
		})
	}
}

func TestADirectiveIsPublishedUntilItArrives(t *testing.T) {
	for name, failure := range map[string]func() error{
		"refused": func() error { return errDown },
		"panics":  func() error { panic(errDown) },
		"lost":    func() error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				healed := time.Now().Add(15 * time.Second)
				l.restart(rollout.ControllerOptions{Publish: func(ctx context.Context, d rollout.Directive) error {
					if time.Now().Before(healed) {
						return failure()
					}
					return l.publish(ctx, d)
				}})
				l.start("new", reload)
				l.run(5)
				assert.Equal(t, name != "lost", l.controller.Status().PublishError != "")
				assert.Equal(t, rollout.Completed, l.finish().Outcome)
				assert.Empty(t, l.controller.Status().PublishError)
			})
		})
	}
}

func TestAControllerRestoredFromABackupIsObeyed(t *testing.T) {
	for name, skew := range map[string]time.Duration{"with a true clock": 0, "with a clock behind the last one's": 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				backup := l.store.backup()
				l.controller.Close()
				serial := fmt.Appendf(nil, `"serial":%d`, time.Now().Add(skew).UnixMicro())
				l.store.records["state"] = regexp.MustCompile(`"serial":\d+`).ReplaceAll(l.store.records["state"], serial)
				l.restart(rollout.ControllerOptions{})
				lost := l.start("lost", threeStages)
				l.finish()
				l.restart(rollout.ControllerOptions{Store: backup})
				if skew > 0 {
					l.run(1) // for a report to show how far ahead the nodes are
				}
				l.run(1)
				assert.Equal(t, map[string]int{"old": 10}, l.serving())
				assert.NotEqual(t, lost.ID, l.start("lost", reload).ID)
			})
		})
	}
}

func TestAControllerRefusesRecordsItCannotRead(t *testing.T) {
	for want, records := range map[string]map[string][]byte{
		"has format 2":      {"state": []byte(`{"format":2}`)},
		"unexpected end":    {"state": []byte(`{"format":1`)},
		"at no stage":       {"state": []byte(`{"format":1,"history":[{"outcome":"in progress"}]}`)},
		`"nodes": the node`: {"nodes": []byte(`{"format":1,"nodes":[{}]}`)},
	} {
		publish := func(context.Context, rollout.Directive) error { return nil }
		_, err := rollout.NewController(t.Context(), rollout.ControllerOptions{Store: &memoryStore{records: records}, Publish: publish})
		assert.ErrorContains(t, err, want)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add([]byte(`{"format":1,"history":[{"outcome":"in progress","version":{"id":"v1"}}],"rollout":{"plan":{"stages":[{}],"deadline":1,"max_cost_ratio":2},"spares":[{}]}}`),
		[]byte(`{"format":1,"nodes":[{"name":"a"}]}`))
	f.Fuzz(func(t *testing.T, state, nodes []byte) {
		opts := rollout.ControllerOptions{
			Store:   &memoryStore{records: map[string][]byte{"state": state, "nodes": nodes}},
			Publish: func(context.Context, rollout.Directive) error { return nil },
		}
		c, err := rollout.NewController(t.Context(), opts)
		if err != nil {
			return
		}
		_, err = json.Marshal(c.Status())
		assert.NoError(t, err)
		c.Close()
		c, err = rollout.NewController(t.Context(), opts)
		require.NoError(t, err, "it reads what it wrote")
		c.Close()
	})
}

func TestDirStore(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	var writers sync.WaitGroup
	for range 4 {
		store, err := rollout.NewDirStore(dir)
		require.NoError(t, err)
		writers.Go(func() {
			for done := 0; done < 10; {
				found, err := store.Load(ctx, "count")
				n, _ := strconv.Atoi(string(found))
				if err == nil {
					err = store.CompareAndSwap(ctx, "count", found, []byte(strconv.Itoa(n+1)))
				}
				if err == nil {
					done++
				} else if !assert.ErrorIs(t, err, rollout.ErrConflict) {
					return
				}
			}
		})
	}
	writers.Wait()
	store, err := rollout.NewDirStore(dir)
	require.NoError(t, err)
	found, err := store.Load(ctx, "count")
	require.NoError(t, err)
	assert.Equal(t, "40", string(found))
	assert.ErrorIs(t, store.CompareAndSwap(ctx, "count", nil, found), rollout.ErrConflict)
	assert.ErrorContains(t, store.CompareAndSwap(ctx, "a/../b", nil, found), "cannot name a record")

	path := filepath.Join(dir, "count.record")
	b, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(b, []byte("40"), []byte("41"), 1), 0o600))
	_, err = store.Load(ctx, "count")
	assert.ErrorContains(t, err, "checksum is wrong")
}
