package native

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// encode is encode(string), which returns an ArrayBuffer of UTF-8.
func (n natives) encode(args *engine.Arguments) (buffer engine.Value, err error) {
	n.WithBytes(args[0], func(text []byte) { buffer = n.NewBuffer(text) })
	return buffer, nil
}

// latin1 is latin1(string). It returns an ArrayBuffer with a byte for each character, or undefined.
func (n natives) latin1(args *engine.Arguments) (engine.Value, error) {
	buffer := engine.Undefined
	n.WithBytes(args[0], func(text []byte) {
		if data, err := n.convert(text, charmap.ISO8859_1.NewEncoder()); err == nil {
			buffer = n.NewBuffer(data)
		}
	})
	return buffer, nil
}

var encodings = map[string]encoding.Encoding{
	"utf-8":    unicode.UTF8,
	"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"latin1":   charmap.ISO8859_1, // each byte as the character of that number
}

// decode is decode(bytes, encoding, fatal). It leaves a byte-order mark in.
func (n natives) decode(args *engine.Arguments) (text engine.Value, err error) {
	name, fatal := n.String(args[1]), args[2].Int() != 0
	from := encodings[name]
	if from == nil {
		return text, fmt.Errorf("the encoding %.40q is not supported", name)
	}
	n.WithBytes(args[0], func(data []byte) {
		if name != "utf-8" || !utf8.Valid(data) {
			data, err = n.toUTF8(data, from, fatal)
		}
		if err == nil {
			text = n.NewString(unsafe.String(unsafe.SliceData(data), len(data))) // which copies it
		}
	})
	return text, err
}

var errInvalidText = errors.New("the bytes are not valid in their encoding")

func (n natives) toUTF8(data []byte, from encoding.Encoding, fatal bool) ([]byte, error) {
	if fatal && from == unicode.UTF8 {
		return nil, errInvalidText
	}
	text, err := n.convert(data, from.NewDecoder())
	if err == nil && fatal && bytes.ContainsRune(text, utf8.RuneError) {
		// Only what had nothing replaced comes back the same.
		if back, err := n.convert(text, from.NewEncoder()); err != nil || !bytes.Equal(back, data) {
			return nil, errInvalidText
		}
	}
	return text, err
}

// convert works in pieces, so that the script's limits hold here too.
func (n natives) convert(data []byte, how transform.Transformer) ([]byte, error) {
	const piece = 256 << 10
	var converted []byte
	for {
		if err := n.Stopped(); err != nil {
			return nil, err
		}
		if int64(len(converted)) > n.Room() {
			return nil, n.Exhaust()
		}
		converted = slices.Grow(converted, min(len(data), piece)+2*utf8.UTFMax)
		space := converted[len(converted):cap(converted)]
		written, read, err := how.Transform(space[:min(len(space), piece)], data, true)
		converted, data = converted[:len(converted)+written], data[read:]
		if !errors.Is(err, transform.ErrShortDst) {
			return converted, err
		}
	}
}
