package reserve_test

import (
	"log"
	"net/http"
	"os"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

func Example() {
	store, err := reserve.New(reserve.Options{
		Endpoint: "http://127.0.0.1:8333", Bucket: "edge", AccessKey: os.Getenv("S3_ACCESS_KEY"), SecretKey: os.Getenv("S3_SECRET_KEY"),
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
	http.Handle("/", c.Handler(http.FileServer(http.Dir("public"))))
}
