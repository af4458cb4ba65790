package daisychain_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/packet"
)

// This needs root. Once the forwarder has its tables, the redirector unwraps what other servers send here.
func ExampleAttach() {
	chain, err := bpf.Attach("eth0", bpf.Options{Balanced: true})
	if err != nil {
		log.Fatal(err)
	}
	defer chain.Close()
	self := forwarding.Server{ID: 1, Addr: netip.MustParseAddr("10.0.0.1")}
	forwarder, err := forwarding.New(forwarding.Options{Chain: chain, Self: self, Secrets: [][]byte{[]byte("from your secret store")}})
	if err != nil {
		log.Fatal(err)
	}
	defer forwarder.Close()
	redirector, err := daisychain.Attach(daisychain.Options{Chain: chain})
	if err != nil {
		log.Fatal(err)
	}
	defer redirector.Close()
	// Give forwarder.Set and redirector.Count to a conductor.Agent.
}

// Only a server that has the secret accepts a tunnel packet.
func ExampleCodec() {
	ours, err := daisychain.NewCodec([][]byte{[]byte("from your secret store")})
	if err != nil {
		log.Fatal(err)
	}
	datagram := []byte{0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17, 0, 0, 198, 51, 100, 7, 203, 0, 113, 1, 0xc3, 0x50, 0x01, 0xf4, 0, 8, 0, 0}
	payload, err := ours.Append(nil, daisychain.Header{To: 1, Next: 2, Protocol: packet.UDP, TransportOffset: 20}, datagram)
	if err != nil {
		log.Fatal(err)
	}
	header, inner, err := ours.Parse(payload)
	fmt.Println(header.To, header.Next, len(inner), err)

	theirs, err := daisychain.NewCodec([][]byte{[]byte("another cluster's secret")})
	if err != nil {
		log.Fatal(err)
	}
	_, _, err = theirs.Parse(payload)
	fmt.Println(err)
	// Output:
	// 1 2 28 <nil>
	// daisychain: none of the secrets made the tag
}
