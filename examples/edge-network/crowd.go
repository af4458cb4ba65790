package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	meanPause = 300 * time.Millisecond
	products  = 200
)

// A crowd is visitors in both data centres. A third keep their connection until the server tells them
// to leave. The others resolve the name and connect anew after a few pages.
type crowd struct {
	network  *network
	leave    context.CancelFunc
	browsing sync.WaitGroup
	// served counts each visitor's good answers.
	served                  []atomic.Int64
	connections, dismissals atomic.Int64
	names                   atomic.Int64

	mu       sync.Mutex
	failures []error
}

func newCrowd(n *network) *crowd {
	return &crowd{network: n, leave: func() {}, served: make([]atomic.Int64, n.visitors)}
}

func (c *crowd) start(ctx context.Context) {
	var staying context.Context
	staying, c.leave = context.WithCancel(ctx)
	for i := range c.served {
		dc := []*dataCentre{c.network.porto, c.network.lisbon}[i%2]
		v := visitor{client: c.network.client(dc, i/2), crowd: c, served: &c.served[i], isLoyal: i/12%3 == 0}
		c.browsing.Go(func() {
			defer v.hangUp()
			for sleep(staying, rand.N(2*meanPause)) {
				if err := v.load(ctx, c.pickPath()); err != nil {
					v.hangUp()
					c.mu.Lock()
					c.failures = append(c.failures, err)
					c.mu.Unlock()
				}
			}
		})
	}
}

func (c *crowd) pickPath() string {
	switch n := rand.N(100); {
	case n < 70:
		return fmt.Sprint(productPath, rand.N(products))
	case n < 85:
		return pricesPath
	case n < 92:
		return fmt.Sprint(accountPath, c.names.Add(1))
	case n < 97:
		return fmt.Sprint(orderPath, c.names.Add(1))
	}
	return fmt.Sprint(filmPath, c.names.Add(1))
}

// stop lets the requests in progress finish.
func (c *crowd) stop() {
	c.leave()
	c.browsing.Wait()
}

func (c *crowd) takeFailures() (failures []error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	failures, c.failures = c.failures, nil
	return failures
}

// awaitRound returns once every visitor has had the answer to a request that began after the call.
func (c *crowd) awaitRound(ctx context.Context) error {
	before := make([]int64, len(c.served))
	for i := range before {
		before[i] = c.served[i].Load()
	}
	return await(ctx, func() error {
		for i := range before {
			if c.served[i].Load() < before[i]+2 {
				return fmt.Errorf("visitor %d is not being served", i)
			}
		}
		return nil
	})
}

func (c *crowd) requests() (sum int64) {
	for i := range c.served {
		sum += c.served[i].Load()
	}
	return sum
}

func (c *crowd) summary() string {
	return fmt.Sprintf("%d requests on %d connections, and none failed; %d connections were told to move", c.requests(), c.connections.Load(), c.dismissals.Load())
}

type visitor struct {
	client
	crowd   *crowd
	served  *atomic.Int64
	isLoyal bool

	conn      *connection
	pagesLeft int
}

// load takes a request to a new connection only if the server has said to, and has not taken it.
func (v *visitor) load(ctx context.Context, path string) error {
	for moves := 0; ; moves++ {
		err := v.ensureConnection(ctx)
		if err == nil {
			err = v.ask(ctx, path)
		}
		// A node that is leaving may dismiss a connection as soon as it is made, but not for ever.
		if !errors.Is(err, errDismissed) || moves == 10 {
			return err
		}
		v.crowd.dismissals.Add(1)
		v.hangUp()
	}
}

func (v *visitor) ensureConnection(ctx context.Context) (err error) {
	if v.conn != nil && v.pagesLeft > 0 {
		return nil
	}
	v.hangUp()
	if v.conn, err = v.connect(ctx); err != nil {
		return err
	}
	v.crowd.connections.Add(1)
	if v.pagesLeft = 2 + rand.N(16); v.isLoyal {
		v.pagesLeft = math.MaxInt
	}
	return v.ask(ctx, greeting(v.conn.flow))
}

func (v *visitor) ask(ctx context.Context, path string) error {
	v.pagesLeft--
	err := v.conn.load(ctx, path)
	if err == nil {
		v.served.Add(1)
	}
	return err
}

func (v *visitor) hangUp() {
	if v.conn != nil {
		v.conn.Close()
		v.conn = nil
	}
}
