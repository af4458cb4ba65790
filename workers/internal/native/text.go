package native

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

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
		if data, err := charmap.ISO8859_1.NewEncoder().Bytes(text); err == nil {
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
			data, err = convert(data, from, fatal)
		}
		if err == nil {
			text = n.NewString(unsafe.String(unsafe.SliceData(data), len(data))) // which copies it
		}
	})
	return text, err
}

func convert(data []byte, from encoding.Encoding, fatal bool) ([]byte, error) {
	text, err := from.NewDecoder().Bytes(data)
	if err == nil && fatal {
		// Only what had nothing replaced comes back the same.
		if back, err := from.NewEncoder().Bytes(text); err != nil || !bytes.Equal(back, data) {
			return nil, errors.New("the bytes are not valid in their encoding")
		}
	}
	return text, err
}
