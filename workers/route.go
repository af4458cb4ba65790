package workers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/workers/internal/coding"
	"github.com/foreshore-go/foreshore/workers/internal/inproc"
)

// roundTrip sends a subrequest to the next handler, another site or the network.
func (x *exchange) roundTrip(ctx context.Context, sub *subrequest) (*http.Response, error) {
	r, err := sub.request(ctx, x.worker.windows)
	if err != nil {
		return nil, err
	}
	handler, own := x.route(r.URL)
	toNetwork := !own && handler == nil
	if x.markLoops(r.Header, toNetwork); toNetwork {
		if r.Header["User-Agent"] == nil {
			r.Header["User-Agent"] = nil // or net/http would add its own
		}
		if path := r.URL.RawPath; path != "" && !strings.HasPrefix(path, "//") {
			r.URL.Opaque = path // see targetOf
		}
		return x.worker.runtime.network.RoundTrip(r.WithContext(strangerContext{ctx}))
	}
	if r.ContentLength > 0 {
		r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	}
	if own {
		x.visit.asOwn(r, sub.url == x.visit.url)
		handler = x.next
	} else {
		asReceived(r)
		r.RemoteAddr, ctx = x.worker.address(), strangerContext{ctx}
	}
	return inproc.RoundTrip(ctx, handler, r, x.worker.log)
}

func (x *exchange) route(u *url.URL) (handler http.Handler, own bool) {
	visited := url.URL{Host: x.visit.host}
	if port := u.Port(); port != "" && port != visited.Port() {
		return nil, false
	}
	host := canonical.Host(u.Host)
	if route := x.worker.script.Route; route != nil {
		return route(host)
	}
	return nil, host == canonical.Host(visited.Host)
}

func (sub *subrequest) request(ctx context.Context, windows *coding.Windows) (*http.Request, error) {
	u, err := parseURL(sub.url)
	if err != nil {
		return nil, err
	}
	if sub.method == http.MethodConnect {
		return nil, errors.New("the method CONNECT is not supported")
	}
	r, err := http.NewRequest(sub.method, "", nil)
	if err != nil {
		return nil, fmt.Errorf("the method %.100q is invalid", sub.method)
	}
	r.URL, r.Host, r.Header = u, u.Host, sub.header.Clone()
	delete(r.Header, "Content-Length")
	coding.AcceptOnlyKnown(r.Header)
	if r.Header["Upgrade"] != nil {
		r.Header.Set("Connection", "Upgrade")
	}
	if b := sub.body; b != nil && b.length != 0 {
		r.Body, r.ContentLength = b.reader, b.length
		if b.coding != coding.Identity && b.coding != coding.Of(r.Header) {
			r.Body, r.ContentLength = windows.Decode(ctx, b.coding, b.reader), -1
		}
		r.Trailer = b.announced
	}
	return r, nil
}
