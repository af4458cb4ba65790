package quicksilver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/foreshore-go/foreshore/quicksilver"
)

func Example() {
	ctx, token := context.Background(), "a secret of at least 16 bytes"
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	root, err := quicksilver.Open(filepath.Join(dir, "root"), quicksilver.Options{Token: token})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(root.Handler())
	defer server.Close()
	defer root.Close()

	replica, err := quicksilver.Open(filepath.Join(dir, "replica"), quicksilver.Options{Token: token, Upstreams: []string{server.URL}})
	if err != nil {
		log.Fatal(err)
	}
	defer replica.Close()

	pos, err := root.Write(ctx, quicksilver.Put("shop/waf", []byte("block")), quicksilver.Delete("shop/old"))
	if err != nil {
		log.Fatal(err)
	}
	if err := replica.WaitFor(ctx, pos); err != nil {
		log.Fatal(err)
	}
	value, err := replica.Get(ctx, "shop/waf")
	fmt.Println(pos.Sequence, string(value), err)

	_, err = root.Write(ctx, quicksilver.IfValue("shop/waf", []byte("log")), quicksilver.Put("shop/waf", []byte("off")))
	fmt.Println(errors.Is(err, quicksilver.ErrConflict))
	// Output:
	// 1 block <nil>
	// true
}

// A mirror reads a snapshot and watches from its position, so that it misses nothing. After
// [quicksilver.ErrGap] it would do both again.
func ExampleStore_Watch() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	store, err := quicksilver.Open(dir, quicksilver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if _, err := store.Write(ctx, quicksilver.Put("site/blog", []byte("v1"))); err != nil {
		log.Fatal(err)
	}

	snapshot, err := store.Snapshot()
	if err != nil {
		log.Fatal(err)
	}
	for item, err := range snapshot.Scan(ctx, "site/") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("have %s=%s\n", item.Key, item.Value)
	}
	snapshot.Close()

	if _, err := store.Write(ctx, quicksilver.Put("site/shop", []byte("v7"))); err != nil {
		log.Fatal(err)
	}
	for batch, err := range store.Watch(ctx, "site/", snapshot.Position()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("at %v %s=%s\n", batch.Position.Sequence, batch.Changes[0].Key, batch.Changes[0].Value)
		break
	}
	// Output:
	// have site/blog=v1
	// at 2 site/shop=v7
}
