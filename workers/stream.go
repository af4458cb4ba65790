package workers

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

var errUnfinished = errors.New("the script did not finish its body")

// A stream is a body that the script writes, one piece at a time and no faster than it is read.
type stream struct {
	exchange *exchange
	from     *io.PipeReader
	to       *io.PipeWriter
	writing  bool // guarded by exchange.mu
}

func (x *exchange) openStream(m *wire.Message) (*body, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.scriptRunning || x.streams[m.Body] != nil || len(x.streams) > x.worker.script.Limits.Subrequests {
		return nil, errBodyGone
	}
	if x.streams == nil {
		x.streams = map[int64]*stream{}
	}
	s := &stream{exchange: x}
	s.from, s.to = io.Pipe()
	x.streams[m.Body] = s
	return &body{reader: s, length: m.Length}, nil
}

func (s *stream) Read(p []byte) (int, error) {
	x := s.exchange
	defer time.AfterFunc(x.worker.script.Limits.WallTime, func() { x.cancelScript(x.outOfTime("write more of a body")) }).Stop()
	return s.from.Read(p)
}

func (s *stream) Close() error {
	return s.from.CloseWithError(errors.New("the body's reader has gone"))
}

// close ends the stream from the script's side. Only the first call counts.
func (s *stream) close(err error) { _ = s.to.CloseWithError(err) }

func (x *exchange) prepareWrite(m *wire.Message) (operation, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := x.streams[m.Body]
	if s == nil || s.writing {
		return nil, errBodyGone
	}
	s.writing = true
	return func(context.Context) (*wire.Message, error) {
		_, err := s.to.Write(m.Data)
		x.mu.Lock()
		s.writing = false
		x.mu.Unlock()
		return &wire.Message{}, err
	}, nil
}

func (x *exchange) endStream(m *wire.Message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if s := x.streams[m.Body]; s != nil && len(m.Texts) == 0 {
		s.close(nil)
	} else if s != nil {
		s.close(errUnfinished)
	}
}
