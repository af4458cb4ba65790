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
