package node_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots/dnstest"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

// botRules tell by their status which one matched.
const botRules = `waf: {rules: [
	{id: verified, expression: cf.client.bot, action: block, response: {status: 201}},
	{id: impostor, expression: bot.impostor, action: block, response: {status: 202}},
	{id: training, expression: 'bot.purpose eq "training" and bot.name eq "GPTBot"', action: block, response: {status: 203}},
	{id: script, expression: 'cf.bot_management.score lt 30', action: block},
	{id: quic, expression: 'cf.bot_management.ja4 wildcard "q13*" and http.request.uri.path eq "/quic"', action: block}]}`

func TestRulesSeeCrawlersAndScores(t *testing.T) {
	t.Parallel()
	dns := dnstest.Start(t, dnstest.Zone{
		Names:     map[string][]string{"192.0.2.1": {"a.googlebot.com."}, "192.0.2.2": {"a.googlebot.com."}},
		Addresses: map[string]string{"a.googlebot.com.": "192.0.2.1"},
	})
	e := front(t, says("hello"), withSite(t, botRules+", bots: {features: features, crawlers: [{name: ClaudeBot, ranges_file: ranges}]}", map[string]string{
		"features": "{version: 1, base: 80, signals: [{name: curl, weight: -60, user_agent: ^curl}]}", "ranges": "198.51.100.0/24",
	}), configured(func(c *config.Config) { c.Node.ReverseDNS = config.ReverseDNS{Server: dns.Address} }))
	v := e.visitor("h3")
	as := func(agent, client string) int { return v.statusFor(client, "/", "User-Agent", agent) }

	assert.Equal(t, []int{200, 403, 203}, []int{as("Firefox", "192.0.2.1"), as("curl/8", "192.0.2.1"), as("GPTBot/1.2", "192.0.2.1")})
	assert.Equal(t, []int{201, 202}, []int{as("ClaudeBot", "198.51.100.1"), as("ClaudeBot", "192.0.2.1")})
	assert.Equal(t, []int{403, 200}, []int{v.statusFor("192.0.2.1", "/quic"), e.visitor("h2").statusFor("192.0.2.1", "/quic")})
	assert.Empty(t, dns.Asked())

	dns.Holding(func() {
		assert.Equal(t, []int{403, 403}, []int{as("Googlebot", "192.0.2.1"), as("Googlebot", "192.0.2.2")}, "neither is known yet")
	})
	eventually(t, func() bool { return e.Status().ReverseDNS.Lookups == 2 })
	assert.Equal(t, []int{201, 202}, []int{as("Googlebot", "192.0.2.1"), as("Googlebot", "192.0.2.2")})

	assert.Equal(t, &site.BotStats{Scoring: true, Scores: [10]uint64{0: 7, 2: 1, 8: 3}, Crawlers: []site.CrawlerStats{
		{Name: "ClaudeBot", Purpose: bots.Training, Verified: 1, Impostors: 1},
		{Name: "GPTBot", Purpose: bots.Training, Unverified: 1},
		{Name: "Googlebot", Purpose: bots.Search, Verified: 1, Unverified: 2, Impostors: 1},
	}}, e.Status().Sites[0].Bots)
	assert.Contains(t, e.metrics(), `foreshore_crawler_requests_total{crawler="Googlebot",purpose="search",site="shop",verdict="impostor"} 1`)
	eventually(t, func() bool { return e.logHas(`"crawler":"Googlebot","crawler_is":"verified","bot_score":1,"ja4":"q13`) })

	e.switchOff(site.BotsBlock, "")
	assert.Equal(t, []int{200, 200}, []int{as("curl/8", "192.0.2.1"), as("GPTBot", "192.0.2.1")})
}

func TestWithoutAFeatureFileNoScoreIsLow(t *testing.T) {
	t.Parallel()
	for _, section := range []string{"", ", bots: {}"} {
		v := front(t, says("hello"), withSite(t, botRules+section, nil)).visitor("plain")
		assert.Equal(t, http.StatusOK, v.statusFor("192.0.2.1", "/", "User-Agent", "curl/8"))
		assert.Equal(t, 203, v.statusFor("192.0.2.1", "/", "User-Agent", "GPTBot"), "crawlers are still named")
	}
}
