package tieredcache_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache"
)

func Example() {
	var (
		servers []tieredcache.Server
		all     []*tieredcache.Tiers
		sites   []http.Handler
	)
	for _, city := range []string{"porto", "lisbon"} {
		tiers, err := tieredcache.New(tieredcache.Options{Self: city + "-1", Cache: cache.Options{Secrets: [][]byte{[]byte("from your secret store")}}})
		if err != nil {
			panic(err)
		}
		defer tiers.Close()
		peers := httptest.NewServer(tiers.PeerHandler())
		defer peers.Close()
		servers, all = append(servers, tieredcache.Server{Name: city + "-1", DataCentre: city, URL: peers.URL}), append(all, tiers)
		sites = append(sites, tiers.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Println(city, "asks the origin")
			w.Header().Set("Cache-Control", "max-age=60")
		})))
	}
	for _, tiers := range all {
		// With an Address in place of Upper, the nearest would be found by measuring.
		if err := errors.Join(tiers.SetServers(servers), tiers.SetOrigins([]tieredcache.Origin{{Upper: "lisbon"}})); err != nil {
			panic(err)
		}
	}
	for _, site := range sites {
		site.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	}
	// Output: lisbon asks the origin
}
