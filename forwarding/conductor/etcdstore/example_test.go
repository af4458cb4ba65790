package etcdstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/conductor/etcdstore"
)

// Every server of a data centre stands for election, and gives the same store to its conductor.Agent.
// This one stops once it has won.
func Example() {
	client, err := clientv3.NewFromURL(os.Getenv("ETCD_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	store, err := etcdstore.New(etcdstore.Options{Client: client, Prefix: "/balancing/lisbon/"})
	if err != nil {
		log.Fatal(err)
	}
	candidate, err := conductor.New(conductor.Options{Store: store, Name: "lisbon-1"})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	go func() {
		defer stop()
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if candidate.Stats().Leading {
				fmt.Println("lisbon-1 leads")
				return
			}
		}
	}()
	candidate.Run(ctx)
}
