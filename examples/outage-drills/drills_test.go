package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Each drill checks its own outcome, by what the visitors saw.
func TestDrills(t *testing.T) {
	good := 100
	if testing.Short() {
		good = 3
	}
	for _, d := range drills(good) {
		t.Run(d.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			f, err := startFleet(ctx, t.TempDir())
			require.NoError(t, err)
			defer f.close()
			require.NoError(t, d.run(ctx, f, t.Output()))
		})
	}
}
