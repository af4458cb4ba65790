package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

// openSite takes the shop's address, and the number of a sale that is over.
const openSite = `version: 1
rollout:
  skip_traffic: true
  stages:
    - {name: staff, stage: staff, soak: 12s}
    - {name: canary, stage: canary, soak: 12s}
    - {name: all, soak: 12s}
zones: [{name: shop.example, file: shop.zone}]
sites:
  - name: shop
    hosts: ["*", shop.example]
    origins: [{url: "http://%s"}]
    worker: {script: delivery.js, vars: {USUAL_DAYS: 2}, kv: {DAYS: days.json}}
    floods: {min_rate: 300}
    ratelimits: [{id: login, requests: 3, period: 1m, path: /login, status: 401}]
    bots:
      crawlers: [{name: Tidebot, purpose: search, ranges_file: tidebot.txt}]
    waf:
      crs: {mode: block}
      rules:
        - {id: impostor, description: Not from the crawler's network, expression: bot.impostor, action: block}
        - {id: no-admin, description: The back office is private, expression: 'http.request.uri.path contains "/admin"', action: block}
        - {id: old-sale, description: That sale is over, expression: 'http.request.uri.path eq "/sale/%d"', action: block}
`

// openEdge is the shop behind three nodes, of which visitors and the dashboard use one.
type openEdge struct {
	dir, origin string
	nodes       []*node.Node
	// network holds the front node's interface. It is nil without Linux and root.
	network *testlab.Network
}

// front is a replica, so that it has a lag to show.
func (e *openEdge) front() *node.Node { return e.nodes[len(e.nodes)-1] }

// stayOpen serves the shop until ctx ends, with made-up traffic for the first busyTime.
func (t *tour) stayOpen(ctx context.Context) error {
	t.shop.stock()
	e := &openEdge{dir: filepath.Join(t.dir, "open"), origin: t.shop.address}
	defer e.close()
	if err := e.start(ctx); ctx.Err() != nil {
		return nil // interrupted
	} else if err != nil {
		return fmt.Errorf("the demo could not keep the shop open: %w", err)
	}
	at, dataDir := e.front().Listeners(), filepath.Join(e.dir, "edge-3")
	token, err := config.LoadToken(filepath.Join(dataDir, "admin.token"))
	if err != nil {
		return err
	}
	fmt.Fprintln(t.out, "The shop stays open, behind three nodes, until you press Ctrl-C")
	t.say("http://%s/", at.HTTP)
	t.say("https://%s/ (with a self-signed certificate)", at.HTTPS)
	t.say("edge-node status --data-dir %s", dataDir)
	fmt.Fprintf(t.out, "\nFor %.0f minutes it gets made-up visitors, attacks, floods and changes. Watch them on the dashboard:\n", busyTime.Minutes())
	t.say("%s", dashboard.Link(at.Admin, token))
	e.keepBusy(ctx, t.say)
	<-ctx.Done()
	return nil
}

func (e *openEdge) start(ctx context.Context) error {
	if err := errors.Join(
		os.Mkdir(e.dir, 0o700), e.write("shop.zone", shopZone), e.write("tidebot.txt", "192.0.2.0/24"),
		e.write("delivery.js", string(deliveryScript)), e.write("days.json", deliveryDays), e.writeSite(1),
	); err != nil {
		return err
	}
	const anyPort = "127.0.0.1:0"
	secret := config.Secret(rand.Text() + rand.Text())
	for i, stage := range []string{config.DefaultStage, "staff", "canary"} {
		c, err := config.Load(filepath.Join(e.dir, "edge.yaml"))
		if err != nil {
			return err
		}
		name := fmt.Sprint("edge-", i+1)
		c.Node = config.Node{
			Name: name, DataCentre: "lisbon", Root: "edge-1", Stage: stage, HTTP: anyPort, DataDir: filepath.Join(e.dir, name), AccessLog: config.LogOff,
			Cluster:        config.Cluster{Secrets: []config.Secret{secret}, Peers: anyPort, Gossip: config.Gossip{Listen: anyPort}},
			TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
			ReverseDNS:     config.ReverseDNS{Off: true}, Overload: config.Overload{Off: true}, // the load is this process's own
		}
		if i > 0 {
			c.Node.Cluster.Gossip.Join = []string{e.nodes[0].Status().Cluster.Gossip}
		}
		var n *node.Node
		if stage == "canary" {
			c.Node.HTTPS, c.Node.DNS, c.Node.Admin = anyPort, anyPort, anyPort
			n = e.startWithXDP(c)
		}
		if n == nil {
			if n, err = node.Start(c, node.Options{}); err != nil {
				return err
			}
		}
		e.nodes = append(e.nodes, n)
	}
	for deadline := time.Now().Add(time.Minute); e.front().Status().Configuration.Version == ""; time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.New("the root's version did not arrive")
		}
	}
	return nil
}

// startWithXDP listens on loopback, and filters a link that is the demo's own. It returns nil if
// it cannot, and the tour has said why.
func (e *openEdge) startWithXDP(c config.Config) *node.Node {
	network, err := testlab.NewNetwork()
	if err != nil {
		return nil
	}
	c.Node.Interface, c.Node.Packets.Floods.MinRate = testlab.Interface, packetFloodRate/4
	n, err := node.Start(c, node.Options{AtInterface: network.Edge.Do})
	if err != nil {
		network.Close()
		return nil
	}
	e.network = network
	return n
}

func (e *openEdge) close() {
	for _, n := range e.nodes {
		n.Close()
	}
	if e.network != nil {
		e.network.Close()
	}
}

func (e *openEdge) write(name, content string) error {
	return os.WriteFile(filepath.Join(e.dir, name), []byte(content), 0o600)
}

func (e *openEdge) writeSite(sale int) error {
	return e.write("edge.yaml", fmt.Sprintf(openSite, e.origin, sale))
}

// endSale rolls a changed rule out, as "edge-node apply" would, and waits for its last stage.
func (e *openEdge) endSale(ctx context.Context, sale int) error {
	if err := e.writeSite(sale); err != nil {
		return err
	}
	c, err := config.LoadSites(filepath.Join(e.dir, "edge.yaml"))
	if err != nil {
		return err
	}
	root := filepath.Join(e.dir, "edge-1")
	change, err := control.ChangeTo(ctx, root, c.Bundle)
	if err != nil {
		return err
	}
	request := plane.Apply{Change: change, Intent: plane.Intent{Author: "demo", Message: fmt.Sprint("End sale ", sale)}}
	return control.Command(ctx, root, plane.ApplyPath, request, func(string) {})
}
