package origin

import (
	"iter"
	"net/textproto"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/foreshore-go/foreshore/internal/clientip"
)

// role says what becomes of a request's field.
type role int

const (
	endToEnd   role = iota
	proxyClaim      // passes only from a trusted proxy
	withheld        // dropped, or written afresh
)

func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	}
	return false
}

func roleOf(name string) role {
	name = textproto.CanonicalMIMEHeaderKey(name) // a handler may have set the map directly
	// CGI and its heirs read X_Real_IP as X-Real-IP.
	if strings.IndexByte(name, '_') >= 0 {
		if roleOf(strings.ReplaceAll(name, "_", "-")) != endToEnd {
			return withheld
		}
		return endToEnd
	}
	switch name {
	case "Host", "Content-Length", "Trailer", "Expect", "Cdn-Loop",
		"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip",
		"Proxy": // CGI would make it HTTP_PROXY
		return withheld
	}
	switch claim := clientip.ClaimOf(name); {
	case isHopByHop(name):
		return withheld
	case claim == clientip.AddressClaim, claim == clientip.URLClaim:
		return proxyClaim
	}
	return endToEnd
}

// mayTrail reports whether a field may follow a body. Some servers merge trailers into the header.
func mayTrail(name string) bool {
	return roleOf(name) == endToEnd && httpguts.ValidTrailerHeader(name)
}

// listItems yields the non-empty items of a field that is a comma-separated list.
func listItems(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for item := range strings.SplitSeq(line, ",") {
				if item = trimSpace(item); item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

func hasItem(lines []string, want string) bool {
	for item := range listItems(lines) {
		if len(item) == len(want) && strings.EqualFold(item, want) {
			return true
		}
	}
	return false
}

// isShortList reports whether a Connection field is cheap enough to hold against every other field.
func isShortList(lines []string) bool {
	const maxLength = 512
	length := 0
	for _, line := range lines {
		length += len(line) + 1
	}
	return length <= maxLength
}

func trimSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}
