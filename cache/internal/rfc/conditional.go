package rfc

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

const maxOffset = 1 << 62

// Validators are the fields of a response that conditions are held against.
type Validators struct {
	ETag, LastModified, Date string
}

// ValidatorsOf reads a response's fields.
func ValidatorsOf(h http.Header) Validators {
	return Validators{First(h, "Etag"), First(h, "Last-Modified"), First(h, "Date")}
}

// ConfirmedBy reports whether a 304 is about this response (RFC 9111, section 4.3.4).
func (v *Validators) ConfirmedBy(notModified http.Header) bool {
	other := ValidatorsOf(notModified)
	if other.ETag != "" && v.ETag != "" {
		return opaque(other.ETag) == opaque(v.ETag)
	}
	theirs, dated := date(other.LastModified)
	ours, known := date(v.LastModified)
	return !dated || !known || theirs.Equal(ours)
}

func opaque(etag string) string { return strings.TrimPrefix(etag, "W/") }

// NotModified reports whether the client has this response already (RFC 9111, section 4.3.2).
func (v *Validators) NotModified(request http.Header) bool {
	if lines := request["If-None-Match"]; len(lines) > 0 {
		for item := range Items(lines) {
			if item == "*" || v.ETag != "" && opaque(item) == opaque(v.ETag) {
				return true
			}
		}
		return false
	}
	lines := request["If-Modified-Since"]
	if len(lines) != 1 {
		return false
	}
	since, asked := date(lines[0])
	modified, known := date(cmp.Or(v.LastModified, v.Date))
	return asked && known && !modified.After(since)
}

// allowsRange evaluates If-Range, which needs a strong validator (RFC 9110, section 13.1.5).
func (v *Validators) allowsRange(request http.Header) bool {
	condition := First(request, "If-Range")
	if condition == "" || condition[0] == '"' {
		return condition == "" || condition == v.ETag
	}
	modified, known := date(v.LastModified)
	sent, dated := date(v.Date)
	return condition == v.LastModified && known && dated && sent.Sub(modified) >= time.Second
}

// Range returns the part of a body of the given size that a request asks for, and the status
// to send: 206, 416, or 200 for a Range that is absent, invalid or has several parts.
func (v *Validators) Range(request http.Header, size int64) (start, length int64, status int) {
	lines := request["Range"]
	if len(lines) != 1 || size == 0 || !v.allowsRange(request) {
		return 0, size, http.StatusOK
	}
	unit, spec, _ := strings.Cut(lines[0], "=")
	from, to, dashed := strings.Cut(trim(spec), "-")
	first, hasFirst := digits(from, maxOffset)
	last, hasLast := digits(to, maxOffset)
	switch {
	case !dashed || !strings.EqualFold(unit, "bytes"):
		return 0, size, http.StatusOK
	case from == "" && hasLast:
		first, last = max(size-last, 0), size
	case hasFirst && to == "":
		last = size
	case !hasFirst || !hasLast || last < first:
		return 0, size, http.StatusOK
	}
	if first >= size {
		return 0, 0, http.StatusRequestedRangeNotSatisfiable
	}
	return first, min(last, size-1) - first + 1, http.StatusPartialContent
}
