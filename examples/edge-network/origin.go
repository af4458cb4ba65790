package main

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// origin is the shop's own server.
type origin struct {
	address netip.AddrPort
	server  *http.Server
	// edition is that of the prices, and purged the last whose predecessors were purged.
	edition, purged atomic.Int64
	searches        atomic.Int64

	mu     sync.Mutex
	orders map[string]int
}

func startOrigin(host *testlab.Host) (*origin, error) {
	o := &origin{address: netip.AddrPortFrom(host.IPv4, 3000), orders: map[string]int{}}
	listener, err := host.Listen(o.address.String())
	if err != nil {
		return nil, err
	}
	const shared, private = "max-age=86400", "private, no-store"
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+productPath, func(w http.ResponseWriter, r *http.Request) { send(w, shared, page(r.URL.Path, 0)) })
	routes.HandleFunc("GET "+pricesPath, func(w http.ResponseWriter, _ *http.Request) { send(w, shared, page(pricesPath, o.edition.Load())) })
	routes.HandleFunc("GET "+accountPath, func(w http.ResponseWriter, r *http.Request) { send(w, private, page(r.URL.Path, 0)) })
	routes.HandleFunc("GET "+searchPath, func(w http.ResponseWriter, _ *http.Request) {
		o.searches.Add(1)
		send(w, private, page(searchPath, 0))
	})
	routes.HandleFunc("GET "+filmPath, func(w http.ResponseWriter, r *http.Request) {
		for piece := range slices.Chunk([]byte(page(r.URL.Path, 0)), filmSize/4) {
			send(w, private, string(piece))
			if http.NewResponseController(w).Flush() != nil || !sleep(r.Context(), 200*time.Millisecond) {
				panic(http.ErrAbortHandler)
			}
		}
	})
	routes.HandleFunc("POST "+orderPath, func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		o.orders[r.URL.Path]++
		o.mu.Unlock()
		order, _ := io.ReadAll(io.LimitReader(r.Body, 1<<16)) // the visitor notices what is missing
		send(w, private, string(order))
	})
	o.server = &http.Server{Handler: routes}
	go func() { _ = o.server.Serve(listener) }() // so do the visitors if this ends
	return o, nil
}

func send(w http.ResponseWriter, cacheControl, body string) {
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", cacheControl)
	_, _ = io.WriteString(w, body)
}

// checkOrders fails if the edge has repeated a POST.
func (o *origin) checkOrders() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for path, times := range o.orders {
		if times > 1 {
			return fmt.Errorf("%s reached the origin %d times", path, times)
		}
	}
	return nil
}

func (o *origin) close() { o.server.Close() }
