package cache

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

// invalidatedTime is how long a key's misses say that it was invalidated, in case the tiers above have not yet heard.
const invalidatedTime = 10 * time.Second

// invalidateAfter drops what an unsafe request may have changed (RFC 9111, section 4.4).
func (x *exchange) invalidateAfter(status int, h http.Header) {
	switch x.r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect, "QUERY", "PROPFIND", "REPORT", "SEARCH":
		return
	}
	if status >= http.StatusBadRequest && x.r.Context().Err() == nil { // the origin may act on a request that was abandoned
		return
	}
	scheme, target := x.scheme(), targetOf(x.r)
	host, targets := cachekey.Host(scheme, x.r.Host), []string{target}
	for _, name := range []string{"Location", "Content-Location"} {
		reference := rfc.First(h, name)
		if reference == "" {
			continue
		}
		base, err := url.Parse(scheme + "://" + host + target)
		if err != nil {
			break
		}
		// An origin behind a proxy often names the wrong scheme, but it cannot speak for another host.
		if u, err := base.Parse(reference); err == nil && cachekey.Host(u.Scheme, u.Host) == host && !slices.Contains(targets, u.RequestURI()) {
			targets = append(targets, u.RequestURI())
		}
	}
	for _, target := range targets {
		if key, ok := x.site.key(scheme, host, x.site.keyedTarget(x.r, target)); ok {
			x.invalidate(context.WithoutCancel(x.r.Context()), key)
		}
	}
}

// invalidate drops a key in this data centre before it returns, and in the tiers above soon after.
func (x *exchange) invalidate(ctx context.Context, key cachekey.Key) {
	c, request := x.cache, wire.Request{Op: wire.Invalidate, Terms: wire.Terms{Key: key}}
	defer func() { _, _ = c.purgeHere(cachekey.Only(key)) }() // the disk has logged any failure
	if owner := (hop{x.owner(key), x.stage + 1}); owner.url != "" {
		if c.call(ctx, owner, request, newHeadOnly()) {
			return
		}
		c.invalidated.Set(string(key), time.Now())
		c.chores.start("remind "+string(key), func(ctx context.Context) {
			for pause(ctx) && !c.call(ctx, owner, request, newHeadOnly()) {
				c.invalidated.Set(string(key), time.Now())
			}
		})
	}
	if parents := x.parents(key); len(parents) > 0 || c.reserve != nil {
		c.invalidated.Set(string(key), time.Now())
		c.chores.start("invalidate "+string(key), func(ctx context.Context) {
			told := slices.ContainsFunc(parents, func(h hop) bool { return c.call(ctx, h, request, newHeadOnly()) })
			if !told && c.reserve != nil {
				c.reserve.forget(ctx, key)
			}
		})
	}
}
