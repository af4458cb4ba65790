package site

import (
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// Failures that are found before a site's chain, or around it.
const (
	unknownHost  origin.Cause = "unknown_host"
	misdirected  origin.Cause = "misdirected"
	unconfigured origin.Cause = "unconfigured"
	panicked     origin.Cause = "panic"
)

// statusClientGone is only ever logged. The number is nginx's, which log tools know.
const statusClientGone = 499

// errorPage quotes nothing of the request and names no origin.
func errorPage(cause origin.Cause) (status int, text string) {
	switch cause {
	case unknownHost:
		return http.StatusMisdirectedRequest, "No site here has this host name."
	case misdirected:
		return http.StatusMisdirectedRequest, "This connection was opened for another site. Open a new one."
	case unconfigured:
		return http.StatusServiceUnavailable, "This server has no working configuration for the site yet."
	case panicked:
		return http.StatusInternalServerError, "This server failed while it handled the request."
	case workerFailed:
		return http.StatusBadGateway, "The server that runs this site's Worker did not answer."
	case flooding:
		return http.StatusTooManyRequests, "The site is under a flood of requests like this one. Try again shortly."
	case overloaded:
		return http.StatusServiceUnavailable, "This server has too many requests. Try again shortly."
	case origin.BadRequest:
		return http.StatusBadRequest, "The request is malformed or incomplete."
	case origin.Unsupported:
		return http.StatusNotImplemented, "This server does not open tunnels with CONNECT."
	case origin.BodyTooLarge:
		return http.StatusRequestEntityTooLarge, "The request's body is larger than this site accepts."
	case origin.BodyTimeout:
		return http.StatusRequestTimeout, "The request's body came too slowly."
	case origin.Loop:
		return http.StatusLoopDetected, "The site's origin leads back to this server."
	case origin.Busy:
		return http.StatusServiceUnavailable, "The site's origin has too many requests. Try again shortly."
	case origin.Unreachable:
		return http.StatusBadGateway, "The site's origin could not be reached."
	case origin.BadTLS:
		return http.StatusBadGateway, "The TLS handshake with the site's origin failed."
	case origin.Timeout:
		return http.StatusGatewayTimeout, "The site's origin timed out."
	}
	return http.StatusBadGateway, "The site's origin sent no valid answer."
}

// requestIDField goes with an error page. It is how the page's ID reaches the log through the caches.
const requestIDField = "X-Request-Id"

func newRequestID() string { return fmt.Sprintf("%016x", rand.Uint64()) }

// refuse records the cause and answers with its page.
func refuse(w http.ResponseWriter, cause origin.Cause) { refuseFor(w, origin.Failure{Cause: cause}) }

func refuseFor(w http.ResponseWriter, failure origin.Failure) (requestID string) {
	if failure.Cause == origin.ClientGone {
		noteFailure(w, failure.Cause)
		// A client that only closed its sending half is still listening, and must not get an empty 200.
		panic(http.ErrAbortHandler)
	}
	status, text := errorPage(failure.Cause)
	if failure.IsRefusal() {
		text = "The site's origin refused the connection."
	}
	requestID = newRequestID()
	w.Header().Set(origin.CauseField, string(failure.Cause))
	writeErrorPage(w, status, text, requestID)
	return requestID
}

func writeErrorPage(w http.ResponseWriter, status int, text, requestID string) {
	w.Header().Set(requestIDField, requestID)
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, fmt.Sprintf("%d %s\n%s\nRequest ID: %s", status, http.StatusText(status), text, requestID), status)
}
