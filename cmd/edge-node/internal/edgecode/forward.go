package edgecode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// ErrBadBody reports a forwarded request whose body could not be read from the visitor.
var ErrBadBody = errors.New("the request's body broke off")

// HasNeighbours reports whether there is a node to Forward to.
func (w *Worker) HasNeighbours() bool { return w.host.neighbours.Load() != nil }

// Forward has the Worker's home node answer a request, if the Worker is rarely used here. It returns false,
// with the request untouched, if it is to run here. The home runs it only if its site has the same source.
// After an error nothing has been written, but the script may have run.
func (w *Worker) Forward(rw http.ResponseWriter, r *http.Request, source config.Hash) (forwarded bool, err error) {
	around := w.host.neighbours.Load()
	if around == nil || w.demand.count(time.Now()) || !canTravel(r) {
		return false, nil
	}
	home := around.homeOf(w.site)
	if home == "" {
		return false, nil
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	body := newHeldBody(r)
	defer body.takeBack()
	patience := time.AfterFunc(w.host.peerTimeout, cancel)
	defer patience.Stop()
	trace := &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
		if status == statusTaken && patience.Stop() {
			body.release()
		}
		return nil
	}}
	target := url.URL{Scheme: "https", Host: home, Path: peerPath, RawQuery: url.Values{"site": {w.site}, "source": {source.String()}}.Encode()}
	request := &http.Request{Method: http.MethodPost, URL: &target, Header: http.Header{}, Body: body, ContentLength: -1}
	response, err := w.host.opts.Peers.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err == nil {
		defer response.Body.Close()
		if response.Header[ReportField] != nil {
			w.counters.forwarded.Add(1)
			relay(rw, r, response)
			return true, nil
		}
		err = fmt.Errorf("it answered %d", response.StatusCode)
	}
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	if body.broke.Load() {
		return true, ErrBadBody
	}
	w.demand.keepHere(time.Now().Add(shunFor))
	if w.counters.failed.Add(1); body.withdraw() || origin.IsRepeatable(r) {
		return false, nil
	}
	return true, fmt.Errorf("the node at %s took it and did not answer: %w", home, err)
}

// canTravel leaves out tunnels, and bodies that may be one side of a conversation or end in trailers.
func canTravel(r *http.Request) bool {
	return r.ContentLength >= 0 && r.Trailer == nil && r.Header["Upgrade"] == nil && r.Method != http.MethodConnect
}

func relay(w http.ResponseWriter, r *http.Request, response *http.Response) {
	header := w.Header()
	header["Content-Type"] = nil // none is to be guessed
	maps.Copy(header, response.Header)
	w.WriteHeader(response.StatusCode)
	if r.Method == http.MethodHead || response.StatusCode == http.StatusNotModified {
		return // their Content-Length is another response's
	}
	to := io.Writer(w)
	if response.ContentLength < 0 {
		to = flushing{w, http.NewResponseController(w)}
		_, _ = to.Write(nil) // the head of a stream must not wait for its first event
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		panic(http.ErrAbortHandler) // or half a body would pass for the whole
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
	}
}

type flushing struct {
	io.Writer
	control *http.ResponseController
}

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.Writer.Write(data)
	if err == nil {
		err = f.control.Flush()
	}
	return n, err
}
