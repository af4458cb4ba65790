package origin

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"syscall"
)

// Cause says why a request failed, in a word fit for logs and metric labels.
type Cause string

// CauseField carries a Cause with an error page through the caches. Clients never see it, and origins cannot set it.
const CauseField = "Foreshore-Failure"

// Failures that the client caused.
const (
	BadRequest   Cause = "bad_request"
	Unsupported  Cause = "unsupported_method"
	BodyTooLarge Cause = "body_too_large"
	BodyTimeout  Cause = "body_timeout"
	ClientGone   Cause = "client_gone"
)

// Failures on the way to the origin, or at it.
const (
	Loop        Cause = "loop"
	Busy        Cause = "origin_busy"
	Unreachable Cause = "origin_unreachable"
	BadTLS      Cause = "origin_tls"
	Timeout     Cause = "origin_timeout"
	BadResponse Cause = "origin_bad_response"
)

// Failure is a request that did not get the origin's whole answer.
type Failure struct {
	Cause Cause
	// Err is the detail for the operator, or nil. It quotes no header and no body.
	Err error
	// Origin is the one that was tried.
	Origin *url.URL
	// Unsent says that no origin can have acted on the request, and that its body can be read from the start.
	Unsent bool
	// MayBeClients says that it came in mid-response, or that the origin hung up on an unfinished upload.
	// A sound origin does that to a slow client, and a sound stream may fall silent.
	MayBeClients bool

	hijacked bool
}

// IsOriginsFault reports whether it says something of the origin's health.
func (f *Failure) IsOriginsFault() bool {
	return f.Cause == Unreachable || f.Cause == BadTLS || f.Cause == Timeout || f.Cause == BadResponse
}

// IsRefusal reports whether the origin's machine answered that nothing listens there.
func (f *Failure) IsRefusal() bool {
	const onWindows = syscall.Errno(10061)
	return errors.Is(f.Err, syscall.ECONNREFUSED) || errors.Is(f.Err, onWindows)
}

// explain names the party at fault for an error on the origin's connection, which is also closed
// when the client fails.
func (x *exchange) explain(err error) *Failure {
	uploaded := true
	if x.upload != nil {
		uploaded = x.upload.stop()
		if x.upload.failure != nil {
			return x.upload.failure
		}
	}
	if x.r.Context().Err() != nil && errors.Is(err, net.ErrClosed) {
		return &Failure{Cause: ClientGone}
	}
	failure := blameOrigin(err, errors.Is(err, errNotSent))
	failure.MayBeClients = !uploaded && failure.Cause == BadResponse
	return failure
}

func blameOrigin(err error, unsent bool) *Failure {
	failure := &Failure{Cause: BadResponse, Err: err, Unsent: unsent}
	if isTimeout(err) {
		failure.Cause = Timeout
	} else if isAlert(err) {
		failure.Cause = BadTLS
	}
	return failure
}

func explainBody(err error) *Failure {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &Failure{Cause: BodyTooLarge}
	}
	if isTimeout(err) {
		return &Failure{Cause: BodyTimeout}
	}
	return &Failure{Cause: BadRequest}
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}
