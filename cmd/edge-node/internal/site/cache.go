package site

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/internal/wildcard"
)

// stripClaims removes the fields by which a client could make its request pass for another.
// Applications rely on overriding a POST's method, which cannot poison a cache, so that stays.
func stripClaims(trusted clientip.Trusted, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(trusted) == 0 || !trusted.Contains(clientip.Peer(r)) {
			for name := range r.Header {
				if claim := clientip.ClaimOf(name); claim != clientip.NoClaim && (claim != clientip.MethodClaim || r.Method != http.MethodPost) {
					delete(r.Header, name)
				}
			}
		}
		next.ServeHTTP(w, r)
	})
}

func cachePolicy(c config.Cache, loopID string) func(*http.Request) cache.Policy {
	return func(r *http.Request) cache.Policy {
		settings := settingsFor(&c, r)
		p := settings.Policy
		p.Target, p.Partition = keyedTarget(&settings.Key, r), partition(&settings.Key, r)
		// A request that has come round must not wait for itself.
		p.Bypass = p.Bypass || slices.ContainsFunc(r.Header["Cdn-Loop"], func(hops string) bool { return strings.Contains(hops, loopID) })
		return p
	}
}

func settingsFor(c *config.Cache, r *http.Request) *config.CacheSettings {
	if len(c.Rules) == 0 {
		return &c.CacheSettings
	}
	path := canonical.Path(r.URL.Path)
	for i := range c.Rules {
		rule := &c.Rules[i]
		if len(rule.Paths) > 0 && !wildcard.MatchAny(rule.Paths, path) || len(rule.Cookies) > 0 && cookiesNamed(rule.Cookies, r) == nil {
			continue
		}
		// An origin may read /account/..%2Fstatic/x or /account;x.css as a page that the rule was not meant for.
		if len(rule.Paths) > 0 && (path != r.URL.Path || strings.ContainsAny(path, ";?#%\x00\r\n") || hasEscapedSlash(r.URL)) {
			return &config.CacheSettings{Policy: cache.Policy{Bypass: true}}
		}
		return &rule.CacheSettings
	}
	return &c.CacheSettings
}

func hasEscapedSlash(u *url.URL) bool {
	return u.RawPath != "" && strings.Count(u.RawPath, "/") != strings.Count(u.Path, "/")
}

// cookiesNamed reads cookies more loosely than net/http, which skips some that origins accept.
func cookiesNamed(patterns []string, r *http.Request) (pairs []string) {
	for _, line := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			name, _, _ := strings.Cut(pair, "=")
			if decoded, err := url.PathUnescape(name); err == nil {
				name = decoded
			}
			if wildcard.MatchAny(patterns, strings.TrimSpace(name)) {
				pairs = append(pairs, strings.TrimSpace(pair))
			}
		}
	}
	return pairs
}

func partition(key *config.CacheKey, r *http.Request) string {
	if len(key.Headers)+len(key.Cookies) == 0 {
		return ""
	}
	parts := cookiesNamed(key.Cookies, r)
	for name, lines := range r.Header {
		if slices.Contains(key.Headers, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) || slices.Contains(key.Headers, name) {
			parts = append(parts, "\r"+name+":"+strings.Join(lines, "\r"))
		}
	}
	// Cookies keep their order, which decides between two of one name.
	headers := slices.IndexFunc(parts, func(part string) bool { return part[0] == '\r' })
	if headers >= 0 {
		slices.Sort(parts[headers:])
	}
	return strings.Join(parts, "\n")
}

// keyedTarget returns "" if the target stays as it is.
func keyedTarget(key *config.CacheKey, r *http.Request) string {
	if len(key.KeepQuery)+len(key.IgnoreQuery) == 0 && !key.SortQuery {
		return ""
	}
	path, query, asked := strings.Cut(origin.Target(r), "?")
	if !asked {
		return ""
	}
	nameOf := func(parameter string) string {
		name, _, _ := strings.Cut(parameter, "=")
		if decoded, err := url.QueryUnescape(name); err == nil {
			return decoded
		}
		return name
	}
	parameters := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name := nameOf(parameter)
		return parameter == "" || wildcard.MatchAny(key.IgnoreQuery, name) || len(key.KeepQuery) > 0 && !wildcard.MatchAny(key.KeepQuery, name)
	})
	if len(parameters) == 0 {
		return path
	}
	if key.SortQuery { // stable, since the order of one name's values can matter
		slices.SortStableFunc(parameters, func(a, b string) int { return strings.Compare(nameOf(a), nameOf(b)) })
	}
	return path + "?" + strings.Join(parameters, "&")
}
