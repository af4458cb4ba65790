package cache

import (
	"bufio"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
)

// So many keys whose responses could not be stored are remembered for so long, and nobody waits on them.
const (
	maxUnstorable  = 32 << 10
	unstorableTime = 2 * time.Minute
)

// bypass gives the request to the next handler of this server, as it came.
func (x *exchange) bypass(w http.ResponseWriter, reason string) {
	x.cache.counters.passed.Add(1)
	watched := &watcher{ResponseWriter: w, x: *x, reason: reason, onHead: (*exchange).invalidateAfter}
	defer watched.noteHead(http.StatusOK) // also after a panic, which leaves the outcome unknown
	x.next.ServeHTTP(watched, x.r)
}

// pass sends the request upstream with its own conditions and range, and stores nothing.
func (x *exchange) pass(w http.ResponseWriter, reason string, onHead func(*exchange, int, http.Header)) {
	x.cache.counters.passed.Add(1)
	watched := &watcher{ResponseWriter: w, x: *x, reason: reason, onHead: onHead}
	x.forward(watched, x.r, x.hops(), x.forCache, x.next.ServeHTTP)
	watched.noteHead(http.StatusOK)
}

// passMarked passes a request for what lately could not be stored, and looks at whether that is still so.
func (x *exchange) passMarked(w http.ResponseWriter, reason string) {
	x.pass(w, reason, func(x *exchange, status int, h http.Header) {
		now, size := time.Now(), rfc.ContentLength(h)
		switch status {
		case http.StatusPartialContent:
			_, total, _ := strings.Cut(rfc.First(h, "Content-Range"), "/")
			size, _ = strconv.ParseInt(total, 10, 64)
			status = http.StatusOK
		case http.StatusNotModified:
			status = http.StatusOK
		}
		_, storable := rfc.Assess(x.r.Header, rfc.Response{Status: status, Header: h, Requested: now, Received: now}, x.terms.Overrides)
		if storable && x.cache.store.Fits(size) {
			if _, storable = rfc.VaryNames(nil, h); storable {
				x.cache.unstorable.Clear(x.markKey(), now)
				return
			}
		}
		x.cache.unstorable.Set(x.markKey(), now)
	})
}

func (x *exchange) isMarked() bool { return x.cache.unstorable.Has(x.markKey(), time.Now()) }

// markKey tells apart the requests whose responses may differ in whether they can be stored.
func (x *exchange) markKey() string {
	key := string(x.terms.Key) + x.partition
	if x.isAuthorised() {
		key += "\n"
	}
	if x.vary != nil {
		variant := rfc.VariantOf(x.vary, x.r.Header)
		key += string(variant[:])
	}
	return key
}

func (x *exchange) isAuthorised() bool { return len(x.r.Header["Authorization"]) > 0 }

// watcher sees the head of a response that passes, just before the client does.
type watcher struct {
	http.ResponseWriter
	x      exchange
	reason string
	onHead func(x *exchange, status int, h http.Header) // may be nil
	seen   bool
}

func (w *watcher) noteHead(status int) {
	if w.seen || status < http.StatusOK {
		return
	}
	if w.seen = true; w.onHead != nil {
		w.onHead(&w.x, status, w.Header())
	}
	w.x.stamp(w.Header(), "; fwd="+w.reason)
}

func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watcher) WriteHeader(status int) {
	w.noteHead(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(data []byte) (int, error) {
	w.noteHead(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *watcher) Flush() { _ = w.FlushError() }

func (w *watcher) FlushError() error {
	w.noteHead(http.StatusOK)
	return splice.Flush(w.ResponseWriter)
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
