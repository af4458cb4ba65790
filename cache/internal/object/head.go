// Package object describes a stored response.
package object

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/codec"
)

// MaxHeadBytes is the size of the largest encoded head.
const MaxHeadBytes = 64 << 10

// Identity is what lookups and purges need to know of a response.
type Identity struct {
	Key cachekey.Key
	// Partition keeps apart responses that have the same key for a reason other than Vary.
	Partition string
	Vary      []string
	Variant   rfc.Variant
	Tags      []string
}

// Answers reports whether a request for the same key selects this response.
func (id *Identity) Answers(partition string, request http.Header) bool {
	return id.Partition == partition && id.Variant == rfc.VariantOf(id.Vary, request)
}

// Field is a header field. One without values keeps net/http from supplying it.
type Field struct {
	Name   string
	Values []string
}

// Head is a response without its body. It is immutable.
type Head struct {
	Identity
	rfc.Freshness
	Status int
	// Requested is when the fetch began.
	Requested time.Time
	// Fields are in order of name. Age and Content-Length are not among them.
	Fields []Field

	// The rest is derived from the above.
	rfc.Validators
	// Bytes estimates the memory that the head takes.
	Bytes int64
}

// NewHead describes a response, whose header must be free of personal fields. It fails if the
// response cannot be matched to requests, or its head is too large.
func NewHead(key cachekey.Key, partition string, request http.Header, r rfc.Response, f rfc.Freshness) (*Head, bool) {
	vary, ok := rfc.VaryNames(request, r.Header)
	if !ok {
		return nil, false
	}
	h := Head{
		Identity:  Identity{key, partition, vary, rfc.VariantOf(vary, request), cachekey.Tags(r.Header)},
		Freshness: f, Status: r.Status, Requested: r.Requested, Fields: FieldsOf(r.Header),
	}
	// The round trip leaves one compact copy, which pins none of the proxy's buffers.
	compact, err := DecodeHead(h.Encode())
	if err != nil {
		return nil, false
	}
	compact.Received = f.Received // with its monotonic reading
	return compact, true
}

// FieldsOf lists a header's fields for a Head.
func FieldsOf(header http.Header) []Field {
	fields := make([]Field, 0, len(header))
	for name, values := range header {
		if name != "Age" && name != "Content-Length" {
			fields = append(fields, Field{name, values})
		}
	}
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// Admits reports whether the response may answer a request that selects it.
func (h *Head) Admits(request http.Header) bool { return h.Freshness.Admits(request, h.ETag) }

// Ask makes a request conditional on the response. For what may be personal it leaves out the
// date, which a careless origin would go by.
func (h *Head) Ask(request http.Header) {
	if h.ETag != "" {
		request["If-None-Match"] = []string{h.ETag}
	}
	if h.LastModified != "" && (h.ETag == "" || h.IsShared()) {
		request["If-Modified-Since"] = []string{h.LastModified}
	}
}

// Header returns a copy of the fields.
func (h *Head) Header() http.Header {
	header := make(http.Header, len(h.Fields))
	for _, f := range h.Fields {
		header[f.Name] = slices.Clone(f.Values)
	}
	return header
}

// Encode returns the head's stored form. The formats that hold it carry its version.
func (h *Head) Encode() []byte {
	e := make(codec.Encoder, 0, 512)
	e.Text(string(h.Key))
	e.Text(h.Partition)
	e.List(h.Vary)
	e.Text(string(h.Variant[:]))
	e.List(h.Tags)
	e.Int(int64(h.Status))
	e.Time(h.Requested)
	e.Time(h.Received)
	for _, d := range h.durations() {
		e.Int(int64(*d))
	}
	e.Bool(h.NeverStale)
	e.Bool(h.Public)
	e.Int(int64(len(h.Fields)))
	for _, f := range h.Fields {
		e.Text(f.Name)
		e.List(f.Values)
	}
	return e
}

func (h *Head) durations() [4]*time.Duration {
	return [...]*time.Duration{&h.InitialAge, &h.Lifetime, &h.StaleWhileRevalidate, &h.StaleIfError}
}

// DecodeHead undoes Encode.
func DecodeHead(data []byte) (*Head, error) {
	if len(data) > MaxHeadBytes {
		return nil, codec.ErrMalformed
	}
	const headBytes, fieldBytes, stringBytes = 320, 48, 16
	d, h := codec.NewDecoder(data), new(Head)
	h.Key, h.Partition, h.Vary = cachekey.Key(d.Text()), d.Text(), d.List()
	copy(h.Variant[:], d.Text())
	h.Tags, h.Status = d.List(), int(d.Int())
	h.Requested, h.Received = d.Time(), d.Time()
	for _, duration := range h.durations() {
		*duration = time.Duration(d.Int())
	}
	h.NeverStale, h.Public = d.Bool(), d.Bool()
	h.Fields = make([]Field, d.Count())
	h.Bytes = int64(headBytes + len(data)*9/8 + stringBytes*(len(h.Vary)+len(h.Tags)))
	values := make([]string, 0, len(h.Fields)) // side by side, since every hit reads them all
	for i := range h.Fields {
		f, start := Field{Name: d.Text()}, len(values)
		for range d.Count() {
			values = append(values, d.Text())
		}
		if len(values) > start {
			f.Values = values[start:len(values):len(values)]
		}
		h.Fields[i] = f
		h.Bytes += int64(fieldBytes + stringBytes*len(f.Values))
		switch {
		case len(f.Values) == 0:
		case f.Name == "Etag":
			h.ETag = f.Values[0]
		case f.Name == "Last-Modified":
			h.LastModified = f.Values[0]
		case f.Name == "Date":
			h.Date = f.Values[0]
		}
	}
	if h.Status < 200 || h.Status > 599 {
		return nil, codec.ErrMalformed
	}
	return h, d.Finish()
}
