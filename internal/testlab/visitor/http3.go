package visitor

import (
	"errors"
	"net/http"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// repeatingHTTP3 mends a race in quic-go's client. At a GOAWAY that closes a connection on which it sees no
// request, though one may just be opening its stream. That request crossed the GOAWAY, so a browser repeats it.
type repeatingHTTP3 struct{ *http3.Transport }

func (t repeatingHTTP3) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(r)
	if !isOwnGracefulClose(err) || r.Body != nil && r.GetBody == nil {
		return response, err
	}
	if r = r.Clone(r.Context()); r.GetBody != nil {
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.Transport.RoundTrip(r)
}

func isOwnGracefulClose(err error) bool {
	if end, ok := errors.AsType[*http3.Error](err); ok {
		return !end.Remote && end.ErrorCode == http3.ErrCodeNoError
	}
	end, ok := errors.AsType[*quic.ApplicationError](err)
	return ok && !end.Remote && end.ErrorCode == quic.ApplicationErrorCode(http3.ErrCodeNoError)
}
