package waf

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/regex"
	"github.com/foreshore-go/foreshore/waf/internal/body"
	"github.com/foreshore-go/foreshore/waf/internal/engine"
	"github.com/foreshore-go/foreshore/waf/internal/message"
)

// Options configures a Firewall. The zero value passes everything.
type Options struct {
	// Rulesets run in this order.
	Rulesets []*Ruleset

	// Simulate reports what would happen, and blocks nothing. For one ruleset, see [Ruleset.Simulated].
	Simulate bool

	Limits Limits
	// BuffersOf, if set, counts the bodies that are held against that firewall's [Limits.BufferedBytes] instead of
	// this one's, so that many sites stay within one bound.
	BuffersOf *Firewall
	// FailOpen passes a request that reaches a limit, if no rule blocks what could be inspected of it.
	// By default it is blocked.
	FailOpen bool

	// TrustedProxies are the peers whose X-Forwarded-For and X-Forwarded-Proto count.
	TrustedProxies []netip.Prefix
	// LookupGeo and LookupBot supply the fields that only the host knows. Each is called at most once for a request,
	// and only when a rule reads one of its fields. The address is invalid if the peer has none, as on a Unix socket.
	LookupGeo func(r *http.Request, client netip.Addr) Geo
	LookupBot func(r *http.Request, client netip.Addr) Bot

	// OnEvent is called for each event, on the request's goroutine. It may keep the event.
	OnEvent func(r *http.Request, event Event)
	// Logger gets a line for each event: a warning if it blocked, and else at the info level. Nil logs nothing.
	Logger *slog.Logger
	// SecretNames are masked in events, besides the usual ones: a field is secret if its name contains
	// one of them, in any case.
	SecretNames []string
}

// Geo is where a client is. A zero field is unknown: of all comparisons, only != matches it.
type Geo struct {
	Country   string // ip.src.country: ISO 3166-1 alpha-2, in capitals
	Continent string // ip.src.continent: two capitals
	ASN       uint32 // ip.src.asnum
}

// Bot is what kind of program a client is. A zero number or string is unknown, as in [Geo].
type Bot struct {
	Score    int    // cf.bot_management.score: from 1, a bot, to 99, a person
	Verified bool   // cf.bot_management.verified_bot
	Impostor bool   // bot.impostor: it is known not to be the crawler that it names
	Name     string // bot.name: the crawler that it says it is
	Purpose  string // bot.purpose: what that crawler is for
	JA4      string // cf.bot_management.ja4: the fingerprint of its TLS ClientHello
}

// Limits bound what one request may cost. A zero field means the default.
//
// Each limit reports under the ID given here, and like a rule it has counters and a kill switch and can be
// skipped. Three more have no setting: "limit:encoding" (415) for a Content-Encoding other than gzip or deflate
// on a body that would be parsed, "limit:malformed" (400) for a body that does not parse, unless SecLang rules
// judge that themselves, and "limit:panic" (500).
type Limits struct {
	// BodyBytes is the most bytes of a form, JSON or XML body, before and after inflating, and of a multipart body
	// apart from its files ("limit:body", 413). Of any other body, the rules see this much and the rest streams.
	// The default is 1 MiB.
	BodyBytes int
	// UploadBytes is the most bytes of a multipart body with its files ("limit:body"). The default is 32 MiB.
	UploadBytes int
	// BufferedBytes is the most bytes of all the bodies that the firewall holds at once, not counting the first
	// 64 KiB of each ("limit:buffered", 503). The default is 256 MiB, or twice the largest body if that is more.
	BufferedBytes int
	// Values is the most arguments of a query or of a body, and the most headers, cookies, parts or XML nodes
	// ("limit:values", 413). The default is 10,000.
	Values int
	// Depth is the deepest nesting of JSON or XML ("limit:depth", 413). The default is 64, and the most 10,000.
	Depth int
	// Work is the budget of a request, and again of its response ("limit:work", 403). A unit is about one
	// byte read once, and a nanosecond or two. The default is 200 million. Rules that only log or are
	// simulated share a second budget of this size, so that they never use up that of the rules that block.
	Work int64
	// ResponseBytes is how many bytes of a response's body are held back for rules that inspect it.
	// The rest passes unseen. The default is 512 KiB.
	ResponseBytes int
}

const (
	maxDepth = 10_000
	maxBytes = 1 << 30
)

func (l Limits) withDefaults() (Limits, error) {
	for _, limit := range []struct {
		name        string
		value, most int64
	}{
		{"BodyBytes", int64(l.BodyBytes), maxBytes}, {"UploadBytes", int64(l.UploadBytes), maxBytes},
		{"ResponseBytes", int64(l.ResponseBytes), maxBytes}, {"BufferedBytes", int64(l.BufferedBytes), math.MaxInt64},
		{"Values", int64(l.Values), math.MaxInt64}, {"Depth", int64(l.Depth), maxDepth}, {"Work", l.Work, math.MaxInt64},
	} {
		if limit.value < 0 {
			return l, fmt.Errorf("waf: Limits.%s is %d, and cannot be negative", limit.name, limit.value)
		} else if limit.value > limit.most {
			return l, fmt.Errorf("waf: Limits.%s is %d, and the most is %d", limit.name, limit.value, limit.most)
		}
	}
	l.BodyBytes, l.UploadBytes, l.ResponseBytes = cmp.Or(l.BodyBytes, 1<<20), cmp.Or(l.UploadBytes, 32<<20), cmp.Or(l.ResponseBytes, 512<<10)
	l.BufferedBytes = cmp.Or(l.BufferedBytes, max(256<<20, 2*l.BodyBytes, 2*l.UploadBytes))
	l.Values, l.Depth, l.Work = cmp.Or(l.Values, 10_000), cmp.Or(l.Depth, 64), cmp.Or(l.Work, 200_000_000)
	return l, nil
}

func (o *Options) settings(limits Limits) *engine.Settings {
	s := &engine.Settings{Work: regex.Budget(limits.Work), LogOnly: o.Simulate, FailOpen: o.FailOpen, Secrets: engine.NewSecrets(o.SecretNames)}
	s.Site.Limits = body.Limits{Values: limits.Values, Depth: limits.Depth, Text: limits.BodyBytes}
	s.Site.UploadSize, s.Site.Trusted = limits.UploadBytes, slices.Clone(o.TrustedProxies)
	if o.BuffersOf != nil {
		s.Site.BufferRoom = o.BuffersOf.settings.Site.BufferRoom
	} else {
		s.Site.BufferRoom = new(atomic.Int64)
		s.Site.BufferRoom.Store(int64(limits.BufferedBytes))
	}
	if lookup := o.LookupGeo; lookup != nil {
		s.Site.LookupGeo = func(r *http.Request, client netip.Addr) message.Geo { return message.Geo(lookup(r, client)) }
	}
	if lookup := o.LookupBot; lookup != nil {
		s.Site.LookupBot = func(r *http.Request, client netip.Addr) message.Bot { return message.Bot(lookup(r, client)) }
	}
	return s
}
