// Package coding converts bodies between the content codings that scripts never see.
package coding

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
)

// Coding is a Content-Encoding.
type Coding int

// The codings. One that is not known counts as Identity: its bytes are left as they are.
const (
	Identity Coding = iota
	Gzip
	Brotli
)

// Of returns a message's coding.
func Of(h http.Header) Coding {
	if values := h["Content-Encoding"]; len(values) == 1 {
		return named(values[0])
	}
	return Identity
}

func named(name string) Coding {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "gzip":
		return Gzip
	case "br":
		return Brotli
	}
	return Identity
}

// AcceptOnlyKnown takes out of Accept-Encoding what Decode could not undo.
func AcceptOnlyKnown(h http.Header) {
	values := h["Accept-Encoding"]
	if values == nil {
		return
	}
	var kept []string
	for member := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name, _, _ := strings.Cut(member, ";"); named(name) != Identity {
			kept = append(kept, strings.TrimSpace(member))
		}
	}
	if kept == nil {
		kept = []string{"identity"}
	}
	h["Accept-Encoding"] = []string{strings.Join(kept, ", ")}
}

// Encoder takes plain bytes. Closing it does not close what it writes to.
type Encoder interface {
	io.WriteCloser
	Flush() error
}

// Encode returns a fast encoder with a small window: its work is not charged to the script.
func (c Coding) Encode(to io.Writer) Encoder {
	switch c {
	case Gzip:
		w, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
		return w
	case Brotli:
		return brotli.NewWriterOptions(to, brotli.WriterOptions{Quality: 2, LGWin: 17})
	}
	return plain{to}
}

type plain struct{ io.Writer }

func (plain) Flush() error { return nil }
func (plain) Close() error { return nil }
