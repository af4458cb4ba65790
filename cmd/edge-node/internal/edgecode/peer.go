package edgecode

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const (
	// peerPath takes a POST whose body is the length of a visitor's head, that head, and the visitor's body.
	peerPath = "/v1/worker"
	// statusTaken is the home's word that it will run the request.
	statusTaken  = http.StatusProcessing
	maxHeadBytes = 4 << 20

	// ReportField must be on each response to a forwarded request. It is for the node that has the visitor.
	ReportField = "Foreshore-Worker"
)

// PeerHandler answers the requests that other nodes forward, and leaves the rest to next. find returns the part
// of a site's chain that starts at its Worker, or nil if this node does not serve that source.
func PeerHandler(find func(site string, source config.Hash) http.Handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != peerPath {
			next.ServeHTTP(w, r)
			return
		}
		var (
			query   = r.URL.Query()
			source  config.Hash
			handler http.Handler
		)
		if source.UnmarshalText([]byte(query.Get("source"))) == nil {
			handler = find(query.Get("site"), source)
		}
		if handler == nil {
			http.Error(w, "this node does not serve that version of the site", http.StatusConflict)
			return
		}
		w.WriteHeader(statusTaken)
		visitors, err := decodeHead(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if visitors.ContentLength != 0 {
			visitors.Body = r.Body
		}
		handler.ServeHTTP(w, visitors.WithContext(r.Context()))
	})
}

func encodeHead(r *http.Request) []byte {
	e := make(codec.Encoder, 4, 1024)
	for _, text := range [...]string{r.Method, r.Host, origin.Target(r), r.RemoteAddr, r.Proto} {
		e.Text(text)
	}
	e.Bool(r.TLS != nil)
	e.Int(r.ContentLength)
	e.Header(r.Header)
	binary.BigEndian.PutUint32(e, uint32(len(e)-4))
	return e
}

func decodeHead(in io.Reader) (*http.Request, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxHeadBytes {
		return nil, errors.New("the request's head is too large")
	}
	head, err := io.ReadAll(io.LimitReader(in, int64(size)))
	if err != nil {
		return nil, err
	}
	d := codec.NewDecoder(head)
	r := &http.Request{Method: d.Text(), Host: d.Text(), RequestURI: d.Text(), RemoteAddr: d.Text(), Proto: d.Text(), Body: http.NoBody}
	if r.ProtoMajor, r.ProtoMinor, _ = http.ParseHTTPVersion(r.Proto); d.Bool() {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	if r.ContentLength, r.Header = d.Int(), d.Header(); r.Header == nil {
		r.Header = http.Header{}
	}
	if err := d.Finish(); err != nil {
		return nil, err
	}
	r.URL, err = url.ParseRequestURI(r.RequestURI)
	return r, err
}
