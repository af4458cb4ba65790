package workers

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// An upload is the visitor's body, which net/http takes back when the handler returns. Its methods
// accept nil, for a request without one.
type upload struct {
	from                               io.ReadCloser
	touched, reading, finished, sealed atomic.Bool
}

var errUploadGone = errors.New("the request's body cannot be read after the response has been sent")

func (u *upload) Read(p []byte) (int, error) {
	u.touched.Store(true)
	u.reading.Store(true)
	defer u.reading.Store(false)
	if u.finished.Load() {
		return 0, io.EOF
	}
	if u.sealed.Load() {
		return 0, errUploadGone
	}
	n, err := u.from.Read(p)
	u.finished.Store(errors.Is(err, io.EOF))
	return n, err
}

// Close leaves the body to the server.
func (u *upload) Close() error { return nil }

func (u *upload) seal() {
	if u != nil {
		u.sealed.Store(true)
	}
}

// reclaim takes the body from the script, and reports whether it is still whole.
func (u *upload) reclaim() bool {
	u.seal()
	return u == nil || !u.touched.Load()
}

// abandon lets a response go out while the script waits for more of the body. On a connection that
// it means to keep, net/http would first wait for that read.
func (u *upload) abandon(rw http.ResponseWriter, r *http.Request) {
	if u.seal(); u != nil && u.reading.Load() && r.ProtoMajor == 1 {
		rw.Header().Set("Connection", "close")
	}
}

func (u *upload) unfinished() bool { return u != nil && !u.finished.Load() }
