package upstream

import (
	"bufio"
	"errors"
	"hash/crc32"
	"maps"
	"net"
	"net/http"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

var errDiffers = errors.New("an origin broke off a response, and this one's is not the same")

// reply is the client's response, across tries. If an origin breaks off, the next starts from the
// beginning, and what the client has already is compared and dropped. So the client gets exactly one
// origin's body, or an error.
type reply struct {
	balancer *Balancer
	out      http.ResponseWriter
	// header is out's until the client has a head. before is what it held at first.
	header, before http.Header
	isRepeatable   bool
	page           page

	from    *member
	head    summary // this try's
	got     progress
	differs bool

	sent    summary // the client's
	written progress
}

// summary is what two origins' heads must agree on.
type summary struct {
	status                                                   int
	length, kind, encoding, contentRange, etag, lastModified string
}

type progress struct {
	bytes int64
	sum   uint32
}

func (p *progress) add(data []byte) {
	p.bytes, p.sum = p.bytes+int64(len(data)), crc32.Update(p.sum, crc32.IEEETable, data)
}

func newReply(b *Balancer, w http.ResponseWriter, r *http.Request) *reply {
	out := &reply{balancer: b, out: w, header: w.Header(), isRepeatable: origin.IsRepeatable(r), page: pageOf(r)}
	if len(out.header) > 0 {
		out.before = maps.Clone(out.header)
	}
	return out
}

func (w *reply) Header() http.Header         { return w.header }
func (w *reply) Unwrap() http.ResponseWriter { return w.out }
func (w *reply) hasBegun() bool              { return w.sent.status != 0 }

func (w *reply) WriteHeader(status int) {
	if status < http.StatusOK {
		if !w.hasBegun() {
			w.out.WriteHeader(status)
		}
		return
	}
	w.noteHead(status)
	w.differs = w.hasBegun() && w.head != w.sent
}

func (w *reply) noteHead(status int) {
	h := w.header
	w.head = summary{status, h.Get("Content-Length"), h.Get("Content-Type"), h.Get("Content-Encoding"), h.Get("Content-Range"), h.Get("Etag"), h.Get("Last-Modified")}
	if w.balancer.noteAnswer(w.from, w.page, status); w.balancer.opts.Cookie != "" {
		h[ServedByField] = w.from.tags[:1:1]
	}
}

func (w *reply) begin() {
	if !w.hasBegun() {
		w.sent = w.head
		w.out.WriteHeader(w.head.status)
	}
}

func (w *reply) Write(data []byte) (int, error) {
	if w.begin(); !w.isRepeatable {
		return w.out.Write(data)
	}
	repeated := min(int64(len(data)), w.written.bytes-w.got.bytes)
	w.got.add(data[:repeated])
	if w.differs = w.differs || w.got.bytes == w.written.bytes && w.got != w.written; w.differs {
		return 0, errDiffers
	}
	rest := data[repeated:]
	if len(rest) == 0 {
		return len(data), nil
	}
	w.got.add(rest)
	w.written = w.got
	n, err := w.out.Write(rest)
	return int(repeated) + n, err
}

// FlushError holds back a head whose body is of known length and yet to come. Until the client has
// it, any other origin's answer will do.
func (w *reply) FlushError() error {
	if w.isRepeatable && !w.hasBegun() && w.head.length != "" {
		return nil
	}
	w.begin()
	return http.NewResponseController(w.out).Flush()
}

func (w *reply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.hasBegun() {
		return nil, nil, errDiffers
	}
	w.noteHead(http.StatusSwitchingProtocols)
	conn, buffered, err := http.NewResponseController(w.out).Hijack()
	if err == nil {
		w.sent = w.head
	}
	return conn, buffered, err
}

// finish ends a try that the origin saw through.
func (w *reply) finish() {
	w.begin()
	if w.differs = w.differs || w.got != w.written; w.differs {
		return
	}
	for name, values := range w.header {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			w.out.Header()[name] = values
		}
	}
}

func (w *reply) mayRepeat(failure *origin.Failure) bool {
	switch {
	case w.differs:
		return false
	case failure.Unsent:
		return true
	case !w.isRepeatable || !failure.IsOriginsFault():
		return false
	}
	// Events do not come twice, and a stream that fell silent has had its time.
	return !w.hasBegun() || failure.Cause == origin.BadResponse && !strings.HasPrefix(w.sent.kind, "text/event-stream")
}

// restart forgets a try that failed.
func (w *reply) restart() {
	if w.head, w.got = (summary{}), (progress{}); w.hasBegun() {
		w.header = http.Header{}
	} else {
		clear(w.header)
	}
	maps.Copy(w.header, w.before)
}
