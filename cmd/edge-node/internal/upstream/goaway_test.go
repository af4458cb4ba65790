package upstream

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// decliner is an HTTP/2 origin whose first connection reads so much of a request, and then calls decline.
type decliner struct {
	net.Listener
	after   int
	decline func(*decliner, *http2.Framer)
	once    sync.Once
	served  atomic.Int32
}

func (d *decliner) Accept() (net.Conn, error) {
	d.once.Do(d.serveFirst)
	return d.Listener.Accept()
}

func (d *decliner) serveFirst() {
	conn, err := d.Listener.Accept()
	if err != nil {
		return
	}
	_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 20})
	_ = framer.WriteWindowUpdate(0, 1<<20)
	for hasHead, got := false, 0; !hasHead || got < d.after; {
		frame, err := framer.ReadFrame()
		if err != nil {
			break
		}
		if hasHead = hasHead || frame.Header().Type == http2.FrameHeaders; frame.Header().Type == http2.FrameData {
			got += int(frame.Header().Length)
		}
	}
	d.decline(d, framer)
	_ = conn.(*net.TCPConn).CloseWrite()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // closing with unread data would reset it
		conn.Close()
	}()
}

func (d *decliner) echo(w http.ResponseWriter, r *http.Request) {
	d.served.Add(1)
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "got %s", body)
}

func (d *decliner) start(t *testing.T) Origin {
	server := httptest.NewUnstartedServer(http.HandlerFunc(d.echo))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	d.Listener, server.Listener = server.Listener, d
	server.Start()
	t.Cleanup(server.Close)
	o := at(t, server.URL)
	o.HTTP2 = true
	return o
}

func goAway(_ *decliner, f *http2.Framer) { _ = f.WriteGoAway(0, http2.ErrCodeNo, nil) }

func TestAPostThatAnHTTP2OriginDeclinesIsSentAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		size       int
		decline    func(*decliner, *http2.Framer)
		hasAnother bool
		fails      bool
	}{
		"no body":          {size: 0, decline: goAway},
		"a small body":     {size: 100, decline: goAway},
		"the largest body": {size: 64 << 10, decline: goAway},
		"too large a body": {size: 200 << 10, decline: goAway, fails: true},
		"a refused stream": {size: 100, hasAnother: true, decline: func(_ *decliner, f *http2.Framer) {
			_ = f.WriteRSTStream(1, http2.ErrCodeRefusedStream)
			goAway(nil, f)
		}},
		"an origin that stops": {size: 100, hasAnother: true, decline: func(d *decliner, f *http2.Framer) {
			d.Close()
			goAway(d, f)
		}},
		"it may have been processed": {size: 100, hasAnother: true, fails: true, decline: func(_ *decliner, f *http2.Framer) {
			_ = f.WriteGoAway(1, http2.ErrCodeNo, nil)
		}},
		"another reset": {size: 100, hasAnother: true, fails: true, decline: func(_ *decliner, f *http2.Framer) {
			_ = f.WriteRSTStream(1, http2.ErrCodeInternal)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := &decliner{after: tc.size, decline: tc.decline}
			origins := []Origin{d.start(t)}
			if tc.hasAnother {
				origins = append(origins, running(t, d.echo))
			}
			body := strings.Repeat("0123456", tc.size)[:tc.size]
			want, served := strings.TrimSpace("got "+body), 1
			if tc.fails {
				want, served = string(origin.BadResponse), 0
			}
			got := ask(build(t, Options{Origins: origins}), http.MethodPost, body)
			assert.True(t, got == want, "got %.40q", got)
			assert.EqualValues(t, served, d.served.Load())
		})
	}
}

func TestAnUploadThatIsDeclinedHalfwayArrivesWhole(t *testing.T) {
	body, client := io.Pipe()
	declined := make(chan struct{})
	d := &decliner{after: len("first "), decline: func(d *decliner, f *http2.Framer) {
		goAway(d, f)
		for frame, err := f.ReadFrame(); err == nil && frame.Header().Type != http2.FrameRSTStream; frame, err = f.ReadFrame() {
		}
		close(declined)
	}}
	b := build(t, Options{Origins: []Origin{d.start(t)}})
	go func() {
		fmt.Fprint(client, "first ")
		<-declined
		fmt.Fprint(client, "second")
		client.Close()
	}()
	w := httptest.NewRecorder()
	b.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", body))
	require.Equal(t, "got first second", w.Body.String())
}

func TestADeclinedUploadWhoseClientIsSilentEnds(t *testing.T) {
	body := &stalledBody{closed: make(chan struct{})}
	o := (&decliner{after: 1, decline: func(d *decliner, f *http2.Framer) {
		// Between two reads there would be nothing to wait for, and the request would be sent again.
		assert.Eventually(t, body.isAwaited.Load, patience, time.Millisecond)
		goAway(d, f)
	}}).start(t)
	w := httptest.NewRecorder()
	build(t, Options{Origins: []Origin{o}}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", body))
	assert.Contains(t, w.Body.String(), origin.BadResponse)
}
