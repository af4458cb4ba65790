// Command tieredcache runs three data centres on loopback, which find the one nearest to the origin and fetch through it.
//
// To add a reserve, set S3_ENDPOINT, S3_BUCKET, S3_ACCESS_KEY and S3_SECRET_KEY. Once a run has stayed long enough
// for its upload, later ones need no origin.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

func main() {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("the origin is asked")
		w.Header().Set("Cache-Control", "max-age=86400")
	}))
	defer origin.Close()
	address := origin.Listener.Addr().String()
	shared := cache.Options{Secrets: [][]byte{[]byte(rand.Text())}}
	if endpoint := os.Getenv("S3_ENDPOINT"); endpoint != "" {
		store, err := reserve.New(reserve.Options{
			Endpoint: endpoint, Bucket: os.Getenv("S3_BUCKET"), AccessKey: os.Getenv("S3_ACCESS_KEY"), SecretKey: os.Getenv("S3_SECRET_KEY"),
		})
		check(err)
		defer store.Close()
		shared.Reserve = store
	}

	var (
		servers  []tieredcache.Server
		all      []*tieredcache.Tiers
		handlers []http.Handler
	)
	for i, city := range []string{"chennai", "porto", "lisbon"} {
		shared.Name = city
		tiers, err := tieredcache.New(tieredcache.Options{Self: city + "-1", Cache: shared,
			Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
				time.Sleep([]time.Duration{160, 40, 5}[i] * time.Millisecond) // in place of distance
				return new(net.Dialer).DialContext(ctx, network, address)
			}})
		check(err)
		defer tiers.Close()
		peers := httptest.NewServer(tiers.PeerHandler())
		defer peers.Close()
		servers = append(servers, tieredcache.Server{Name: city + "-1", DataCentre: city, URL: peers.URL})
		all, handlers = append(all, tiers), append(handlers, tiers.Handler(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})))
	}
	for _, tiers := range all {
		check(errors.Join(tiers.SetServers(servers), tiers.SetOrigins([]tieredcache.Origin{{Address: address}})))
	}
	for i, tiers := range all {
		for tiers.Stats().Routes[0].Upper == "" {
			time.Sleep(100 * time.Millisecond)
		}
		response := httptest.NewRecorder()
		handlers[i].ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/tumbler.jpg", nil))
		fmt.Printf("%s, whose upper tier is %s: %s\n", servers[i].DataCentre, tiers.Stats().Routes[0].Upper, response.Header().Get("Cache-Status"))
		time.Sleep(200 * time.Millisecond) // closing would cancel an upload to the reserve
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
