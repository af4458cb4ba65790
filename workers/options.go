package workers

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
)

const maxProcesses = 64

// Options configure a [Runtime]. The zero value is safe.
type Options struct {
	// Processes is how many sandboxes the Workers share, up to 64. They start when needed. The
	// default is one for every two processors, from 1 to 8.
	Processes int
	// MemoryBytes is how many bytes all loaded Workers may hold. Above it, those that have been
	// idle longest are evicted, and load again for their next request. The default is 1 GiB.
	// Workers at work may hold twice as much, and at least 256 MiB. Past that the largest is
	// evicted too, and its requests fail with 503.
	MemoryBytes int64
	// RequireConfinement makes New fail, where it would warn, if sandboxes cannot be confined.
	RequireConfinement bool

	// AllowedNetworks are private, loopback or link-local networks that scripts may fetch from.
	AllowedNetworks []netip.Prefix
	// Resolver looks up the hosts that scripts fetch from. The default is [net.DefaultResolver].
	Resolver *net.Resolver
	// DialContext connects to an IP address and port that passed the check. The default is a [net.Dialer].
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// TLSConfig is for scripts' fetches. The default trusts the system's roots.
	TLSConfig *tls.Config

	// TrustedProxies may say, in X-Forwarded-Proto, which scheme request.url has.
	TrustedProxies []netip.Prefix
	// Logger gets scripts' console lines and exceptions, with the values of the visitor's context.
	// The default is [slog.Default].
	Logger *slog.Logger
}

func (o Options) withDefaults() (Options, error) {
	if o.Processes < 0 || o.Processes > maxProcesses {
		return o, fmt.Errorf("workers: Processes is %d, and must be from 1 to %d", o.Processes, maxProcesses)
	}
	if o.MemoryBytes < 0 {
		return o, fmt.Errorf("workers: MemoryBytes is %d, and must not be negative", o.MemoryBytes)
	}
	if slices.ContainsFunc(slices.Concat(o.AllowedNetworks, o.TrustedProxies), func(p netip.Prefix) bool { return !p.IsValid() }) {
		return o, fmt.Errorf("workers: AllowedNetworks or TrustedProxies has an invalid prefix")
	}
	o.AllowedNetworks, o.TrustedProxies = slices.Clone(o.AllowedNetworks), slices.Clone(o.TrustedProxies)
	o.Processes = cmp.Or(o.Processes, min(max(runtime.GOMAXPROCS(0)/2, 1), 8))
	o.MemoryBytes = cmp.Or(o.MemoryBytes, 1<<30)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o, nil
}
