package etcdstore_test

import (
	"context"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/conductor/etcdstore"
)

// Every server of a data centre stands for election, and gives the same store to its conductor.Agent.
func Example() {
	client, err := clientv3.NewFromURL("http://127.0.0.1:2379")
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
	candidate.Run(context.Background())
}
