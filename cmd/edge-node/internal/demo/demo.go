// Package demo puts a sample shop behind a real node, and shows each block at work. Every
// figure that it prints is measured, and a block that does not do its job is an error.
package demo

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
)

// tour is what the acts share.
type tour struct {
	out  io.Writer
	dir  string
	shop *shop
	node *node.Node
}

// Run gives the tour, and unless once is set goes on serving the shop until ctx ends.
func Run(ctx context.Context, out io.Writer, once bool) (err error) {
	t := &tour{out: out}
	if t.dir, err = os.MkdirTemp("", "edge-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	if t.shop, err = openShop(); err != nil {
		return err
	}
	defer t.shop.close()
	c := t.config("127.0.0.1:0", t.dir)
	if c.Sites[0].WAF, err = shopFirewall(); err != nil {
		return err
	}
	if c.Sites[0].Worker, err = shopWorker(); err != nil {
		return err
	}
	if err = addZone(&c); err != nil {
		return err
	}
	if t.node, err = node.Start(c, node.Options{}); err != nil {
		return err
	}
	defer t.node.Close()

	for _, act := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"A shop behind the node", t.visit},
		{"Finding the shop by name", t.resolve},
		{"A packet flood", t.flood},
		{"A flood of valid requests", t.guarded(t.httpFlood)},
		{"Crawlers and scripts", t.guarded(t.crawl)},
		{"Attacks in requests", t.attack},
		{"Guessing a password", t.guarded(t.guess)},
		{"A rush on one picture", t.rush},
		{"A delivery date in a cached page", t.deliver},
		{"Three data centres", t.tiers},
	} {
		fmt.Fprintln(out, act.title)
		if err := act.play(ctx); ctx.Err() != nil {
			return nil // interrupted
		} else if err != nil {
			return fmt.Errorf("the demo failed at %q: %w", act.title, err)
		}
		fmt.Fprintln(out)
	}
	if once {
		return nil
	}
	t.node.Close()
	return t.stayOpen(ctx)
}

func (t *tour) config(listen, dataDir string) config.Config {
	return config.Config{
		Node: config.Node{HTTP: listen, HTTPS: listen, DataDir: dataDir, AccessLog: config.LogOff},
		Sites: []config.Site{{
			Name: "shop", Hosts: []string{config.AnyHost},
			Origins: []config.Origin{{URL: &url.URL{Scheme: "http", Host: t.shop.address}}},
		}},
	}
}

func (t *tour) say(format string, args ...any) {
	fmt.Fprintf(t.out, "  "+format+"\n", args...)
}

func (t *tour) visit(ctx context.Context) error {
	for _, protocol := range visitor.Protocols {
		v := visitor.New(protocol, nil)
		err := v.Load(ctx, "https://"+t.node.Listeners().HTTPS+"/", frontPage)
		v.Close()
		if err != nil {
			return err
		}
		t.say("GET / over %s: 200 OK", [...]string{1: "HTTP/1.1", 2: "HTTP/2", 3: "HTTP/3"}[protocol])
	}
	return nil
}
