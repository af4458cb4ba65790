// Package safefile keeps small files that are replaced whole and checked when read.
//
// A file is "FSRO", a format byte, the payload, and a CRC-32C of all that.
package safefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/foreshore-go/foreshore/internal/atomicfile"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const (
	magic    = "FSRO"
	format   = 1
	overhead = len(magic) + 1 + crc32.Size
)

// ErrDamaged reports a file that is not as it was written.
var ErrDamaged = errors.New("the file is damaged")

func seal(payload []byte) []byte {
	b := append(make([]byte, 0, len(payload)+overhead), magic...)
	b = append(append(b, format), payload...)
	return binary.BigEndian.AppendUint32(b, codec.Checksum(0, b))
}

func unseal(b []byte) ([]byte, error) {
	if len(b) < overhead || !bytes.HasPrefix(b, []byte(magic)) {
		return nil, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	body, sum := b[:len(b)-crc32.Size], b[len(b)-crc32.Size:]
	if codec.Checksum(0, body) != binary.BigEndian.Uint32(sum) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	if found := body[len(magic)]; found != format {
		return nil, fmt.Errorf("the file has format %d, and this release reads only %d", found, format)
	}
	return body[len(magic)+1:], nil
}

// Read returns a file's payload, which may have up to limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b, err := io.ReadAll(io.LimitReader(file, limit+int64(overhead)))
	if err != nil {
		return nil, err
	}
	payload, err := unseal(b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return payload, nil
}

// Write replaces a file so that a crash leaves the old one or the new. Writers of one path must take turns.
func Write(path string, payload []byte) error { return atomicfile.Write(path, seal(payload)) }
