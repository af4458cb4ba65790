package visitor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// Crowd is visitors who load one page again and again, over every protocol, and often reconnect.
type Crowd struct {
	stop     chan struct{}
	browsing sync.WaitGroup
	size     int
	stay     atomic.Pointer[stay]

	mu       sync.Mutex
	loaded   int
	failures []error
}

// stay is a time in which no visitor ends its visit.
type stay struct {
	connected sync.WaitGroup
}

// StartCrowd starts one visitor for each protocol and URL.
func StartCrowd(ctx context.Context, host *testlab.Host, want string, urls ...string) *Crowd {
	c := &Crowd{stop: make(chan struct{}), size: len(urls) * len(Protocols)}
	for _, url := range urls {
		for _, protocol := range Protocols {
			c.browsing.Go(func() {
				for c.browse(ctx, New(protocol, host), url, want) {
				}
			})
		}
	}
	return c
}

// browse loads a few pages on one connection, and reports whether to come again.
func (c *Crowd) browse(ctx context.Context, v *Visitor, url, want string) bool {
	const pagesAVisit, pause = 8, 25 * time.Millisecond
	defer v.Close()
	stay := c.stay.Load()
	for page := 0; page < pagesAVisit || stay != nil && c.stay.Load() == stay; page++ {
		began := time.Now()
		err := v.Load(ctx, url, want)
		c.mu.Lock()
		if err != nil {
			c.failures = append(c.failures, fmt.Errorf("begun at %s, after %v: %w", began.UTC().Format("15:04:05.000"), time.Since(began), err))
		} else {
			c.loaded++
		}
		c.mu.Unlock()
		if page == 0 && stay != nil {
			stay.connected.Done()
		}
		select {
		case <-c.stop:
			return false
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

// Staying has each visitor make one more connection, and then calls f while they all go on browsing
// on those. A process that f starts and kills thus has no visitor's connection to lose.
func (c *Crowd) Staying(f func()) {
	next := &stay{}
	next.connected.Add(c.size)
	c.stay.Store(next)
	defer c.stay.Store(nil)
	next.connected.Wait()
	f()
}

// Loaded returns the number of pages loaded so far.
func (c *Crowd) Loaded() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loaded
}

// Stop lets the requests in progress finish, and returns all that failed. Call it once.
func (c *Crowd) Stop() []error {
	close(c.stop)
	c.browsing.Wait()
	return c.failures
}
