package site

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/ja4"
	"github.com/foreshore-go/foreshore/waf"
)

func detectorFor(c *config.Site, node *config.Node) bots.Detector {
	d := bots.Detector{Directory: config.KnownCrawlers(), Trusted: node.TrustedProxies}
	if c.Bots != nil {
		d.Directory, d.Features = c.Bots.Directory, c.Bots.Features
	}
	return d
}

// makeDetector takes the site's earlier version, which may be nil.
func (s *Site) makeDetector(opts *Options, earlier *Site) {
	s.bots, s.botsBlock = detectorFor(&s.config, &opts.Node), block{name: BotsBlock, depth: botsDepth, failsOpen: true}
	if s.bots.Verifier = opts.Verifier; s.hasBadFeatures() && earlier != nil {
		s.bots.Features = earlier.bots.Features
	}
}

func (s *Site) hasBadFeatures() bool { return s.config.Bots != nil && s.config.Bots.Fault != nil }

// warnOfFeatures is for when a site starts to serve, since versions are also built only to fall back on.
func (s *Site) warnOfFeatures() {
	switch {
	case !s.hasBadFeatures():
	case s.bots.Features == nil:
		s.logger.Warn("the feature file cannot be used, so requests have no bot score", "error", s.config.Bots.Fault)
	default:
		s.logger.Warn("the feature file cannot be used, so the last good one stays", "error", s.config.Bots.Fault)
	}
}

// assessing is for a site with a bots section, which counts and logs what each request is.
func (s *Site) assessing(next http.Handler) http.Handler {
	return s.guard(&s.botsBlock, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := s.bots.Assess(r, ja4.FromContext(r.Context()))
		s.counters.bots.add(a)
		if rec := recorderUnder(w); rec != nil {
			rec.bot = a
		}
		next.ServeHTTP(w, r)
	}), next)
}

// lookUpBot assesses the request afresh, which costs no more than carrying the result here in a copy of it.
func (s *Site) lookUpBot(r *http.Request, _ netip.Addr) waf.Bot {
	var a bots.Assessment
	fingerprint := ja4.FromContext(r.Context())
	if !s.botsBlock.isOff.Load() {
		a = s.bots.Assess(r, fingerprint)
	}
	return botOf(a, fingerprint)
}

// OfflineBotLookup tells rules what a node would about a saved request, without asking DNS.
func OfflineBotLookup(c *config.Site, node *config.Node) func(*http.Request, netip.Addr) waf.Bot {
	detector := detectorFor(c, node)
	detector.Verifier = bots.Offline()
	return func(r *http.Request, _ netip.Addr) waf.Bot {
		return botOf(detector.Assess(r, ""), "")
	}
}

func botOf(a bots.Assessment, fingerprint string) waf.Bot {
	v := waf.Bot{Score: a.Score, Verified: a.Verdict == bots.Verified, Impostor: a.Verdict == bots.Impostor, JA4: fingerprint}
	if a.Crawler != nil {
		v.Name, v.Purpose = a.Crawler.Name, string(a.Crawler.Purpose)
	}
	return v
}

// BotStats counts a site's requests by what sent them.
type BotStats struct {
	// Scoring is false while requests get no score.
	Scoring bool `json:"scoring"`
	// Scores counts by tens: 1 to 9, 10 to 19, and so on.
	Scores   [bots.MaxScore/10 + 1]uint64 `json:"scores"`
	Crawlers []CrawlerStats               `json:"crawlers"`
}

// CrawlerStats counts the requests that named one crawler.
type CrawlerStats struct {
	Name       string       `json:"name"`
	Purpose    bots.Purpose `json:"purpose"`
	Verified   uint64       `json:"verified"`
	Unverified uint64       `json:"unverified"`
	Impostors  uint64       `json:"impostors"`
}

type botCounters struct {
	scores [bots.MaxScore/10 + 1]atomic.Uint64

	mu sync.Mutex
	// crawlers has only names from the configuration.
	crawlers map[string]CrawlerStats
}

func (c *botCounters) add(a bots.Assessment) {
	if a.Score != 0 {
		c.scores[a.Score/10].Add(1)
	}
	if a.Crawler == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.crawlers == nil {
		c.crawlers = map[string]CrawlerStats{}
	}
	stats := c.crawlers[a.Crawler.Name]
	stats.Name, stats.Purpose = a.Crawler.Name, a.Crawler.Purpose
	switch a.Verdict {
	case bots.Verified:
		stats.Verified++
	case bots.Impostor:
		stats.Impostors++
	default:
		stats.Unverified++
	}
	c.crawlers[stats.Name] = stats
}

func (s *Site) botStats() *BotStats {
	if s.config.Bots == nil {
		return nil
	}
	c, stats := &s.counters.bots, &BotStats{Scoring: s.bots.Features != nil && !s.botsBlock.isOff.Load()}
	for i := range c.scores {
		stats.Scores[i] = c.scores[i].Load()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	stats.Crawlers = slices.AppendSeq([]CrawlerStats{}, maps.Values(c.crawlers))
	slices.SortFunc(stats.Crawlers, func(a, b CrawlerStats) int { return cmp.Compare(a.Name, b.Name) })
	return stats
}
