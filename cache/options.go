package cache

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// Options configures a Cache. The zero value is a cache of 256 MiB in memory, for one server.
type Options struct {
	// MemoryBytes bounds bodies, heads and the index, also of what is on disk. It is at least 1 MiB,
	// and by default 256 MiB. One body may take an eighth of it. Go's collector needs room on top: see GOGC.
	MemoryBytes int64
	// Dir, if set, also keeps responses on disk, where they outlive the process. It is locked until Close.
	Dir string
	// HoldDisk keeps back the responses that New and Reclaim find in Dir until [Cache.ServeDisk], so that
	// purges which this server has missed can be applied first. New responses are stored and served meanwhile.
	HoldDisk bool
	// DiskBytes bounds the files in Dir. It is at least 1 MiB, and by default 10 GiB.
	DiskBytes int64
	// MaxObjectBytes is the largest body that is stored. The default is a quarter of DiskBytes. A larger one passes through.
	MaxObjectBytes int64

	// Policy is asked about each request to [Cache.Handler], also about those that only invalidate, and about
	// each URL that is purged. It must be quick, and must not change the request. Nil means the zero Policy.
	Policy func(*http.Request) Policy
	// CollapseTimeout is how long a request waits for the head of another's response, or for more
	// of its body, before it goes upstream itself. The default is 10 seconds.
	CollapseTimeout time.Duration
	// TrustedProxies are believed when their X-Forwarded-Proto gives the scheme.
	TrustedProxies []netip.Prefix
	// Name stands for this cache in Cache-Status: a letter, then up to 127 letters, digits, dots,
	// dashes and underscores. The default is "foreshore".
	Name string

	// Secrets sign the requests between caches: up to 8, of 16 bytes or more. The first is used and
	// all are accepted, so that they can rotate. Peers and parents need one.
	Secrets [][]byte
	// Transport carries those requests. They are not encrypted unless their URLs are https.
	Transport http.RoundTripper
	// PeerTimeout is how long a peer or a parent may be silent before it is passed over, and then
	// left alone for 5 seconds. One that waits for a slow origin is not silent. The default is 2 seconds.
	PeerTimeout time.Duration
	// Parents returns the caches that a site's miss is sent to, best first. If it returns none, or
	// none answers, the miss goes to the next handler. The key is only good for spreading load.
	// Package tieredcache sets this.
	Parents func(site, key string) []Parent
	// Reserve, if set, is asked just before the next handler. The Cache does not close it.
	Reserve Reserve

	// Logger gets warnings about the disk, peers, the reserve and panics. Nil discards them.
	Logger *slog.Logger
}

// Policy overrides what the cache does with one GET or HEAD. The zero value follows the origin.
type Policy struct {
	// Bypass sends the request to the next handler untouched, and stores nothing.
	Bypass bool
	// Target, unless empty, replaces the path and query, as in "/list?page=2". It does so in the key and
	// upstream alike, so that what the key leaves out cannot change the response. If it is invalid, the request bypasses.
	Target string
	// Partition keeps apart requests that have the same key, such as by country or by a cookie.
	// Only its digest is stored. A purge covers all partitions.
	Partition string

	// Lifetime replaces the origin's, and DefaultLifetime applies where the origin gives none. Both are for
	// the statuses 200, 203, 204, 300, 301 and 308, and neither applies to a response that has no-store,
	// private or Set-Cookie. Browsers still get the origin's Cache-Control.
	Lifetime, DefaultLifetime time.Duration
	// StaleWhileRevalidate and StaleIfError apply where the origin has no such directive, and does not
	// forbid stale use with must-revalidate, proxy-revalidate, no-cache or s-maxage.
	StaleWhileRevalidate, StaleIfError time.Duration

	// SupplyLastModified gives a stored response without validators its Date as Last-Modified, so that browsers revalidate it.
	// Like any date, that cannot tell apart two versions of the same second.
	SupplyLastModified bool
	// IgnoreClientDirectives ignores the request's Cache-Control, so that a reload does not reach the origin.
	IgnoreClientDirectives bool
}

func (o Options) withDefaults() (Options, error) {
	const leastBytes = 1 << 20
	if o.Dir == "" && o.DiskBytes != 0 {
		return o, errors.New("DiskBytes is set, but Dir is not")
	}
	o.MemoryBytes, o.DiskBytes = cmp.Or(o.MemoryBytes, 256<<20), cmp.Or(o.DiskBytes, 10<<30)
	if o.MaxObjectBytes == 0 {
		o.MaxObjectBytes = o.DiskBytes / 4
	}
	o.CollapseTimeout, o.PeerTimeout = cmp.Or(o.CollapseTimeout, 10*time.Second), cmp.Or(o.PeerTimeout, 2*time.Second)
	o.Name, o.Logger = cmp.Or(o.Name, "foreshore"), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	switch {
	case o.MemoryBytes < leastBytes || o.DiskBytes < leastBytes:
		return o, fmt.Errorf("MemoryBytes is %d and DiskBytes %d: each must be at least %d", o.MemoryBytes, o.DiskBytes, leastBytes)
	case o.MaxObjectBytes < 0 || o.CollapseTimeout < 0 || o.PeerTimeout < 0:
		return o, errors.New("MaxObjectBytes, CollapseTimeout and PeerTimeout cannot be negative")
	case len(o.Name) > 128 || !strings.Contains(letters, o.Name[:1]) || strings.Trim(o.Name, letters+"0123456789._-") != "":
		return o, fmt.Errorf("the Name %q is not a letter and up to 127 letters, digits, dots, dashes and underscores", o.Name)
	case o.Parents != nil && len(o.Secrets) == 0:
		return o, errors.New("there are Parents, but no Secrets to sign requests to them with")
	}
	return o, nil
}
