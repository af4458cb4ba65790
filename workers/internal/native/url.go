package native

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/nlnwa/whatwg-url/url"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// The parser's time grows with the square of the last two, and visitors choose URLs.
const (
	maxURL       = 128 << 10 // bytes, also of a base and of each part that is set
	maxAuthority = 4 << 10
	maxSegments  = 512
)

var (
	errLongURL       = fmt.Errorf("a URL has more than %d bytes", maxURL)
	errLongAuthority = fmt.Errorf("a URL's host, user and password have more than %d bytes", maxAuthority)
	errDeepPath      = fmt.Errorf("a URL's path has more than %d segments", maxSegments)

	ignoredInURL   = strings.NewReplacer("\t", "", "\r", "", "\n", "")
	authorityOfURL = regexp.MustCompile(`(?i)^[\x00- ]*(?:(?:https?|wss?|ftp|file):|(?:[a-z0-9+.-]+:)?[/\\]{2})[/\\]*([^/?#]*)`)
)

func checkPath(path string) error {
	if strings.Count(path, "/")+strings.Count(path, `\`) > maxSegments+2 {
		return errDeepPath
	}
	return nil
}

func checkShape(text string) error {
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	if len(text) > maxAuthority {
		if match := authorityOfURL.FindStringSubmatch(ignoredInURL.Replace(text)); match != nil && len(match[1]) > maxAuthority {
			return errLongAuthority
		}
	}
	if strings.HasPrefix(text, "data:") && !strings.HasPrefix(text, "data:/") { // whose path has no segments
		return nil
	}
	return checkPath(text)
}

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
	if err := cmp.Or(checkShape(text), checkShape(base)); err != nil {
		return engine.Undefined, err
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
	const pathname = 7
	part := min(max(args[1].Int(), 1), int64(len(setters)-1))
	if part < pathname && len(text) > maxAuthority {
		err = errLongAuthority
	} else if part == pathname {
		err = checkPath(text)
	}
	if err := cmp.Or(err, checkShape(href)); err != nil {
		return engine.Undefined, err
	}
	return n.partsAfter(func() (*url.Url, error) {
		u, err := url.Parse(href)
		if err == nil {
			setters[part](u, text)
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
