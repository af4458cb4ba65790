package cache

import (
	"context"
	"sync"
	"time"
)

const (
	maxChores    = 1024
	choreTimeout = time.Minute
	// chorePause is the least time between two runs of one chore.
	chorePause = time.Second
)

// chores runs work that no request waits for, and that may be dropped when there is too much.
type chores struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// next has an entry for each name that is running: what to run after it, or nil.
	next map[string]func(context.Context)
}

func newChores() *chores {
	ctx, stop := context.WithCancel(context.Background())
	return &chores{ctx: ctx, stop: stop, next: map[string]func(context.Context){}}
}

// start runs work now or, if work of that name is running, once more after it.
func (c *chores) start(name string, work func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, running := c.next[name]; running {
		c.next[name] = work
	} else if len(c.next) < maxChores && c.ctx.Err() == nil {
		c.next[name] = nil
		c.running.Go(func() { c.run(name, work) })
	}
}

func (c *chores) run(name string, work func(context.Context)) {
	for work != nil {
		ctx, cancel := context.WithTimeout(c.ctx, choreTimeout)
		work(ctx)
		cancel()
		c.mu.Lock()
		if work, c.next[name] = c.next[name], nil; work == nil {
			delete(c.next, name)
		}
		c.mu.Unlock()
		if work != nil {
			pause(c.ctx)
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(chorePause):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *chores) close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
}
