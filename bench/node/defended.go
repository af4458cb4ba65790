package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const (
	defendedTarget = 15
	pages          = 4096
	// A turn takes each server a few seconds, since the kernel counts in hundredths.
	ownTurn, corazaTurn = 25_000, 1_000
)

const cacheableOrigin = `access_log origin.log;
  server { listen %s; location / { default_type text/html; add_header Cache-Control max-age=3600; return 200 "%s"; } }`

// Every query is new, so the key leaves it out; the firewall still reads it. A turn that starts after a pause is
// a surge, so the detector only logs, which costs what blocking does, and shedding waits long enough never to begin.
const defendedNode = `{version: 1, node: {access_log: %s, reverse_dns: off, overload: {max_delay: 10s}}, sites: [{
  name: bench, hosts: ["*"], origins: [{url: "http://%s"}], cache: {key: {ignore_query: ["*"]}},
  floods: {mode: log}, ratelimits: [{id: all, requests: 100000000, period: 1s}], waf: {crs: {mode: block, paranoia: 1}%s}%s}]}`

const ownRule = `, rules: [{id: script, expression: 'cf.bot_management.score lt 2 and http.request.uri.path eq "/login"', action: block}]`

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
	paths := newPages()
	enter := func(server *servers.Server) *contender {
		return &contender{lab: lab, server: server, pages: paths, connections: connections}
	}
	coraza, ours, full := enter(peer), enter(node), enter(fullNode)
	if err := errors.Join(ours.fill(), full.fill(), coraza.checkBlocks(), ours.checkBlocks(), full.checkBlocks()); err != nil {
		return err
	}
	costs, err := lab.HitCosts(rounds, coraza.turn(corazaTurn), ours.turn(ownTurn), full.turn(ownTurn))
	if err != nil {
		return err
	}
	if err := errors.Join(ours.checkAgreesWith(coraza), full.checkAgreesWith(coraza), ours.checkCounts(), full.checkCounts()); err != nil {
		return err
	}
	r.Section("1 KB behind the OWASP rules, for requests never seen before: CPU a request")
	r.Figure("net/http with Coraza alone", costs[0], "µs")
	r.Figure("a hit in edge-node, with a rate limit and flood detection", costs[1], "µs")
	r.Figure("and bot scoring, a rule of its own and the access log", costs[2], "µs")
	r.AtLeast("Coraza against edge-node", costs[0]/costs[1], defendedTarget, "×")
	r.Figure("Coraza against edge-node with all of those", costs[0]/costs[2], "×")
	r.Figure("false alarms, the same in all three", 100*coraza.blockedShare(), "%")
	return nil
}
