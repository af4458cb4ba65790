package config

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/foreshore-go/foreshore/ratelimit"
)

const maxRateLimits = 100

// RateLimit is one of a site's limits. Its options lack what the node supplies: the table, the name and the proxies.
type RateLimit struct {
	ID      string
	Options ratelimit.Options
}

// trialTable lets a limit be checked without the memory of a real one.
var trialTable = sync.OnceValues(func() (*ratelimit.Table, error) {
	return ratelimit.NewTable(ratelimit.TableOptions{MemoryBytes: 64 << 10})
})

func (d *decoder) rateLimits(into *[]RateLimit) func(value) {
	ids := claims{}
	return listOf(d, into, 0, maxRateLimits, func(v value, limit *RateLimit) {
		o, faults := &limit.Options, len(d.problems)
		d.mapping(v, fields{
			"id":        d.claim(ids, "limit ID", &limit.ID, parseName),
			"requests":  scalar(d, &o.Requests, countUpTo(100_000_000)),
			"period":    scalar(d, &o.Period, parseDuration),
			"block_for": scalar(d, &o.BlockFor, parseDurationOrOff),
			"action":    scalar(d, &o.Simulate, oneOf(map[string]bool{"block": false, "simulate": true})),
			"key":       scalar(d, &o.Key, parseLimitKey),
			"exempt":    oneOrMore(d, &o.Exempt, maxNetworks, parseNetwork),
			"host":      oneOrMore(d, &o.Hosts, maxKeyParts, parseHostPattern),
			"path":      oneOrMore(d, &o.Paths, maxKeyParts, parsePathPattern),
			"method":    oneOrMore(d, &o.Methods, maxKeyParts, parseToken),
			"status":    oneOrMore(d, &o.Statuses, maxKeyParts, countBetween(200, 599)),
			"response": func(v value) {
				d.mapping(v, fields{"content_type": scalar(d, &o.Response.ContentType, asIs), "body": scalar(d, &o.Response.Body, asIs)}, "body")
			},
		}, "id", "requests", "period")
		if len(d.problems) > faults {
			return
		}
		trial := *o
		trial.Name = "trial"
		trial.Table, _ = trialTable() // its options are sound
		if _, err := ratelimit.New(trial); err != nil {
			d.fail(v, "%s", strings.TrimPrefix(err.Error(), "ratelimit: "))
		}
	})
}

func parseLimitKey(text string) (func(*http.Request) string, error) {
	words := strings.Fields(text)
	switch kind := strings.ToLower(words[0]); {
	case kind == "address" && len(words) == 1:
		return nil, nil
	case kind == "header" && len(words) == 2:
		name, err := parseToken(words[1])
		return ratelimit.Header(name), err
	case kind == "cookie" && len(words) == 2:
		name, err := parseToken(words[1])
		return ratelimit.Cookie(name), err
	}
	return nil, fmt.Errorf(`%q is not a key: write "address", "header NAME" or "cookie NAME"`, text)
}
