package workers

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// appendFields appends names, in lower case, and values in turn.
func appendFields(texts []string, h http.Header) []string {
	for name, values := range h {
		name = strings.ToLower(name)
		for _, value := range values {
			texts = append(texts, name, value)
		}
	}
	return texts
}

// fieldLines returns a request's names, in lower case, and values on lines in turn. As one text
// they cost a script that never looks at them next to nothing.
func fieldLines(r *http.Request) []byte {
	size := len("host\n") + len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + 2
		}
	}
	lines := appendLine(append(make([]byte, 0, size), "host"...), r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			start := len(lines)
			lines = appendLine(lines, name)
			for i, c := range lines[start:] {
				if 'A' <= c && c <= 'Z' {
					lines[start+i] = c + 'a' - 'A'
				}
			}
			lines = appendLine(lines, value)
		}
	}
	return lines
}

// A server lets no line break into a field, but a handler in front might.
func appendLine(lines []byte, text string) []byte {
	return append(append(lines, '\n'), strings.ReplaceAll(text, "\n", " ")...)
}

// parseFields checks a script's fields, and drops those that describe one connection.
func parseFields(texts []string) (http.Header, error) {
	h := make(http.Header, len(texts)/2)
	for i := 0; i+1 < len(texts); i += 2 {
		name, value := texts[i], texts[i+1]
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %q has an invalid name or value", name)
		}
		switch name = http.CanonicalHeaderKey(name); name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Host", "Expect":
		case "Te":
			if httpguts.HeaderValuesContainsToken([]string{value}, "trailers") {
				h[name] = []string{"trailers"}
			}
		default:
			h[name] = append(h[name], value)
		}
	}
	return h, nil
}
