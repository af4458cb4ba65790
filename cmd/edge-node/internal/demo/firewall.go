package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
)

func shopFirewall() (*config.WAF, error) {
	own, ownErr := waf.Compile([]waf.Rule{{ID: "no-admin", Expression: `http.request.uri.path contains "/admin"`, Action: waf.Block}})
	owasp, err := crs.Ruleset(crs.Options{Paranoia: 1})
	return &config.WAF{Mode: config.Block, CRSMode: config.Block, OwnRules: 1, Rulesets: []*waf.Ruleset{own, owasp}}, errors.Join(ownErr, err)
}

func (t *tour) attack(ctx context.Context) error {
	t.say("The shop has the OWASP rules and one of its own.")
	for _, try := range []struct {
		path, search string
		want         int
	}{
		{"/", "bucket and spade", http.StatusOK},
		{"/", "' or 1=1 --", http.StatusForbidden},
		{"/", "<script>alert(1)</script>", http.StatusForbidden},
		{"/x/../%61dmin", "", http.StatusForbidden},
	} {
		shown, target := try.path, try.path
		if try.search != "" {
			shown, target = shown+"?q="+try.search, target+"?q="+url.QueryEscape(try.search)
		}
		before := t.firewallMatches()
		status, _, err := get(ctx, t.node, target)
		if err != nil {
			return err
		}
		if status != try.want {
			return fmt.Errorf("GET %s got %d, not %d", shown, status, try.want)
		}
		var fired []string
		for _, rule := range t.node.Status().Sites[0].Firewall.Rules {
			if rule.Matches > before[rule.ID] {
				fired = append(fired, rule.ID)
			}
		}
		if len(fired) == 0 {
			fired = []string{"none"}
		}
		t.say("GET %s: %d %s (rules: %s)", shown, status, http.StatusText(status), strings.Join(fired, ", "))
	}
	return nil
}

func (t *tour) firewallMatches() map[string]uint64 {
	matches := map[string]uint64{}
	for _, rule := range t.node.Status().Sites[0].Firewall.Rules {
		matches[rule.ID] = rule.Matches
	}
	return matches
}
