package reserve

import (
	"context"
	"fmt"
	"io"
	"time"
)

// watchdog is a context that ends when S3 has been silent for too long. A transfer may take any time.
type watchdog struct {
	context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func newWatchdog(ctx context.Context, timeout time.Duration) *watchdog {
	w := &watchdog{timeout: timeout}
	w.Context, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(timeout, func() { w.cancel(fmt.Errorf("S3 was silent for %v", timeout)) })
	return w
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *watchdog) explain(doing string, err error) error {
	if err != nil && w.Err() != nil {
		err = context.Cause(w)
	}
	return describe(doing, err)
}

// sending takes each read of an upload as a sign of life.
func (w *watchdog) sending(data io.Reader) io.Reader { return upload{data, w} }

type upload struct {
	data  io.Reader
	watch *watchdog
}

func (u upload) Read(into []byte) (int, error) {
	u.watch.timer.Reset(u.watch.timeout)
	return u.data.Read(into)
}

// receiving counts only the time within reads, and stops the watchdog on Close.
func (w *watchdog) receiving(body io.ReadCloser) io.ReadCloser {
	w.timer.Stop()
	return download{body, w}
}

type download struct {
	body  io.ReadCloser
	watch *watchdog
}

func (d download) Read(into []byte) (int, error) {
	d.watch.timer.Reset(d.watch.timeout)
	defer d.watch.timer.Stop()
	return d.body.Read(into)
}

func (d download) Close() error {
	defer d.watch.stop()
	return d.body.Close()
}
