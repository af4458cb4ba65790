package origin

import (
	"errors"
	"net"
	"net/http"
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
}

// explain names the party at fault for an error on the origin's connection, which is also closed
// when the client fails.
func (x *exchange) explain(err error) *Failure {
	if x.upload != nil {
		x.upload.stop()
		if x.upload.failure != nil {
			return x.upload.failure
		}
	}
	switch {
	case x.r.Context().Err() != nil && errors.Is(err, net.ErrClosed):
		return &Failure{Cause: ClientGone}
	case isTimeout(err):
		return &Failure{Timeout, err}
	}
	return &Failure{BadResponse, err}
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
