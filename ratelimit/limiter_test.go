package ratelimit_test

import (
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/ratelimit"
)

func newTable(t testing.TB, opts ratelimit.TableOptions) *ratelimit.Table {
	table, err := ratelimit.NewTable(opts)
	require.NoError(t, err)
	return table
}

// newLimiter uses the smallest table, unless the options name one.
func newLimiter(t testing.TB, opts ratelimit.Options) *ratelimit.Limiter {
	if opts.Table == nil {
		opts.Table, opts.Name = newTable(t, ratelimit.TableOptions{MemoryBytes: 64 << 10}), "test"
	}
	limiter, err := ratelimit.New(opts)
	require.NoError(t, err)
	return limiter
}

func allowedOf(n int, limiter *ratelimit.Limiter, key string) (allowed int) {
	for range n {
		if limiter.Allow(key).Allowed {
			allowed++
		}
	}
	return allowed
}

func TestTheWindowSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newLimiter(t, ratelimit.Options{Requests: 3})
		assert.Equal(t, ratelimit.Decision{Allowed: true, Remaining: 2}, limiter.Allow("ann"))
		time.Sleep(30 * time.Second)
		assert.Equal(t, 2, allowedOf(5, limiter, "ann"))
		assert.Equal(t, ratelimit.Decision{RetryAfter: 30 * time.Second}, limiter.Allow("ann"))
		assert.True(t, limiter.Allow("bob").Allowed)
		time.Sleep(30 * time.Second)
		assert.Equal(t, 1, allowedOf(5, limiter, "ann"), "only the first has left the window")
		assert.Equal(t, ratelimit.Stats{Allowed: 5, Limited: 8}, limiter.Stats())
	})
}

func TestABlockLastsItsTimeAndKnockingDoesNotLengthenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newLimiter(t, ratelimit.Options{Requests: 2, Period: time.Second, BlockFor: time.Hour})
		assert.Equal(t, 2, allowedOf(2, limiter, "ann"))
		time.Sleep(time.Second)
		assert.Equal(t, 2, allowedOf(3, limiter, "ann"), "reaching the limit is no offence")
		for left := time.Hour; left > 0; left -= time.Minute {
			require.Equal(t, ratelimit.Decision{RetryAfter: left}, limiter.Allow("ann"))
			time.Sleep(time.Minute)
		}
		assert.Equal(t, 2, allowedOf(3, limiter, "ann"))
	})
}

func TestLimitsSurviveAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newTable(t, ratelimit.TableOptions{MemoryBytes: 64 << 10})
		load := func(name string, requests int, blockFor time.Duration) *ratelimit.Limiter {
			return newLimiter(t, ratelimit.Options{Table: table, Name: name, Requests: requests, BlockFor: blockFor})
		}
		assert.Equal(t, 4, allowedOf(4, load("login", 5, 0), "ann"))
		assert.Equal(t, 1, allowedOf(9, load("login", 5, 0), "ann"))
		assert.Equal(t, 5, allowedOf(9, load("search", 5, 0), "ann"), "another limit")
		assert.Equal(t, 2, allowedOf(9, load("login", 7, 24*time.Hour), "ann"), "a raised limit")
		assert.Equal(t, 2, table.Stats().Keys)
		time.Sleep(time.Minute)
		assert.Equal(t, time.Hour, load("login", 7, time.Hour).Allow("ann").RetryAfter, "a shortened block")
		assert.True(t, load("login", 7, 0).Allow("ann").Allowed, "a lifted block")
	})
}

func TestConcurrentCallersShareOneLimit(t *testing.T) {
	limiter := newLimiter(t, ratelimit.Options{Requests: 5000, Period: time.Hour})
	var allowed atomic.Int64
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 2000 {
				limiter.Allow(strconv.Itoa(caller<<16 + i))
				allowed.Add(int64(allowedOf(1, limiter, "shared")))
			}
		})
	}
	callers.Wait()
	// The two more are for a key that comes to a full table.
	assert.True(t, allowed.Load() >= 5000 && allowed.Load() <= 5002, allowed.Load())
}

func TestAllowDoesNotAllocate(t *testing.T) {
	table := newTable(t, ratelimit.TableOptions{MemoryBytes: 64 << 10, Secret: secret})
	limiter, keys := newLimiter(t, ratelimit.Options{Requests: 3, BlockFor: time.Hour, Table: table, Name: "a"}), make([]string, 2000)
	for i := range keys {
		keys[i] = strings.Repeat(strconv.Itoa(i), 1+i%40)
	}
	assert.Zero(t, alloctest.Count(func() {
		for i, key := range keys {
			allowedOf(1+i%7, limiter, key)
		}
	}))
	assert.NotZero(t, table.Stats().Evictions*limiter.Stats().Uncounted*limiter.Stats().Limited, "every path was taken")
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	type options = ratelimit.Options
	for want, opts := range map[string]options{
		"set Requests":                    {},
		"is 200000000 requests":           {Requests: 200_000_000},
		"a Period of 60ns":                {Requests: 1, Period: 60},
		"a BlockFor of -1s":               {Requests: 1, BlockFor: -time.Second},
		"needs a Name":                    {Requests: 1, Table: newTable(t, ratelimit.TableOptions{MemoryBytes: 64 << 10})},
		"not made by NewTable":            {Requests: 1, Table: new(ratelimit.Table), Name: "a"},
		"more than 1000 items":            {Requests: 1, Paths: make([]string, 1001)},
		"status 42 ":                      {Requests: 1, Statuses: []int{401, 42}},
		"is not valid":                    {Requests: 1, Exempt: []netip.Prefix{{}}},
		`"login" is not a path`:           {Requests: 1, Paths: []string{"login"}},
		`"/a?b" is not a path`:            {Requests: 1, Paths: []string{"/a?b"}},
		"looks like several paths":        {Requests: 1, Paths: []string{"/a, /b"}},
		`"/a//b" is not a path`:           {Requests: 1, Paths: []string{"/a//b"}},
		`"a.example:80" is not a host`:    {Requests: 1, Hosts: []string{"a.example:80"}},
		`"GET, POST" is not a method`:     {Requests: 1, Methods: []string{"GET, POST"}},
		`"json" is not a content type`:    {Requests: 1, Response: ratelimit.Response{ContentType: "json", Body: "{}"}},
		"a content type and no body":      {Requests: 1, Response: ratelimit.Response{ContentType: "text/html"}},
		"the response's body has 70000 b": {Requests: 1, Response: ratelimit.Response{Body: strings.Repeat("x", 70_000)}},
	} {
		_, err := ratelimit.New(opts)
		assert.ErrorContains(t, err, want)
	}
	_, err := ratelimit.NewTable(ratelimit.TableOptions{MemoryBytes: 16})
	assert.ErrorContains(t, err, "MemoryBytes is 16")
	_, err = ratelimit.NewTable(ratelimit.TableOptions{Secret: []byte("short")})
	assert.ErrorContains(t, err, "the Secret has 5 bytes")
}
