package rollout_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

func directive(t *testing.T, serial uint64, stable, candidate string) rollout.Directive {
	var d rollout.Directive
	if candidate != "" {
		d = directiveWith(t, `{}`)
	}
	d.Serial, d.Stable, d.Candidate = serial, rollout.Version{ID: stable, Data: []byte(stable)}, rollout.Version{ID: candidate, Data: []byte(candidate)}
	return d
}

func TestAnApplierFollowsDirectives(t *testing.T) {
	a := newApplier(t, numbers{Check: mustRise})
	reporter, err := rollout.NewReporter(rollout.Node{Name: "n"})
	require.NoError(t, err)
	for _, step := range []struct {
		name           string
		directive      rollout.Directive
		runs, rejected string
		acted          uint64
	}{
		{"no version yet", directive(t, 1, "", ""), "", "", 1},
		{"the first", directive(t, 2, "", "5"), "5", "", 2},
		{"a candidate", directive(t, 4, "5", "7"), "7", "", 4},
		{"an overtaken directive", directive(t, 3, "5", ""), "7", "", 4},
		{"a stable version that Check would refuse", directive(t, 5, "3", ""), "3", "", 5},
		{"a candidate that it refuses", directive(t, 6, "3", "1"), "3", "1", 6},
	} {
		err := a.Follow(t.Context(), step.directive, reporter)
		current, _ := a.Current()
		report := reporter.Report()
		assert.Equal(t, step.rejected != "", err != nil, step.name)
		assert.Equal(t, step.runs, current.Version, step.name)
		assert.Equal(t, step.rejected, report.Rejection.Version, step.name)
		assert.Equal(t, step.acted, report.Directive, step.name)
	}
}

func TestADirectiveThatWasGivenUpCanComeAgain(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	isFirst, release := make(chan bool, 1), make(chan struct{})
	defer close(release)
	isFirst <- true
	close(isFirst)
	a := newApplier(t, numbers{Parse: func(data []byte) (int, error) {
		if <-isFirst {
			cancel()
			<-release
		}
		return parseNumber(data)
	}})
	reporter, err := rollout.NewReporter(rollout.Node{Name: "n"})
	require.NoError(t, err)
	d := directive(t, 1, "5", "")
	require.ErrorIs(t, a.Follow(ctx, d, reporter), context.Canceled)
	assert.Zero(t, reporter.Report().Rejection)
	require.NoError(t, a.Follow(t.Context(), d, reporter))
	current, _ := a.Current()
	assert.Equal(t, 5, current.Value)
}
