package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/frame"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/internal/peerauth"
)

// ErrAborted reports that the origin or the receiver broke off. The peer is not at fault.
var ErrAborted = errors.New("the response was broken off")

// Endpoint talks to other caches.
type Endpoint struct {
	*peerauth.Endpoint
	patience time.Duration
}

// New returns an endpoint that bears a silence of at most patience.
func New(secrets [][]byte, transport http.RoundTripper, patience time.Duration) (Endpoint, error) {
	e, err := peerauth.New(peerauth.Protocol{Magic: "FSCP\x01", Path: "/foreshore/cache", MaxBytes: 2 << 20}, secrets, transport)
	return Endpoint{e, patience}, err
}

// Do sends a request to the server at base, and writes its answer to w.
func (e Endpoint) Do(ctx context.Context, base string, r Request, w http.ResponseWriter) (err error) {
	r.Patience = e.patience
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if errors.Is(err, context.Canceled) && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	silence := time.AfterFunc(e.patience, func() { cancel(fmt.Errorf("no answer for %v", e.patience)) })
	defer silence.Stop()
	body, key, err := e.Send(ctx, base, r.encode())
	if err != nil {
		return err
	}
	defer body.Close()

	in := bufio.NewReader(body)
	frames, reply := frame.Reader{In: in}, reply{out: w, key: key}
	for !reply.ended {
		if reply.unflushed && in.Buffered() == 0 {
			if reply.unflushed = false; splice.Flush(w) != nil {
				return ErrAborted
			}
		}
		silence.Reset(e.patience)
		kind, payload, err := frames.Next()
		silence.Stop() // a slow client is not a slow peer
		if err == nil {
			err = reply.take(kind, payload)
		}
		if err != nil {
			return err
		}
	}
	silence.Reset(e.patience)
	_, _ = in.Peek(1) // reaching the end frees the connection for reuse
	return nil
}

type reply struct {
	out                     http.ResponseWriter
	key                     peerauth.Key
	begun, unflushed, ended bool
}

func (r *reply) take(kind byte, payload []byte) error {
	switch {
	case kind == frame.Alive:
		return nil
	case kind == frame.Abort:
		return ErrAborted
	case kind == frame.Head && !r.begun:
		return r.takeHead(payload)
	case kind == frame.Data && r.begun:
		r.unflushed = true
		if _, err := r.out.Write(payload); err != nil {
			return ErrAborted
		}
		return nil
	case kind == frame.End && r.begun:
		d := codec.NewDecoder(payload)
		maps.Copy(r.out.Header(), d.Header())
		r.ended = true
		return d.Finish()
	}
	return codec.ErrMalformed
}

func (r *reply) takeHead(payload []byte) error {
	head, ok := r.key.Verify(payload)
	if !ok {
		return errors.New("the reply is not signed with this server's secret")
	}
	d := codec.NewDecoder(head)
	status, header := int(d.Int()), d.Header()
	switch {
	case d.Finish() != nil || status < 100 || status > 999:
		return codec.ErrMalformed
	case status < http.StatusOK:
		splice.Interim(r.out, status, header)
	default:
		maps.Copy(r.out.Header(), header)
		r.out.WriteHeader(status)
		r.begun, r.unflushed = true, true
	}
	return nil
}
