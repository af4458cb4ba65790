package native

import "strings"

// plainParts splits a URL that is already in its normal form, as nearly every request's is, many
// times faster than the full parser. It returns nil for any other.
func plainParts(href string) []string {
	scheme, rest, _ := strings.Cut(href, "://")
	slash := strings.IndexByte(rest, '/')
	if scheme != "https" && scheme != "http" || slash < 0 {
		return nil
	}
	host := rest[:slash]
	path, query, hasQuery := strings.Cut(rest[slash:], "?")
	if !plainHost(host) || !only(rest[slash:], "-._~!$&()*+,;=:@/?%") || strings.Contains(path, "/.") || strings.Contains(path, "/%2") {
		return nil
	}
	search := ""
	if hasQuery && query != "" {
		search = rest[slash+len(path):]
	}
	return []string{href, href[:len(scheme)+1], "", "", host, host, "", path, search, ""}
}

// plainHost leaves out what could be an IPv4 address or need IDNA.
func plainHost(host string) bool {
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || strings.Contains(label, "--") || !only(label, "-") || label != strings.ToLower(label) {
			return false
		}
	}
	return host[strings.LastIndexByte(host, '.')+1] >= 'a'
}

// only reports whether text has nothing but letters, digits and the given marks.
func only(text, marks string) bool {
	for _, c := range []byte(text) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && strings.IndexByte(marks, c) < 0 {
			return false
		}
	}
	return true
}
