package rollout_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

func TestNoDataHoldsTheRollout(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.perSecond = 0
		l.start("new", threeStages)
		l.run(590)
		s := l.controller.Status()
		assert.Equal(t, 1, s.Stage)
		assert.Equal(t, "too little data: 0 of 100 requests under the new version", s.Holding)
		e := l.finish()
		assert.Equal(t, rollout.RolledBack, e.Outcome)
		assert.Equal(t, "no pass within 10m5s: "+s.Holding, e.Reason)
		assert.Equal(t, []string{"n0"}, l.everRan("new"))
	})
}

func TestAbortWinsEvenDuringTheLastStage(t *testing.T) {
	for _, when := range []string{"in its soak", "while its pass is being stored"} {
		t.Run(when, func(t *testing.T) {
			inLab(t, func(t *testing.T, l *lab) {
				var slow, writing atomic.Bool
				l.restart(rollout.ControllerOptions{Store: hookedStore{l.store, func(write func() error) error {
					if slow.Swap(false) {
						writing.Store(true)
						time.Sleep(3 * time.Second)
					}
					return write()
				}}})
				l.start("new", threeStages)
				l.reach(3)
				l.run(1)
				if when != "in its soak" {
					slow.Store(true)
					l.until(func(rollout.Status) bool { return writing.Load() })
				}
				require.Equal(t, map[string]int{"new": 10}, l.serving())
				require.NoError(t, l.controller.Abort(t.Context(), "bo", "second thoughts"))
				e := l.finish()
				assert.Equal(t, rollout.Aborted, e.Outcome)
				assert.Equal(t, "aborted by bo: second thoughts", e.Reason)
				assert.Equal(t, map[string]int{"old": 10}, l.serving())
			})
		})
	}
}

func TestAFailedRollbackLeavesAWorkingVersionServing(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.start("new", reload)
		l.finish()
		l.nodes[4].refuses = "old"
		old, err := l.controller.Rollback(t.Context(), "", "bo", "go back")
		require.NoError(t, err)
		l.run(1)
		assert.Equal(t, map[string]int{"old": 9, "new": 1}, l.serving())
		assert.Equal(t, old.ID, l.controller.Status().Nodes[4].Rejection.Version)
	})
}

func TestARejectionIsVisibleAndANewNodeStartsOnTheLastGoodVersion(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		v := l.start("invalid", threeStages)
		assert.Contains(t, l.finish().Reason, "line 3 makes no sense")
		l.join()
		l.run(5)
		assert.Equal(t, map[string]int{"old": 11}, l.serving())
		rejection := l.controller.Status().Nodes[0].Rejection
		assert.Equal(t, v.ID, rejection.Version)
		assert.Contains(t, rejection.Reason, "line 3 makes no sense")

		l.start("new", threeStages)
		l.join()
		l.boot(l.nodes[0])
		l.run(1)
		assert.Equal(t, map[string]int{"old": 11, "new": 1}, l.serving(), "in mid-rollout")
		assert.Equal(t, rollout.Completed, l.finish().Outcome)
	})
}

func TestANodesOwnRevertRollsBackTheRest(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		v := l.start("new", threeStages)
		l.reach(3)
		l.run(1)
		l.nodes[7].reporter.Reject(rollout.Rejection{Version: v.ID, Reason: "it crashed", Reverted: true})
		assert.Equal(t, "n7 rejected it: it crashed", l.finish().Reason)
		assert.Equal(t, map[string]int{"old": 10}, l.serving())

		l.start("new", threeStages)
		assert.Equal(t, rollout.Completed, l.finish().Outcome, "a retry is a new version")
		assert.Zero(t, l.controller.Status().Nodes[7].Rejection)
	})
}
