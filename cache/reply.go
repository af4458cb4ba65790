package cache

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

// reply is a stored head, and how this request came by it.
type reply struct {
	head   *object.Head
	now    time.Time
	status string // the parameters of Cache-Status, but for ttl
	// firstHand, unless nil, has the fields that only the request that was sent upstream gets.
	firstHand http.Header
}

// part is what a request gets of a body. A length of -1 is all of a body whose size is unknown.
type part struct {
	status               int
	offset, length, size int64
}

func (x *exchange) partOf(head *object.Head, size int64) part {
	p := part{status: head.Status, length: size, size: size}
	switch {
	case head.Status < http.StatusMultipleChoices && head.NotModified(x.r.Header):
		return part{status: http.StatusNotModified}
	case head.Status == http.StatusOK && size >= 0 && x.r.Method == http.MethodGet:
		p.offset, p.length, p.status = head.Range(x.r.Header, size)
	}
	return p
}

func (x *exchange) wantsBody(p part) bool { return p.length != 0 && x.r.Method != http.MethodHead }

func (x *exchange) sendStored(w http.ResponseWriter, body *store.Object, r reply) error {
	p := x.partOf(r.head, body.Size)
	if x.sendHead(w, r, p); !x.wantsBody(p) {
		return nil
	}
	return body.Copy(w, p.offset, p.length)
}

func (x *exchange) sendHead(w http.ResponseWriter, r reply, p part) {
	h, head := w.Header(), r.head
	var earlierCaches []string
	values := make([]string, 3, 3+len(head.Fields)) // copies, since middleware may change them in place
	for _, f := range head.Fields {
		switch {
		case f.Name == "Cache-Status":
			earlierCaches = f.Values
		case cachekey.IsTagField(f.Name) && !x.forCache, !belongs(f.Name, p.status, head.Status):
		default:
			start := len(values)
			values = append(values, f.Values...)
			splice.Set(h, f.Name, slices.Clip(values[start:]))
		}
	}
	if x.terms.SupplyLastModified && !x.forCache && head.Status == http.StatusOK && head.ETag == "" && head.LastModified == "" {
		h["Last-Modified"] = []string{head.Date}
	}

	// The three fields that differ between hits share one string.
	age := head.Age(r.now) / time.Second
	text := strconv.AppendInt(make([]byte, 0, 128), int64(age), 10)
	ageEnd := len(text)
	text = strconv.AppendInt(text, p.length, 10)
	lengthEnd := len(text)
	for _, line := range earlierCaches {
		text = append(append(text, line...), ", "...)
	}
	text = append(append(append(text, x.cache.opts.Name...), r.status...), "; ttl="...)
	all := string(strconv.AppendInt(text, int64(head.Lifetime/time.Second-age), 10))
	values[0], values[1], values[2] = all[:ageEnd], all[ageEnd:lengthEnd], all[lengthEnd:]
	h["Cache-Status"] = values[2:3:3]
	if r.firstHand == nil {
		h["Age"] = values[:1:1]
	}
	splice.Merge(h, r.firstHand)
	if p.length >= 0 && p.status != http.StatusNotModified && p.status != http.StatusNoContent {
		h["Content-Length"] = values[1:2:2]
	}
	p.describeRange(h)
	w.WriteHeader(p.status)
}

func (p part) describeRange(h http.Header) {
	switch size := p.size; p.status {
	case http.StatusPartialContent:
		h["Content-Range"] = []string{"bytes " + itoa(p.offset) + "-" + itoa(p.offset+p.length-1) + "/" + itoa(size)}
	case http.StatusRequestedRangeNotSatisfiable:
		h["Content-Range"] = []string{"bytes */" + itoa(size)}
	}
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// belongs reports whether a field of a response still holds when it is sent with another status.
func belongs(name string, sent, stored int) bool {
	switch {
	case sent == stored:
		return true
	case name == "Content-Md5", name == "Content-Digest":
		return false
	case sent == http.StatusPartialContent:
		return true
	case sent == http.StatusRequestedRangeNotSatisfiable && (name == "Expires" || strings.HasSuffix(name, "Cache-Control")):
		return false // or a careless cache would keep the error
	}
	return name != "Content-Type" && name != "Content-Length" && name != "Content-Encoding" && name != "Content-Language" && name != "Content-Range"
}

// stamp prepares a head that came from upstream just now, and is not stored, for the client.
func (x *exchange) stamp(h http.Header, status string) {
	member := x.cache.opts.Name + status
	if earlier := h["Cache-Status"]; len(earlier) > 0 {
		member = strings.Join(earlier, ", ") + ", " + member
	}
	if h["Cache-Status"] = []string{member}; !x.forCache {
		cachekey.RemoveTags(h)
	}
}

// refuse answers a request that may not wait for the origin, or no longer can.
func (x *exchange) refuse(w http.ResponseWriter, detail string) {
	w.Header().Set("Cache-Control", "no-store")
	x.stamp(w.Header(), "; detail="+detail)
	http.Error(w, "504 Gateway Timeout\nThe cache has no response for this request.", http.StatusGatewayTimeout)
}
