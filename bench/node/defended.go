package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
	"github.com/foreshore-go/foreshore/bench/internal/traffic"
)

const (
	defendedTarget = 15
	pages          = 4096
	// A turn takes each server a few seconds, since the kernel counts in hundredths.
	ownTurn, corazaTurn = 50_000, 2_500
)

const cacheableOrigin = `access_log origin.log;
  server { listen %s; location / { default_type text/html; add_header Cache-Control max-age=3600; return 200 "%s"; } }`

// Every query is new, so the key leaves it out; the firewall still reads it. A turn that starts after a pause is
// a surge, so the detector only logs, which costs what blocking does, and shedding waits long enough never to begin.
const defendedNode = `{version: 1, node: {access_log: %s, reverse_dns: off, overload: {max_delay: 10s}}, sites: [{
  name: bench, hosts: ["*"], origins: [{url: "http://%s"}], cache: {key: {ignore_query: ["*"]}},
  floods: {mode: log}, ratelimits: [{id: all, requests: 100000000, period: 1s}], waf: {crs: {mode: block, paranoia: 1}%s}%s}]}`

const ownRule = `, rules: [{id: script, expression: 'cf.bot_management.score lt 2 and http.request.uri.path eq "/login"', action: block}]`

// shoppers makes up browsers' requests for a fixed set of pages. All else in a request is new.
type shoppers struct {
	traffic.Visitor
	paths []string
}

func newShoppers() *shoppers {
	s := &shoppers{Visitor: traffic.NewVisitor(1)}
	for range pages {
		s.paths = append(s.paths, (&url.URL{Path: s.Path()}).EscapedPath())
	}
	return s
}

func (s *shoppers) request(path string) []byte {
	e := s.Get()
	if _, query, has := strings.Cut(e.Target, "?"); has {
		path += "?" + query
	}
	text := bytes.NewBufferString("GET " + path + " HTTP/1.1\r\nHost: shop.example\r\n")
	_ = e.Header.Write(text) // a buffer cannot fail
	return append(text.Bytes(), "\r\n"...)
}

// contender is a server with its own copy of the one stream of requests.
type contender struct {
	lab           *servers.Lab
	server        *servers.Server
	visitors      *shoppers
	connections   int
	sent, blocked int
}

// send returns the microseconds of CPU for each request that was served. The rules' false alarms count only as cost.
func (c *contender) send(count int, path func(i int) string) (float64, error) {
	requests := make([][]byte, count)
	for i := range requests {
		requests[i] = c.visitors.request(path(i))
	}
	outcome, err := c.lab.Send(c.server, requests, c.connections)
	if err != nil {
		return 0, err
	}
	served := 0
	for _, status := range outcome.Statuses {
		if status == http.StatusOK {
			served++
		} else if status != http.StatusForbidden {
			return 0, fmt.Errorf("%s answered %d", c.server.Name, status)
		}
	}
	if c.sent, c.blocked = c.sent+count, c.blocked+count-served; served < count*95/100 {
		return 0, fmt.Errorf("%s served only %d of %d requests", c.server.Name, served, count)
	}
	return float64(outcome.CPU.Microseconds()) / float64(served), nil
}

func (c *contender) turn(count int) func() (float64, error) {
	return func() (float64, error) {
		return c.send(count, func(int) string { return c.visitors.Pick(c.visitors.paths...) })
	}
}

// fill asks for each page several times, as a false alarm may stop one request.
func (c *contender) fill() error {
	_, err := c.send(4*pages, func(i int) string { return c.visitors.paths[i%pages] })
	return err
}

func measureDefendedHits(r *report.Report, rounds, connections int) error {
	lab, err := servers.NewLab(bodySize)
	if err != nil {
		return err
	}
	defer lab.Close()
	origin, err := lab.StartNginx("origin", "1", func(address string) string { return fmt.Sprintf(cacheableOrigin, address, newBody()) })
	features, pathErr := filepath.Abs("../cmd/edge-node/bot-features.yaml")
	if err := errors.Join(err, pathErr); err != nil {
		return err
	}
	peer, peerErr := startCoraza(lab)
	node, nodeErr := lab.StartEdgeNode("defended", fmt.Sprintf(defendedNode, "off", origin.Address, "", ""))
	fullNode, fullErr := lab.StartEdgeNode("full", fmt.Sprintf(defendedNode, "stdout", origin.Address, ownRule, fmt.Sprintf(", bots: {features: %q}", features)))
	if err := errors.Join(peerErr, nodeErr, fullErr); err != nil {
		return err
	}
	enter := func(server *servers.Server) *contender {
		return &contender{lab: lab, server: server, visitors: newShoppers(), connections: connections}
	}
	coraza, ours, full := enter(peer), enter(node), enter(fullNode)
	if err := errors.Join(ours.fill(), full.fill()); err != nil {
		return err
	}
	costs, err := lab.HitCosts(rounds, coraza.turn(corazaTurn), ours.turn(ownTurn), full.turn(ownTurn))
	if err != nil {
		return err
	}
	r.Section("1 KB behind the OWASP rules, for requests never seen before: CPU a request")
	r.Figure("net/http with Coraza alone", costs[0], "µs")
	r.Figure("a hit in edge-node, with a rate limit and flood detection", costs[1], "µs")
	r.Figure("and bot scoring, a rule of its own and the access log", costs[2], "µs")
	r.AtLeast("Coraza against edge-node", costs[0]/costs[1], defendedTarget, "×")
	r.Figure("false alarms in Coraza", 100*float64(coraza.blocked)/float64(coraza.sent), "%")
	r.Figure("false alarms in edge-node", 100*float64(ours.blocked)/float64(ours.sent), "%")
	return nil
}
