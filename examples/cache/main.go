// Command cache puts a cache before a slow handler, and sends it a crowd, a range and a purge.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cache"
)

func main() {
	c, err := cache.New(cache.Options{MemoryBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	handler := c.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("the origin is asked")
		time.Sleep(100 * time.Millisecond)
		w.Header().Set("Cache-Control", "max-age=60")
		w.Header().Set("Cache-Tag", "tides")
		fmt.Fprint(w, "high water at 06:12")
	}))
	visit := func(header http.Header) {
		request, response := httptest.NewRequest(http.MethodGet, "/tides", nil), httptest.NewRecorder()
		request.Header = header
		handler.ServeHTTP(response, request)
		fmt.Printf("  %d %-22q %s\n", response.Code, response.Body, response.Header().Get("Cache-Status"))
	}

	var crowd sync.WaitGroup
	for range 3 {
		crowd.Go(func() { visit(http.Header{}) })
	}
	crowd.Wait()
	visit(http.Header{"Range": {"bytes=-5"}})
	count, err := c.Purge(context.Background(), cache.Purge{Tags: []string{"tides"}})
	fmt.Println("purged:", count, err)
	visit(http.Header{})
}
