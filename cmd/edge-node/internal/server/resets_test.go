package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	patience = 20 * time.Second
	// bulk bounds each client below. It is far more than any gets to send.
	bulk = 20 * streamCredit
)

func TestStreamAccount(t *testing.T) {
	for name, tc := range map[string]struct {
		gap                 time.Duration
		cancelled, answered int
		want                int
	}{
		"a page left every three seconds": {3 * time.Second, maxStreams, 0, 0},
		"a map that is dragged":           {100 * time.Millisecond, 4, 0, 0},
		"a busy proxy":                    {time.Millisecond, 15, 85, 0},
		"in bulk":                         {time.Millisecond, 100, 0, 1},
		"hidden among as many answers":    {10 * time.Millisecond, 50, 50, 1},
		"steadily":                        {100 * time.Millisecond, 10, 0, 1},
	} {
		var account streamAccount
		closed := 0
		for i := range 1000 {
			// An idle hour before must earn nothing.
			if account.open(int64(tc.cancelled+tc.answered), time.Hour+time.Duration(i)*tc.gap) {
				closed++
			}
			for range tc.answered {
				account.refund()
			}
		}
		assert.Equal(t, tc.want, closed, name)
	}
}

// serveHanging answers at once, except that a request for /hang reports in and waits to be cancelled.
func serveHanging(t *testing.T, proxies ...netip.Prefix) (*Server, *tls.Config, <-chan struct{}) {
	arrived := make(chan struct{}, bulk)
	s, security := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- struct{}{}
			<-r.Context().Done()
			return
		}
		_ = http.NewResponseController(w).Flush()
		if r.Method == http.MethodHead && r.ProtoMajor == 2 {
			<-r.Context().Done() // as it may be by the time that any handler returns
		}
	}, proxies...)
	return s, security, arrived
}

// leavePage opens requests, and cancels them once the server is at work on them all.
func leavePage(t *testing.T, s *Server, client *http.Client, arrived <-chan struct{}, requests int) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var open sync.WaitGroup
	defer open.Wait()
	defer cancel()
	for range requests {
		open.Go(func() {
			_, _ = fetch(ctx, client, "GET", "https://"+s.HTTPSAddr()+"/hang")
			cancel()
		})
	}
	for range requests {
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
}

func TestOnlyCancellingInBulkClosesAConnection(t *testing.T) {
	for _, major := range []int{2, 3} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			s, security, arrived := serveHanging(t)
			client := newClient(t, major, security)
			if transport, overTCP := client.Transport.(*http.Transport); overTCP {
				// Go counts a cancelled stream until a ping comes back, and would dial again for want of room.
				transport.HTTP2 = &http.HTTP2Config{StrictMaxConcurrentRequests: true}
			}
			for _, method := range []string{"GET", "HEAD"} {
				for range 2 * streamCredit {
					_, err := fetch(t.Context(), client, method, "https://"+s.HTTPSAddr())
					require.NoError(t, err)
				}
				leavePage(t, s, client, arrived, 60)
				leavePage(t, s, client, arrived, 60)
			}
			require.Equal(t, Stats{Open: 1, Accepted: 1}, s.Stats(), "a browser keeps its connection")

			for sent := 0; sent < bulk && s.Stats().RapidResets == 0; sent += 60 {
				leavePage(t, s, client, arrived, 60)
			}
			assert.EqualValues(t, 1, s.Stats().RapidResets)
		})
	}
}

func TestATrustedProxyMayCancelAnyNumber(t *testing.T) {
	s, security, arrived := serveHanging(t, netip.MustParsePrefix("127.0.0.0/8"))
	client := newClient(t, 2, security)
	for sent := 0; sent < 3*streamCredit; sent += 60 {
		leavePage(t, s, client, arrived, 60)
	}
	assert.Zero(t, s.Stats().RapidResets)
}

func TestHTTP2RapidReset(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	for name, handler := range map[string]http.HandlerFunc{
		"handlers that notice": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"handlers that do not": func(http.ResponseWriter, *http.Request) { <-stuck },
	} {
		s, security := serve(t, handler)
		security.NextProtos = []string{"h2"}
		conn, err := tls.Dial("tcp", s.HTTPSAddr(), security)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))

		var head bytes.Buffer
		for field := range strings.FieldsSeq(":method=GET :scheme=https :path=/ :authority=example.com") {
			key, value, _ := strings.Cut(field, "=")
			require.NoError(t, hpack.NewEncoder(&head).WriteField(hpack.HeaderField{Name: key, Value: value, Sensitive: true}))
		}
		_, _ = io.WriteString(conn, http2.ClientPreface)
		framer := http2.NewFramer(conn, nil)
		err = framer.WriteSettings()
		for id := uint32(1); id < 2*bulk && err == nil; id += 2 {
			_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: head.Bytes(), EndStream: true, EndHeaders: true})
			if id < 2*maxStreams {
				time.Sleep(100 * time.Microsecond) // so that handlers start
			}
			err = framer.WriteRSTStream(id, http2.ErrCodeCancel)
		}
		_, err = io.Copy(io.Discard, conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, name)
		assert.Positive(t, s.Stats().RapidResets, name)
	}
}

func TestHTTP3StreamsThatReachNoHandler(t *testing.T) {
	s, security := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	security.NextProtos = []string{http3.NextProtoH3}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := quic.DialAddr(ctx, s.HTTPSAddr(), security, nil)
	require.NoError(t, err)
	defer conn.CloseWithError(0, "") //nolint:errcheck // it never fails

	const code = quic.StreamErrorCode(http3.ErrCodeRequestCanceled)
	for range bulk {
		var stream *quic.Stream
		if stream, err = conn.OpenStreamSync(ctx); err != nil {
			break
		}
		stream.CancelWrite(code)
		stream.CancelRead(code)
	}
	var closed *quic.ApplicationError
	require.ErrorAs(t, err, &closed)
	assert.True(t, closed.Remote)
	assert.EqualValues(t, 1, s.Stats().RapidResets)
}
