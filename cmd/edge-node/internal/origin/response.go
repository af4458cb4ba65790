package origin

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"
)

const maxInterimResponses = 32

type buffer [32 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }

// awaitResponse passes interim responses on, and returns the head of the final one.
func (x *exchange) awaitResponse() (*responseHead, error) {
	c := x.conn
	if _, err := c.reader.Peek(1); errors.Is(err, io.EOF) {
		return nil, errors.New("the origin closed the connection without answering")
	} else if err != nil {
		return nil, err
	}
	c.answered = true
	for range maxInterimResponses {
		block, err := readBlock(c.reader, &c.scratch)
		if err == nil {
			err = c.head.parse(block)
		}
		if err != nil {
			return nil, err
		}
		if c.head.status >= http.StatusOK || c.head.status == http.StatusSwitchingProtocols {
			return &c.head, nil
		}
		if c.head.status != http.StatusContinue && x.r.ProtoAtLeast(1, 1) {
			x.relayInterim(&c.head)
		}
	}
	return nil, errors.New("the origin sent too many 1xx responses")
}

func (x *exchange) relayInterim(head *responseHead) {
	header := x.w.Header()
	forFinal := header.Clone()
	head.copyTo(header)
	x.w.WriteHeader(head.status)
	clear(header)
	maps.Copy(header, forFinal)
}

func (x *exchange) begin(head *responseHead) {
	header := x.w.Header()
	head.copyTo(header)
	if _, typed := header["Content-Type"]; !typed {
		header["Content-Type"] = nil // or the server would guess one
	}
	x.begun = true
	x.w.WriteHeader(head.status)
}

// relay sends the final response to the client.
func (x *exchange) relay(head *responseHead) *Failure {
	if x.upload != nil {
		x.upload.noteResponse()
	}
	x.begin(head)

	var failure *Failure
	switch reader := x.conn.reader; {
	case head.status == http.StatusNoContent || head.status == http.StatusNotModified:
	case x.r.Method == http.MethodHead:
		if head.length < 0 {
			failure = x.flush() // or the server would declare a length of 0
		}
	case head.length == inChunks:
		if failure = x.stream(httputil.NewChunkedReader(reader), head.length); failure == nil {
			failure = x.relayTrailer()
		}
	case head.length == untilClose:
		return x.stream(reader, head.length)
	case head.length <= int64(reader.Buffered()):
		body, _ := reader.Peek(int(head.length))
		failure = x.write(body)
		_, _ = reader.Discard(len(body))
	default:
		failure = x.stream(io.LimitReader(reader, head.length), head.length)
	}
	x.reusable, x.conn.reuseWithin = failure == nil && head.keepAlive, head.reuseWithin
	return failure
}

// stream copies a body, and flushes before each wait for the origin.
func (x *exchange) stream(body io.Reader, length int64) *Failure {
	buffer := getBuffer()
	defer buffers.Put(buffer)
	x.conn.watch()
	for copied := int64(0); copied != length; {
		if copied > 0 || x.conn.reader.Buffered() == 0 {
			if failure := x.flush(); failure != nil {
				return failure
			}
		}
		x.conn.lastUsed = time.Now()
		x.conn.readBy(x.conn.lastUsed.Add(x.proxy.opts.StreamTimeout))
		n, err := body.Read(buffer[:])
		copied += int64(n)
		if failure := x.write(buffer[:n]); failure != nil {
			return failure
		}
		if err == io.EOF && copied >= length {
			break
		} else if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return x.brokenOff(err)
		}
	}
	return nil
}

func (x *exchange) brokenOff(err error) *Failure {
	failure := x.explain(err)
	x.flush() // so that the client sees a cut-off response, and does not retry as if it had none
	return failure
}

func (x *exchange) relayTrailer() *Failure {
	if x.conn.reader.Buffered() == 0 {
		x.flush() // a failure shows in the next write
	}
	block, err := readBlock(x.conn.reader, &x.conn.scratch)
	if err != nil {
		return x.brokenOff(err)
	}
	fields, err := appendParsedFields(nil, block)
	if err != nil {
		return x.brokenOff(err)
	}
	return x.sendTrailer(fields)
}

func (x *exchange) sendTrailer(fields []field) *Failure {
	if len(fields) == 0 {
		return nil
	}
	// A short body that is still unflushed would be given a length, which leaves no place for trailers.
	failure := x.flush()
	header := x.w.Header()
	for _, f := range fields {
		if mayTrail(f.name) {
			key := http.TrailerPrefix + f.name
			header[key] = append(header[key], f.value)
		}
	}
	return failure
}

func (x *exchange) write(data []byte) *Failure {
	if len(data) == 0 {
		return nil
	}
	if _, err := x.w.Write(data); err != nil {
		return &Failure{Cause: ClientGone}
	}
	return nil
}

func (x *exchange) flush() *Failure {
	if err := http.NewResponseController(x.w).Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return &Failure{Cause: ClientGone}
	}
	return nil
}
