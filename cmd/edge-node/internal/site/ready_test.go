package site

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHandshakeWaitsForTheFirstSites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := NewRouter(Options{})
		require.NoError(t, err)
		set, err := NewSet(nil)
		require.NoError(t, err)
		require.ErrorContains(t, rt.AwaitSites(t.Context()), "no sites yet")

		began := time.Now()
		time.AfterFunc(time.Second, func() { rt.Swap(set) })
		require.NoError(t, rt.AwaitSites(t.Context()))
		rt.Swap(set)
		require.NoError(t, rt.AwaitSites(t.Context()))
		assert.Equal(t, time.Second, time.Since(began))
	})
}
