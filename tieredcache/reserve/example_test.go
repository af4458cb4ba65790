package reserve_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

// Run this twice, with a bucket named edge. The cache starts empty each time, and only the first run asks the origin.
func Example() {
	store, err := reserve.New(reserve.Options{
		Endpoint: os.Getenv("S3_ENDPOINT"), Bucket: "edge", AccessKey: os.Getenv("S3_ACCESS_KEY"), SecretKey: os.Getenv("S3_SECRET_KEY"),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	c, err := cache.New(cache.Options{Reserve: store})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	origin := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("the origin is asked")
		w.Header().Set("Cache-Control", "max-age=86400")
		fmt.Fprint(w, "tide tables")
	})
	response := httptest.NewRecorder()
	c.Handler(origin).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://shop.example/tides", nil))
	fmt.Println(response.Body)
	time.Sleep(time.Second) // the copy goes to S3 in the background
}
