// Package wire is the protocol between caches: a signed request in the body of a POST, and a
// stream of frames in reply.
package wire

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/codec"
)

// Stage is how far a request has come. It rises with every hop, so no request can loop. At an
// even stage the request may still go to its key's owner, which is the next stage.
type Stage int

// The stages at which a request enters a data centre, and the one at which it leaves the caches.
const (
	Client   Stage = 0
	Regional Stage = 2
	Upper    Stage = 4
	Origin   Stage = 6
)

// IsEntry reports whether the request may go on to its key's owner.
func (s Stage) IsEntry() bool { return s%2 == 0 }

// Op is what a request asks for.
type Op int

// The operations.
const (
	Fetch Op = iota
	Invalidate
	Purge
	// PurgeReserve is from a server that has no reserve, to one that has.
	PurgeReserve
)

// Terms are what the first cache made of a client's request. The others take them as they are,
// since a policy can depend on things that do not travel.
type Terms struct {
	Key       cachekey.Key
	Partition string
	rfc.Overrides
	SupplyLastModified, IgnoreClientDirectives bool
}

// Request is a message to another cache.
type Request struct {
	Op    Op
	Stage Stage
	// Patience is how long the sender waits for a sign of life.
	Patience time.Duration
	Purge    cachekey.Purge
	Terms
	// ForCache says that the response will be stored, and not sent straight to a client.
	ForCache bool
	// Invalidated says that the key is to be invalidated before a Fetch.
	Invalidated bool
	// Client is the request of a Fetch. It has no body.
	Client *http.Request
}

func (r *Request) numbers() []*time.Duration {
	return []*time.Duration{&r.Patience, &r.Lifetime, &r.DefaultLifetime, &r.StaleWhileRevalidate, &r.StaleIfError}
}

func (r *Request) flags() []*bool {
	return []*bool{&r.SupplyLastModified, &r.IgnoreClientDirectives, &r.ForCache, &r.Invalidated}
}

func texts(c *http.Request) []*string {
	u := c.URL
	return []*string{&c.Method, &c.Host, &c.RequestURI, &c.RemoteAddr, &c.Proto, &u.Scheme, &u.Host, &u.Path, &u.RawPath, &u.RawQuery}
}

func (r *Request) encode() []byte {
	e := make(codec.Encoder, 0, 1024)
	e.Int(int64(r.Op))
	e.Int(int64(r.Stage))
	e.Text(string(r.Key))
	e.Text(r.Partition)
	for _, n := range r.numbers() {
		e.Int(int64(*n))
	}
	for _, flag := range r.flags() {
		e.Bool(*flag)
	}
	switch c := r.Client; r.Op {
	case Purge, PurgeReserve:
		r.Purge.Encode(&e)
	case Fetch:
		for _, text := range texts(c) {
			e.Text(*text)
		}
		e.Bool(c.URL.ForceQuery)
		e.Bool(c.TLS != nil)
		e.Header(c.Header)
	}
	return e
}

func decode(ctx context.Context, data []byte) (*Request, error) {
	d := codec.NewDecoder(data)
	r := &Request{Op: Op(d.Int()), Stage: Stage(d.Int()), Terms: Terms{Key: cachekey.Key(d.Text()), Partition: d.Text()}}
	for _, n := range r.numbers() {
		*n = time.Duration(d.Int())
	}
	for _, flag := range r.flags() {
		*flag = d.Bool()
	}
	switch r.Op {
	case Purge, PurgeReserve:
		r.Purge = cachekey.DecodePurge(d)
	case Fetch:
		c := (&http.Request{URL: new(url.URL), Body: http.NoBody}).WithContext(ctx)
		for _, text := range texts(c) {
			*text = d.Text()
		}
		if c.URL.ForceQuery = d.Bool(); d.Bool() {
			c.TLS = &tls.ConnectionState{HandshakeComplete: true}
		}
		c.ProtoMajor, c.ProtoMinor, _ = http.ParseHTTPVersion(c.Proto)
		c.Header, r.Client = d.Header(), c
		if c.Method != http.MethodGet && c.Method != http.MethodHead {
			return nil, codec.ErrMalformed
		}
	}
	if r.Op < Fetch || r.Op > PurgeReserve || r.Stage < Client || r.Stage >= Origin {
		return nil, codec.ErrMalformed
	}
	return r, d.Finish()
}
