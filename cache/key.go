package cache

import (
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const maxKeyBytes = 8 << 10

// settleTerms applies the policy to a GET or HEAD. It reports false if the request must bypass the cache.
func (x *exchange) settleTerms() bool {
	r := x.r
	var p Policy
	if x.site.policy != nil {
		p = x.site.policy(r)
	}
	if p.Bypass || r.ContentLength != 0 || len(r.TransferEncoding) > 0 {
		return false
	}
	claims, ok := claimsOf(r.Header)
	target := targetOf(r)
	if ok && p.Target != "" && p.Target != target {
		r, ok = withTarget(r, p.Target)
		target = p.Target
	}
	if !ok {
		return false
	}
	if x.terms.Key, ok = x.site.key(x.scheme(), r.Host, target); !ok {
		return false
	}
	if !spells(r, target) { // middleware has changed the URL, and a proxy may send either
		claims = append(claims, "url "+r.URL.String())
	}
	if p.Partition != "" {
		claims = append(claims, "partition "+p.Partition)
	}
	x.r = r
	x.adopt(wire.Terms{
		Key: x.terms.Key, Partition: digest(claims),
		SupplyLastModified: p.SupplyLastModified, IgnoreClientDirectives: p.IgnoreClientDirectives,
		Overrides: rfc.Overrides{
			Lifetime: p.Lifetime, DefaultLifetime: p.DefaultLifetime, StaleWhileRevalidate: p.StaleWhileRevalidate, StaleIfError: p.StaleIfError,
		},
	})
	return true
}

func (x *exchange) scheme() string { return clientip.Trusted(x.cache.opts.TrustedProxies).Scheme(x.r) }

func (s *Site) key(scheme, host, target string) (cachekey.Key, bool) {
	ok := len(host)+len(target) <= maxKeyBytes && strings.HasPrefix(target, "/") && cachekey.IsPlain(host) && cachekey.IsPlain(target)
	return cachekey.New(s.name, scheme, cachekey.Host(scheme, host), target), ok
}

// keyedTarget returns the target under which a GET like r, but for the given target, is stored.
func (s *Site) keyedTarget(r *http.Request, target string) string {
	if s.policy == nil {
		return target
	}
	get, ok := withTarget(r, target)
	if !ok {
		return target
	}
	get.Method, get.Body, get.ContentLength = http.MethodGet, http.NoBody, 0
	if rewritten := s.policy(get).Target; rewritten != "" {
		return rewritten
	}
	return target
}

// targetOf returns the path and query as the client spelt them.
func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	if _, _, target, ok := cachekey.SplitURL(r.RequestURI); ok {
		return target
	}
	return r.URL.RequestURI()
}

func withTarget(r *http.Request, target string) (*http.Request, bool) {
	u, err := url.ParseRequestURI(target)
	if err != nil || target[0] != '/' {
		return r, false
	}
	u.Scheme, u.Host = r.URL.Scheme, r.URL.Host
	changed := *r
	changed.URL, changed.RequestURI = u, target
	return &changed, true
}

// spells reports whether r.URL still is what the target says.
func spells(r *http.Request, target string) bool {
	u := r.URL
	path, query, _ := strings.Cut(target, "?")
	return query == u.RawQuery && (u.Host == "" || u.Host == r.Host) &&
		(path == u.Path && !strings.Contains(path, "%") || path == u.EscapedPath())
}

// claimsOf lists the fields by which servers are known to let a request pass for another.
// It reports false for a request that only the origin can answer.
func claimsOf(h http.Header) (claims []string, ok bool) {
	for name, lines := range h {
		switch name {
		case "Upgrade", "If-Match", "If-Unmodified-Since":
			return nil, false
		case "Accept":
			if len(lines) > 0 && rfc.IsEventStream(lines[0]) {
				return nil, false
			}
		case "Connection":
			// A proxy drops the fields that this names, so the origin would answer another request than the one that is keyed.
			for option := range rfc.Items(lines) {
				if !strings.EqualFold(option, "keep-alive") && !strings.EqualFold(option, "close") && !strings.EqualFold(option, "te") {
					return nil, false
				}
			}
		case "Forwarded":
			for pair := range strings.FieldsFuncSeq(strings.Join(lines, ","), func(c rune) bool { return c == ',' || c == ';' }) {
				if lower := strings.ToLower(strings.TrimSpace(pair)); !strings.HasPrefix(lower, "for=") && !strings.HasPrefix(lower, "by=") {
					claims = append(claims, "Forwarded: "+pair)
				}
			}
		default:
			if clientip.ClaimOf(name) > clientip.AddressClaim {
				claims = append(claims, name+": "+strings.Join(lines, "\n"))
			}
		}
	}
	if len(claims) < 2 {
		return claims, true
	}
	// Stable and by name alone, since the order of a Forwarded's pairs matters.
	slices.SortStableFunc(claims, func(a, b string) int {
		return strings.Compare(a[:strings.IndexByte(a, ':')], b[:strings.IndexByte(b, ':')])
	})
	return claims, true
}

func digest(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	var e codec.Encoder
	e.List(texts)
	sum := sha256.Sum256(e)
	return string(sum[:16])
}
