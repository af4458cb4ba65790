package cachekey

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/internal/codec"
)

const (
	maxPurgeItems = 10_000
	maxPurgeBytes = 512 << 10
)

// Purge has the fields of the public type.
type Purge struct {
	Site                        string
	URLs, Prefixes, Hosts, Tags []string
	Everything                  bool
}

// Selector is a Purge that is ready to be matched.
type Selector struct {
	site       string
	everything bool
	keys       map[Key]bool
	prefixes   map[string][]string // by host; sorted, and none starts with another
	hosts      map[string]bool
	tags       map[string]bool
}

// Only selects one key.
func Only(key Key) *Selector { return &Selector{site: key.Site(), keys: map[Key]bool{key: true}} }

// CheckSize refuses a purge that is empty or too large.
func (p *Purge) CheckSize() error {
	items := slices.Concat(p.URLs, p.Prefixes, p.Hosts, p.Tags)
	switch size := len(strings.Join(items, "")); {
	case len(items) == 0 && !p.Everything:
		return errors.New("the purge names nothing")
	case len(items) > maxPurgeItems || size > maxPurgeBytes:
		return fmt.Errorf("the purge has %d items in %d bytes: the limits are %d and %d", len(items), size, maxPurgeItems, maxPurgeBytes)
	}
	return nil
}

// Encode appends the purge. The formats that hold it carry its version.
func (p *Purge) Encode(e *codec.Encoder) {
	e.Text(p.Site)
	e.List(p.URLs)
	e.List(p.Prefixes)
	e.List(p.Hosts)
	e.List(p.Tags)
	e.Bool(p.Everything)
}

// DecodePurge undoes Encode.
func DecodePurge(d *codec.Decoder) Purge {
	return Purge{d.Text(), d.List(), d.List(), d.List(), d.List(), d.Bool()}
}

// Compile checks each item of a purge.
func Compile(p Purge) (*Selector, error) {
	s := &Selector{p.Site, p.Everything, map[Key]bool{}, map[string][]string{}, map[string]bool{}, map[string]bool{}}
	for i, address := range slices.Concat(p.URLs, p.Prefixes) {
		withoutFragment, _, _ := strings.Cut(address, "#")
		_, host, target, ok := SplitURL(withoutFragment)
		if !ok {
			return nil, fmt.Errorf("cannot purge %q: write a URL such as https://shop.example/a%%20b", address)
		}
		if i >= len(p.URLs) && strings.HasSuffix(target, "*") {
			return nil, fmt.Errorf("cannot purge %q: a prefix needs no * at its end", address)
		}
		// Clients send other than ASCII either as it is or escaped.
		for _, target := range []string{target, escapeNonASCII(target)} {
			if i >= len(p.URLs) {
				s.prefixes[host] = append(s.prefixes[host], target)
				continue
			}
			s.keys[New(p.Site, "http", host, target)] = true
			s.keys[New(p.Site, "https", host, target)] = true
		}
	}
	for host, list := range s.prefixes {
		s.prefixes[host] = shortest(list)
	}
	for _, host := range p.Hosts {
		if host == "" || !IsPlain(host) || strings.ContainsAny(host, "/*") {
			return nil, fmt.Errorf("cannot purge host %q: write a name such as shop.example", host)
		}
		s.hosts[hostName(strings.ToLower(host))] = true
	}
	for _, tag := range p.Tags {
		if tag == "" || strings.ContainsFunc(tag, isTagSeparator) {
			return nil, fmt.Errorf("cannot purge tag %q: a tag is not empty, and has no comma or space", tag)
		}
		s.tags[strings.ToLower(tag)] = true
	}
	return s, nil
}

// Tags returns a response's tags, sorted and in lower case.
func Tags(h http.Header) (list []string) {
	for _, line := range slices.Concat(h["Cache-Tag"], h["Surrogate-Key"]) {
		list = append(list, strings.FieldsFunc(strings.ToLower(line), isTagSeparator)...)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// IsTagField reports whether a field holds tags, which are for caches and not for clients.
func IsTagField(name string) bool { return name == "Cache-Tag" || name == "Surrogate-Key" }

// RemoveTags deletes those fields.
func RemoveTags(h http.Header) {
	delete(h, "Cache-Tag")
	delete(h, "Surrogate-Key")
}

func isTagSeparator(c rune) bool { return c == ',' || c == ' ' || c == '\t' }

func escapeNonASCII(target string) string {
	var b []byte
	for _, c := range []byte(target) {
		if c < 0x80 {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, "%%%02X", c)
		}
	}
	return string(b)
}

func shortest(prefixes []string) (kept []string) {
	slices.Sort(prefixes)
	for _, prefix := range prefixes {
		if len(kept) == 0 || !strings.HasPrefix(prefix, kept[len(kept)-1]) {
			kept = append(kept, prefix)
		}
	}
	return kept
}

func hostName(host string) string {
	return strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
}

// Keys returns the selected keys, if the selector is nothing but a list of them.
func (s *Selector) Keys() (keys map[Key]bool, only bool) {
	return s.keys, !s.everything && len(s.prefixes)+len(s.hosts)+len(s.tags) == 0
}

// DependsOnTags reports whether a response for the key could be selected by its tags.
func (s *Selector) DependsOnTags(key Key) bool {
	return key.Site() == s.site && len(s.tags) > 0
}

// Selects reports whether the purge covers a response.
func (s *Selector) Selects(key Key, tags []string) bool {
	site, _, host, target := key.Split()
	if site != s.site {
		return false
	}
	prefixes := s.prefixes[host]
	i, exact := slices.BinarySearch(prefixes, target)
	return s.everything || s.keys[key] || exact || i > 0 && strings.HasPrefix(target, prefixes[i-1]) ||
		len(s.hosts) > 0 && s.hosts[hostName(host)] ||
		slices.ContainsFunc(tags, func(tag string) bool { return s.tags[tag] })
}
