package quicksilver

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// response keeps a write deadline ahead of a follower that is reading.
type response struct {
	w       io.Writer
	control *http.ResponseController

	mu      sync.Mutex
	renewed time.Time
	isOver  bool
}

func (r *response) Write(data []byte) (n int, err error) {
	for n < len(data) && err == nil {
		r.renew()
		var written int
		written, err = r.w.Write(data[n:min(len(data), n+64<<10)])
		n += written
	}
	return n, err
}

// Without deadlines, which a wrapped writer may not offer, the server's own apply.
func (r *response) renew() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); !r.isOver && now.Sub(r.renewed) > time.Second {
		r.renewed = now
		_ = r.control.SetWriteDeadline(now.Add(stallTimeout))
	}
}

// interrupt fails a write that is blocked.
func (r *response) interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isOver {
		r.isOver = true
		_ = r.control.SetWriteDeadline(time.Now())
	}
}

// finish keeps interrupt off a response that the handler has given back.
func (r *response) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isOver = true
}
