package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/rollout"
)

type numbers = rollout.ApplierOptions[int]

func parseNumber(data []byte) (int, error) { return strconv.Atoi(string(data)) }

func mustRise(previous, next int) error {
	if next < previous {
		return errors.New("it fell")
	}
	return nil
}

func newApplier(t *testing.T, opts numbers) *rollout.Applier[int] {
	if opts.Parse == nil {
		opts.Parse = parseNumber
	}
	a, err := rollout.NewApplier(opts)
	require.NoError(t, err)
	t.Cleanup(func() { a.Close() })
	return a
}

func apply(t *testing.T, a *rollout.Applier[int], n int) error {
	return a.Apply(t.Context(), fmt.Sprint("v", n), []byte(strconv.Itoa(n)))
}

func mustApply(t *testing.T, a *rollout.Applier[int], versions ...int) {
	for _, n := range versions {
		require.NoError(t, apply(t, a, n))
	}
}

func value(a *rollout.Applier[int]) int {
	current, _ := a.Current()
	return current.Value
}

func lastReason(a *rollout.Applier[int]) string {
	r, _ := a.LastRejection()
	return r.Reason
}

func TestABadVersionChangesNothing(t *testing.T) {
	for data, want := range map[string]string{
		"123456789": "9 bytes, and the limit is 8", "x": "invalid syntax", "1": "it fell",
		"panic": "panic: in Parse", "13": "panic: in Check", "exit": "ended its goroutine", "hang": "no result after 10s",
	} {
		t.Run(data, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := numbers{MaxBytes: 8, Dir: t.TempDir(), Parse: func(data []byte) (int, error) {
					switch string(data) {
					case "panic":
						panic("in Parse")
					case "exit":
						runtime.Goexit()
					case "hang":
						<-t.Context().Done()
					}
					return parseNumber(data)
				}, Check: func(previous, next int) error {
					if next == 13 {
						panic("in Check")
					}
					return mustRise(previous, next)
				}}
				a := newApplier(t, opts)
				mustApply(t, a, 5)
				assert.ErrorContains(t, a.Apply(t.Context(), "bad", []byte(data)), want)
				assert.Contains(t, lastReason(a), want)
				assert.Equal(t, 5, value(a))
				assert.Equal(t, rollout.ApplierStats{Applied: 1, Rejected: 1}, a.Stats())
				require.NoError(t, a.Close())
				a = newApplier(t, opts)
				assert.Equal(t, 5, value(a))
				assert.Empty(t, lastReason(a), "a rejection is no crash")
			})
		})
	}
}

func TestParsesThatHangDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Int32
		release := make(chan struct{})
		a := newApplier(t, numbers{Probation: time.Hour, Parse: func(data []byte) (int, error) {
			if len(data) > 1 {
				hung.Add(1)
				<-release
			}
			return parseNumber(data)
		}})
		mustApply(t, a, 1, 2)
		for n := range 50 {
			require.Error(t, apply(t, a, 10+n))
		}
		assert.EqualValues(t, 4, hung.Load())
		assert.NoError(t, apply(t, a, 1), "the way back needs no parser")
		close(release)
		synctest.Wait()
		assert.Equal(t, 1, value(a), "a late result is dropped")
		assert.NoError(t, apply(t, a, 3))
	})
}

func TestWithNoVersionItFailsClosedUnlessToldOtherwise(t *testing.T) {
	_, ok := newApplier(t, numbers{}).Current()
	assert.False(t, ok)
	open := newApplier(t, numbers{FailOpen: new(99), Check: mustRise})
	current, ok := open.Current()
	assert.True(t, ok)
	assert.Equal(t, &rollout.Snapshot[int]{Value: 99}, current)
	assert.NoError(t, apply(t, open, 1), "the stand-in is no previous version")
}

func TestProbation(t *testing.T) {
	for name, collapse := range map[string]func(context.Context) error{
		"it is down":      func(context.Context) error { return errDown },
		"panic: oops":     func(context.Context) error { panic("oops") },
		"no result after": func(context.Context) error { time.Sleep(11 * time.Second); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sick atomic.Bool
				swaps := make(chan int, 10)
				a := newApplier(t, numbers{
					Check: mustRise, OnSwap: func(s *rollout.Snapshot[int]) { swaps <- s.Value },
					Health: func(ctx context.Context, _ *rollout.Snapshot[int]) error {
						if sick.Load() {
							return collapse(ctx)
						}
						return nil
					},
				})
				mustApply(t, a, 1, 2)
				time.Sleep(31 * time.Second)
				mustApply(t, a, 3, 4)
				time.Sleep(28500 * time.Millisecond)
				sick.Store(true)
				time.Sleep(time.Minute)
				assert.Equal(t, 2, value(a), "3 never finished its probation")
				r, _ := a.LastRejection()
				assert.True(t, r.Reverted && r.Version == "v4", "%+v", r)
				assert.Contains(t, r.Reason, name)
				assert.ErrorContains(t, apply(t, a, 4), "reverted before")

				mustApply(t, a, 1, 1) // Check and Health are both against it
				time.Sleep(time.Minute)
				require.NoError(t, a.Pardon("v4"))
				mustApply(t, a, 4)
				require.NoError(t, a.Close())
				assert.ErrorIs(t, apply(t, a, 5), rollout.ErrClosed)
				assert.Equal(t, 4, value(a))
				close(swaps)
				var order []int
				for n := range swaps {
					order = append(order, n)
				}
				assert.Equal(t, []int{1, 2, 3, 4, 2, 1, 4}, order)
			})
		})
	}
}

func TestRestoreSkipsOnlyCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApplier(t, numbers{Check: mustRise, Health: func(context.Context, *rollout.Snapshot[int]) error { return errDown }})
		mustApply(t, a, 5)
		require.NoError(t, a.Restore(t.Context(), "v1", []byte("1")))
		assert.Equal(t, 1, value(a))
		time.Sleep(2 * time.Second)
		assert.ErrorContains(t, a.Restore(t.Context(), "v1", []byte("1")), "reverted before")
		assert.NoError(t, a.Restore(t.Context(), "v1", []byte("2")), "other data is another version")
	})
}

func TestACrashOnProbationReverts(t *testing.T) {
	const crashed = 7
	if dir := os.Getenv("ROLLOUT_CRASH_DIR"); dir != "" {
		when := os.Getenv("ROLLOUT_CRASH_WHEN")
		opts := numbers{Dir: dir, Parse: func(data []byte) (int, error) {
			if when == "parsing" && string(data) == "2" {
				os.Exit(crashed)
			}
			return parseNumber(data)
		}}
		a := newApplier(t, opts)
		mustApply(t, a, 1, 2)
		if when == "after an upgrade" {
			require.NoError(t, a.Close())
			require.Equal(t, 2, value(newApplier(t, opts)))
		}
		os.Exit(crashed)
	}
	for _, when := range []string{"parsing", "serving", "after an upgrade"} {
		t.Run(when, func(t *testing.T) {
			dir := t.TempDir()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestACrashOnProbationReverts$")
			child.Env = append(os.Environ(), "ROLLOUT_CRASH_DIR="+dir, "ROLLOUT_CRASH_WHEN="+when)
			output, _ := child.CombinedOutput()
			require.Equal(t, crashed, child.ProcessState.ExitCode(), "%s", output)
			for range 2 {
				a := newApplier(t, numbers{Dir: dir})
				assert.Equal(t, 1, value(a))
				assert.ErrorContains(t, apply(t, a, 2), "the process crashed")
				require.NoError(t, a.Close())
			}
			assert.NoError(t, apply(t, newApplier(t, numbers{Dir: dir}), 3))
		})
	}
}

func TestASuccessorCarriesOnWithTheProbation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := numbers{Dir: t.TempDir(), Parse: parseNumber}
		a := newApplier(t, opts)
		mustApply(t, a, 1, 2)
		_, err := rollout.NewApplier(opts)
		assert.ErrorContains(t, err, "in use")
		require.NoError(t, a.Close())
		opts.Health = func(context.Context, *rollout.Snapshot[int]) error { return errDown }
		b := newApplier(t, opts)
		assert.Equal(t, 2, value(b))
		assert.Empty(t, lastReason(b))
		time.Sleep(2 * time.Second)
		assert.Equal(t, []int{2, 1}, []int{value(a), value(b)})
	})
}

func TestACrashAfterProbationKeepsTheVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, atCrash := t.TempDir(), t.TempDir()
		mustApply(t, newApplier(t, numbers{Dir: dir}), 1, 2)
		time.Sleep(31 * time.Second)
		require.NoError(t, os.CopyFS(atCrash, os.DirFS(dir)))
		assert.Equal(t, 2, value(newApplier(t, numbers{Dir: atCrash})))
	})
}

func TestADamagedFileIsReportedAndNotTrusted(t *testing.T) {
	dir := t.TempDir()
	a := newApplier(t, numbers{Dir: dir})
	mustApply(t, a, 1234)
	require.NoError(t, a.Close())
	path := filepath.Join(dir, "applier.state")
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for i := range whole {
		flipped := append([]byte(nil), whole...)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			a := newApplier(t, numbers{Dir: dir})
			_, ok := a.Current()
			require.False(t, ok, "at byte %d", i)
			require.Contains(t, lastReason(a), "damaged")
			require.NoError(t, a.Close())
		}
	}
	require.NoError(t, os.WriteFile(path, whole, 0o600))
	stricter := newApplier(t, numbers{Dir: dir, Parse: func([]byte) (int, error) { return 0, errDown }})
	assert.Equal(t, "loading it from disk: it is down", lastReason(stricter))
}

func TestAFailingDiskStopsANewVersionButNotARollback(t *testing.T) {
	dir := t.TempDir()
	a := newApplier(t, numbers{Dir: dir})
	mustApply(t, a, 1, 2)
	require.NoError(t, os.Mkdir(filepath.Join(dir, ".applier.state.new"), 0o700))
	assert.ErrorContains(t, apply(t, a, 3), "noting it on disk")
	mustApply(t, a, 1)
	assert.Equal(t, 1, value(a))
	assert.EqualValues(t, 2, a.Stats().DiskErrors)
}

func TestConcurrentAppliesSwapInOrder(t *testing.T) {
	var a *rollout.Applier[int]
	a = newApplier(t, numbers{Probation: time.Microsecond, OnSwap: func(s *rollout.Snapshot[int]) {
		runtime.Gosched()
		assert.Equal(t, s.Value, value(a))
		panic("which must not stop the next")
	}})
	var writers sync.WaitGroup
	for n := range 200 {
		writers.Go(func() { assert.NoError(t, apply(t, a, n)) })
	}
	writers.Wait()
	assert.EqualValues(t, 200, a.Stats().Applied)
}

func TestTheRequestPathDoesNotAllocate(t *testing.T) {
	a := newApplier(t, numbers{})
	mustApply(t, a, 1)
	node := rollout.Node{Name: "n"}
	reporter, err := rollout.NewReporter(node)
	require.NoError(t, err)
	reporter.Acted(rollout.Directive{Serial: 1, Stable: rollout.Version{ID: "v1"}}, nil)
	assert.Zero(t, alloctest.Count(func() {
		current, _ := a.Current()
		reporter.Observe(current.Version, false, time.Millisecond)
	}))
	assert.NotZero(t, reporter.Report().Stable.Requests)
}
