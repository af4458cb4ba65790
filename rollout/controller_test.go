package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

func TestABadChangeStopsAtTheFirstStage(t *testing.T) {
	for _, tc := range []struct {
		data, reason string
		ran          []string
	}{
		{"invalid", "n0 rejected it", nil},
		{"failing", "requests failed under the new version", []string{"n0"}},
		{"slow", "a request costs", []string{"n0"}},
	} {
		t.Run(tc.data, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				l.start(tc.data, threeStages)
				e := l.finish()
				assert.Equal(t, rollout.RolledBack, e.Outcome)
				assert.Equal(t, "staff", e.Stage)
				assert.Contains(t, e.Reason, tc.reason)
				assert.Equal(t, tc.ran, l.everRan(tc.data))
				assert.Equal(t, map[string]int{"old": 10}, l.serving())
				assert.EqualValues(t, 1, l.controller.Stats().RolledBack)
			})
		})
	}
}

func TestGoodChangesPassTheDefaultGateUnderNoise(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.noise = 0.02
		changes := 100
		if testing.Short() {
			changes = 5
		}
		for i := range changes {
			l.start(fmt.Sprint("good ", i), threeStages)
			e := l.finish()
			require.Equal(t, rollout.Completed, e.Outcome, e.Reason)
			require.GreaterOrEqual(t, e.Ended.Sub(e.Started), 15*time.Second, "three soaks")
			require.Equal(t, map[string]int{string(e.Version.Data): 10}, l.serving())
		}
		assert.Len(t, l.controller.History(), min(changes+1, rollout.MaxHistory))
	})
}

func TestTheZeroPlanStartsWithOneNode(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.start("new", rollout.Plan{})
		l.run(59)
		assert.Equal(t, map[string]int{"old": 9, "new": 1}, l.serving())

		canary := l.everRan("new")[0]
		for _, n := range l.nodes {
			n.down = n.Name == canary
		}
		require.NoError(t, l.controller.Forget(t.Context(), canary))
		l.run(2)
		assert.Equal(t, map[string]int{"old": 8, "new": 1}, l.serving(), "another stands in")
		assert.Equal(t, rollout.Completed, l.finish().Outcome)
	})
}

func TestTheLastStageIsComparedWithTheBaseline(t *testing.T) {
	for name, tc := range map[string]struct {
		plan    rollout.Plan
		restart bool
	}{
		"of earlier stages":     {plan: threeStages},
		"kept across a restart": {threeStages, true},
		"from before":           {plan: rollout.Plan{Stages: []rollout.Stage{{Soak: 5 * time.Second}}}},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				l.start("new", tc.plan)
				l.reach(len(tc.plan.Stages))
				if tc.restart {
					l.restart(rollout.ControllerOptions{})
				}
				l.noise = 0.2
				e := l.finish()
				assert.Equal(t, rollout.RolledBack, e.Outcome)
				assert.Regexp(t, `and 0\.\d% of \d+ under the old`, e.Reason)
			})
		})
	}
}

func TestAFailingReportDoesNotWaitForATick(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.restart(rollout.ControllerOptions{Interval: time.Hour})
		v := l.start("new", threeStages)
		l.run(1)
		for range 200 {
			l.nodes[0].reporter.Observe(v.ID, true, 0)
		}
		l.deliver(l.nodes[0].reporter.Report())
		synctest.Wait()
		assert.Empty(t, l.directive.Load().Candidate.ID)
	})
}

func TestAValidatedReloadNeedsOnlyAcceptance(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.perSecond = 0
		l.start("new", reload)
		e := l.finish()
		assert.Equal(t, rollout.Completed, e.Outcome)
		assert.Less(t, e.Ended.Sub(e.Started), 10*time.Millisecond)

		l.nodes[9].refuses = "newer"
		l.start("newer", reload)
		assert.Equal(t, rollout.RolledBack, l.finish().Outcome)
		assert.Equal(t, map[string]int{"new": 10}, l.serving())
	})
}

func TestSilenceIsNeverAPass(t *testing.T) {
	plan := threeStages
	plan.SkipTraffic = true
	t.Run("after taking the change", func(t *testing.T) {
		inLab(t, func(t *testing.T, l *lab) {
			l.start("new", plan)
			l.run(2)
			l.nodes[0].down = true
			last := l.nodes[0].reporter.Report()
			l.send = func(r rollout.Report) { l.deliver(r); l.deliver(last) } // an echo is no sign of life
			e := l.finish()
			assert.Equal(t, "n0 took the new version and then fell silent for 30s", e.Reason)
			assert.Equal(t, []string{"n0"}, l.everRan("new"))
		})
	})
	for _, forget := range []bool{false, true} {
		t.Run(fmt.Sprint("from the start, forgotten: ", forget), func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				require.NoError(t, l.controller.Expect(t.Context(), rollout.Node{Name: "never-seen"}))
				l.nodes[9].down = true
				l.restart(rollout.ControllerOptions{})
				l.start("new", reload)
				l.run(60)
				assert.Equal(t, "waiting for n9, never-seen to take the new version", l.controller.Status().Holding)
				if !forget {
					assert.Equal(t, rollout.RolledBack, l.finish().Outcome)
					return
				}
				require.NoError(t, l.controller.Forget(t.Context(), "n9"))
				require.NoError(t, l.controller.Forget(t.Context(), "never-seen"))
				assert.ErrorContains(t, l.controller.Forget(t.Context(), "n9"), "no node")
				l.restart(rollout.ControllerOptions{})
				assert.Equal(t, rollout.Completed, l.finish().Outcome)
			})
		})
	}
	t.Run("of a stage with no nodes", func(t *testing.T) {
		inLab(t, func(t *testing.T, l *lab) {
			l.start("new", rollout.Plan{Stages: []rollout.Stage{{Labels: map[string]string{"ring": "stuff"}}, {}}, SkipTraffic: true})
			assert.Contains(t, l.finish().Reason, "no node is in this stage")
			assert.Empty(t, l.everRan("new"))
		})
	})
}

func TestUnreliableReportsAndRestartingNodes(t *testing.T) {
	for data, want := range map[string]rollout.Outcome{"new": rollout.Completed, "failing": rollout.RolledBack, "invalid": rollout.RolledBack} {
		t.Run(data, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				var sent []rollout.Report
				l.send = func(r rollout.Report) {
					sent = append(sent, r)
					for range l.random.IntN(3) {
						l.deliver(sent[max(0, len(sent)-1-l.random.IntN(40))])
					}
					if l.random.IntN(50) == 0 {
						l.boot(l.nodes[l.random.IntN(10)])
					}
				}
				l.start(data, threeStages)
				assert.Equal(t, want, l.finish().Outcome)
				l.send = l.deliver
				l.run(1)
				assert.Equal(t, map[string]int{string(l.controller.Status().Stable.Data): 10}, l.serving())
			})
		})
	}
}

func TestACohortOfSitesIsJudgedOnTheSameNodes(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.perSecond = 0
		sites := []string{"shop", "blog", "bank"}
		plan := rollout.Plan{Stages: []rollout.Stage{{Name: "few", UnitPercent: 0.001, Soak: time.Minute}, {}}}
		v, err := l.controller.Start(t.Context(), rollout.Change{Data: []byte("new"), Units: sites}, plan)
		require.NoError(t, err)
		l.run(1)
		assert.Equal(t, map[string]int{"old": 10}, l.serving())
		n, moved := l.nodes[3], 0
		for _, site := range sites {
			id := l.directive.Load().ForUnit(n.Node, site).ID
			if id == v.ID {
				moved++
			}
			for i := range 500 {
				n.reporter.Observe(id, id == v.ID && i%4 == 0, 0)
			}
		}
		assert.Equal(t, 1, moved)
		assert.Equal(t, "25.0% of 500 requests failed under the new version, and 0.0% of 1000 under the old", l.finish().Reason)
	})
}

func TestPauseAndResume(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		assert.ErrorIs(t, l.controller.Pause(t.Context()), rollout.ErrNoRollout)
		assert.ErrorIs(t, l.controller.Abort(t.Context(), "bo", ""), rollout.ErrNoRollout)
		plan := threeStages
		plan.Deadline = 20 * time.Second
		l.start("new", plan)
		_, err := l.controller.Start(t.Context(), rollout.Change{}, plan)
		assert.ErrorIs(t, err, rollout.ErrInProgress)
		require.NoError(t, l.controller.Pause(t.Context()))
		l.run(30)
		l.restart(rollout.ControllerOptions{})
		l.perSecond = 0
		l.run(30)
		assert.Equal(t, "paused", l.controller.Status().Holding)
		assert.Equal(t, []string{"n0"}, l.everRan("new"))
		require.NoError(t, l.controller.Resume(t.Context()))
		l.run(5)
		l.perSecond = 1000
		assert.Equal(t, rollout.Completed, l.finish().Outcome)

		l.start("failing", plan)
		require.NoError(t, l.controller.Pause(t.Context()))
		assert.Equal(t, rollout.RolledBack, l.finish().Outcome, "a pause does not shield a failure")
	})
}

func TestRollbackAndHistory(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		for _, data := range []string{"second", "invalid", "fourth"} {
			l.start(data, reload)
			l.finish()
		}
		for _, step := range []struct{ id, reason, want, err string }{
			{reason: "", err: "needs a reason"},
			{id: "v9", reason: "why", err: `"v9" is not among`},
			{reason: "why", want: "second"},
			{reason: "why", want: "old"},
			{reason: "why", err: "no earlier version"},
			{id: "v4", reason: "false alarm", want: "fourth"},
		} {
			_, err := l.controller.Rollback(t.Context(), step.id, "bo", step.reason)
			if step.err != "" {
				assert.ErrorContains(t, err, step.err)
				continue
			}
			require.NoError(t, err)
			l.run(1)
			assert.Equal(t, map[string]int{step.want: 10}, l.serving())
		}
		before := l.controller.History()
		l.restart(rollout.ControllerOptions{})
		history := l.controller.History()
		require.Equal(t, before, history)
		require.Len(t, history, 7)
		e := history[0]
		assert.Equal(t, []string{"rollback", "bo", "false alarm", "ana", "try fourth"}, []string{string(e.Kind), e.Author, e.Reason, e.Version.Author, e.Version.Message})
		e.Version.Data[0] = 'X'
		assert.Equal(t, "fourth", string(l.controller.History()[0].Version.Data), "a version never changes")
	})
}

func TestAnEmergencyPush(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.start("new", threeStages)
		l.nodes[9].down = true
		_, err := l.controller.Emergency(t.Context(), rollout.Change{Data: []byte("slow"), Message: "under attack"})
		require.NoError(t, err)
		l.run(1)
		assert.Equal(t, map[string]int{"slow": 9}, l.serving())
		e := l.finish()
		assert.Equal(t, rollout.KindEmergency, e.Kind)
		assert.Equal(t, rollout.Completed, e.Outcome)
		assert.Equal(t, rollout.Aborted, l.controller.History()[1].Outcome)

		_, err = l.controller.Emergency(t.Context(), rollout.Change{Data: []byte("invalid"), Message: "again"})
		require.NoError(t, err)
		assert.Equal(t, rollout.RolledBack, l.finish().Outcome)
	}, func(context.Context, rollout.Trial) error { return errDown })
}

func TestAUsersGate(t *testing.T) {
	var hung atomic.Int32
	var release chan struct{}
	for name, tc := range map[string]struct {
		gate   rollout.Gate
		reason string
	}{
		"passes": {func(_ context.Context, trial rollout.Trial) error {
			if len(trial.Candidate)+len(trial.Control) != 10 || trial.Candidate[0] != "n0" || string(trial.Version.Data) != "new" {
				return fmt.Errorf("%w: %+v", rollout.ErrUnhealthy, trial)
			}
			return nil
		}, `^$`},
		"fails": {func(context.Context, rollout.Trial) error { return fmt.Errorf("%w: hot", rollout.ErrUnhealthy) }, `^gate 1: unhealthy: hot`},
		"fails late in the soak": {func(ctx context.Context, trial rollout.Trial) error {
			if time.Since(trial.StageStarted) < 5*time.Second {
				return nil
			}
			select {
			case <-ctx.Done():
			case <-time.After(3 * time.Second):
			}
			return rollout.ErrUnhealthy
		}, `^gate 1: unhealthy`},
		"errs":   {func(context.Context, rollout.Trial) error { return errDown }, `no pass within .* it is down`},
		"panics": {func(context.Context, rollout.Trial) error { panic("oops") }, `no pass within .* panic: oops`},
		"hangs":  {func(context.Context, rollout.Trial) error { hung.Add(1); <-release; return nil }, `no pass within .* not returned`},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				release = make(chan struct{})
				defer close(release)
				plan := threeStages
				plan.Deadline, plan.SkipTraffic = time.Minute, true
				l.start("new", plan)
				e := l.finish()
				assert.Regexp(t, tc.reason, e.Reason)
				assert.Equal(t, name != "passes", e.Stage == "staff")
			}, tc.gate)
		})
	}
	assert.EqualValues(t, 1, hung.Load())
}

func TestWaitFollowsProgress(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.start("new", threeStages)
		seen := map[string]bool{}
		var err error
		go func() {
			for s := (rollout.Status{}); err == nil; {
				s, err = l.controller.Wait(t.Context(), s.Revision)
				seen[fmt.Sprintf("%d/%d %s %s", s.Stage, s.Stages, s.Latest.Outcome, s.Holding)] = true
			}
		}()
		l.finish()
		l.controller.Close()
		synctest.Wait()
		assert.ErrorIs(t, err, rollout.ErrClosed)
		for _, want := range []string{"1/3 in progress soaking for 5s", "3/3 in progress soaking for 5s", "0/0 completed "} {
			assert.Contains(t, seen, want)
		}
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		long := strings.Repeat("x", 5000)
		start := func(change rollout.Change, stages ...rollout.Stage) error {
			_, err := l.controller.Start(t.Context(), change, rollout.Plan{Stages: stages})
			return err
		}
		var none rollout.Change
		node := rollout.Node{Name: "n"}
		_, noStore := rollout.NewController(t.Context(), rollout.ControllerOptions{})
		for want, err := range map[string]error{
			"needs both Store and Publish": noStore,
			"version has 5000 bytes":       start(rollout.Change{Data: []byte(long)}),
			"author has 5000 bytes":        start(rollout.Change{Author: long}),
			"message is not UTF-8":         start(rollout.Change{Message: "\xff"}),
			"last stage must take every":   start(none, rollout.Stage{Percent: 50}),
			"17 stages":                    start(none, make([]rollout.Stage, 17)...),
			"stage 1: its Percent is NaN":  start(none, rollout.Stage{Percent: math.NaN()}, rollout.Stage{}),
			"stage 2: its Soak is -1ns":    start(none, rollout.Stage{}, rollout.Stage{Soak: -1}),
			"bytes as JSON":                start(none, rollout.Stage{Units: make([]string, 30000)}, rollout.Stage{}),
			"names none of the units":      start(rollout.Change{Units: []string{"a"}}, rollout.Stage{Units: []string{"b"}}, rollout.Stage{}),
			"MaxCostRatio is 0.5":          rollout.Plan{MaxCostRatio: 0.5}.Validate(),
			"name is empty":                l.controller.Report(rollout.Report{}),
			"counts are impossible":        l.controller.Report(rollout.Report{Node: node, Stable: rollout.Counts{Failures: 1}}),
			"no controller can have":       l.controller.Report(rollout.Report{Node: node, Directive: math.MaxUint64}),
			"label a has 5000 bytes":       l.controller.Expect(t.Context(), rollout.Node{Name: "n", Labels: map[string]string{"a": long}}),
		} {
			assert.ErrorContains(t, err, want)
		}
		assert.Len(t, l.controller.History(), 1)
		assert.Len(t, l.controller.Status().Nodes, 10)
	})
}

func TestRecordsStayUnderTheirLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes megabytes of JSON")
	}
	inLab(t, func(t *testing.T, l *lab) {
		worst := func(n int) string { return strings.Repeat("<", n) } // six bytes each in JSON
		change := rollout.Change{Data: make([]byte, rollout.MaxDataBytes), Author: worst(128), Message: worst(512)}
		v, err := l.controller.Start(t.Context(), change, reload)
		require.NoError(t, err)
		l.finish()
		for range rollout.MaxHistory + 5 {
			_, err := l.controller.Rollback(t.Context(), v.ID, worst(128), worst(9999))
			require.NoError(t, err)
		}
		plan := rollout.Plan{Stages: []rollout.Stage{{Name: worst(128), Units: strings.Fields(strings.Repeat(worst(256)+" ", 41))}, {}}}
		for range rollout.MaxHistory {
			_, err = l.controller.Start(t.Context(), change, plan)
			require.NoError(t, err)
			require.NoError(t, l.controller.Abort(t.Context(), worst(128), worst(9999)))
		}
	})
	for labels, want := range map[int]string{0: "limit is 5000 nodes", 128: "must fit in"} {
		inLab(t, func(t *testing.T, l *lab) {
			var err error
			for i := 0; i < 5000 && err == nil; i++ {
				err = l.controller.Report(rollout.Report{Node: rollout.Node{Name: fmt.Sprint(i), Labels: map[string]string{"a": strings.Repeat("<", labels)}}})
			}
			assert.ErrorContains(t, err, want)
			l.run(1)
			known := len(l.controller.Status().Nodes)
			l.restart(rollout.ControllerOptions{})
			assert.Len(t, l.controller.Status().Nodes, known)
		})
	}
}

func TestAStoppingNodeNeitherAcceptsNorRejects(t *testing.T) {
	for _, cause := range []error{rollout.ErrClosed, context.Canceled} {
		inLab(t, func(t *testing.T, l *lab) {
			n := l.nodes[0]
			n.down = true
			l.start("new", reload)
			l.run(1)
			n.reporter.Acted(*l.directive.Load(), errors.Join(cause))
			l.deliver(n.reporter.Report())
			l.run(1)
			assert.Equal(t, "waiting for n0 to take the new version", l.controller.Status().Holding)
		})
	}
}
