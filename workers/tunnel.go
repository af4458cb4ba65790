package workers

import (
	"io"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// splice joins the visitor to the upgraded connection that the script passed on.
func (x *exchange) splice(rw http.ResponseWriter, r *http.Request, res *response) {
	conn, buffered, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		f := &failure{cause: wire.NoResponse, detail: "the visitor's connection cannot be upgraded: " + err.Error()}
		x.worker.report(f, &x.visit)
		status, message := f.page()
		x.worker.script.ErrorPage(rw, r, status, message)
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Time{})
	res.header.Set("Connection", "Upgrade")
	res.header.Del("Content-Length")
	// A bufio.Writer keeps its first error for Flush.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = res.header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if buffered.Flush() != nil {
		return
	}
	tunnel := res.body.tunnel
	go func() {
		_, _ = io.Copy(tunnel, buffered)
		_ = tunnel.Close()
	}()
	_, _ = io.Copy(conn, tunnel)
}
