package workers

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/internal/clientip"
)

type chainKey struct{}

// A visit is what subrequests need of the visitor's request, which they may outlast.
type visit struct {
	values             context.Context // never cancelled
	chain              *atomic.Int32
	method, host, url  string
	scheme, remoteAddr string
	requestURI         string
	target             url.URL
	proto              string
	major, minor       int
	tls                *tls.ConnectionState
	forwardedFor       []string // from a trusted proxy
	forwardedProto     []string
	loops              []string
}

func newVisit(r *http.Request, proxies clientip.Trusted) visit {
	v := visit{
		values: context.WithoutCancel(r.Context()), method: r.Method, host: r.Host, scheme: proxies.Scheme(r),
		remoteAddr: r.RemoteAddr, requestURI: r.RequestURI, target: *r.URL, tls: r.TLS,
		proto: r.Proto, major: r.ProtoMajor, minor: r.ProtoMinor, loops: slices.Clone(r.Header[loopField]),
	}
	if v.chain, _ = r.Context().Value(chainKey{}).(*atomic.Int32); v.chain == nil {
		v.chain = new(atomic.Int32)
		v.chain.Store(countEntries(v.loops, loopPrefix))
	}
	if len(proxies) > 0 && proxies.Contains(clientip.Peer(r)) {
		v.forwardedFor, v.forwardedProto = r.Header["X-Forwarded-For"], r.Header["X-Forwarded-Proto"]
	}
	target := targetOf(r.URL)
	if !strings.HasPrefix(target, "/") {
		target = "/" + target // OPTIONS *
	}
	// A script that checks the URL must not take for a fragment what the origin takes for a query.
	v.url = v.scheme + "://" + r.Host + strings.ReplaceAll(target, "#", "%23")
	return v
}

// targetOf returns a path and query as they were spelled. If the path has a character such as "|",
// net/url would spell all of it anew, and turn %2F into a slash.
func targetOf(u *url.URL) string {
	if path, err := url.PathUnescape(u.RawPath); u.RawPath == "" || err != nil || path != u.Path {
		return u.RequestURI()
	}
	if u.RawQuery == "" && !u.ForceQuery {
		return u.RawPath
	}
	return u.RawPath + "?" + u.RawQuery
}

// asOwn makes a subrequest look as the visitor's did.
func (v *visit) asOwn(r *http.Request, unchanged bool) {
	scheme := r.URL.Scheme
	asReceived(r)
	r.RemoteAddr, r.Proto, r.ProtoMajor, r.ProtoMinor = v.remoteAddr, v.proto, v.major, v.minor
	if unchanged {
		*r.URL, r.Host, r.RequestURI = v.target, v.host, v.requestURI
	}
	if scheme == v.scheme {
		r.TLS = v.tls
	}
	if v.forwardedFor != nil {
		r.Header["X-Forwarded-For"] = v.forwardedFor
	}
	if v.forwardedProto != nil {
		r.Header["X-Forwarded-Proto"] = []string{scheme}
	}
}

// asReceived turns a client's request into a server's.
func asReceived(r *http.Request) {
	if r.URL.Scheme == "https" {
		r.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: r.URL.Hostname()}
	}
	r.URL.Scheme, r.URL.Host, r.URL.User = "", "", nil
	r.RequestURI = targetOf(r.URL)
	if r.Body == nil {
		r.Body = http.NoBody
	}
}

// strangerContext hides the visitor's values from another site and from the network.
type strangerContext struct {
	context.Context
}

func (c strangerContext) Value(key any) any {
	if key == (chainKey{}) || key == http.ServerContextKey || key == http.LocalAddrContextKey {
		return c.Context.Value(key)
	}
	return nil
}
