package cache_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cache"
)

func Example() {
	c, err := cache.New(cache.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	version := 0
	handler := c.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		version++
		w.Header().Set("Cache-Control", "max-age=60")
		w.Header().Set("Cache-Tag", "prices")
		fmt.Fprintln(w, "version", version)
	}))
	visit := func() {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Print(w.Body)
	}
	visit()
	visit()
	if _, err := c.Purge(context.Background(), cache.Purge{Tags: []string{"prices"}}); err != nil {
		panic(err)
	}
	visit()
	// Output:
	// version 1
	// version 1
	// version 2
}

func ExamplePolicy() {
	c, err := cache.New(cache.Options{Policy: func(r *http.Request) cache.Policy {
		if strings.HasPrefix(r.URL.Path, "/static/") {
			return cache.Policy{Target: r.URL.EscapedPath(), Lifetime: time.Hour} // whatever the query
		}
		_, err := r.Cookie("session")
		return cache.Policy{Bypass: err == nil}
	}})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	handler := c.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("the origin is asked for", r.URL)
	}))
	for _, target := range []string{"/static/a.css?utm=1", "/static/a.css?utm=2"} {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
	}
	// Output: the origin is asked for /static/a.css
}
