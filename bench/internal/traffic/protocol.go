package traffic

import (
	"net/http"
	"strings"
)

// misbehave breaks one of the conventions that rules check by counting, comparing or negating, and so have no
// pattern to sample.
func (v Visitor) misbehave(e *Exchange) {
	const form = "application/x-www-form-urlencoded"
	header := func(name string, values ...string) func() {
		return func() { e.Header.Set(name, v.Pick(values...)) }
	}
	ranges := func(count int) string { return "bytes=" + strings.Repeat("1-2,", count) + "3-4" }
	faults := []func(){
		func() { e.Method = v.Pick("PUT", "TRACE", "PROPFIND") },
		func() { e.Proto = "HTTP/4.0" },
		func() { e.Method, e.Proto = http.MethodPost, "HTTP/1.1" },
		func() { e.setBody(form, v.argument()); e.Method, e.Chunked = http.MethodGet, v.IntN(2) == 0 },
		func() { e.setBody(form, "a=%zz"+v.Word()) },
		func() { e.setBody("application/json", `{"a":`) },
		func() {
			e.setBody(v.Pick(form+"; charset=ibm037", form+"; charset=utf-8; charset=utf-8"), v.argument())
		},
		func() { e.setBody(form, v.argument()); e.Header.Add("Content-Type", form) },
		func() { e.setBody(form, "a"); e.Header.Del("Content-Type") },
		func() { e.setParts(`name="_charset_"`, "ibm037") },
		func() {
			e.setParts("name=\"a\"\r\n"+v.Pick("Content-Type: text/plain; charset=ibm037", "Content-Transfer-Encoding: 8bit"), "a")
		},
		func() { e.setParts(`name="a"; filename="it's;.txt"`, "a") },
		func() { e.Host = v.Pick("", "192.0.2.1") },
		func() { e.Target += v.Pick(".bak", ".php~", "#top", "?_method=delete", "?a=1&a=2", "?a=%25uff1c") },
		func() { e.Target += ".pdf"; e.Header.Set("Range", ranges(6+60*v.IntN(2))) },
		func() { e.Target += "?phpsessid=1"; e.Header.Set("Referer", v.URL()) },
		func() { e.Header.Del(v.Pick("User-Agent", "Accept")) },
		func() { e.Header.Set("Accept", ""); e.Header.Del(v.Pick("User-Agent", "Referer")) },
		func() { e.Header.Set("X-Up-Devcap-Post-Charset", "a"); e.Header.Set("User-Agent", "UP") },
		func() { e.Status = http.StatusInternalServerError; e.ResponseBody = "Server Error in '/' Application" },
		header("User-Agent", ""),
		header("Content-Length", "x1"),
		header("Content-Type", "text/plain", "what is this", "text/plain; x=application/json"),
		header("Range", "bytes=9-1", ranges(7)),
		header("Request-Range", "bytes=0-1"),
		header(v.Pick("Proxy", "If", "Accept-Charset"), "a"),
		header("Accept", "text/html; charset=ibm037"),
		header("Accept-Encoding", strings.Repeat("gzip, ", 20), "rot13"),
		header("Cache-Control", "whenever"),
		header("Sec-Fetch-User", "yes"),
		header("Cookie", "$Version=1"),
		header("Referer", "https://a.example/?x=a b/c*d/", "https://a.example/#a b/c*d/", "a b/c*d/"),
	}
	faults[v.IntN(len(faults))]()
}
