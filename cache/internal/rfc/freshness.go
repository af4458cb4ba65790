package rfc

import (
	"net/http"
	"strings"
	"time"
)

const maxHeuristicLifetime = 24 * time.Hour

// Freshness is all that decides when a stored response may be used.
type Freshness struct {
	Received                           time.Time
	InitialAge, Lifetime               time.Duration
	StaleWhileRevalidate, StaleIfError time.Duration
	// NeverStale forbids any use after Lifetime without validation.
	NeverStale bool
	// Public allows use for requests that have an Authorization.
	Public bool
}

// Overrides are an operator's lifetimes. Zero leaves the matter to the origin.
type Overrides struct {
	Lifetime, DefaultLifetime, StaleWhileRevalidate, StaleIfError time.Duration
}

// Response is a response to a GET, as it arrived.
type Response struct {
	Status              int
	Header              http.Header
	Requested, Received time.Time
}

// Assess reports whether a shared cache may store the response and could ever use it
// (RFC 9111, section 3), and for how long it is fresh.
func Assess(request http.Header, r Response, o Overrides) (f Freshness, storable bool) {
	d, targeted := responseDirectives(r.Header)
	hasValidator := First(r.Header, "Etag") != "" || First(r.Header, "Last-Modified") != ""
	mayBeFresh := !d.NoCache && (d.MaxAge.Set || d.SharedMaxAge.Set || len(r.Header["Expires"]) > 0 || o.DefaultLifetime > 0 ||
		d.StaleWhileRevalidate.Set || d.StaleIfError.Set)
	if !mayStore(r, d) || !hasValidator && !mayBeFresh && o.Lifetime <= 0 { // most dynamic pages end here
		return f, false
	}
	sent, dated := date(First(r.Header, "Date"))
	if !dated {
		sent = r.Received.Truncate(time.Second)
	}
	apparentAge := min(r.Received.Truncate(time.Second).Sub(sent), maxSeconds*time.Second)
	f = Freshness{
		Received:   r.Received,
		InitialAge: max(apparentAge, age(r.Header)+r.Received.Sub(r.Requested), 0),
		NeverStale: d.NoCache || d.MustRevalidate || d.ProxyRevalidate || d.SharedMaxAge.Set,
		Public:     d.Public || d.MustRevalidate || d.SharedMaxAge.Set,
	}

	lifetime, explicit := explicitLifetime(r.Header, d, targeted, sent)
	// A response that sets a cookie is likely to be personal: only the origin may say that it is not.
	setsCookie := len(r.Header["Set-Cookie"])+len(r.Header["Set-Cookie2"]) > 0
	overridable := isSuccessOrPermanent(r.Status) && !setsCookie
	if targeted && !explicit {
		// RFC 9213 would allow a guess here, but only a lifetime is a clear wish to overrule these.
		if general := ParseDirectives(r.Header["Cache-Control"]); general.Private || general.NoStore {
			return f, false
		}
	}
	switch {
	case !explicit && !d.Public && (setsCookie || !isHeuristicallyCacheable(r.Status)):
		return f, false
	case o.Lifetime > 0 && overridable:
		f.Lifetime = o.Lifetime
	case d.NoCache:
	case explicit:
		f.Lifetime = lifetime
	case o.DefaultLifetime > 0 && overridable:
		f.Lifetime = o.DefaultLifetime
	default:
		if modified, ok := date(First(r.Header, "Last-Modified")); ok {
			f.Lifetime = min(max(sent.Sub(modified)/10, 0), maxHeuristicLifetime)
		}
	}
	if !f.NeverStale {
		f.StaleWhileRevalidate = f.grace(d.StaleWhileRevalidate, o.StaleWhileRevalidate)
		f.StaleIfError = f.grace(d.StaleIfError, o.StaleIfError)
	}
	usable := f.InitialAge-f.Lifetime < max(f.StaleWhileRevalidate, f.StaleIfError)
	return f, (usable || hasValidator) && f.Admits(request, First(r.Header, "Etag"))
}

// grace gives no default to what was never fresh, which may be personal.
func (f *Freshness) grace(origin Limit, fallback time.Duration) time.Duration {
	if origin.Set || f.Lifetime == 0 {
		return origin.Value
	}
	return max(fallback, 0)
}

func mayStore(r Response, d Directives) bool {
	switch r.Status {
	case http.StatusPartialContent, http.StatusNotModified, http.StatusProxyAuthRequired,
		http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable, http.StatusExpectationFailed,
		http.StatusPreconditionRequired, http.StatusTooManyRequests, // RFC 6585 forbids these four
		http.StatusRequestHeaderFieldsTooLarge, http.StatusNetworkAuthenticationRequired:
		return false
	}
	forbidden := d.NoStore
	if d.MustUnderstand {
		forbidden = http.StatusText(r.Status) == ""
	}
	return !forbidden && !d.Private && r.Status >= 200 && r.Status <= 599 &&
		len(r.Header["Trailer"]) == 0 && !IsEventStream(First(r.Header, "Content-Type"))
}

// IsEventStream reports whether a Content-Type or Accept starts with the type of server-sent events.
func IsEventStream(value string) bool {
	const name = "text/event-stream"
	return len(value) >= len(name) && strings.EqualFold(value[:len(name)], name)
}

func explicitLifetime(h http.Header, d Directives, targeted bool, sent time.Time) (time.Duration, bool) {
	switch {
	case d.SharedMaxAge.Set:
		return d.SharedMaxAge.Value, true
	case d.MaxAge.Set:
		return d.MaxAge.Value, true
	case targeted || len(h["Expires"]) == 0:
		return 0, false
	}
	expires, ok := date(h["Expires"][0])
	if !ok {
		return 0, true
	}
	return min(max(expires.Sub(sent), 0), maxSeconds*time.Second), true
}

func isSuccessOrPermanent(status int) bool {
	return status < http.StatusBadRequest && isHeuristicallyCacheable(status)
}

func isHeuristicallyCacheable(status int) bool {
	switch status {
	case 200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501:
		return true
	}
	return false
}

// IsError reports whether stale-if-error covers a status.
func IsError(status int) bool {
	return status == 500 || status == 502 || status == 503 || status == 504
}

// IsShared reports whether the response can ever answer a request that the origin has not seen. Otherwise it may be personal.
func (f *Freshness) IsShared() bool { return f.Lifetime > 0 || f.StaleWhileRevalidate > 0 }

// Admits reports whether the response, which has the given ETag, may answer or be stored from a
// request (RFC 9111, section 3.5). A date alone would confirm one visitor's page for another.
func (f *Freshness) Admits(request http.Header, etag string) bool {
	authorised := len(request["Authorization"]) > 0
	return (f.Public || !authorised) && (f.IsShared() || etag != "" || !authorised && len(request["Cookie"]) == 0)
}

// Age returns the response's current age.
func (f *Freshness) Age(now time.Time) time.Duration {
	return f.InitialAge + max(now.Sub(f.Received), 0)
}

// Use says what must happen before a stored response answers a request.
type Use int

// The uses of a stored response.
const (
	Serve           Use = iota
	ServeAndRefresh     // stale, within stale-while-revalidate
	Validate            // stale
	Refused             // fresh, but not enough for this request
)

// Use decides on a request with the given directives.
func (f *Freshness) Use(now time.Time, wish *Directives) Use {
	age := f.Age(now)
	left := f.Lifetime - age
	refused := wish.NoCache || wish.MaxAge.Set && age >= wish.MaxAge.Value || wish.MinFresh.Set && left < wish.MinFresh.Value
	switch {
	case left > 0 && refused:
		return Refused
	case left > 0:
		return Serve
	case refused || f.NeverStale:
		return Validate
	case -left < f.StaleWhileRevalidate:
		return ServeAndRefresh
	case f.Lifetime > 0 && -left < wish.MaxStale.Value:
		return Serve
	}
	return Validate
}

// CoversError reports whether the response may stand in for an error.
func (f *Freshness) CoversError(now time.Time, wish *Directives) bool {
	grace := f.StaleIfError
	if !f.NeverStale && f.Lifetime > 0 {
		grace = max(grace, wish.StaleIfError.Value)
	}
	return !wish.NoCache && f.Age(now)-f.Lifetime < grace
}
