package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/internal/codec"
)

// A file is the magic, the body in blocks that each end in a checksum, the head, and a footer.
// The head comes last so that a 304 can replace it without moving the body.
const (
	magic       = "FSCO\x01"
	blockBytes  = 64 << 10
	sumBytes    = 4
	footerBytes = 8 + 4 + sumBytes // the body's size, the head's size, the checksum
)

var errCorrupt = errors.New("the cached file is corrupt")

type block [blockBytes + sumBytes]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// seed starts a checksum, so that a block is valid in one place of one file only.
func (id fileID) seed(index int64) uint32 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], uint64(id))
	binary.LittleEndian.PutUint64(b[8:], uint64(index))
	return codec.Checksum(0, b[:])
}

// position returns where a byte of the body is in its file.
func position(offset int64) int64 { return int64(len(magic)) + offset + offset/blockBytes*sumBytes }

// headPosition allows for the last block's checksum. That block is short, and may be empty.
func headPosition(bodySize int64) int64 { return position(bodySize) + sumBytes }

// footprint is the space that a file takes, in the usual file system's units.
func footprint(bodySize int64, headSize int) int64 {
	return (headPosition(bodySize) + int64(headSize) + footerBytes + 4095) &^ 4095
}

// fileWriter appends a body to a file. Every byte is readable as soon as write returns.
type fileWriter struct {
	id   fileID
	file *os.File
	size int64
	sum  uint32 // of the unfinished block
}

func (w *fileWriter) write(data []byte) error {
	for len(data) > 0 {
		part := data[:min(int64(len(data)), blockBytes-w.size%blockBytes)]
		if _, err := w.file.Write(part); err != nil {
			return err
		}
		data, w.size, w.sum = data[len(part):], w.size+int64(len(part)), codec.Checksum(w.sum, part)
		if w.size%blockBytes == 0 {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *fileWriter) endBlock() error {
	_, err := w.file.Write(binary.LittleEndian.AppendUint32(nil, w.sum))
	w.sum = w.id.seed(w.size / blockBytes)
	return err
}

func (w *fileWriter) finish(head []byte) error {
	_, err := w.file.Write(appendTail(binary.LittleEndian.AppendUint32(nil, w.sum), w.id, w.size, head))
	return err
}

func appendTail(b []byte, id fileID, bodySize int64, head []byte) []byte {
	start := len(b)
	b = binary.LittleEndian.AppendUint64(append(b, head...), uint64(bodySize))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(head)))
	return binary.LittleEndian.AppendUint32(b, codec.Checksum(id.seed(-1), b[start:]))
}

// readHead checks all of a file but its body.
func readHead(file *os.File, id fileID) (head *object.Head, bodySize, bytes int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, 0, 0, err
	}
	start, footer := make([]byte, len(magic)), make([]byte, footerBytes)
	if !readAt(file, start, 0) || !readAt(file, footer, info.Size()-footerBytes) {
		return nil, 0, 0, errCorrupt
	}
	if err := codec.CheckMagic(start, magic); err != nil {
		return nil, 0, 0, fmt.Errorf("%w, or a later release's: %w", errCorrupt, err)
	}
	bodySize = int64(binary.LittleEndian.Uint64(footer))
	headSize := int64(binary.LittleEndian.Uint32(footer[8:]))
	if bodySize < 0 || bodySize > info.Size() || headSize > object.MaxHeadBytes || headPosition(bodySize)+headSize+footerBytes != info.Size() {
		return nil, 0, 0, errCorrupt
	}
	tail := make([]byte, headSize+footerBytes)
	if !readAt(file, tail, headPosition(bodySize)) || !intact(tail, id.seed(-1)) {
		return nil, 0, 0, errCorrupt
	}
	if head, err = object.DecodeHead(tail[:headSize]); err != nil {
		return nil, 0, 0, errCorrupt
	}
	return head, bodySize, footprint(bodySize, int(headSize)), nil
}

// readBlock returns the body from offset to the end of its block.
func readBlock(file io.ReaderAt, id fileID, bodySize, offset int64, buffer *block) ([]byte, error) {
	start := offset - offset%blockBytes
	size := min(bodySize-start, blockBytes)
	data := buffer[:size+sumBytes]
	if !readAt(file, data, position(start)) || !intact(data, id.seed(start/blockBytes)) {
		return nil, errCorrupt
	}
	return data[offset-start : size], nil
}

func readAt(file io.ReaderAt, data []byte, at int64) bool {
	n, _ := file.ReadAt(data, at)
	return n == len(data)
}

func intact(data []byte, seed uint32) bool {
	end := len(data) - sumBytes
	return codec.Checksum(seed, data[:end]) == binary.LittleEndian.Uint32(data[end:])
}
