package main

import (
	"context"
	"encoding/binary"
	"net"
	"net/http"
	"sync/atomic"
)

type http2Transport struct {
	*http.ClientConn
	frames *goAwayWatcher
	// stream is the ID of the next request.
	stream uint32
}

func (c client) openHTTP2(ctx context.Context, f flow) (transport, error) {
	conn, err := c.handshake(ctx, f, "h2")
	if err != nil {
		return nil, err
	}
	// net/http is given the inside of the TLS connection, where the frames can be watched.
	frames := &goAwayWatcher{Conn: conn}
	dialer := http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) { return frames, nil }}
	dialer.Protocols.SetUnencryptedHTTP2(true)
	inner, err := dialer.NewClientConn(ctx, "http", f.Dst.String())
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &http2Transport{inner, frames, 1}, nil
}

func (t *http2Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.ClientConn.RoundTrip(request)
	if last := t.frames.lastStream.Load(); err != nil && last != nil && t.stream > *last {
		err = errDismissed
	}
	t.stream += 2
	return response, err
}

// goAwayWatcher notes a graceful GOAWAY, which http.ClientConn does not tell from a broken connection.
type goAwayWatcher struct {
	net.Conn
	// lastStream is the last that the server takes, once it has said so.
	lastStream atomic.Pointer[uint32]
	head       []byte // of the frame that is being read
	skip       int
}

func (w *goAwayWatcher) Read(p []byte) (int, error) {
	const headSize, goAway, goAwaySize = 9, 7, 8
	n, err := w.Conn.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		if skipped := min(w.skip, len(rest)); skipped > 0 {
			w.skip, rest = w.skip-skipped, rest[skipped:]
			continue
		}
		w.head, rest = append(w.head, rest[0]), rest[1:]
		if len(w.head) < headSize || w.head[3] == goAway && len(w.head) < headSize+goAwaySize {
			continue
		}
		if w.head[3] == goAway && binary.BigEndian.Uint32(w.head[headSize+4:]) == 0 {
			w.lastStream.Store(new(binary.BigEndian.Uint32(w.head[headSize:])))
		}
		w.skip, w.head = headSize+int(binary.BigEndian.Uint32(w.head)>>8)-len(w.head), w.head[:0]
	}
	return n, err
}
