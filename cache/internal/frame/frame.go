// Package frame cuts a stream into checksummed pieces. A frame is a kind, the payload's length, a
// CRC-32C of the kind and the payload, and the payload.
package frame

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/foreshore-go/foreshore/internal/codec"
)

// The kinds of frame.
const (
	Alive = 'A' // nothing yet
	Head  = 'H'
	Data  = 'D'
	End   = 'E' // the body is whole; trailers
	Abort = 'X' // the origin broke off
)

const (
	// Overhead is what a frame adds to its payload.
	Overhead = 1 + 4 + 4
	// DataBytes is the most that a Data frame is written with.
	DataBytes = 64 << 10
	maxBytes  = 1 << 20
)

// Write writes one frame.
func Write(w io.Writer, kind byte, payload []byte) error {
	prefix := append(make([]byte, 0, Overhead), kind)
	sum := codec.Checksum(codec.Checksum(0, prefix), payload)
	prefix = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(prefix, uint32(len(payload))), sum)
	if _, err := w.Write(prefix); err != nil || len(payload) == 0 {
		return err
	}
	_, err := w.Write(payload)
	return err
}

// DataWriter turns writes into Data frames.
type DataWriter struct{ Out io.Writer }

func (w DataWriter) Write(data []byte) (n int, err error) {
	for part := range slices.Chunk(data, DataBytes) {
		if err := Write(w.Out, Data, part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

// Reader reads frames from In.
type Reader struct {
	In     io.Reader
	prefix [Overhead]byte
	buffer []byte
}

// Next returns a payload that is valid until the next call. A stream never ends between frames.
func (r *Reader) Next() (kind byte, payload []byte, err error) {
	if _, err := io.ReadFull(r.In, r.prefix[:]); err != nil {
		return 0, nil, unexpected(err)
	}
	size := binary.LittleEndian.Uint32(r.prefix[1:])
	if size > maxBytes {
		return 0, nil, codec.ErrMalformed
	}
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(r.In, r.buffer); err != nil {
		return 0, nil, unexpected(err)
	}
	if codec.Checksum(codec.Checksum(0, r.prefix[:1]), r.buffer) != binary.LittleEndian.Uint32(r.prefix[5:]) {
		return 0, nil, codec.ErrMalformed
	}
	return r.prefix[0], r.buffer, nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
