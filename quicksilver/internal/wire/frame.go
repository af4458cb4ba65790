// Package wire is the stream between stores, which is also the format of a backup.
package wire

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Kind says what a frame holds.
type Kind byte

// A stream is a Status, then perhaps a snapshot, then Entries and further Statuses. A snapshot is a
// Summary, Items, Entries and an End.
const (
	KindStatus Kind = iota + 1
	KindEntries
	KindSummary
	KindItems
	KindEnd
)

// A frame is its kind, the payload's length, a CRC-32C of those two, the payload, and a tag. The tag is
// an HMAC of the frame's number in the stream and all that, so frames cannot be dropped or moved.
// Without the CRC, a damaged length would leave the reader waiting for bytes that never come.
const (
	headerBytes = 1 + 4 + 4
	tagBytes    = 16
	maxPayload  = record.MaxEntryBytes + 1<<20
)

type signer struct {
	mac    hash.Hash
	frames uint64
	buffer [sha256.Size]byte
}

func (s *signer) start(header []byte) {
	s.mac.Reset()
	s.mac.Write(binary.BigEndian.AppendUint64(s.buffer[:0], s.frames))
	s.mac.Write(header)
	s.frames++
}

func (s *signer) tag() []byte { return s.mac.Sum(s.buffer[:0])[:tagBytes] }

// Writer writes frames, in several writes each, so it should be given a buffered writer.
type Writer struct {
	w io.Writer
	signer
}

// NewWriter signs with key.
func NewWriter(w io.Writer, key []byte) *Writer {
	return &Writer{w, signer{mac: hmac.New(sha256.New, key)}}
}

// Write writes one frame, whose payload is the parts together.
func (w *Writer) Write(kind Kind, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	header := binary.BigEndian.AppendUint32(append(make([]byte, 0, headerBytes), byte(kind)), uint32(size))
	header = binary.BigEndian.AppendUint32(header, codec.Checksum(0, header))
	w.start(header)
	_, err := w.w.Write(header)
	for _, part := range parts {
		if err == nil {
			w.mac.Write(part)
			_, err = w.w.Write(part)
		}
	}
	if err == nil {
		_, err = w.w.Write(w.tag())
	}
	return err
}

// WriteEntries writes as many frames as it takes, with each entry after its length.
func (w *Writer) WriteEntries(entries []*record.Entry) error {
	const frameBytes = 128 << 10
	var parts [][]byte
	size := 0
	for i, entry := range entries {
		parts = append(parts, binary.BigEndian.AppendUint32(nil, uint32(len(entry.Raw))), entry.Raw)
		if size += len(entry.Raw); size >= frameBytes || i == len(entries)-1 {
			if err := w.Write(KindEntries, parts...); err != nil {
				return err
			}
			parts, size = parts[:0], 0
		}
	}
	return nil
}

// Reader reads frames.
type Reader struct {
	r *bufio.Reader
	signer
	header  [headerBytes]byte
	payload []byte
}

// NewReader accepts frames signed with key.
func NewReader(r io.Reader, key []byte) *Reader {
	return &Reader{r: bufio.NewReader(r), signer: signer{mac: hmac.New(sha256.New, key)}}
}

// Next returns a frame, whose payload is valid until the next call. It returns io.EOF only between frames.
func (r *Reader) Next() (Kind, []byte, error) {
	header := r.header[:]
	if _, err := io.ReadFull(r.r, header); err != nil {
		return 0, nil, err
	}
	size := int(binary.BigEndian.Uint32(header[1:]))
	if binary.BigEndian.Uint32(header[5:]) != codec.Checksum(0, header[:5]) || size < 0 || size > maxPayload {
		return 0, nil, fmt.Errorf("%w: the header of frame %d is damaged", record.ErrCorrupt, r.frames)
	}
	// One large batch should not cost its memory for as long as the stream lasts.
	if need := size + tagBytes; cap(r.payload) < need || cap(r.payload) > 4*need+4<<10 {
		r.payload = make([]byte, need+need/8)
	}
	frame := r.payload[:size+tagBytes]
	if _, err := io.ReadFull(r.r, frame); errors.Is(err, io.EOF) {
		return 0, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, nil, err
	}
	r.start(header)
	r.mac.Write(frame[:size])
	if !hmac.Equal(r.tag(), frame[size:]) {
		return 0, nil, fmt.Errorf("%w: frame %d does not match its tag", record.ErrCorrupt, r.frames-1)
	}
	return Kind(header[0]), frame[:size], nil
}

// DecodeEntries checks and copies the entries in a frame.
func DecodeEntries(payload []byte) (entries []*record.Entry, err error) {
	for len(payload) > 0 {
		if len(payload) < 4 || uint64(binary.BigEndian.Uint32(payload)) > uint64(len(payload)-4) {
			return nil, fmt.Errorf("%w: a frame of entries is malformed", record.ErrCorrupt)
		}
		raw := make([]byte, binary.BigEndian.Uint32(payload))
		payload = payload[4+copy(raw, payload[4:]):]
		entry, err := record.DecodeEntry(raw)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
