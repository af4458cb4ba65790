package native

import (
	"fmt"
	"strings"

	"github.com/nlnwa/whatwg-url/url"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// maxURL bounds a URL, its base and each part that is set, in bytes.
const maxURL = 128 << 10

var errLongURL = fmt.Errorf("a URL has more than %d bytes", maxURL)

func (n natives) urlText(v engine.Value) (text string, err error) {
	n.WithBytes(v, func(data []byte) {
		if len(data) > maxURL {
			err = errLongURL
		} else {
			text = string(data)
		}
	})
	return text, err
}

// The parts of a URL, in the order that url.js expects.
func partsOf(u *url.Url) []string {
	if path := u.Pathname(); strings.HasPrefix(path, "/") && strings.Contains(path, "^") {
		u.SetPathname(strings.ReplaceAll(path, "^", "%5E")) // as the standard now has it
	}
	return []string{u.Href(false), u.Protocol(), u.Username(), u.Password(), u.Host(), u.Hostname(), u.Port(), u.Pathname(), u.Search(), u.Hash()}
}

var setters = []func(*url.Url, string){
	1: (*url.Url).SetProtocol, (*url.Url).SetUsername, (*url.Url).SetPassword, (*url.Url).SetHost, (*url.Url).SetHostname,
	(*url.Url).SetPort, (*url.Url).SetPathname, (*url.Url).SetSearch, (*url.Url).SetHash,
}

// parseURL is parseURL(text, base). It returns the parts, or undefined.
func (n natives) parseURL(args *engine.Arguments) (engine.Value, error) {
	text, err := n.urlText(args[0])
	if err != nil {
		return engine.Undefined, err
	}
	base, err := n.urlText(args[1])
	if err != nil || base == "" && args[1].IsString() {
		return engine.Undefined, err
	}
	if base == "" {
		if parts := plainParts(text); parts != nil {
			return n.NewStrings(parts), nil
		}
	}
	return n.partsAfter(func() (*url.Url, error) { return url.ParseRef(base, text) }), nil
}

// changeURL is changeURL(href, part, text). It returns the new parts, or undefined.
func (n natives) changeURL(args *engine.Arguments) (engine.Value, error) {
	href, err := n.urlText(args[0])
	if err != nil {
		return engine.Undefined, err
	}
	text, err := n.urlText(args[2])
	if err != nil {
		return engine.Undefined, err
	}
	return n.partsAfter(func() (*url.Url, error) {
		u, err := url.Parse(href)
		if err == nil {
			setters[min(max(args[1].Int(), 1), int64(len(setters)-1))](u, text)
		}
		return u, err
	}), nil
}

func (n natives) partsAfter(parse func() (*url.Url, error)) engine.Value {
	var parts []string
	func() {
		defer func() { _ = recover() }() // a fault in the parser is not worth a sandbox
		if u, err := parse(); err == nil {
			parts = partsOf(u)
		}
	}()
	if parts == nil {
		return engine.Undefined
	}
	return n.NewStrings(parts)
}
