package traffic

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/texts"
)

// Visitor makes up what browsers send.
type Visitor struct{ *texts.Writer }

// NewVisitor returns a visitor. Different seeds give different requests.
func NewVisitor(seed uint64) Visitor { return Visitor{texts.New(seed)} }

func (v Visitor) key() string { return v.Several(1, 2, "_", v.Word) }

func (v Visitor) argument() string {
	return url.QueryEscape(v.key()) + "=" + url.QueryEscape(v.Field())
}

// Get is a browser's request for a page, with 14 headers, four cookies and up to three arguments.
func (v Visitor) Get() *Exchange {
	e := &Exchange{Method: http.MethodGet, Target: (&url.URL{Path: v.Path()}).EscapedPath(), Proto: "HTTP/1.1", Host: v.Host(), Status: http.StatusOK}
	if query := v.Several(0, 3, "&", v.argument); query != "" {
		e.Target += "?" + query
	}
	version := 110 + v.IntN(30)
	e.Header = http.Header{
		"User-Agent":      {v.UserAgent()},
		"Accept":          {"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
		"Accept-Language": {v.Pick("en-GB,en;q=0.9", "de-DE,de;q=0.9,en;q=0.7", "pt-BR,pt;q=0.8", "ja")},
		"Accept-Encoding": {v.Pick("gzip, deflate, br, zstd", "gzip, deflate, br")},
		"Referer":         {v.URL()},
		"Cookie": {fmt.Sprintf("session=%016x%016x; _ga=GA1.1.%d.%d; cart=%s; theme=%s",
			v.Uint64(), v.Uint64(), v.IntN(2e9), 17e8+v.IntN(1e8), v.UUID(), v.Pick("dark", "light"))},
		"Sec-Ch-Ua":                 {fmt.Sprintf(`"Chromium";v="%d", "Not A(Brand";v="24", "Google Chrome";v="%[1]d"`, version)},
		"Sec-Ch-Ua-Mobile":          {v.Pick("?0", "?1")},
		"Sec-Ch-Ua-Platform":        {v.Pick(`"Windows"`, `"macOS"`, `"Android"`)},
		"Sec-Fetch-Dest":            {"document"},
		"Sec-Fetch-Mode":            {"navigate"},
		"Sec-Fetch-Site":            {v.Pick("same-origin", "cross-site", "none")},
		"Upgrade-Insecure-Requests": {"1"},
	}
	return e
}

func (v Visitor) post(contentType, body string) *Exchange {
	e := v.Get()
	e.Method, e.Body = http.MethodPost, body
	e.Header.Set("Content-Type", contentType)
	return e
}

func joinUpTo(size int, separator string, part func() string) string {
	var joined strings.Builder
	for joined.WriteString(part()); joined.Len() < size; {
		joined.WriteString(separator + part())
	}
	return joined.String()
}

// Form is a browser's POST of a form of at least size bytes.
func (v Visitor) Form(size int) *Exchange {
	return v.post("application/x-www-form-urlencoded", joinUpTo(size, "&", v.argument))
}

// JSON is a browser's POST of a document of at least size bytes.
func (v Visitor) JSON(size int) *Exchange {
	return v.post("application/json", `{"items":[`+joinUpTo(size, ",", func() string { return v.JSONObject(2) })+"]}")
}
