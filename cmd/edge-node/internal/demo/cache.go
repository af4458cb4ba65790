package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

func (t *tour) rush(ctx context.Context) error {
	t.say("The shop takes %v to send its picture.", pictureDelay)
	if err := t.crowd(ctx, "at once", 100, 1, t.node); err != nil {
		return err
	}
	if err := t.crowd(ctx, "after them", 100, 0, t.node); err != nil {
		return err
	}
	if err := t.purge(ctx, t.dir); err != nil {
		return err
	}
	return t.crowd(ctx, "after that", 100, 1, t.node)
}

// crowd has visitors at each node load the picture, and checks how often the shop was asked.
func (t *tour) crowd(ctx context.Context, when string, each int, fetches int64, nodes ...*node.Node) error {
	before, errs := t.shop.pictureRequests.Load(), make([]error, each*len(nodes))
	var visitors sync.WaitGroup
	for i := range errs {
		visitors.Go(func() {
			status, body, err := get(ctx, nodes[i%len(nodes)], "/bucket.svg")
			if errs[i] = err; err == nil && body != picture {
				errs[i] = fmt.Errorf("a visitor got status %d, and not the picture", status)
			}
		})
	}
	visitors.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	asked := t.shop.pictureRequests.Load() - before
	if t.say("%d visitors %s; requests to the shop: %d", len(errs), when, asked); asked != fetches {
		return fmt.Errorf("the shop should have had %d", fetches)
	}
	return nil
}

func (t *tour) purge(ctx context.Context, dataDir string) error {
	result, err := control.Purge(ctx, dataDir, caching.Purge{Tags: []string{"bucket"}})
	if err == nil && len(result.Unreached) > 0 {
		err = fmt.Errorf("the purge missed %v", result.Unreached)
	}
	if err == nil {
		t.say("edge-node purge --tag bucket; copies removed: %d", result.Purged)
	}
	return err
}

func (t *tour) tiers(ctx context.Context) error {
	t.say("Each is a node on loopback, with a delay added to its connections to the shop.")
	secret := config.Secret(rand.Text() + rand.Text())
	var nodes []*node.Node
	for i, city := range []string{"chennai", "porto", "lisbon"} {
		c := t.config("127.0.0.1:0", filepath.Join(t.dir, city))
		c.Node.HTTPS, c.Node.Name, c.Node.DataCentre, c.Node.Cache.TierWindow = "", city+"-1", city, 30*time.Second
		c.Node.Cache.TierRevisit = 10 * time.Second // the first choice rests on few samples
		anyPort := config.Gossip{Listen: "127.0.0.1:0"}
		c.Node.Cluster = config.Cluster{Secrets: []config.Secret{secret}, Peers: anyPort.Listen, Gossip: anyPort, WideGossip: anyPort}
		for _, n := range nodes {
			c.Node.Cluster.WideGossip.Join = append(c.Node.Cluster.WideGossip.Join, n.Status().Cluster.WideGossip)
		}
		n, err := node.Start(c, node.Options{Origins: origin.PoolOptions{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			time.Sleep([]time.Duration{160, 60, 5}[i] * time.Millisecond)
			return new(net.Dialer).DialContext(ctx, network, address)
		}}})
		if err != nil {
			return err
		}
		defer n.Close()
		nodes = append(nodes, n)
	}
	route, err := awaitRoute(ctx, nodes, "lisbon", "porto")
	if err != nil {
		return err
	}
	t.say("They measure, and choose %s (%.0f ms) as the upper tier, with %s as its fallback.", route.Upper, float64(route.LatencyMicroseconds)/1000, route.Fallback)
	if err := t.crowd(ctx, "in three cities", 30, 1, nodes...); err != nil {
		return err
	}
	if err := t.purge(ctx, filepath.Join(t.dir, "chennai")); err != nil {
		return err
	}
	nodes[2].Close()
	return t.crowd(ctx, "in the other two, with lisbon down", 30, 1, nodes[:2]...)
}

func awaitRoute(ctx context.Context, nodes []*node.Node, upper, fallback string) (caching.Route, error) {
	lags := func(n *node.Node) bool {
		status := n.Status()
		routes := status.Cache.Tiers
		return len(status.Cluster.Members) < len(nodes) || len(routes) == 0 || routes[0].Upper != upper || routes[0].Fallback != fallback
	}
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(nodes, lags); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return caching.Route{}, errors.New("the data centres did not choose the nearest")
		}
	}
	return nodes[0].Status().Cache.Tiers[0], nil
}

func get(ctx context.Context, n *node.Node, target string) (status int, body string, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.Listeners().HTTP+target, nil)
	if err != nil {
		return 0, "", err
	}
	r.Host = "shop.example"
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
