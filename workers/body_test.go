package workers_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

func serve(t *testing.T, script workers.Script, next http.HandlerFunc) (*fixture, *httptest.Server) {
	f := newFixture(t, workers.Options{})
	server := httptest.NewServer(f.load(script).Handler(next))
	t.Cleanup(server.Close)
	return f, server
}

func echo(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	_, _ = io.Copy(w, r.Body)
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func digestOf(t *testing.T, r io.Reader) []byte {
	h := sha256.New()
	_, err := io.Copy(h, r)
	require.NoError(t, err)
	return h.Sum(nil)
}

func TestBodiesFarLargerThanTheHeapPassThrough(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		size   int64
		cpu    time.Duration // too little to touch the bytes, where it should not
	}{
		"unread":    {`return fetch(request)`, 64 << 20, 50 * time.Millisecond},
		"rewrapped": {`const r = await fetch(request.url, { method: "POST", body: request.body }); return new Response(r.body, r)`, 64 << 20, 50 * time.Millisecond},
		"piped": {`const r = await fetch(request.url, { method: "POST", body: request.body.pipeThrough(new TransformStream()) });
			return new Response(r.body.pipeThrough(new IdentityTransformStream()))`, 16 << 20, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			_, server := serve(t, workers.Script{Source: handling(c.script), Limits: workers.Limits{MemoryBytes: 2 << 20, CPUTime: c.cpu}}, echo)
			res, err := server.Client().Post(server.URL, "application/octet-stream", noise(c.size))
			require.NoError(t, err)
			defer res.Body.Close()
			require.Equal(t, 200, res.StatusCode)
			assert.Equal(t, digestOf(t, noise(c.size)), digestOf(t, res.Body))
		})
	}
}

func TestEachPieceReachesTheVisitorBeforeTheNextExists(t *testing.T) {
	for _, script := range []string{`return fetch(request)`, `return new Response((await fetch(request)).body.pipeThrough(new TransformStream()))`} {
		originLeft := make(chan struct{})
		_, server := serve(t, workers.Script{Source: handling(script)}, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "first\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			close(originLeft)
		})
		res, err := server.Client().Get(server.URL)
		require.NoError(t, err)
		line, err := bufio.NewReader(res.Body).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "first\n", line)
		require.NoError(t, res.Body.Close())
		select {
		case <-originLeft:
		case <-time.After(20 * time.Second):
			t.Fatalf("the origin's request outlived the visitor of %s", script)
		}
	}
}

func TestABodyThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	for _, ending := range []string{`c.error(new Error("spilt"))`, `{ for (;;); }`, `new Promise(() => {})`} {
		_, server := serve(t, workers.Script{Limits: workers.Limits{CPUTime: 500 * time.Millisecond}, Source: handling(`
			return new Response(new ReadableStream({ start: (c) => c.enqueue(new Uint8Array(10)), pull: (c) => ` + ending + ` }, { highWaterMark: 0 }))`)}, nil)
		res, err := server.Client().Get(server.URL)
		if err == nil {
			_, err = io.ReadAll(res.Body)
			require.NoError(t, res.Body.Close())
		}
		assert.Error(t, err, ending)
	}
}

func TestAStalledUploadDoesNotHoldBackTheAnswer(t *testing.T) {
	_, server := serve(t, workers.Script{Source: handling(`await request.text()`), Limits: workers.Limits{WallTime: time.Second}}, nil)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 10\r\n\r\nhalf")
	require.NoError(t, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, http.StatusGatewayTimeout, res.StatusCode)
}

func TestACompressedBodyIsPlainToTheScriptAndUntouchedIfUnread(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	packer.Comment = "as the origin made it"
	_, _ = io.WriteString(packer, "low tide")
	require.NoError(t, packer.Close())
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: handling(`
		const r = await fetch(request);
		return request.url.endsWith("/read") ? new Response((await r.text()).toUpperCase(), r) : r`)})
	visit := func(path string) *bytes.Buffer {
		r, recorder := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		r.Header.Set("Accept-Encoding", "gzip")
		w.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packed.Bytes())
		})).ServeHTTP(recorder, r)
		assert.Equal(t, "gzip", recorder.Header().Get("Content-Encoding"))
		return recorder.Body
	}
	assert.Equal(t, packed.Bytes(), visit("/unread").Bytes())
	unpacker, err := gzip.NewReader(visit("/read"))
	require.NoError(t, err)
	text, err := io.ReadAll(unpacker)
	require.NoError(t, err)
	assert.Equal(t, "LOW TIDE", string(text))
}

func TestAnUpgradedConnectionPassesThrough(t *testing.T) {
	_, server := serve(t, workers.Script{Source: handling(`const r = await fetch(request); return new Response(r.body, r)`)}, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		_, _ = io.WriteString(conn, strings.ToUpper(line))
	})
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"shout"}}
	res, err := server.Client().Do(r)
	require.NoError(t, err)
	defer res.Body.Close()
	require.Equal(t, http.StatusSwitchingProtocols, res.StatusCode)
	_, err = io.WriteString(res.Body.(io.Writer), "ahoy\n")
	require.NoError(t, err)
	reply, _ := io.ReadAll(res.Body)
	assert.Equal(t, "AHOY\n", string(reply))
}

func TestAScriptCannotForgeTheFramingOfItsResponse(t *testing.T) {
	_, server := serve(t, workers.Script{Source: handling(`
		if (request.url.endsWith("/split")) { // past the check in Headers
			RegExp.prototype.test = function (text) { return !this.source.includes("\\r") };
			return new Response("", { headers: { a: "1\r\nset-cookie: stolen" } });
		}
		return new Response("four", { headers: { "content-length": "2", "transfer-encoding": "chunked" } })`)}, nil)
	res, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.EqualValues(t, 4, res.ContentLength)
	res, err = server.Client().Get(server.URL + "/split")
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, 500, res.StatusCode)
	assert.Empty(t, res.Cookies())
}
