// Command l4drop drops the packets that a fingerprint describes, for ten seconds, and counts them.
//
//	go build ./examples/l4drop && sudo ./l4drop INTERFACE 'proto=udp & src_port=123'
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/l4drop"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: l4drop INTERFACE FINGERPRINT")
	}
	if err := drop(os.Args[1], os.Args[2], time.Now().Add(10*time.Second)); err != nil {
		log.Fatal(err)
	}
}

func drop(iface, text string, until time.Time) error {
	match, err := fingerprint.Parse(text)
	if err != nil {
		return err
	}
	program, err := l4drop.Compile([]l4drop.Rule{{ID: "unwanted", Match: match, Action: l4drop.Drop, Expires: until}})
	if err != nil {
		return err
	}
	chain, err := bpf.Attach(iface, bpf.Options{})
	if err != nil {
		return err
	}
	defer chain.Close()
	filter, err := l4drop.New(l4drop.Options{Chain: chain})
	if err != nil {
		return err
	}
	defer filter.Close()
	if err := filter.Set(program); err != nil {
		return err
	}

	time.Sleep(time.Until(until))
	stats, err := filter.Stats()
	if err != nil {
		return err
	}
	fmt.Printf("dropped %d packets, %d bytes\n", stats.Rules[0].Dropped, stats.Rules[0].Bytes)
	return nil
}
