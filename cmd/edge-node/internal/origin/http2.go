package origin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// maxTries is how often one origin may decline a request. A busy one can end two connections in a row.
const maxTries = 3

// stream is one try of an exchange over HTTP/2.
type stream struct {
	exchange // a copy, or that of HTTP/1.1 would have to live on the heap too
	shared   *sharedConn
	ctx      context.Context
	watchdog *watchdog
	body     *streamBody // nil if the request has none
	wasSent  atomic.Bool
	// wasDeclined says that the origin did nothing with the request, and that its body is rewound.
	wasDeclined bool
}

func (x *exchange) overHTTP2() *Failure {
	host := x.proxy.host
	for try := 1; ; try++ {
		c, isNew, failure := host.reserve(x.r.Context(), x.proxy.opts.ConnectTimeout)
		if failure != nil {
			return failure
		}
		s := &stream{exchange: *x, shared: c}
		failure = s.forward()
		if x.begun = s.begun; x.begun && !isNew {
			host.pool.reused.Add(1)
		}
		if s.wasDeclined && try < maxTries {
			continue
		}
		// The origin may end a connection just as it is reused, so one more try may follow.
		mayRepeat := failure != nil && failure.Cause == BadResponse && !x.begun && (failure.Unsent || IsRepeatable(x.r) && c.Available() == 0)
		if try > 1 || isNew || !mayRepeat {
			return failure
		}
	}
}

func (s *stream) forward() *Failure {
	ctx, cancel := context.WithCancelCause(s.r.Context())
	defer cancel(nil)
	s.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { s.wasSent.Store(true) }})
	s.watchdog = newWatchdog(s.proxy.opts.ResponseTimeout, func() { cancel(os.ErrDeadlineExceeded) })
	defer s.watchdog.stop()

	request := s.request()
	defer s.body.finish()
	response, err := s.shared.RoundTrip(request)
	if err != nil {
		if s.wasDeclined = isDeclined(err) && s.body.rewind(); s.wasDeclined {
			return blameOrigin(err, true)
		}
		failure := s.blame(err)
		// A health check has a deadline of its own, and may be all that an unhealthy origin is sent.
		if failure.Cause == Timeout || errors.Is(s.r.Context().Err(), context.DeadlineExceeded) {
			s.shared.isSuspect.Store(true)
		}
		return failure
	}
	defer response.Body.Close()
	s.body.spend()
	s.watchdog.noteResponse(s.proxy.opts.StreamTimeout)
	return s.relayResponse(response)
}

// isDeclined reports whether the origin promised that it did not process the request (RFC 9113, section 8.7).
func isDeclined(err error) bool {
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return reset.Code == http2.ErrCodeRefusedStream
	}
	// net/http does not export its error for a stream above a GOAWAY's last one. A test holds it to these words.
	return strings.Contains(err.Error(), "Transport received Server's graceful shutdown GOAWAY")
}

func (s *stream) request() *http.Request {
	r, authority := s.r, s.authority()
	// Opaque is sent as it is, but is taken to begin with a host if it begins with two slashes.
	target := &url.URL{Scheme: s.proxy.opts.URL.Scheme, Host: authority, Opaque: Target(r)}
	if strings.HasPrefix(target.Opaque, "//") {
		target.Opaque = "//" + authority + target.Opaque
	}
	fields, _ := appendParsedFields(nil, string(s.appendHeader(nil))) // it writes only valid ones
	header := make(http.Header, len(fields)+2)
	header["User-Agent"] = nil // or net/http would add its own
	for _, f := range fields {
		header[f.name] = append(header[f.name], f.value)
	}
	if hasItem(r.Header["Te"], "trailers") {
		header["Te"] = []string{"trailers"}
	}
	request := (&http.Request{Method: r.Method, URL: target, Header: header, ContentLength: r.ContentLength}).WithContext(s.ctx)
	if r.ContentLength != 0 {
		if strings.HasPrefix(header.Get("Content-Type"), "application/grpc") {
			allowPauses(s.w, s.proxy.opts.StreamTimeout)
		}
		s.inviteBody()
		s.body = newStreamBody(r, s.watchdog)
		request.Body, request.Trailer = s.body, s.body.trailer
	}
	return request
}

// allowPauses tells package server that the request's body is one side of a conversation.
func allowPauses(w http.ResponseWriter, longest time.Duration) {
	switch w := w.(type) {
	case interface{ AllowBodyPauses(time.Duration) }:
		w.AllowBodyPauses(longest)
	case interface{ Unwrap() http.ResponseWriter }:
		allowPauses(w.Unwrap(), longest)
	}
}

func (s *stream) relayResponse(response *http.Response) *Failure {
	s.begin(&responseHead{status: response.StatusCode, fields: fieldsOf(response.Header)})
	switch {
	case response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified:
		return nil
	case s.r.Method == http.MethodHead && response.ContentLength >= 0:
		return nil
	}
	// A head that ends the stream is not flushed, so that it ends the client's too. gRPC reports errors that way.
	remaining := response.ContentLength
	buffer := getBuffer()
	defer buffers.Put(buffer)
	for isFirst := true; ; isFirst = false {
		if remaining < 0 || remaining > 0 && !isFirst {
			if failure := s.flush(); failure != nil {
				return failure
			}
		}
		s.watchdog.feed()
		n, err := response.Body.Read(buffer[:])
		remaining -= int64(n)
		if failure := s.write(buffer[:n]); failure != nil {
			return failure
		}
		if err == io.EOF && remaining <= 0 {
			return s.sendTrailer(fieldsOf(response.Trailer))
		} else if err != nil {
			s.flush() // so that the client sees a cut-off response, and does not retry as if it had none
			return s.blame(err)
		}
	}
}

func fieldsOf(header http.Header) []field {
	fields := make([]field, 0, len(header))
	for name, values := range header {
		for _, value := range values {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}

func (s *stream) blame(err error) *Failure {
	wasRead, failure := s.body.finish()
	switch cause := context.Cause(s.ctx); {
	case s.r.Context().Err() != nil:
		return &Failure{Cause: ClientGone}
	case failure != nil:
		return failure
	case errors.Is(cause, os.ErrDeadlineExceeded):
		return &Failure{Cause: Timeout, Err: cause}
	}
	unsent := !wasRead && !s.wasSent.Load()
	// If the connection is sound, the request is not: its header is larger than the origin takes.
	if unsent && s.shared.Available() > 0 && s.shared.Err() == nil && s.shared.stream.readErr.Load() == nil {
		return &Failure{Cause: BadRequest, Err: err}
	}
	failure = s.shared.blame(err, unsent)
	failure.MayBeClients = wasRead && !s.body.ended && failure.Cause == BadResponse
	return failure
}
