// Package cachekey names cached responses, and matches purges against them.
package cachekey

import "strings"

// Key is a site, a scheme, a host and a target, joined by newlines, which none of them holds.
type Key string

// New joins the parts. The host must come from [Host].
func New(site, scheme, host, target string) Key {
	return Key(site + "\n" + scheme + "\n" + host + "\n" + target)
}

// Split undoes New.
func (k Key) Split() (site, scheme, host, target string) {
	site, rest, _ := strings.Cut(string(k), "\n")
	scheme, rest, _ = strings.Cut(rest, "\n")
	host, target, _ = strings.Cut(rest, "\n")
	return site, scheme, host, target
}

// Site returns the first part.
func (k Key) Site() string {
	site, _, _ := strings.Cut(string(k), "\n")
	return site
}

// URL returns the other parts, as SplitURL reads them.
func (k Key) URL() string {
	_, scheme, host, target := k.Split()
	return scheme + "://" + host + target
}

// Host returns a host in lower case, and without its scheme's default port.
func Host(scheme, host string) string {
	if scheme == "https" {
		return strings.ToLower(strings.TrimSuffix(host, ":443"))
	}
	return strings.ToLower(strings.TrimSuffix(host, ":80"))
}

// SplitURL cuts up an absolute http or https URL without changing how its target is spelt.
func SplitURL(url string) (scheme, host, target string, ok bool) {
	scheme, rest, _ := strings.Cut(url, "://")
	scheme = strings.ToLower(scheme)
	end := strings.IndexAny(rest+"/", "/?")
	host, target = rest[:end], rest[end:]
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	ok = (scheme == "http" || scheme == "https") && host != "" && !strings.Contains(host, "@") && IsPlain(url)
	return scheme, Host(scheme, host), target, ok
}

// IsPlain reports whether s has neither spaces nor control characters.
func IsPlain(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] == 0x7f {
			return false
		}
	}
	return true
}
