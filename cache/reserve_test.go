package cache_test

import (
	"context"
	"io"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// slowReserve holds nothing, and takes a minute over an upload whatever happens. Package reserve tests a real one.
type slowReserve struct {
	renewals atomic.Int64
	holds    atomic.Bool
}

func (*slowReserve) Load(context.Context, cache.Entry) (io.ReadCloser, error) {
	return nil, fs.ErrNotExist
}

func (r *slowReserve) Store(context.Context, cache.Entry, io.Reader) error {
	time.Sleep(time.Minute)
	r.holds.Store(true)
	return nil
}

func (r *slowReserve) Renew(context.Context, cache.Entry) error {
	r.renewals.Add(1)
	return nil
}

func (r *slowReserve) Purge(context.Context, cache.Purge) error {
	r.holds.Store(false)
	return nil
}

func TestHitsRenewTheReserveTwiceADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reserve := new(slowReserve)
		h := open(t, cache.Options{Reserve: reserve}).Handler(cachetest.NewOrigin("Cache-Control: max-age=31536000"))
		for range 10*24 + 1 {
			get(h, "/")
			time.Sleep(time.Hour)
		}
		assert.EqualValues(t, 20, reserve.renewals.Load())
	})
}

func TestAnUploadThatAPurgeOvertakesIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reserve := new(slowReserve)
		c := open(t, cache.Options{Reserve: reserve})
		get(c.Handler(cachetest.NewOrigin(fresh)), "/")
		time.Sleep(time.Second)
		_, err := c.Purge(t.Context(), cache.Purge{URLs: []string{"http://shop.example/"}})
		require.NoError(t, err)
		time.Sleep(time.Hour)
		assert.False(t, reserve.holds.Load())
	})
}

func TestAServerWithoutAReservePurgesThatOfAnother(t *testing.T) {
	reserve := new(slowReserve)
	reserve.holds.Store(true)
	owner := newDataCentre(t, 1, cachetest.NewOrigin(), cache.Options{Reserve: reserve})
	c, _ := behind(t, owner.peers[0].URL, cachetest.NewOrigin(), cache.Options{PeerTimeout: patience})
	_, err := c.Purge(t.Context(), cache.Purge{Everything: true})
	require.NoError(t, err)
	assert.False(t, reserve.holds.Load())
}
