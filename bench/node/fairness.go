package main

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/foreshore-go/foreshore/bench/internal/traffic"
)

// checkBlocks shows that the rules read each varying part of a request, also for a page that is in the cache.
func (c *contender) checkBlocks() error {
	attacks := []struct{ header, value string }{
		{"", url.QueryEscape("1' union select name from shoppers--")},
		{"Cookie", "cart=../../../etc/passwd"},
		{"User-Agent", "<script>alert(1)</script>"},
		{"Referer", "https://shop.example/${jndi:ldap://shop.example/a}"},
	}
	visitor := traffic.NewVisitor(attackSeed)
	outcome, err := c.send(len(attacks), func(i int) []byte {
		e := visitor.Get()
		if e.Target = "/"; attacks[i].header == "" {
			e.Target += "?q=" + attacks[i].value
		} else {
			e.Header.Set(attacks[i].header, attacks[i].value)
		}
		return requestFor(c.pages[i], e)
	})
	for i, status := range outcome.Statuses {
		if status != http.StatusForbidden {
			return fmt.Errorf("%s answered %d to the attack %q", c.server.Name, status, attacks[i].value)
		}
	}
	return err
}

// checkAgreesWith compares the verdicts on every request that both got.
func (c *contender) checkAgreesWith(peer *contender) error {
	for turn, statuses := range peer.statuses {
		for i, status := range statuses {
			if own := c.statuses[turn][i]; own != status {
				return fmt.Errorf("request %d of turn %d got %d from %s, and %d from %s", i, turn, status, peer.server.Name, own, c.server.Name)
			}
		}
	}
	return nil
}

// checkCounts asks a node whether its blocks were at work.
func (c *contender) checkCounts() error {
	var status struct {
		Sites []struct {
			Firewall   struct{ Requests int }
			RateLimits []struct{ Allowed int }
			Floods     *struct{}
		}
	}
	if err := readStatus(c.lab, c.server, &status); err != nil {
		return err
	}
	sent := len(slices.Concat(c.statuses...))
	for _, s := range status.Sites {
		if s.Firewall.Requests >= sent && len(s.RateLimits) == 1 && s.RateLimits[0].Allowed >= sent && s.Floods != nil {
			return nil
		}
	}
	return fmt.Errorf("a block of %s did not see all %d requests: %+v", c.server.Name, sent, status.Sites)
}
