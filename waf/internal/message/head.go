package message

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/waf/internal/body"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

func (m *Message) make(c Collection) {
	switch c {
	case QueryArgs:
		var err error
		if m.lists[c], err = body.AppendForm(m.lists[c], m.Value(Query), &m.Arena, m.Site.Limits.Values); err != nil {
			m.faults[c] = TooManyValues
		}
	case Headers:
		m.makeHeaders()
	case Cookies:
		m.makeCookies()
	case Country:
		if code := m.Geo().Country; code != "" {
			m.add(c, "COUNTRY_CODE", code)
		}
	case Continent:
		if code := m.Geo().Continent; code != "" {
			m.add(c, "COUNTRY_CONTINENT", code)
		}
	case ResponseHeaders:
	default:
		m.set(c, m.scalar(c))
	}
}

func (m *Message) scalar(c Collection) string {
	r := m.Request
	switch c {
	case Method:
		return cmp.Or(r.Method, http.MethodGet)
	case Protocol:
		return r.Proto
	case RawTarget:
		if r.RequestURI == "" { // a client's request
			return r.URL.RequestURI()
		}
		return r.RequestURI
	case Target:
		return m.withQuery(r.URL.EscapedPath())
	case NormalTarget:
		return m.withQuery((&url.URL{Path: canonical.Path(r.URL.Path)}).EscapedPath())
	case Line:
		return m.Arena.Join(m.Value(Method), " ", m.Value(RawTarget), " ", r.Proto)
	case Path:
		return cmp.Or(r.URL.Path, r.URL.Opaque)
	case Basename:
		path := m.Value(Path)
		return cmp.Or(path[strings.LastIndexAny(path, `/\`)+1:], path)
	case Query:
		// net/http leaves a fragment in the query, and an origin may too, so it stays in view.
		return r.URL.RawQuery
	case Host:
		return canonical.Host(r.Host)
	case Scheme:
		return m.Site.Trusted.Scheme(r)
	case ClientAddress:
		mark := m.Arena.Mark()
		m.Arena.Buf = m.Client().AppendTo(m.Arena.Buf)
		return m.Arena.Since(mark)
	case ClientPort:
		_, port, _ := net.SplitHostPort(r.RemoteAddr)
		return port
	case ServerAddress, ServerPort:
		return serverEnd(r, c)
	case UniqueID:
		return rand.Text()
	}
	return ""
}

func serverEnd(r *http.Request, c Collection) string {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !ok {
		return ""
	}
	host, port, _ := net.SplitHostPort(local.String())
	if c == ServerPort {
		return port
	}
	return host
}

func (m *Message) withQuery(path string) string {
	if u := m.Request.URL; u.RawQuery != "" || u.ForceQuery {
		return m.Arena.Join(path, "?", u.RawQuery)
	}
	return path
}

// makeHeaders puts back those that net/http moves to fields of their own.
func (m *Message) makeHeaders() {
	r := m.Request
	if r.Host != "" {
		m.add(Headers, "Host", r.Host)
	}
	for _, coding := range r.TransferEncoding {
		m.add(Headers, "Transfer-Encoding", coding)
	}
	if r.ContentLength > 0 && len(r.TransferEncoding) == 0 && r.Header["Content-Length"] == nil {
		m.add(Headers, "Content-Length", m.Arena.Int(r.ContentLength))
	}
	m.addHeaders(Headers, r.Header)
}

// addHeaders sorts them, since the order of a map would make a verdict vary.
func (m *Message) addHeaders(c Collection, header http.Header) {
	for name, values := range header {
		if name == "Host" && c == Headers && m.Request.Host != "" {
			continue
		}
		for _, value := range values {
			m.add(c, name, value)
		}
	}
	slices.SortStableFunc(m.lists[c], func(a, b text.Pair) int { return strings.Compare(a.Key, b.Key) })
}

// makeCookies keeps every cookie as it was sent, where net/http drops those that it finds invalid.
func (m *Message) makeCookies() {
	const spaces = " \t\n\v\f\r"
	for _, header := range m.Request.Header["Cookie"] {
		for cookie := range strings.SplitSeq(header, ";") {
			name, value, _ := strings.Cut(cookie, "=")
			if name, value = strings.Trim(name, spaces), strings.Trim(value, spaces); name != "" || value != "" {
				m.add(Cookies, name, value)
			}
		}
	}
}

// SetResponse makes the head of the response known.
func (m *Message) SetResponse(status int, header http.Header, mediaType string) {
	m.made |= 1 << ResponseHeaders
	m.addHeaders(ResponseHeaders, header)
	m.set(ResponseStatus, m.Arena.Int(int64(status)))
	m.set(ResponseType, mediaType)
}

// SetResponseBody makes the start of the response's body known. It must not change until Reset.
func (m *Message) SetResponseBody(content []byte) { m.set(ResponseBody, text.String(content)) }
