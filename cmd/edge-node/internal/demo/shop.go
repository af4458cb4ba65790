package demo

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const pageHead = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>The Tide Shop</title>
<style>body { font: 1.1rem/1.5 system-ui; max-width: 32rem; margin: 3rem auto; padding: 0 1rem }</style>
<h1>The Tide Shop</h1>
`

const productPage = pageHead + `<h2>Bucket, 3.00</h2>
<p>Give your postcode for a delivery date.</p>
<form><label>Postcode <input name="postcode" placeholder="ZE1 0AA"></label> <button>Save</button></form>
</html>
`

const frontPage = pageHead + `<p>This page came to you through edge-node.</p>
<ul><li><a href="/bucket">Bucket</a>, 3.00</li><li>Spade, 2.50</li><li>Tide table, 1.20</li></ul>
</html>
`

const (
	picture      = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10"><path d="M1 3h8l-1 6H2z" fill="teal"/></svg>`
	password     = "spade"
	pictureDelay = 200 * time.Millisecond
)

// shop is the origin: an ordinary web server that knows nothing of the node.
type shop struct {
	address         string
	server          *http.Server
	routes          *http.ServeMux
	pictureRequests atomic.Int64
	productRequests atomic.Int64
}

func openShop() (*shop, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening the shop: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, frontPage)
	})
	routes.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("password") != password {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s := &shop{routes: routes, address: listener.Addr().String(), server: &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}}
	routes.HandleFunc("GET /bucket.svg", func(w http.ResponseWriter, _ *http.Request) {
		s.pictureRequests.Add(1)
		time.Sleep(pictureDelay)
		w.Header().Set("Content-Type", "image/svg+xml")
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Cache-Tag", "bucket")
		_, _ = io.WriteString(w, picture)
	})
	routes.HandleFunc("GET /bucket", func(w http.ResponseWriter, _ *http.Request) {
		s.productRequests.Add(1)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "max-age=0, s-maxage=3600")
		_, _ = io.WriteString(w, productPage)
	})
	go func() { _ = s.server.Serve(listener) }() // ends with close
	return s, nil
}

func (s *shop) close() { _ = s.server.Close() }

// stock adds the pages that made-up visitors ask for, each of which takes the shop a few milliseconds.
func (s *shop) stock() {
	for route, caching := range map[string]string{
		"GET /products": "max-age=30", "GET /products/": "max-age=600", "GET /images/": "max-age=3600", "GET /static/": "max-age=3600",
		"GET /search": "no-store", "POST /cart": "no-store",
	} {
		s.routes.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(5*time.Millisecond + rand.N(25*time.Millisecond))
			w.Header().Set("Cache-Control", caching)
			_, _ = io.WriteString(w, frontPage)
		})
	}
}
