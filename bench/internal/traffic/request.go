// Package traffic makes up requests: ordinary ones, and ones built from the Core Rule Set's own patterns and phrases.
package traffic

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Exchange is a request with the origin's response.
type Exchange struct {
	Method, Target, Proto, Host string
	Header                      http.Header
	Chunked                     bool
	Body                        string

	Status       int
	ResponseBody string
}

// Request returns a request as net/http's server would present it.
func (e *Exchange) Request() (*http.Request, error) {
	target, err := url.ParseRequestURI(e.Target)
	if err != nil {
		return nil, err
	}
	r := &http.Request{
		Method: e.Method, URL: target, RequestURI: e.Target, Proto: e.Proto, Host: e.Host, Header: e.Header.Clone(),
		Body: http.NoBody, ContentLength: int64(len(e.Body)), RemoteAddr: "198.51.100.7:50000",
	}
	r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(e.Proto)
	if e.Body != "" {
		r.Body = io.NopCloser(strings.NewReader(e.Body))
	}
	if e.Chunked {
		r.TransferEncoding, r.ContentLength = []string{"chunked"}, -1
	} else if e.Body != "" {
		r.Header.Set("Content-Length", strconv.Itoa(len(e.Body)))
	}
	return r, nil
}

func (e *Exchange) String() string {
	var header bytes.Buffer
	_ = e.Header.Write(&header) // a buffer cannot fail
	return fmt.Sprintf("%s %q %s\nHost: %s\n%q\nbody %q\nresponse %d %q", e.Method, e.Target, e.Proto, e.Host, header.String(), e.Body, e.Status, e.ResponseBody)
}
