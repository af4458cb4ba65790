// Package codec holds the primitives of stored and wire formats: varints, and strings
// and lists that start with their length.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"time"
)

// ErrMalformed reports data that no encoder wrote.
var ErrMalformed = errors.New("malformed data")

// Checksum continues a CRC-32C.
func Checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// Encoder is a buffer to append values to.
type Encoder []byte

// Int appends a zigzag varint.
func (e *Encoder) Int(n int64) { *e = binary.AppendVarint(*e, n) }

// Bool appends 0 or 1.
func (e *Encoder) Bool(b bool) {
	if b {
		e.Int(1)
	} else {
		e.Int(0)
	}
}

// Time appends Unix nanoseconds, or 0 for the zero time.
func (e *Encoder) Time(t time.Time) {
	if t.IsZero() {
		e.Int(0)
	} else {
		e.Int(t.UnixNano())
	}
}

// Text appends a string.
func (e *Encoder) Text(s string) {
	e.Int(int64(len(s)))
	*e = append(*e, s...)
}

// List appends a list of strings.
func (e *Encoder) List(list []string) {
	e.Int(int64(len(list)))
	for _, s := range list {
		e.Text(s)
	}
}

// Header appends fields in the order of their names.
func (e *Encoder) Header(h http.Header) {
	e.Int(int64(len(h)))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		e.Text(name)
		e.List(h[name])
	}
}

// Decoder reads what an Encoder wrote. After a fault it returns zeros, and Finish reports it.
// The strings that it returns share one copy of the data.
type Decoder struct {
	rest   string
	failed bool
}

// NewDecoder copies data.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: string(data)} }

// Int reads a zigzag varint.
func (d *Decoder) Int() int64 {
	n, size := binary.Varint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// Bool reads a flag.
func (d *Decoder) Bool() bool { return d.Int() != 0 }

// Time reads a time.
func (d *Decoder) Time() time.Time {
	if n := d.Int(); n != 0 {
		return time.Unix(0, n)
	}
	return time.Time{}
}

// Count reads a length, which cannot exceed the bytes that are left.
func (d *Decoder) Count() int {
	n := d.Int()
	if n < 0 || n > int64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

// Text reads a string.
func (d *Decoder) Text() string {
	n := d.Count()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

// List reads a list of strings, which is nil if empty.
func (d *Decoder) List() []string {
	n := d.Count()
	if n == 0 {
		return nil
	}
	list := make([]string, n)
	for i := range list {
		list[i] = d.Text()
	}
	return list
}

// Header reads fields.
func (d *Decoder) Header() http.Header {
	h := http.Header{}
	for range d.Count() {
		name := d.Text()
		h[name] = d.List()
	}
	return h
}

// Finish returns ErrMalformed unless the data was read exactly to its end.
func (d *Decoder) Finish() error {
	if d.failed || d.rest != "" {
		return ErrMalformed
	}
	return nil
}

func (d *Decoder) fail() { d.rest, d.failed = "", true }

// CheckMagic compares the start of some data with a magic whose last byte is a version.
func CheckMagic(start []byte, magic string) error {
	switch last := len(magic) - 1; {
	case len(start) != len(magic) || string(start[:last]) != magic[:last]:
		return ErrMalformed
	case start[last] != magic[last]:
		return fmt.Errorf("it has version %d, and this release reads %d", start[last], magic[last])
	}
	return nil
}
