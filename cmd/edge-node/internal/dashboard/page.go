package dashboard

import (
	"embed"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"

	"github.com/foreshore-go/foreshore/internal/canonical"
)

//go:embed page
var page embed.FS

// With Trusted Types and no policy, the browser refuses every way of turning a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not ask the system, which on Windows may call a script plain text.
var contentTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // fails only if the caller has left
}

// ownHosts are the names that the page may be opened by, besides any IP address. Another name
// may be one that a stranger has pointed here, to give their own page this one's origin.
type ownHosts []string

func newOwnHosts(nodeName, address string) ownHosts {
	configured, _, _ := net.SplitHostPort(address) // it has been listened on
	return ownHosts{"localhost", canonical.Host(nodeName), canonical.Host(configured)}
}

func (own ownHosts) has(authority string) bool {
	host := canonical.Host(authority)
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && slices.Contains(own, host)
}

func (own ownHosts) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		h.Set("Connection", "close") // only a holder of the token may keep one of the listener's few connections
		if !own.has(r.Host) {
			http.Error(w, "The dashboard does not answer to this host name. Open it by an IP address, by localhost, "+
				"by the node's name, or by the host in node.admin.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
