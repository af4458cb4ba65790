// Package archive is the form in which a reserve holds a response: the magic, a frame with the
// body's size and the head, and frames of the body.
package archive

import (
	"bytes"
	"errors"
	"io"

	"github.com/foreshore-go/foreshore/cache/internal/frame"
	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const magic = "FSCA\x01"

// ErrReceiver reports that Copy's writer failed, and not the archive.
var ErrReceiver = errors.New("the receiver broke off")

// CopyFunc writes a part of a body.
type CopyFunc func(w io.Writer, offset, length int64) error

// Pack returns a response's archive, which is made as it is read, and its size.
func Pack(head *object.Head, bodySize int64, body CopyFunc) (io.Reader, int64) {
	p := &packer{size: bodySize, body: body}
	var e codec.Encoder
	e.Int(bodySize)
	e.Text(string(head.Encode()))
	p.ready.WriteString(magic)
	_ = frame.Write(&p.ready, frame.Head, e) // a buffer does not fail
	return p, int64(p.ready.Len()) + bodySize + (bodySize+frame.DataBytes-1)/frame.DataBytes*frame.Overhead
}

type packer struct {
	body         CopyFunc
	offset, size int64
	part, ready  bytes.Buffer
}

func (p *packer) Read(into []byte) (int, error) {
	if p.ready.Len() == 0 && p.offset < p.size {
		length := min(frame.DataBytes, p.size-p.offset)
		p.part.Reset()
		if err := p.body(&p.part, p.offset, length); err != nil {
			return 0, err
		}
		p.offset += length
		_ = frame.Write(&p.ready, frame.Data, p.part.Bytes())
	}
	return p.ready.Read(into)
}

// Packed is an archived response whose body is yet to be read.
type Packed struct {
	Head   *object.Head
	Size   int64
	frames frame.Reader
}

// Unpack reads the head.
func Unpack(in io.Reader) (*Packed, error) {
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(in, start); err != nil {
		return nil, err
	}
	if err := codec.CheckMagic(start, magic); err != nil {
		return nil, err
	}
	p := &Packed{frames: frame.Reader{In: in}}
	kind, payload, err := p.frames.Next()
	if err != nil {
		return nil, err
	}
	d := codec.NewDecoder(payload)
	p.Size = d.Int()
	p.Head, err = object.DecodeHead([]byte(d.Text()))
	if err != nil || d.Finish() != nil || kind != frame.Head || p.Size < 0 {
		return nil, codec.ErrMalformed
	}
	return p, nil
}

// Copy writes the body. No corrupt byte is written.
func (p *Packed) Copy(w io.Writer) error {
	for left := p.Size; left > 0; {
		kind, payload, err := p.frames.Next()
		if err != nil {
			return err
		}
		if left -= int64(len(payload)); kind != frame.Data || left < 0 {
			return codec.ErrMalformed
		}
		if _, err := w.Write(payload); err != nil {
			return ErrReceiver
		}
	}
	return nil
}
