// Package cache is a shared HTTP cache for net/http, as RFC 9111 describes it. It never gives one
// visitor another's cookie or a response that the origin called private, and never stores a body
// that was cut off. When its disk, a peer or a tier fails, requests still succeed.
//
//	c, err := cache.New(cache.Options{})
//	handler := c.Handler(proxy)
//
// It follows the origin's headers, among them stale-while-revalidate and stale-if-error (RFC 5861)
// and CDN-Cache-Control (RFC 9213), and says what it did in Cache-Status (RFC 9211). A [Policy]
// overrides keys and lifetimes, and [Cache.Purge] removes responses before their time.
//
// # What the next handler sees
//
// Concurrent misses become one call of the next handler, and all of them read the body while it is
// written. That call runs on a goroutine of its own, with a copy of the first request that has no
// conditions and no Range. Its context has that request's values, but can outlive it. A handler
// that cannot finish a body must panic with [http.ErrAbortHandler], as httputil.ReverseProxy does,
// unless it has set Content-Length. The cache ends a broken response in the same way.
//
// A hit never reaches the next handler, so put authentication in front of the cache. With peers, a
// miss may reach another server's next handler, without the context's values: pass identity in a header.
//
// # Keys
//
// The key is the site, the scheme, the host and the target exactly as it goes upstream. Requests
// that differ in X-Forwarded-Host, X-Original-URL, X-HTTP-Method-Override or a field of that kind
// share nothing. If a response depends on any other field, its Vary or the policy must say so.
// Vary can name only what the cache sees, and not a field that the next handler adds.
//
// # Several servers
//
// With [Cache.SetPeers] and [Cache.PeerHandler], the servers of a data centre hold one logical
// cache. Package tieredcache joins data centres. docs/cache.md has the rules, limits and formats.
package cache
