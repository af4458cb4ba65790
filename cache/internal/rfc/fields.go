// Package rfc makes the decisions of HTTP caching (RFC 9110, 9111, 9213 and 5861). It does no I/O,
// and is handed the time.
package rfc

import (
	"iter"
	"net/http"
	"strings"
	"time"
)

// maxSeconds is where delta-seconds saturate (RFC 9111, section 1.2.2).
const maxSeconds = 1 << 31

// Items yields the non-empty members of a comma-separated field. A quoted comma separates nothing.
func Items(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for line != "" {
				end := itemEnd(line)
				if item := trim(line[:end]); item != "" && !yield(item) {
					return
				}
				line = line[min(end+1, len(line)):]
			}
		}
	}
}

func itemEnd(line string) int {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return i
		}
	}
	if comma := strings.IndexByte(line, ','); quoted && comma >= 0 {
		return comma // a stray quote must not hide a "private" after it
	}
	return len(line)
}

func trim(s string) string { return strings.Trim(s, " \t") }

// First returns the first line of a field whose name is canonical, or "".
func First(h http.Header, name string) string {
	if lines := h[name]; len(lines) > 0 {
		return lines[0]
	}
	return ""
}

// digits reads a non-negative integer, which saturates at limit.
func digits(s string, limit int64) (n int64, ok bool) {
	for i := range len(s) {
		d := int64(s[i] - '0')
		if d > 9 {
			return 0, false
		}
		if n > (limit-d)/10 {
			n = limit
		} else {
			n = n*10 + d
		}
	}
	return n, s != ""
}

func seconds(s string) (time.Duration, bool) {
	n, ok := digits(s, maxSeconds)
	return time.Duration(n) * time.Second, ok
}

// ContentLength returns the declared length, or -1.
func ContentLength(h http.Header) int64 {
	if n, ok := digits(First(h, "Content-Length"), maxOffset); ok {
		return n
	}
	return -1
}

// date reads an HTTP-date, in any case of letters (RFC 9111, section 4.2).
func date(s string) (time.Time, bool) {
	if s == "" {
		return time.Time{}, false
	}
	if t, err := time.Parse(http.TimeFormat, s); err == nil {
		return t, true
	}
	t, err := http.ParseTime(strings.ToUpper(s))
	zone, _ := t.Zone()
	return t, err == nil && (zone == "UTC" || zone == "GMT")
}

// age uses the first member of the field, and ignores an invalid one (RFC 9111, section 5.1).
// A number with parameters counts, as in a structured field, since ignoring it would serve what is too old.
func age(h http.Header) time.Duration {
	for item := range Items(h["Age"]) {
		number, _, _ := strings.Cut(item, ";")
		d, _ := seconds(number)
		return d
	}
	return 0
}

// RemoveUnstorable deletes the fields that describe one connection or one proxy (RFC 9111, section 3.1).
func RemoveUnstorable(h http.Header) {
	for name := range Items(h["Connection"]) {
		h.Del(name)
	}
	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
		"Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization",
	} {
		delete(h, name)
	}
}

// TakePersonal moves the fields that are for one visitor out of h.
func TakePersonal(h http.Header) http.Header {
	personal := http.Header{}
	for _, name := range []string{"Set-Cookie", "Set-Cookie2", "Authentication-Info"} {
		if values := h[name]; len(values) > 0 {
			personal[name] = values
		}
		delete(h, name)
	}
	return personal
}

// Update applies a 304's fields to a stored response's (RFC 9111, section 3.2), except those on
// which the stored bytes depend.
func Update(stored, notModified http.Header) {
	delete(stored, "Age")
	delete(stored, "Date")
	delete(stored, "Cache-Status")
	for name, values := range notModified {
		switch name {
		case "Content-Length", "Content-Encoding", "Content-Range", "Content-Md5", "Content-Digest", "Etag":
		default:
			if len(values) > 0 {
				stored[name] = values
			}
		}
	}
}
