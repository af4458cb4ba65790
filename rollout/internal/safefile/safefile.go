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
	"path/filepath"
	"runtime"
)

const (
	magic    = "FSRO"
	format   = 1
	overhead = len(magic) + 1 + crc32.Size
)

// ErrDamaged reports a file that is not as it was written.
var ErrDamaged = errors.New("the file is damaged")

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func seal(payload []byte) []byte {
	b := append(make([]byte, 0, len(payload)+overhead), magic...)
	b = append(append(b, format), payload...)
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

func unseal(b []byte) ([]byte, error) {
	if len(b) < overhead || !bytes.HasPrefix(b, []byte(magic)) {
		return nil, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	body, sum := b[:len(b)-crc32.Size], b[len(b)-crc32.Size:]
	if checksum(body) != binary.BigEndian.Uint32(sum) {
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
func Write(path string, payload []byte) error {
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(seal(payload))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
		return err
	}
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
