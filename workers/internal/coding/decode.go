package coding

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"

	"github.com/andybalholm/brotli"
	"golang.org/x/sync/semaphore"
)

// Windows is the memory that Brotli decoders may have together. A body of a few bytes can ask for 16 MiB.
type Windows struct{ free *semaphore.Weighted }

// NewWindows takes a size of at least 32 MiB.
func NewWindows(size int64) *Windows { return &Windows{semaphore.NewWeighted(size)} }

// Decode returns the plain bytes. Its first read waits for a window, which it keeps until the body
// ends, it is closed or ctx ends. Closing it closes from.
func (w *Windows) Decode(ctx context.Context, c Coding, from io.ReadCloser) io.ReadCloser {
	if c == Identity {
		return from
	}
	ctx, release := context.WithCancel(ctx)
	return &decoder{windows: w, ctx: ctx, release: release, coding: c, from: from}
}

type decoder struct {
	windows *Windows
	ctx     context.Context
	release context.CancelFunc
	coding  Coding
	from    io.ReadCloser
	plain   io.Reader
	err     error
}

func (d *decoder) Read(p []byte) (n int, err error) {
	if d.plain == nil && d.err == nil {
		d.plain, d.err = d.open()
	}
	if d.err == nil {
		n, d.err = d.plain.Read(p)
	}
	if d.err != nil {
		d.plain = nil
		d.release()
	}
	return n, d.err
}

func (d *decoder) open() (io.Reader, error) {
	from := bufio.NewReader(d.from)
	if d.coding == Gzip {
		return gzip.NewReader(from)
	}
	first, err := from.Peek(1)
	if err != nil {
		return nil, err
	}
	const tables = 256 << 10
	size := windowSize(first[0]) + tables
	if err := d.windows.free.Acquire(d.ctx, size); err != nil {
		return nil, err
	}
	context.AfterFunc(d.ctx, func() { d.windows.free.Release(size) })
	return brotli.NewReader(from), nil
}

// windowSize is at least what a stream's first byte asks for (RFC 7932, section 9.1).
func windowSize(first byte) int64 {
	if first&1 == 0 {
		return 1 << 16
	}
	return 1 << (17 + first>>1&7)
}

func (d *decoder) Close() error {
	d.release()
	return d.from.Close()
}
