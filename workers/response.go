package workers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"

	"github.com/foreshore-go/foreshore/workers/internal/coding"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// A response is a script's answer to the visitor.
type response struct {
	status int
	header http.Header
	body   *body         // may be nil
	coding coding.Coding // what the body must be sent in
}

func (x *exchange) parseResponse(m *wire.Message) (*response, error) {
	b, err := x.take(m)
	if err != nil {
		return nil, err
	}
	header, err := parseFields(m.TextsFrom(1))
	if err != nil {
		return nil, err
	}
	tunnel := b != nil && b.tunnel != nil
	if tunnel != (m.Number == http.StatusSwitchingProtocols) || !tunnel && (m.Number < 200 || m.Number > 599) {
		return nil, fmt.Errorf("the response's status %d does not fit its body", m.Number)
	}
	r := &response{status: int(m.Number), header: header, body: b}
	// As in Cloudflare's runtime, a script sees plain bytes, and Content-Encoding says how to send them.
	if m.Text(0) != "manual" {
		r.coding = coding.Of(header)
	}
	return r, nil
}

func (x *exchange) deliver(rw http.ResponseWriter, r *http.Request, res *response) {
	b := res.body
	if b != nil {
		defer b.close()
	}
	if b != nil && b.tunnel != nil {
		x.splice(rw, r, res)
		return
	}
	bodiless := r.Method == http.MethodHead || res.status == http.StatusNotModified
	res.setLength(bodiless)
	header := rw.Header()
	maps.Copy(header, res.header)
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	control := http.NewResponseController(rw)
	if b != nil && b.inline == nil && x.upload.unfinished() && control.EnableFullDuplex() == nil {
		// The response may be made of the request. Left to the server, the rest of a full-duplex
		// body is read while the next request is awaited.
		defer func() {
			x.upload.seal()
			_ = control.Flush()
			_ = r.Body.Close()
		}()
	} else if b == nil || b.inline != nil {
		x.upload.abandon(rw, r)
	}
	rw.WriteHeader(res.status)
	if b != nil && !bodiless && res.status != http.StatusNoContent {
		if err := x.copyBody(rw, r, res); err != nil {
			panic(http.ErrAbortHandler)
		}
		if b.trailer != nil {
			for name, values := range b.trailer() {
				header[http.TrailerPrefix+name] = values
			}
		}
	}
	x.mu.Lock()
	x.delivered = true
	x.mu.Unlock()
}

// setLength replaces the script's Content-Length, which is often copied from a body that it then changed.
func (res *response) setLength(bodiless bool) {
	b := res.body
	switch {
	case b == nil && bodiless:
		if _, err := strconv.ParseUint(res.header.Get("Content-Length"), 10, 63); err != nil {
			delete(res.header, "Content-Length")
		}
	case b != nil && b.length >= 0 && b.coding == res.coding:
		res.header["Content-Length"] = []string{strconv.FormatInt(b.length, 10)}
	default:
		delete(res.header, "Content-Length")
	}
}

func (x *exchange) copyBody(rw http.ResponseWriter, r *http.Request, res *response) error {
	b := res.body
	if b.inline != nil && res.coding == coding.Identity {
		_, err := rw.Write(b.inline)
		return err
	}
	defer context.AfterFunc(r.Context(), b.close)()
	from, to := io.Reader(b.reader), coding.Identity.Encode(rw)
	if b.coding != res.coding {
		plain := x.worker.windows.Decode(r.Context(), b.coding, b.reader)
		defer func() { go plain.Close() }()
		from, to = plain, res.coding.Encode(rw)
	}
	control := http.NewResponseController(rw)
	flush := func() {
		if b.length < 0 { // it may be a stream of events, which must not wait for a buffer to fill
			_ = to.Flush()
			_ = control.Flush()
		}
	}
	flush()
	chunk := chunks.Get().(*[wire.MaxChunk]byte)
	defer chunks.Put(chunk)
	for {
		n, err := from.Read(chunk[:])
		if _, err := to.Write(chunk[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		}
		flush()
	}
}
